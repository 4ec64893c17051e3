//! The tick thread: the daemon between its sockets, its store and those who ask it things.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::saving::Saving;
use super::unix_seconds;
use crate::admin::Query;
use crate::daemon::Daemon;
use crate::gateway::Now;
use crate::metrics::Metrics;
use crate::sdk::driver::rest;
use crate::sdk::socket::Socket;
use crate::store::StoreError;
use crate::world::Cut;

/// How often the clients' socket is read. Waking for each datagram would cost more than the rest.
const CLIENT_POLL: Duration = Duration::from_millis(5);
/// How long a stopping daemon goes on telling its peers so.
const FAREWELL: Duration = Duration::from_millis(100);

pub type Errand = Box<dyn FnOnce(&mut Daemon) + Send>;

pub struct Ticker {
    pub daemon: Daemon,
    pub mesh: Socket,
    pub clients: Socket,
    pub saving: Saving,
    pub metrics: Metrics,
    /// What `/ready` tells.
    pub ready: Arc<AtomicBool>,
    /// The work done in the current tick.
    pub busy: Duration,
    /// The last cut for `/v1/world` while it is being read, and when it was taken.
    pub last_cut: Option<(Instant, Weak<Cut>)>,
}

impl Ticker {
    /// Runs until `errands` is closed, and gives the outcome of the last save.
    pub async fn run(
        mut self,
        mut queries: mpsc::Receiver<Query>,
        mut errands: mpsc::Receiver<Errand>,
    ) -> Result<(), StoreError> {
        loop {
            let deadline = self.turn();
            tokio::select! {
                () = rest(&self.mesh, deadline) => {}
                Some(query) = queries.recv() => {
                    let began = Instant::now();
                    self.answer(query);
                    self.busy += began.elapsed();
                }
                errand = errands.recv() => match errand {
                    Some(errand) => errand(&mut self.daemon),
                    None => break,
                },
            }
        }
        self.ready.store(false, Ordering::Release);
        self.stop().await
    }

    /// The world is not advanced any more, so the last checkpoint holds all that anyone saw.
    async fn stop(&mut self) -> Result<(), StoreError> {
        let until = Instant::now() + FAREWELL;
        let (mut is_cut, mut saved) = (false, None);
        loop {
            let now = Instant::now();
            self.receive(now);
            self.daemon.stop(now);
            self.transmit();
            let outcome = self.saving.poll(&mut self.daemon, now);
            saved = saved.or(outcome.filter(|_| is_cut));
            is_cut = is_cut || self.saving.save_now(&mut self.daemon, now);
            if let Some(outcome) = saved.take_if(|_| until <= now) {
                return outcome;
            }
            rest(&self.mesh, now + CLIENT_POLL).await;
        }
    }

    /// Returns when the next turn is due.
    fn turn(&mut self) -> Instant {
        let (now, tick) = (Instant::now(), self.daemon.world().tick());
        self.receive(now);
        self.daemon.advance(Now {
            instant: now,
            unix_seconds: unix_seconds(),
        });
        self.transmit();
        self.saving.turn(&mut self.daemon, now);
        self.ready.store(self.daemon.is_saving(), Ordering::Release);
        self.daemon
            .take_handoff_durations()
            .for_each(|took| self.metrics.observe_handoff(took));
        self.busy += now.elapsed();
        if self.daemon.world().tick() != tick {
            self.metrics.observe_tick(std::mem::take(&mut self.busy));
        } else if !self.daemon.has_nodes() || !self.daemon.is_saving() {
            self.busy = Duration::ZERO;
        }
        self.daemon.deadline().min(now + CLIENT_POLL)
    }

    fn receive(&mut self, now: Instant) {
        self.mesh.receive(now, &mut self.daemon.mesh);
        self.clients.receive(now, self.daemon.clients());
    }

    fn transmit(&mut self) {
        let now = Instant::now();
        self.mesh.transmit(now, &mut self.daemon.mesh);
        self.clients.transmit(now, self.daemon.clients());
    }
}
