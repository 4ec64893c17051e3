//! The tick thread: the daemon between its sockets, its store and those who ask it things.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot, watch};

use super::ending::Handover;
use super::leasing::Leasing;
use super::memory::MemoryGauge;
use super::polling::{CLIENT_POLL, Polling};
use super::saving::Saving;
use super::{spawn, unix_seconds};
use crate::admin::{Mark, Query, Saved};
use crate::daemon::lease::LeaseRole;
use crate::daemon::{Daemon, Phase};
use crate::gateway::Now;
use crate::metrics::{Metrics, PhaseTimes};
use crate::pool::Pool;
use crate::sdk::driver::rest;
use crate::sdk::socket::Socket;
use crate::store::StoreError;
use crate::web::WebPort;
use crate::world::Cut;

/// So many datagrams from the mesh at once are a good part of a link's window.
const BUSY_DATAGRAMS: usize = 64;

/// A turn that has taken this long reads the clients' socket again before it builds snapshots, or
/// the buffer would overflow meanwhile.
const LONG_TURN: Duration = Duration::from_millis(50);

/// The longest that it takes letters before its next turn.
const LETTER_TIME: Duration = Duration::from_micros(500);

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
    pub web: Option<WebPort>,
    pub pool: Pool,
    pub memory: MemoryGauge,
    pub metrics: Metrics,
    /// What `/ready` tells.
    pub ready: Arc<AtomicBool>,
    pub saved: watch::Sender<Saved>,
}

impl TickIo {
    /// Or a new term would begin by answering handshakes that were long given up.
    pub fn discard_datagrams(&self) {
        for socket in [&self.mesh, &self.clients] {
            socket.discard_received();
        }
        self.web.iter().for_each(WebPort::drop_links);
    }
}

pub type HandoverReply = oneshot::Sender<Result<(), String>>;

pub enum Ending {
    /// With the outcome of the last save.
    Stopped(Result<(), StoreError>),
    /// Another daemon has taken the lease.
    Deposed,
    /// It has saved all and released the lease, for a standby to take.
    HandedOver(HandoverReply),
}

/// The active daemon, for one term.
pub struct Ticker {
    pub daemon: Daemon,
    pub saving: Saving,
    pub io: TickIo,
    polling: Polling,
    /// The work done in the current tick.
    busy: PhaseTimes,
    /// The part of that which was for searches.
    pub search_time: Duration,
    /// The last cut for `/v1/world` while it is being read, and when it was taken.
    pub last_dump: Option<(Instant, Weak<Cut>)>,
    /// Queries that wait for the archive or for a node. Each line of the HTTP server has few out at a time.
    pub fetching: Vec<Query>,
    /// Set when an operator has asked for one.
    pub handover: Option<Handover>,
}

