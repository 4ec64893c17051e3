//! The tick thread: the daemon between its sockets, its store and those who ask it things.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::leasing::Leasing;
use super::saving::Saving;
use super::{CLIENT_POLL, FAREWELL, spawn, unix_seconds};
use crate::admin::Query;
use crate::daemon::Daemon;
use crate::daemon::lease::LeaseRole;
use crate::gateway::Now;
use crate::metrics::Metrics;
use crate::sdk::driver::rest;
use crate::sdk::socket::Socket;
use crate::store::StoreError;
use crate::world::WorldDump;

/// So many datagrams from the mesh at once are a good part of a link's window.
const BUSY_DATAGRAMS: usize = 64;

pub type Task = Box<dyn FnOnce(&mut Daemon) + Send>;

/// What others want of the tick thread. It stops when the tasks end.
pub struct Inbox {
    pub queries: mpsc::Receiver<Query>,
    pub tasks: mpsc::Receiver<Task>,
}

/// The tick thread's ways to the outside, which outlast a term.
pub struct TickIo {
    pub mesh: Socket,
    pub clients: Socket,
    pub metrics: Metrics,
    /// What `/ready` tells.
    pub ready: Arc<AtomicBool>,
}

impl TickIo {
    /// Or a new term would begin by answering handshakes that were long given up.
    pub fn discard_datagrams(&self) {
        for socket in [&self.mesh, &self.clients] {
            socket.discard_received();
        }
    }
}

pub enum Ending {
    /// With the outcome of the last save.
    Stopped(Result<(), StoreError>),
    /// Another daemon has taken the lease.
    Deposed,
}

/// The active daemon, for one term.
pub struct Ticker {
    pub daemon: Daemon,
    pub saving: Saving,
    io: TickIo,
    /// The work done in the current tick.
    busy: Duration,
    /// Whether it stands still because its lease may have lapsed.
    is_held: bool,
    /// The last cut for `/v1/world` while it is being read, and when it was taken.
    pub last_dump: Option<(Instant, Weak<WorldDump>)>,
}

impl Ticker {
    pub fn new(daemon: Daemon, saving: Saving, io: TickIo) -> Self {
        Self {
            daemon,
            saving,
            io,
            busy: Duration::ZERO,
            is_held: false,
            last_dump: None,
        }
    }

    /// Only a shared store has a lease.
    pub async fn run(&mut self, inbox: &mut Inbox, mut leasing: Option<&mut Leasing>) -> Ending {
        loop {
            let now = Instant::now();
            let deadline = match leasing
                .as_deref_mut()
                .map(|it| (it.turn(now), &mut it.lease))
            {
                Some((role, lease)) if role == LeaseRole::Standby || self.saving.is_fenced => {
                    lease.resign();
                    self.say_farewell().await;
                    return Ending::Deposed;
                }
                Some((LeaseRole::Paused(_), lease)) => self.hold(now, lease.is_quiet(now)),
                _ => self.turn(now),
            };
            tokio::select! {
                () = rest(&self.io.mesh, deadline) => {}
                Some(query) = inbox.queries.recv() => self.take(query),
                task = inbox.tasks.recv() => match task {
                    Some(task) => task(&mut self.daemon),
                    None => return Ending::Stopped(self.stop(leasing).await),
                },
            }
        }
    }

    /// Lets go of the world. A save that still hangs is left to end by itself.
    pub fn retire(self) -> TickIo {
        let saving = self.saving;
        // Without a thread, it is dropped here.
        let _ = spawn("retire", move || drop(saving));
        self.io
    }

    fn take(&mut self, query: Query) {
        let began = Instant::now();
        match query {
            Query::Report(reply) if self.is_held => {
                let mut report = self.daemon.report();
                report.status.paused = true;
                drop(reply.send(report));
            }
            query => self.answer(query),
        }
        self.note_work(began.elapsed());
    }

    fn note_work(&mut self, took: Duration) {
        self.busy += took;
        self.daemon.note_work(took);
    }

    /// The world is not advanced any more, so the last checkpoint holds all that anyone saw.
    async fn stop(&mut self, mut leasing: Option<&mut Leasing>) -> Result<(), StoreError> {
        let until = Instant::now() + FAREWELL;
        let (mut is_cut, mut saved) = (false, None);
        loop {
            let now = self.close_links();
            if let Some(leasing) = &mut leasing {
                leasing.turn(now);
            }
            let outcome = self.saving.poll(&mut self.daemon, now);
            saved = saved.or(outcome.filter(|_| is_cut));
            is_cut = is_cut || self.saving.save_now(&mut self.daemon, now);
            if let Some(outcome) = saved.take_if(|_| until <= now) {
                return outcome;
            }
            rest(&self.io.mesh, now + CLIENT_POLL).await;
        }
    }

    async fn say_farewell(&mut self) {
        let until = Instant::now() + FAREWELL;
        while self.close_links() < until {
            rest(&self.io.mesh, Instant::now() + CLIENT_POLL).await;
        }
    }

    /// Returns the time.
    fn close_links(&mut self) -> Instant {
        let now = Instant::now();
        self.io.ready.store(false, Ordering::Release);
        self.receive(now);
        self.daemon.stop(now);
        self.transmit();
        now
    }

    /// Returns when the next turn is due.
    fn turn(&mut self, now: Instant) -> Instant {
        if std::mem::take(&mut self.is_held) {
            tracing::info!("the lease is renewed, and the world goes on");
        }
        let tick = self.daemon.world().tick();
        // Acks go ahead of a long turn, so that nodes send on meanwhile and not a window a turn.
        if self.receive(now) >= BUSY_DATAGRAMS {
            self.io.mesh.transmit(now, &mut self.daemon.mesh);
        }
        self.daemon.advance(Now {
            instant: now,
            unix_seconds: unix_seconds(),
        });
        self.transmit();
        self.saving.turn(&mut self.daemon, now, false);
        let TickIo { metrics, ready, .. } = &self.io;
        ready.store(self.daemon.is_saving(), Ordering::Release);
        self.daemon
            .take_handoff_durations()
            .for_each(|took| metrics.observe_handoff(took));
        self.note_work(now.elapsed());
        if self.daemon.world().tick() != tick {
            self.io.metrics.observe_tick(std::mem::take(&mut self.busy));
        } else if !self.daemon.has_nodes() || !self.daemon.is_saving() {
            self.busy = Duration::ZERO;
        }
        let retry = self.io.clients.retry_due();
        self.daemon
            .deadline()
            .min(retry.unwrap_or(now + CLIENT_POLL))
    }

    /// A turn in which the links are kept, and nothing else happens.
    fn hold(&mut self, now: Instant, is_quiet: bool) -> Instant {
        if !std::mem::replace(&mut self.is_held, true) {
            tracing::warn!("the lease was not renewed in time, so the world is paused");
        }
        self.io.ready.store(false, Ordering::Release);
        self.receive(now);
        self.daemon.hold(now);
        if !is_quiet {
            self.transmit();
        }
        self.saving.turn(&mut self.daemon, now, true);
        self.busy = Duration::ZERO;
        now + CLIENT_POLL
    }

    /// Returns how many datagrams came from the mesh.
    fn receive(&mut self, now: Instant) -> usize {
        self.io.clients.receive(now, self.daemon.clients());
        self.io.mesh.receive(now, &mut self.daemon.mesh)
    }

    fn transmit(&mut self) {
        let now = Instant::now();
        self.io.mesh.transmit(now, &mut self.daemon.mesh);
        self.io.clients.transmit(now, self.daemon.clients());
    }
}
