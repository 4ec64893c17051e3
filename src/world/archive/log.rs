//! The archive's pages: the list of its runs, and the changes that are in no run yet.
//!
//! They go into the journal and the checkpoint with all else. So an entity leaves the table and
//! enters the archive in one record, and no crash can find it in both or in neither.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::block::{Block, put_entry};
use super::layers::{Layers, Memtable};
use super::run::{PackId, Run};
use crate::wire::{self, Malformed};
use crate::world::Pages;

const MANIFEST: u64 = 10;
/// The pages of changes are in two banks, which take turns: one is the frozen memtable's.
pub const CHANGES: Range<u64> = 1 << 31..1 << 32;
const BANK: u64 = 1 << 30;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub runs: Vec<Arc<Run>>,
    /// That of the recent memtable.
    pub is_second_bank: bool,
    /// Whether an erased player may linger in it, as an entry that a later one hides.
    pub needs_purge: bool,
}

impl Manifest {
    fn of(pages: &Pages) -> Result<Self, Malformed> {
        let manifest = pages.get(&MANIFEST).map(|page| wire::decode(page));
        Ok(manifest.transpose()?.unwrap_or_default())
    }
}

/// The packs that a saved world needs.
pub fn named_packs(pages: &Pages) -> Result<BTreeSet<PackId>, Malformed> {
    let runs = Manifest::of(pages)?.runs;
    Ok(runs.iter().flat_map(|run| run.ids()).collect())
}

fn bank(is_second: bool) -> Range<u64> {
    let first = CHANGES.start + u64::from(is_second) * BANK;
    first..first + BANK
}

#[derive(Debug, Default)]
pub(super) struct Log {
    pages: Pages,
    /// The keys of the pages that the journal lacks.
    unlogged: BTreeSet<u64>,
    /// The changes that are in no page yet.
    open: Vec<u8>,
    is_second_bank: bool,
    pub needs_purge: bool,
    /// Of the recent memtable's changes.
    pub bytes: usize,
}

impl Log {
    pub fn load(pages: &Pages) -> Result<(Self, Layers), Malformed> {
        let stored = pages.get_key_value(&MANIFEST);
        let Manifest {
            runs,
            is_second_bank,
            needs_purge,
        } = Manifest::of(pages)?;
        let [recent, frozen] = [is_second_bank, !is_second_bank].map(|which| {
            let mut memtable = Memtable::new();
            for (_, page) in pages.range(bank(which)) {
                memtable.extend(Block::parse(page.clone())?.entries());
            }
            Ok(Arc::new(memtable))
        });
        let own = pages.range(CHANGES).chain(stored);
        let log = Self {
            pages: own.map(|(key, page)| (*key, page.clone())).collect(),
            bytes: pages.range(bank(is_second_bank)).map(|it| it.1.len()).sum(),
            is_second_bank,
            needs_purge,
            ..Self::default()
        };
        let (recent, frozen) = (recent?, frozen?);
        Ok((
            log,
            Layers {
                recent,
                frozen,
                runs,
            },
        ))
    }

    /// Takes the archive out of a saved world, and leaves it those runs.
    pub fn replace_in(pages: &mut Pages, runs: Vec<Arc<Run>>) {
        pages.retain(|key, _| *key != MANIFEST && !CHANGES.contains(key));
        if !runs.is_empty() {
            let manifest = Manifest {
                runs,
                ..Manifest::default()
            };
            pages.insert(MANIFEST, wire::encode(&manifest).into());
        }
    }

    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) {
        let before = self.open.len();
        put_entry(&mut self.open, key, value);
        self.bytes += self.open.len() - before;
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            let bank = bank(self.is_second_bank);
            let last = self.pages.range(bank.clone()).next_back();
            let key = last.map_or(bank.start, |(key, _)| key + 1);
            let page = std::mem::take(&mut self.open).into_boxed_slice();
            self.put(key, page.into());
        }
    }

    fn put(&mut self, key: u64, page: Bytes) {
        self.pages.insert(key, page);
        self.unlogged.insert(key);
    }

    pub fn put_manifest(&mut self, runs: &[Arc<Run>]) {
        let manifest = Manifest {
            runs: runs.to_vec(),
            is_second_bank: self.is_second_bank,
            needs_purge: self.needs_purge,
        };
        self.put(MANIFEST, wire::encode(&manifest).into());
    }

    /// The recent memtable has become the frozen one. Put the manifest next.
    pub fn freeze(&mut self) {
        self.seal();
        (self.is_second_bank, self.bytes) = (!self.is_second_bank, 0);
    }

    /// The frozen memtable is in a run. Put the manifest next.
    pub fn drop_frozen(&mut self) {
        let frozen = self
            .pages
            .extract_if(bank(!self.is_second_bank), |_, _| true);
        self.unlogged.extend(frozen.map(|(key, _)| key));
    }

    pub fn pages(&mut self) -> Pages {
        self.seal();
        self.pages.clone()
    }

    /// The pages that changed since the last call. One that is gone has no bytes.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (u64, Bytes)> {
        self.seal();
        let keys = std::mem::take(&mut self.unlogged).into_iter();
        keys.map(|key| (key, self.pages.get(&key).cloned().unwrap_or_default()))
    }
}
