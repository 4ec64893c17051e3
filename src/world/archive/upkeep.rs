//! When to merge, and which packs may be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use super::jobs::{Merge, Work};
use super::run::{PackId, Run};
use super::{Archive, ArchiveError, Context, Layers};

/// A merge is also due at so many pages of the log; and after so long, if a sixteenth of
/// `merge_bytes` waits. So a start has little to read.
const MERGE_PAGES: usize = 1024;
const MERGE_SECONDS: u64 = 10;
/// A run is merged with the newer ones unless it is more than this many times their size. Sizes so
/// grow from run to run, and there are few.
const GROWTH: u64 = 2;
/// Purges rewrite the whole archive, and are spaced so as to write no more than this on average.
const PURGE_BYTES_PER_SECOND: u64 = 200_000;
/// The pause after a failed merge doubles from a second up to this.
const MAX_RETRY_SECONDS: u64 = 16;

/// Times are in seconds of uptime.
#[derive(Debug, Default)]
pub(super) struct Upkeep {
    is_busy: bool,
    retry_at: u64,
    pause: u64,
    merges: u32,
    last_merge: Option<u64>,
    last_purge: Option<u64>,
    /// Whether the frozen memtable has the removals that a purge is for.
    pub is_purging: bool,
    /// So many of the oldest runs are left out of merges, since one of them is damaged.
    damaged_runs: usize,
    /// Runs that were replaced, and that a dump or a backup may still be reading.
    replaced: Vec<Weak<Run>>,
    /// Packs that the world no longer has, each with the first save that lacks it.
    unused: BTreeMap<PackId, u64>,
    /// The store needs no save before this one any more.
    pub oldest_save: u64,
    swept_at: u64,
    /// Whether the last sweep found no pack at all, and none has been written since.
    is_bare: bool,
}

impl Archive {
    pub(super) fn next_upkeep(&mut self, context: Context) -> Option<Work> {
        if self.is_read_only || self.upkeep.is_busy || context.uptime < self.upkeep.retry_at {
            return None;
        }
        let work = self.next_sweep().or_else(|| self.next_merge(context));
        self.upkeep.is_busy = work.is_some();
        work
    }

    fn next_merge(&mut self, context: Context) -> Option<Work> {
        let Self {
            layers,
            log,
            upkeep,
            limits,
            ..
        } = self;
        let since = |time: u64| context.uptime.saturating_sub(time);
        if layers.frozen.is_empty() && !upkeep.is_purging {
            let is_old = since(*upkeep.last_merge.get_or_insert(context.uptime)) >= MERGE_SECONDS;
            let gap =
                || layers.runs.iter().map(|it| it.bytes()).sum::<u64>() / PURGE_BYTES_PER_SECOND;
            let least = MERGE_SECONDS * u64::from(upkeep.damaged_runs > 0);
            upkeep.is_purging = log.needs_purge
                && upkeep
                    .last_purge
                    .is_none_or(|last| since(last) >= gap().max(least));
            if upkeep.is_purging {
                // The damage may have been mended.
                upkeep.damaged_runs = 0;
            }
            let is_due = log.bytes >= limits.merge_bytes / if is_old { 16 } else { 1 }
                || log.page_count() >= MERGE_PAGES;
            if !is_due && !upkeep.is_purging {
                return None;
            }
            layers.frozen = std::mem::take(&mut layers.recent);
            log.freeze();
            log.put_manifest(&layers.runs);
        }
        let sizes = layers.frozen.iter();
        let sizes = sizes.map(|(key, value)| key.len() + value.as_ref().map_or(0, |it| it.len()));
        let mut bytes = sizes.sum::<usize>() as u64;
        let sound = &layers.runs[..layers.runs.len() - upkeep.damaged_runs];
        let runs = Vec::from_iter(sound.iter().cloned().take_while(|run| {
            let joins = upkeep.is_purging || run.bytes() <= GROWTH * bytes;
            bytes += run.bytes();
            joins
        }));
        (upkeep.merges, upkeep.is_bare) = (upkeep.merges.wrapping_add(1), false);
        Some(Work::Merge(Merge {
            is_whole: runs.len() == layers.runs.len(),
            layers: Layers {
                frozen: layers.frozen.clone(),
                runs,
                ..Layers::default()
            },
            first_pack: PackId::first(context.identity, context.term, upkeep.merges),
            limits: *limits,
        }))
    }

    /// A merge that took in the newest `count` runs has ended.
    pub(super) fn merged(
        &mut self,
        count: usize,
        run: Result<Run, ArchiveError>,
        context: Context,
    ) {
        let Self {
            layers,
            log,
            upkeep,
            ..
        } = self;
        upkeep.is_busy = false;
        let run = match run {
            Ok(run) => (!run.0.is_empty()).then(|| Arc::new(run)),
            Err(ArchiveError::Damaged(_)) if count > 0 => {
                return upkeep.damaged_runs = layers.runs.len() - count + 1;
            }
            Err(_) => {
                upkeep.pause = (2 * upkeep.pause).clamp(1, MAX_RETRY_SECONDS);
                return upkeep.retry_at = context.uptime.saturating_add(upkeep.pause);
            }
        };
        upkeep.pause = 0;
        let replaced = layers.runs.splice(..count, run);
        upkeep
            .replaced
            .extend(replaced.map(|run| Arc::downgrade(&run)));
        (layers.frozen, upkeep.last_merge) = (Arc::default(), Some(context.uptime));
        if std::mem::take(&mut upkeep.is_purging) {
            (log.needs_purge, upkeep.last_purge) = (upkeep.damaged_runs > 0, Some(context.uptime));
        }
        log.drop_frozen();
        log.put_manifest(&layers.runs);
    }

    fn next_sweep(&mut self) -> Option<Work> {
        let upkeep = &mut self.upkeep;
        let before = std::mem::replace(&mut upkeep.swept_at, upkeep.oldest_save);
        if before == upkeep.oldest_save || upkeep.is_bare {
            return None;
        }
        upkeep.replaced.retain(|run| run.strong_count() > 0);
        let read = Vec::from_iter(upkeep.replaced.iter().filter_map(Weak::upgrade));
        let read = BTreeSet::from_iter(read.iter().flat_map(|run| run.ids()));
        let unused = upkeep.unused.iter();
        let due = unused.filter(|(id, save)| **save <= upkeep.oldest_save && !read.contains(id));
        Some(Work::Sweep(due.map(|(id, _)| *id).collect()))
    }

    /// The packs that a crash or a failed merge left behind are found here too.
    pub(super) fn swept(&mut self, left: Result<Vec<PackId>, ArchiveError>, context: Context) {
        let upkeep = &mut self.upkeep;
        upkeep.is_busy = false;
        let Ok(mut left) = left else { return };
        // A world that was moved away may have left its packs here, and still needs them.
        left.retain(|id| id.is_of(context.identity));
        upkeep.is_bare = left.is_empty();
        let used = BTreeSet::from_iter(self.layers.runs.iter().flat_map(|run| run.ids()));
        let first_without = |id| (id, *upkeep.unused.get(&id).unwrap_or(&context.next_save));
        let unused = left.into_iter().filter(|id| !used.contains(id));
        upkeep.unused = unused.map(first_without).collect();
    }
}
