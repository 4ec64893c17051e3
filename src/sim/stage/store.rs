//! The daemons' store on the stage. Its writes take time, can fail, and are cut short by a crash.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::disk::{Disk, tear};
use super::{Peer, Stage};
use crate::daemon::lease::Record;
use crate::daemon::{Daemon, Save, Settings, Written};
use crate::gateway::Now;
use crate::model::Tick;
use crate::world::archive::{ArchiveError, Job};
use crate::world::{Checkpoint, Place, WorldDump};

pub struct Store {
    pub disk: Disk,
    /// Of a checkpoint.
    pub write_time: Duration,
    /// Of a write to the journal.
    pub sync_time: Duration,
    /// What a read of the archive takes beyond that.
    pub read_time: Duration,
    /// While it is set, every read of the archive fails.
    pub is_unreadable: bool,
    /// While it is set, every write fails.
    pub is_full: bool,
    /// While it is set, no write ends.
    pub is_hung: bool,
    /// The daemons that cannot reach it: they can neither write nor ask about the lease.
    pub cut_off: Vec<Peer>,
    /// What the next daemon starts with.
    pub settings: Settings,
    pub(super) lease: Record,
    /// The leader's last frame and its world, at each recent record.
    pub(super) cuts: BTreeMap<Place, (Tick, WorldDump)>,
}

/// One daemon's writes, as its two threads would make them.
#[derive(Default)]
pub(super) struct Writes {
    waiting: VecDeque<Save>,
    /// Each with when it ends.
    appending: Option<(Duration, Vec<Save>)>,
    checkpoints: VecDeque<(u64, Checkpoint)>,
    checkpoint_ends: Option<Duration>,
    /// The archive's, each with when it ends.
    jobs: Vec<(Duration, Job)>,
    /// For [`Store::cuts`].
    cuts: Vec<(Place, (Tick, WorldDump))>,
}

impl Writes {
    pub fn take_save(&mut self, daemon: &mut Daemon, now: Now, is_watched: bool) {
        let Some(save) = daemon.poll_save(now.instant, now.unix_seconds * 1000) else {
            return;
        };
        if let Some((chain, record)) = save.record.as_ref().filter(|_| is_watched) {
            let cut = (daemon.world().published(), daemon.world().dump(None));
            self.cuts.push(((*chain, record.number), cut));
        }
        self.waiting.push_back(save);
    }
}

/// Whether its record builds on the one before.
fn follows(save: &mut Save) -> bool {
    save.record.as_ref().is_some_and(|it| it.1.number > 0)
}

impl Store {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            disk: Disk::default(),
            write_time: Duration::ZERO,
            sync_time: Duration::ZERO,
            read_time: Duration::ZERO,
            is_unreadable: false,
            is_full: false,
            is_hung: false,
            cut_off: Vec::new(),
            settings,
            lease: Record::default(),
            cuts: BTreeMap::new(),
        }
    }

    /// Puts back an earlier state, as an asynchronous replica does. What clients saw is then lost.
    pub fn go_back(&mut self, disk: Disk) {
        self.disk = disk;
        self.cuts.clear();
    }
}

impl Stage {
    /// Whether the leading daemon is writing a checkpoint.
    pub fn is_writing(&self) -> bool {
        self.server(self.leader).writes.checkpoint_ends.is_some()
    }

    /// Whether it is writing to the journal.
    pub fn is_appending(&self) -> bool {
        self.server(self.leader).writes.appending.is_some()
    }

    /// Ends the writes whose time has come, and begins those that are due.
    pub(super) fn serve_store(&mut self, peer: Peer) {
        let (now, instant) = (self.now, self.instant(peer));
        if !self.store.is_hung {
            self.end_writes(peer, now);
            self.end_jobs(peer);
        }
        if self.server(peer).is_active(instant) {
            self.take_save(peer);
            self.take_jobs(peer);
        }
        self.begin_writes(peer);
        let (writes, is_hung) = (&self.server(peer).writes, self.store.is_hung);
        let ends = writes
            .appending
            .iter()
            .map(|it| it.0)
            .chain(writes.checkpoint_ends)
            .chain(writes.jobs.iter().map(|it| it.0));
        let ends = ends.min().filter(|_| !is_hung);
        self.hosts[peer.0].wake_by(ends);
    }

    fn take_save(&mut self, peer: Peer) {
        let now = Now {
            instant: self.instant(peer),
            unix_seconds: self.unix_seconds(),
        };
        let is_watched = self.referee.is_some();
        let server = self.server_mut(peer);
        if let Some(daemon) = &mut server.daemon {
            server.writes.take_save(daemon, now, is_watched);
        }
        let cuts = std::mem::take(&mut server.writes.cuts);
        if peer == self.leader {
            self.store.cuts.extend(cuts);
        }
    }

    fn take_jobs(&mut self, peer: Peer) {
        let store = &self.store;
        let [read, written] =
            [store.sync_time + store.read_time, store.write_time].map(|it| self.now + it);
        let server = self.server_mut(peer);
        while let Some(job) = server.daemon.as_mut().and_then(Daemon::poll_job) {
            (server.writes.jobs).push((if job.is_read() { read } else { written }, job));
        }
    }

