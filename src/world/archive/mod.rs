//! The archive: a sorted table of keys and values, which is mostly in the store and not in memory.
//!
//! It is a log-structured merge tree. A change goes into a memtable, and into [pages](log) that are
//! saved with the rest of the world. Another thread merges a full memtable into a [run](run). Runs
//! never change, and a checkpoint names those that it has. So a dump, a backup and the history all
//! read the archive as it was, and a store needs only to keep [packs](Packs) of bytes.
//!
//! The tick thread never waits for the store. A read that needs a block gives
//! [`ArchiveError::Pending`], and succeeds when it is repeated after that block has come.

mod block;
mod jobs;
mod layers;
mod log;
mod packs;
mod run;
mod sources;
#[cfg(test)]
mod tests;
mod transfer;
mod upkeep;

use std::sync::Arc;

use bytes::Bytes;

use super::Pages;
use crate::wire::Malformed;

pub use jobs::{Done, Job};
pub use layers::{KeyRange, Layers, Source, successor};
pub use log::named_packs;
pub use packs::{ArchiveError, MemoryPacks, Packs};
pub use run::PackId;
pub use sources::Blocking;
pub use transfer::{Exported, export, import};

use jobs::{Outcome, Work};
use log::Log;
use sources::Deferring;
use upkeep::Upkeep;

const MAX_WAITING_BYTES: usize = 16 << 20;

/// Simulations make these small, so that a few entities reach every part of the archive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub block_bytes: usize,
    pub pack_bytes: usize,
    /// So many bytes of changes are merged into a run.
    pub merge_bytes: usize,
    /// With so many waiting for the merge before theirs, the archive is full.
    pub max_waiting_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            block_bytes: 4 << 10,
            pack_bytes: 1 << 20,
            merge_bytes: 2 << 20,
            max_waiting_bytes: MAX_WAITING_BYTES,
        }
    }
}

/// What the archive needs to know of its world.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub identity: u128,
    pub term: u64,
    pub uptime: u64,
    /// The number of the save that will hold the world as it is now.
    pub next_save: u64,
}

#[derive(Debug)]
pub struct Archive {
    pub limits: Limits,
    /// Only jobs, dumps and backups use it.
    pub packs: Arc<dyn Packs>,
    /// Set for another daemon's store, in which nothing may be merged or deleted.
    pub(super) is_read_only: bool,
    layers: Layers,
    log: Log,
    source: Deferring,
    upkeep: Upkeep,
}

impl Default for Archive {
    fn default() -> Self {
        let (limits, is_read_only, layers, log, source, upkeep) = Default::default();
        let packs = Arc::new(MemoryPacks::default());
        Self {
            limits,
            packs,
            is_read_only,
            layers,
            log,
            source,
            upkeep,
        }
    }
}

impl Archive {
    pub(super) fn load(pages: &Pages) -> Result<Self, Malformed> {
        let (log, layers) = Log::load(pages)?;
        Ok(Self {
            layers,
            log,
            ..Self::default()
        })
    }

    /// Whether it takes more. Removing is always allowed.
    pub fn has_room(&self) -> bool {
        self.log.bytes < self.limits.max_waiting_bytes
    }

    /// The entries as they are now, to be read without waiting.
    pub(super) fn reader(&mut self) -> (&Layers, &mut dyn Source) {
        (&self.layers, &mut self.source)
    }

    /// The same, for another thread to read at leisure.
    pub fn snapshot(&self) -> Layers {
        self.layers.clone()
    }

    pub(super) fn set(&mut self, key: &[u8], value: Option<Bytes>) {
        self.log.add(key, value.as_deref());
        let recent = Arc::make_mut(&mut self.layers.recent);
        recent.insert(Bytes::copy_from_slice(key), value);
    }

    /// Has all that was removed so far disappear from the store too, soon.
    pub(super) fn purge(&mut self) {
        if !self.layers.is_empty() {
            (self.log.needs_purge, self.upkeep.is_purging) = (true, false);
            self.log.put_manifest(&self.layers.runs);
        }
    }

    pub(super) fn pages(&mut self) -> Pages {
        self.log.pages()
    }

    /// The pages that changed since the last call. One that is gone has no bytes.
    pub(super) fn take_changed_pages(&mut self) -> impl Iterator<Item = (u64, Bytes)> {
        self.log.take_changes()
    }

    /// Call it until it gives `None`.
    pub(super) fn poll_job(&mut self, context: Context) -> Option<Job> {
        let read = self.source.take_wanted(context.uptime).map(Work::Read);
        let work = read.or_else(|| self.next_upkeep(context))?;
        Some(Job(work, self.packs.clone()))
    }

    pub(super) fn finish(&mut self, Done(outcome): Done, context: Context) {
        match outcome {
            Outcome::Read(blocks) => self.source.take_in(blocks, context.uptime),
            Outcome::Merged(count, run) => self.merged(count, run, context),
            Outcome::Swept(left) => self.swept(left, context),
        }
    }

    /// The store and its history need no save before that one any more, and so none of the packs
    /// that only those had.
    pub fn forget_saves_before(&mut self, save: u64) {
        self.upkeep.oldest_save = self.upkeep.oldest_save.max(save);
    }
}
