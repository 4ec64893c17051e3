//! The archive's entries at one instant, and how a range of them is read.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;

use super::ArchiveError;
use super::block::{Block, Entry};
use super::run::{Address, Run};

/// The most entries that one step takes from a memtable.
const STEP_ENTRIES: usize = 256;

/// Changes that are in no run yet.
pub type Memtable = BTreeMap<Bytes, Option<Bytes>>;

/// Gives blocks, from a cache or from the store.
pub trait Source {
    fn block(&mut self, at: Address) -> Result<Arc<Block>, ArchiveError>;
}

/// The keys from `from` up to `to`, which is left out.
#[derive(Clone, Debug, Default)]
pub struct KeyRange {
    pub from: Vec<u8>,
    pub to: Vec<u8>,
}

impl KeyRange {
    pub fn all() -> Self {
        let (from, to) = (Vec::new(), vec![u8::MAX]);
        Self { from, to }
    }

    pub fn only(key: &[u8]) -> Self {
        let (from, to) = (key.to_vec(), successor(key));
        Self { from, to }
    }

    /// `prefix` has a byte that is not 255.
    pub fn prefixed(prefix: &[u8]) -> Self {
        let (from, mut to) = (prefix.to_vec(), prefix.to_vec());
        while to.pop_if(|last| *last == u8::MAX).is_some() {}
        to.last_mut().into_iter().for_each(|last| *last += 1);
        Self { from, to }
    }

    pub fn is_empty(&self) -> bool {
        self.from >= self.to
    }
}

/// The next key after this one.
pub fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// Of a key's entries, that of the earliest layer counts. A clone is cheap, and no later change
/// shows in it.
#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub(super) recent: Arc<Memtable>,
    /// What is being merged into a run.
    pub(super) frozen: Arc<Memtable>,
    /// Newest first.
    pub(super) runs: Vec<Arc<Run>>,
}

impl Layers {
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.frozen.is_empty() && self.runs.is_empty()
    }

    /// Takes a part off the front of `range`, and gives that part's entries in order, removed ones
    /// too. It needs one block of each run. A damaged part is taken off too, so that a caller can go
    /// on behind it; any other error leaves the range as it was.
    pub(super) fn step(
        &self,
        range: &mut KeyRange,
        source: &mut dyn Source,
    ) -> Result<Vec<Entry>, ArchiveError> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let (mut stop, mut blocks, mut trouble) = (range.to.clone(), Vec::new(), None);
        // Each run is asked, so that all the missing blocks are read together.
        for run in &self.runs {
            match first_block(run, range, &mut stop, source) {
                Ok(block) => blocks.extend(block),
                Err(_) if matches!(trouble, Some(ArchiveError::Damaged(_))) => {}
                Err(error) => trouble = Some(error),
            }
        }
        if let Some(error) = trouble {
            if matches!(error, ArchiveError::Damaged(_)) {
                range.from = stop;
            }
            return Err(error);
        }
        let mut entries = Vec::new();
        for memtable in [&self.recent, &self.frozen] {
            let within = (Bound::Included(&*range.from), Bound::Excluded(&*stop));
            let mut all = memtable.range::<[u8], _>(within);
            let some = all.by_ref().take(STEP_ENTRIES);
            entries.extend(some.map(|(key, value)| (key.clone(), value.clone())));
            if let Some((key, _)) = all.next() {
                stop = key.to_vec();
            }
        }
        entries.retain(|(key, _)| **key < *stop);
        for block in &blocks {
            let rest = block.entries_from(&range.from);
            entries.extend(rest.take_while(|(key, _)| **key < *stop));
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, first| later.0 == first.0);
        range.from = stop;
        Ok(entries)
    }

    /// A [step](Self::step) without the removed entries.
    pub fn scan(
        &self,
        range: &mut KeyRange,
        source: &mut dyn Source,
    ) -> Result<Vec<(Bytes, Bytes)>, ArchiveError> {
        let entries = self.step(range, source)?.into_iter();
        Ok(Vec::from_iter(
            entries.filter_map(|(key, value)| Some((key, value?))),
        ))
    }

    pub fn get(&self, key: &[u8], source: &mut dyn Source) -> Result<Option<Bytes>, ArchiveError> {
        match self.recent.get(key).or_else(|| self.frozen.get(key)) {
            Some(value) => Ok(value.clone()),
            None => Ok(self
                .scan(&mut KeyRange::only(key), source)?
                .pop()
                .map(|it| it.1)),
        }
    }
}

/// The run's block in which the range starts. It lowers `stop` to the end of that block, or of the
/// part that cannot be read.
fn first_block(
    run: &Run,
    range: &KeyRange,
    stop: &mut Vec<u8>,
    source: &mut dyn Source,
) -> Result<Option<Arc<Block>>, ArchiveError> {
    let from = &range.from[..];
    let pack = run.0.get(run.0.partition_point(|pack| *pack.last < *from));
    let Some(pack) = pack.filter(|pack| *pack.first < *range.to) else {
        return Ok(None);
    };
    let mut end_after = |last: &[u8]| {
        // Keys that are out of order must not make it stand still.
        if last < &stop[..] {
            *stop = successor(last.max(from));
        }
    };
    end_after(&pack.last);
    let index = source.block(pack.index)?;
    let first = index.entries_from(from).next();
    let (last, place) = first.ok_or_else(|| pack.index.damaged())?;
    end_after(&last);
    source.block(pack.index.follow(place.as_deref())?).map(Some)
}
