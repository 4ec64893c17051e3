//! The daemons' store on the stage: pages in memory, whose writes take time and can fail.

use std::time::Duration;

use super::{Peer, Stage};
use crate::daemon::Settings;
use crate::daemon::lease::Record;
use crate::world::{Checkpoint, Pages};

pub struct Store {
    pub pages: Pages,
    pub write_time: Duration,
    /// While it is set, every write fails.
    pub is_full: bool,
    /// The daemons that cannot reach it: they can neither write nor ask about the lease.
    pub cut_off: Vec<Peer>,
    /// What the next daemon starts with.
    pub settings: Settings,
    pub(super) lease: Record,
}

impl Store {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            pages: Pages::new(),
            write_time: Duration::ZERO,
            is_full: false,
            cut_off: Vec::new(),
            settings,
            lease: Record::default(),
        }
    }
}

impl Stage {
    /// Whether the leading daemon has a write under way.
    pub fn is_writing(&self) -> bool {
        self.server(self.leader).writing.is_some()
    }

    /// Ends the write under way if its time has come, and begins the next if one is due.
    pub(super) fn serve_store(&mut self, peer: Peer) {
        let (now, instant) = (self.now, self.instant(peer));
        let ended = self
            .server_mut(peer)
            .writing
            .take_if(|write| write.0 <= now);
        if let Some((_, term, checkpoint)) = ended {
            let is_saved = !self.store.is_full && self.write(peer, term, checkpoint);
            match self.server_mut(peer).serving() {
                Some(daemon) if is_saved => daemon.checkpoint_saved(instant),
                Some(daemon) => daemon.checkpoint_failed(),
                None => {}
            }
            self.touch(peer);
        }
        let (ends, server) = (now + self.store.write_time, self.server_mut(peer));
        if server.is_active(instant)
            && let Some((term, daemon)) = server.term.zip(server.daemon.as_mut())
            && let Some(checkpoint) = daemon.poll_checkpoint(instant)
        {
            server.writing = Some((ends, term, checkpoint));
        }
        let ends = server.writing.as_ref().map(|write| write.0);
        self.hosts[peer.0].wake_by(ends);
    }

    /// Returns whether it reached the store and passed the fence.
    pub(super) fn write(&mut self, peer: Peer, term: u64, checkpoint: Checkpoint) -> bool {
        let passes = !self.store.cut_off.contains(&peer) && self.store.lease.admits(term);
        if passes {
            assert!(
                peer == self.leader,
                "a daemon wrote to the store after another had taken over"
            );
            checkpoint.apply_to(&mut self.store.pages);
        }
        passes
    }

    /// A write that a crash cut short takes effect whole or not at all, as chance has it.
    pub(super) fn cut_write_short(&mut self, peer: Peer) {
        if let Some((_, term, checkpoint)) = self.server_mut(peer).writing.take()
            && !self.store.is_full
            && self.network.rng.bool()
        {
            self.write(peer, term, checkpoint);
        }
    }
}
