//! The daemon's store on the stage: pages in memory, whose writes take time and can fail.

use std::time::Duration;

use super::{Health, Peer, Stage};
use crate::daemon::{Daemon, Settings};
use crate::world::{Checkpoint, Pages};

pub struct Store {
    pub pages: Pages,
    pub write_time: Duration,
    /// While it is set, every write fails.
    pub is_full: bool,
    /// What the next daemon starts with.
    pub settings: Settings,
    /// The write under way, and when it ends.
    writing: Option<(Duration, Checkpoint)>,
}

impl Store {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            pages: Pages::new(),
            write_time: Duration::ZERO,
            is_full: false,
            settings,
            writing: None,
        }
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_some()
    }
}

impl Stage {
    /// Ends the write under way if its time has come, and begins the next if one is due.
    pub(super) fn serve_store(&mut self) {
        let (now, instant) = (self.now, self.instant(Peer::DAEMON));
        if let Some((_, checkpoint)) = self.store.writing.take_if(|write| write.0 <= now) {
            if self.store.is_full {
                self.daemon_mut().checkpoint_failed();
            } else {
                checkpoint.apply_to(&mut self.store.pages);
                self.daemon_mut().checkpoint_saved(instant);
            }
        }
        let host = &mut self.hosts[Peer::DAEMON.0];
        if let super::Role::Daemon(daemon) = &mut host.role
            && let Some(checkpoint) = daemon.poll_checkpoint(instant)
        {
            self.store.writing = Some((now + self.store.write_time, checkpoint));
        }
        let ends = self.store.writing.as_ref().map(|write| write.0);
        host.wake_at = host.wake_at.into_iter().chain(ends).min();
    }

    /// Stops the daemon cleanly: it tells its peers, and saves last.
    pub fn stop_daemon(&mut self) {
        let now = self.instant(Peer::DAEMON);
        if let Some((_, checkpoint)) = self.store.writing.take() {
            checkpoint.apply_to(&mut self.store.pages);
            self.daemon_mut().checkpoint_saved(now);
        }
        self.daemon_mut().stop(now);
        self.daemon_mut()
            .checkpoint(now)
            .apply_to(&mut self.store.pages);
        let (time, host) = (self.now, &mut self.hosts[Peer::DAEMON.0]);
        let farewells = host.flush(time);
        self.dispatch(Peer::DAEMON, farewells);
        self.crash(Peer::DAEMON);
    }

    /// Starts a daemon on what the store holds, in place of one that has crashed or stopped. A
    /// write that the crash cut short has taken effect whole or not at all, as chance has it.
    pub fn restart_daemon(&mut self) {
        assert_eq!(self.hosts[Peer::DAEMON.0].health, Health::Crashed);
        let cut_short = self.store.writing.take();
        if let Some((_, checkpoint)) =
            cut_short.filter(|_| !self.store.is_full && self.network.rng.bool())
        {
            checkpoint.apply_to(&mut self.store.pages);
        }
        let (now, entropy) = (self.instant(Peer::DAEMON), self.entropy());
        let Store {
            settings, pages, ..
        } = &self.store;
        let daemon = Daemon::open(
            settings.clone(),
            self.secret.clone(),
            pages,
            0,
            now,
            entropy,
        );
        self.replace_daemon(daemon.expect("the saved world opens"));
    }
}