    fn end_jobs(&mut self, peer: Peer) {
        let now = self.now;
        let ended = (self.server_mut(peer).writes.jobs).extract_if(.., |it| it.0 <= now);
        for (_, job) in Vec::from_iter(ended) {
            let passes = match job.is_read() {
                true => !self.store.is_unreadable && !self.store.cut_off.contains(&peer),
                false => self.reaches_store(peer) && self.is_admitted(peer),
            };
            let done = match passes {
                true => job.run(),
                false => job.fail(ArchiveError::Unavailable("the store has failed".into())),
            };
            if let Some(daemon) = &mut self.server_mut(peer).daemon {
                daemon.finish_job(done);
            }
            self.touch(peer);
        }
    }

    fn begin_writes(&mut self, peer: Peer) {
        let [synced, written] =
            [self.store.sync_time, self.store.write_time].map(|it| self.now + it);
        let writes = &mut self.server_mut(peer).writes;
        if writes.appending.is_none()
            && let Some(first) = writes.waiting.pop_front()
        {
            let rest = std::iter::from_fn(|| writes.waiting.pop_front_if(follows));
            writes.appending = Some((synced, [first].into_iter().chain(rest).collect()));
        }
        if !writes.checkpoints.is_empty() {
            writes.checkpoint_ends.get_or_insert(written);
        }
    }

    fn end_writes(&mut self, peer: Peer, by: Duration) {
        let writes = &mut self.server_mut(peer).writes;
        if writes.checkpoint_ends.take_if(|ends| *ends <= by).is_some()
            && let Some((number, checkpoint)) = writes.checkpoints.pop_front()
        {
            match self.save(peer, &checkpoint) {
                true => {
                    self.report(peer, Written::Checkpoint(number));
                    self.report(peer, Written::Trimmed(number));
                }
                false => self.report(peer, Written::Failed(number)),
            }
        }
        let Some((_, saves)) = (self.server_mut(peer).writes.appending).take_if(|it| it.0 <= by)
        else {
            return;
        };
        let last = saves[saves.len() - 1].number;
        if !self.append(peer, &saves, false) {
            let waiting = &mut self.server_mut(peer).writes.waiting;
            while waiting.pop_front_if(follows).is_some() {}
            return self.report(peer, Written::Failed(last));
        }
        let checkpoints = saves
            .into_iter()
            .filter_map(|it| Some((it.number, it.checkpoint?)));
        self.server_mut(peer).writes.checkpoints.extend(checkpoints);
        self.report(peer, Written::Record(last));
    }

    fn report(&mut self, peer: Peer, written: Written) {
        let (now, is_fenced) = (
            self.instant(peer),
            !self.is_admitted(peer) && self.reaches_store(peer),
        );
        let server = self.server_mut(peer);
        server
            .daemon
            .iter_mut()
            .for_each(|it| it.written(now, written));
        server
            .lease
            .iter_mut()
            .filter(|_| is_fenced)
            .for_each(|it| it.resign());
        self.touch(peer);
    }

    fn reaches_store(&self, peer: Peer) -> bool {
        !self.store.is_full && !self.store.cut_off.contains(&peer)
    }

    fn is_admitted(&self, peer: Peer) -> bool {
        self.store.lease.admits(self.server(peer).fence)
    }

    fn save(&mut self, peer: Peer, checkpoint: &Checkpoint) -> bool {
        let passes = self.reaches_store(peer) && self.is_admitted(peer);
        if passes {
            assert!(
                peer == self.leader,
                "a daemon wrote to the store after another had taken over"
            );
            self.store.disk.save(checkpoint);
            if let Some(saved) = super::disk::position(&self.store.disk.pages) {
                self.store.cuts = self.store.cuts.split_off(&saved.place());
            }
        }
        passes
    }

    fn append(&mut self, peer: Peer, saves: &[Save], is_cut_short: bool) -> bool {
        let (chains, records): (Vec<u64>, Vec<_>) =
            saves.iter().filter_map(|it| it.record.clone()).unzip();
        let Some(&chain) = chains.first() else {
            return true;
        };
        let is_appended = self.reaches_store(peer) && self.is_admitted(peer);
        if is_appended {
            assert!(
                peer == self.leader,
                "a daemon appended to the journal after another had taken over"
            );
            let rng = is_cut_short.then_some(&mut self.network.rng);
            (self.store.disk).append(chain, &records, |block| _ = rng.map(|rng| tear(block, rng)));
        }
        is_appended
    }

    /// A checkpoint that a crash cuts short takes effect whole or not at all, as chance has it.
    /// Of the journal's unsynced block, any part may be lost.
    pub(super) fn cut_writes_short(&mut self, peer: Peer) {
        let mut writes = std::mem::take(&mut self.server_mut(peer).writes);
        if let Some((_, saves)) = &writes.appending {
            self.append(peer, saves, true);
        }
        if let Some((_, checkpoint)) = writes.checkpoints.pop_front()
            && self.network.rng.bool()
        {
            self.save(peer, &checkpoint);
        }
        for (_, job) in writes.jobs {
            if self.is_admitted(peer) && self.network.rng.bool() {
                job.run();
            }
        }
    }

    /// Has a daemon that is ending write all that it has, at once. Returns whether that worked.
    pub(super) fn finish_writes(&mut self, peer: Peer) -> bool {
        // Enough for what was under way, a failure, and a new chain after that.
        for _ in 0..if self.store.is_hung { 0 } else { 12 } {
            self.take_save(peer);
            self.begin_writes(peer);
            self.end_writes(peer, Duration::MAX);
        }
        (self.server(peer).daemon.as_ref()).is_some_and(|it| it.has_saved_last())
    }
}
