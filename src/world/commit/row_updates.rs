//! Applies a commit's checked updates in the order of the rows, since memory is read several times
//! faster in order. Each thread takes a run of rows.
//!
//! The sort has two steps. The threads that check put their updates into buckets of rows, whose
//! sizes show where to cut the runs. The thread of a run then sorts each of its buckets.

use std::ops::Range;

use super::updates::Decoded;
use crate::model::limits::MAX_HANDLES;
use crate::model::{Handle, NodeId, prefetch};
use crate::pool::{MAX_THREADS, Pool};
use crate::wire::{Update, fields_in};
use crate::world::entities::{RowIndex, RowRange};
use crate::world::persistence::{Recorder, UpdateLog};
use crate::world::{Entities, Table};

/// The least updates for a thread.
const GRAIN: usize = 3000;
/// How many updates take about as long as a miss.
const AHEAD: usize = 16;
const MAX_BUCKETS: usize = 512;

/// How the table's rows are cut into buckets, each of a power of two.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Buckets {
    shift: u32,
    pub count: usize,
}

impl Buckets {
    pub fn of(table: &Table) -> Self {
        let rows = table.span().div_ceil(MAX_BUCKETS).next_power_of_two();
        let (shift, count) = (rows.ilog2(), table.span().div_ceil(rows));
        Self { shift, count }
    }

    #[inline]
    pub fn holding(self, index: RowIndex) -> usize {
        (index.0 >> self.shift) as usize
    }
}

/// Which update of which thread's [`Decoded`].
#[derive(Clone, Copy, Debug, Default)]
struct Source(u32);

impl Source {
    const SHIFT: u32 = 24;

    #[inline(always)]
    fn find(self, parts: &[Decoded]) -> (&Decoded, usize) {
        let turn = self.0 % (1 << Self::SHIFT);
        (&parts[(self.0 >> Self::SHIFT) as usize], turn as usize)
    }
}

const _: () =
    assert!(MAX_HANDLES <= 1 << Source::SHIFT && MAX_THREADS <= 1 << (32 - Source::SHIFT));

/// One thread's buffers. They share no cache line with another's.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct Applier {
    /// By row of a bucket: a bit for whether it has an update, and if so which.
    taken: Vec<u64>,
    sources: Vec<Source>,
    sorted: Vec<(RowIndex, Source)>,
    log: UpdateLog,
}

pub(super) fn apply(
    (entities, recorder, pool): (&mut Entities, &mut Recorder, &Pool),
    node: NodeId,
    (parts, buckets): (&[Decoded], Buckets),
    appliers: &mut Vec<Applier>,
) {
    let size = |bucket| parts.iter().map(|part| part.bucket(bucket).len()).sum();
    let mut sizes: Vec<usize> = (0..buckets.count).map(size).collect();
    let mut end = 0;
    let runs = pool.split(&mut sizes, GRAIN, |size| *size).into_iter();
    let runs = Vec::from_iter(runs.map(|run| {
        end += run.len();
        end - run.len()..end
    }));
    appliers.resize_with(runs.len().max(appliers.len()), Applier::default);
    let is_logged = recorder.begin_updates(entities);
    let has_transients = entities.schema().classes().iter().any(|it| it.transient);
    let ranges = entities.row_ranges(runs.iter().map(|run| run.end << buckets.shift));
    let jobs = runs.into_iter().zip(ranges).zip(appliers.iter_mut());
    let aftermaths = pool.map(jobs, |((run, mut rows), applier)| {
        applier.sort(parts, buckets, run);
        applier.apply(parts, &mut rows, (is_logged, has_transients));
        rows.finish()
    });
    recorder.end_updates(appliers.iter_mut().map(|applier| &mut applier.log));
    entities.settle(node, &aftermaths);
}

impl Applier {
    #[inline(never)]
    fn sort(&mut self, parts: &[Decoded], buckets: Buckets, run: Range<usize>) {
        let rows = 1_usize << buckets.shift;
        self.taken.resize(rows.div_ceil(64), 0);
        self.sources.resize(rows, Source::default());
        self.sorted.clear();
        let (taken, sources) = (&mut self.taken[..], &mut self.sources[..]);
        for bucket in run.filter(|at| parts.iter().any(|part| !part.bucket(*at).is_empty())) {
            for (number, part) in (0..).zip(parts) {
                for &(index, turn) in part.bucket(bucket) {
                    let at = index.0 as usize & (rows - 1);
                    taken[at / 64] |= 1 << (at % 64);
                    sources[at] = Source(number << Source::SHIFT | turn);
                }
            }
            for (word, bits) in taken.iter_mut().enumerate() {
                for at in fields_in(std::mem::take(bits)).map(|bit| 64 * word + bit) {
                    let index = RowIndex((bucket * rows + at) as u32);
                    self.sorted.push((index, sources[at]));
                }
            }
        }
    }

    #[inline(never)]
    fn apply(
        &mut self,
        parts: &[Decoded],
        rows: &mut RowRange<'_>,
        (is_logged, has_transients): (bool, bool),
    ) {
        for (at, &(index, source)) in self.sorted.iter().enumerate() {
            look_ahead(parts, rows, &self.sorted[at..]);
            let (part, turn) = source.find(parts);
            let (step, fields, values) = part.update(turn);
            if is_logged && !(has_transients && rows.is_transient(index)) {
                let handle = Handle(index.0);
                let update = Update {
                    handle,
                    step,
                    fields,
                };
                self.log.put(rows.row(index), update, values);
            }
            rows.update(index, step, (fields, values));
        }
    }
}

/// Asks for the row and the update that come well after the first of `rest`, and for the values and
/// the first field of one that comes sooner.
#[inline(always)]
fn look_ahead(parts: &[Decoded], rows: &RowRange<'_>, rest: &[(RowIndex, Source)]) {
    if let Some(&(index, source)) = rest.get(2 * AHEAD) {
        let (part, turn) = source.find(parts);
        prefetch(rows.row(index));
        part.prefetch(turn);
    }
    if let Some(&(index, source)) = rest.get(AHEAD)
        && let (part, turn) = source.find(parts)
        && let (_, fields, [value, ..]) = part.update(turn)
    {
        prefetch(value);
        let field = rows.row(index).fields.get(fields.trailing_zeros() as usize);
        field.into_iter().for_each(prefetch);
    }
}