impl Ticker {
    pub fn new(mut daemon: Daemon, saving: Saving, io: TickIo) -> Self {
        daemon.set_pool(io.pool.clone());
        let ticker = Self {
            daemon,
            saving,
            io,
            polling: Polling::default(),
            busy: PhaseTimes::default(),
            search_time: Duration::ZERO,
            last_dump: None,
            fetching: Vec::new(),
            handover: None,
        };
        ticker.tell_saved(None);
        ticker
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
                    self.say_farewell(None).await;
                    return Ending::Deposed;
                }
                Some((LeaseRole::Paused(_), lease)) => self.hold(now, lease.is_quiet(now)),
                _ => self.turn(now),
            };
            if let Some(leasing) = leasing.as_deref_mut()
                && let Some(reply) = self.hand_over_if_due(leasing).await
            {
                return Ending::HandedOver(reply);
            }
            tokio::select! {
                () = rest(&self.io.mesh, deadline) => {}
                outcome = self.saving.next_outcome() => self.saving.hear(&mut self.daemon, outcome),
                Some(query) = inbox.queries.recv() => self.take(query, &mut inbox.queries),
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
        self.io.saved.send_replace(Saved::default());
        self.io
    }

    /// Letters come in crowds, and a turn for each would cost more than the letter.
    fn take(&mut self, first: Query, queries: &mut mpsc::Receiver<Query>) {
        let (began, mut next) = (Instant::now(), Some(first));
        while let Some(query) = next {
            let goes_on = matches!(query, Query::Post { .. }) && began.elapsed() < LETTER_TIME;
            self.answer(query);
            next = goes_on.then(|| queries.try_recv().ok()).flatten();
        }
        let took = began.elapsed();
        self.busy[Phase::Queries as usize] += took;
        self.daemon.note_work(took);
    }

    /// Tells HTTP callers what is saved, and the log when the world pauses or goes on.
    pub fn tell_saved(&self, pause_reason: Option<String>) {
        let (term, save) = (self.daemon.term(), self.daemon.saved_mark());
        let new = Saved {
            mark: Mark { term, save },
            pause_reason,
        };
        self.io.saved.send_if_modified(|old| {
            match (&old.pause_reason, &new.pause_reason) {
                (None, Some(why)) => tracing::warn!("{why}, so the world is paused"),
                (Some(_), None) => tracing::info!("the world goes on"),
                _ => {}
            }
            std::mem::replace(old, new.clone()) != new
        });
    }

    /// Returns when the next turn is due.
    fn turn(&mut self, now: Instant) -> Instant {
        let (tick, mut busy, mut last_lap) = (self.daemon.world().tick(), self.busy, now);
        let mut lap = |phase| {
            let end = Instant::now();
            busy[phase as usize] += end - std::mem::replace(&mut last_lap, end);
        };
        // Acks go ahead of a long turn, so that nodes send on meanwhile and not a window a turn.
        if self.receive(now) >= BUSY_DATAGRAMS {
            self.io.mesh.transmit(now, &mut self.daemon.mesh);
        }
        lap(Phase::Receive);
        self.saving.listen(&mut self.daemon);
        lap(Phase::Saving);
        self.daemon.note_memory(self.io.memory.latest());
        let (saving, unix_seconds) = (&mut self.saving, unix_seconds());
        let both_clocks = Now {
            instant: now,
            unix_seconds,
        };
        let save = |daemon: &mut Daemon| {
            saving.write(daemon, now);
            if now.elapsed() > LONG_TURN {
                self.io.clients.receive(now, daemon.clients());
            }
        };
        self.daemon.advance_saving(both_clocks, save, &mut lap);
        if self.saving.listen(&mut self.daemon) {
            self.daemon.release_output(both_clocks);
        }
        self.transmit();
        lap(Phase::Send);
        for query in std::mem::take(&mut self.fetching) {
            self.answer(query);
        }
        lap(Phase::Queries);
        self.saving.write(&mut self.daemon, now);
        let is_paused = self.daemon.is_paused();
        self.tell_saved(is_paused.then(|| self.saving.describe_trouble()));
        let TickIo { metrics, ready, .. } = &self.io;
        ready.store(self.daemon.is_saving(), Ordering::Release);
        self.daemon
            .take_handoff_durations()
            .for_each(|took| metrics.observe_handoff(took));
        lap(Phase::Saving);
        self.busy = busy;
        self.daemon.note_work(last_lap - now);
        let has_ticked = self.daemon.world().tick() != tick;
        if has_ticked {
            self.io.metrics.observe_tick(&self.busy);
        }
        if has_ticked || !self.daemon.has_nodes() || !self.daemon.is_saving() {
            (self.busy, self.search_time) = Default::default();
        }
        let retry = self.io.clients.retry_due();
        let has_players = self.daemon.has_clients();
        let poll = now + self.polling.interval(self.daemon.clients(), has_players);
        self.daemon.deadline().min(retry.unwrap_or(poll))
    }

    /// A turn in which the links are kept, and nothing else happens.
    fn hold(&mut self, now: Instant, is_quiet: bool) -> Instant {
        self.tell_saved(Some("the lease was not renewed in time".into()));
        self.io.ready.store(false, Ordering::Release);
        self.receive(now);
        self.daemon.hold(now);
        if !is_quiet {
            self.transmit();
        }
        (self.busy, self.search_time) = Default::default();
        now + CLIENT_POLL
    }

    /// Returns how many datagrams came from the mesh.
    pub fn receive(&mut self, now: Instant) -> usize {
        let from_clients = self.io.clients.receive(now, self.daemon.clients());
        let buffer = || self.io.clients.receive_buffer();
        self.polling.note_read(now, from_clients, buffer);
        if let Some(web) = &self.io.web {
            web.receive(now, self.daemon.web_links());
        }
        self.io.mesh.receive(now, &mut self.daemon.mesh)
    }

    pub fn transmit(&mut self) {
        let now = Instant::now();
        self.io.mesh.transmit(now, &mut self.daemon.mesh);
        self.io.clients.transmit(now, self.daemon.clients());
        if let Some(web) = &self.io.web {
            web.transmit(Some(now), self.daemon.web_links());
        }
    }
}
