//! A daemon's process on the stage: a world while it has one, and a lease if there is a standby.

use std::time::{Duration, Instant};

use super::store::Writes;
use crate::daemon::Daemon;
use crate::daemon::lease::{Answer, Lease, LeaseRole};
use crate::gateway::Now;

/// How often a paused daemon takes a turn.
const PAUSED_TURN: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Server {
    /// The last that it ran. It is kept when it has been given up, to be looked at.
    pub daemon: Option<Daemon>,
    /// The lease's term in which that was loaded, until it is given up.
    pub term: Option<u64>,
    pub lease: Option<Lease>,
    /// The store's answer about the lease, and when it arrives.
    pub answer: Option<(Duration, Answer)>,
    pub writes: Writes,
    /// The lease's term that they are fenced by.
    pub fence: u64,
    /// Whether the store has seen its connections close, and so lets another take over early.
    pub was_disconnected: bool,
    /// Whether it has stopped cleanly.
    pub has_stopped: bool,
    /// Its last frame and its count of commits when another daemon took over.
    pub deposed_at: Option<(u64, u64)>,
}

impl Server {
    pub fn of(daemon: Daemon) -> Self {
        Self {
            daemon: Some(daemon),
            term: Some(0),
            ..Self::default()
        }
    }

    pub fn serving(&mut self) -> Option<&mut Daemon> {
        self.term.and(self.daemon.as_mut())
    }

    pub fn is_active(&self, now: Instant) -> bool {
        let holds = |lease: &Lease| matches!(lease.role(now), LeaseRole::Active(_));
        self.term.is_some() && self.lease.as_ref().is_none_or(holds)
    }

    pub fn audible(&mut self, now: Instant) -> Option<&mut Daemon> {
        let is_quiet = self.lease.as_ref().is_some_and(|lease| lease.is_quiet(now));
        self.serving().filter(|_| !is_quiet)
    }

    pub fn progress(&self) -> Option<(u64, u64)> {
        let daemon = self.daemon.as_ref()?;
        Some((
            daemon.world().published().0,
            daemon.report().counters.commits,
        ))
    }

    pub fn advance(&mut self, now: Now, is_watched: bool) {
        let (is_active, writes) = (self.is_active(now.instant), &mut self.writes);
        match (is_active, self.term.and(self.daemon.as_mut())) {
            (true, Some(daemon)) => {
                let save = |daemon: &mut Daemon| writes.take_save(daemon, now, is_watched);
                daemon.advance_saving(now, save, &mut |_| {});
            }
            (false, Some(daemon)) => daemon.hold(now.instant),
            (_, None) => return,
        }
        assert!(
            self.deposed_at.is_none() || self.deposed_at == self.progress(),
            "a daemon went on serving after another had taken over"
        );
    }

    pub fn deadline(&mut self, now: Instant) -> Option<Instant> {
        let own = match (self.is_active(now), self.serving()) {
            (true, Some(daemon)) => Some(daemon.deadline()),
            (false, Some(_)) => Some(now + PAUSED_TURN),
            (_, None) => None,
        };
        let lease = self.lease.as_ref().and_then(Lease::deadline);
        own.into_iter().chain(lease).min()
    }
}
