//! A run of the table's rows that one thread moves and changes, while others have the other runs.
//!
//! What a change means beyond its row is noted in an [`Aftermath`]. Those are settled on one thread,
//! in the order of the rows, so the outcome does not depend on where the runs were cut.

use super::table::{PAGE, set_field};
use super::tiles::TileOwners;
use super::{Entities, Record, Row, RowIndex, Slot};
use crate::model::{NodeId, Point, Schema, Spot, Tick, Tiles, Value};
use crate::wire::fields_in;

pub struct RowRange<'a> {
    first: usize,
    rows: &'a mut [Row],
    records: &'a mut [Record],
    schema: &'a Schema,
    tiles: &'a Tiles<TileOwners>,
    stamp: Tick,
    longest_step: u32,
    aftermath: Aftermath,
}

#[derive(Debug, Default)]
pub struct Aftermath {
    /// The rows that have left their tiles, and where each was.
    crossings: Vec<(RowIndex, Point)>,
    discontinuities: Vec<Spot>,
    /// The longest step that is no discontinuity.
    longest: u32,
    pages: Vec<usize>,
}

impl RowRange<'_> {
    #[inline(always)]
    pub fn row(&self, index: RowIndex) -> &Row {
        &self.rows[index.0 as usize - self.first]
    }

    #[inline]
    pub fn is_transient(&self, index: RowIndex) -> bool {
        let at = index.0 as usize - self.first;
        super::is_transient(self.schema, &self.rows[at], &self.records[at])
    }

    /// Applies one update of a commit. Call it in the order of the rows.
    #[inline(always)]
    pub fn update(&mut self, index: RowIndex, step: Point, (fields, values): (u64, &[Value])) {
        let (at, page) = (index.0 as usize - self.first, index.0 as usize / PAGE);
        let (row, aftermath) = (&mut self.rows[at], &mut self.aftermath);
        if aftermath.pages.last() != Some(&page) {
            aftermath.pages.push(page);
        }
        if step != Point::default() {
            let point = row.point.wrapping_add(step);
            if !self.tiles.same_tile(row.point, point) {
                aftermath.crossings.push((index, row.point));
            }
            row.move_to(point, self.stamp);
            match step.longest() {
                length if length <= self.longest_step => {
                    aftermath.longest = aftermath.longest.max(length);
                }
                _ => aftermath.discontinuities.extend(row.spot()),
            }
        }
        let specs = self.schema.fields(row.class);
        for (number, value) in fields_in(fields).zip(values) {
            let (entity, audience) = ((&mut *row, &mut self.records[at]), specs[number].audience);
            set_field(entity, number, value.clone(), audience, self.stamp);
        }
    }

    pub fn finish(self) -> Aftermath {
        self.aftermath
    }
}

impl Entities {
    /// Cuts the rows into runs that end at these rising indices. Nothing may read the tiles until
    /// [`Self::settle`] has been given what each run leaves.
    pub(in crate::world) fn row_ranges(
        &mut self,
        ends: impl Iterator<Item = usize>,
    ) -> Vec<RowRange<'_>> {
        let (stamp, longest_step) = (self.stamp(), self.motion.longest_step());
        let ((mut rows, mut records), mut next) = (self.table.rows_mut(), 0);
        let range = |end: usize| {
            let first = std::mem::replace(&mut next, end);
            let len = rows.len().min(end - first);
            RowRange {
                first,
                rows: rows.split_off_mut(..len).unwrap_or_default(),
                records: records.split_off_mut(..len).unwrap_or_default(),
                schema: &self.schema,
                tiles: &self.tiles,
                stamp,
                longest_step,
                aftermath: Aftermath::default(),
            }
        };
        ends.map(range).collect()
    }

    /// Completes the updates of one of `node`'s commits.
    pub(in crate::world) fn settle(&mut self, node: NodeId, runs: &[Aftermath]) {
        let stamp = self.stamp();
        for run in runs {
            (run.pages.iter()).for_each(|page| self.table.unsaved[*page] = true);
            (run.discontinuities.iter()).for_each(|it| self.motion.mark_discontinuity(*it, stamp));
            let slot = |index: RowIndex| self.table.rows().1[index.0 as usize];
            let crossings = run.crossings.iter().map(|it| (slot(it.0), it.1));
            let crossings: Vec<(Slot, Point)> = crossings.collect();
            self.prefetch_crossings(&crossings);
            (crossings.into_iter()).for_each(|(slot, from)| self.cross(slot, from));
        }
        let longest = runs.iter().map(|run| run.longest).max();
        self.motion.add_displacement(node, longest.unwrap_or(0));
    }
}
