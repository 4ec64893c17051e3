//! The daemon on its sockets: one thread for the tick, and the HTTP server beside it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::dump::JsonLines;
use super::{daemon_settings, unix_seconds};
use crate::admin::{self, Dump, Query};
use crate::config::Config;
use crate::daemon::Daemon;
use crate::gateway::Now;
use crate::metrics::Metrics;
use crate::sdk::driver::rest;
use crate::sdk::socket::Socket;
use crate::transport::Secret;
use crate::world::Start;

/// How often the clients' socket is read. Waking for each datagram would cost more than the rest.
const CLIENT_POLL: Duration = Duration::from_millis(5);
/// Queries that wait for the tick thread; past it, their senders wait.
const MAX_QUERIES: usize = 64;
/// How long a stopping daemon goes on telling its peers so.
const FAREWELL: Duration = Duration::from_millis(100);

type Errand = Box<dyn FnOnce(&mut Daemon) + Send>;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address} ({key}): {cause}")]
    Listen {
        key: &'static str,
        address: SocketAddr,
        cause: io::Error,
    },
    #[error("cannot start the daemon: {0}")]
    Other(#[from] io::Error),
}

/// A running daemon. Dropping it stops it cleanly.
pub struct Server {
    /// What it listens on, with any port 0 filled in.
    pub config: Config,
    ready: Arc<AtomicBool>,
    errands: Option<mpsc::Sender<Errand>>,
    thread: Option<JoinHandle<()>>,
    _http: admin::Handle,
}

impl Server {
    pub fn start(mut config: Config, secret: Secret) -> Result<Self, StartError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listen = &mut config.listen;
        let failed = |key, address| {
            move |cause| StartError::Listen {
                key,
                address,
                cause,
            }
        };
        let mesh = {
            let _inside = runtime.enter();
            Socket::bind(listen.mesh).map_err(failed("listen.mesh", listen.mesh))?
        };
        let clients = Socket::bind_polled(listen.clients)
            .map_err(failed("listen.clients", listen.clients))?;
        let http = admin::Server::bind(listen.http).map_err(failed("listen.http", listen.http))?;
        (listen.mesh, listen.clients, listen.http) =
            (mesh.local_addr(), clients.local_addr(), http.local_addr());

        let (metrics, ready) = (Metrics::new(), Arc::new(AtomicBool::new(false)));
        let (queries, query_queue) = mpsc::channel(MAX_QUERIES);
        let (errands, errand_queue) = mpsc::channel(MAX_QUERIES);
        let daemon = Daemon::new(
            daemon_settings(&config),
            secret.clone(),
            Start::default(),
            Instant::now(),
            None,
        );
        let ticker = Ticker {
            daemon,
            mesh,
            clients,
            metrics: metrics.clone(),
            busy: Duration::ZERO,
        };
        let tick = move || runtime.block_on(ticker.run(query_queue, errand_queue));
        let thread = std::thread::Builder::new()
            .name("tick".into())
            .spawn(tick)?;
        ready.store(true, Ordering::Release);
        let advertise = config.advertised();
        let http = http.spawn(admin::Context {
            secret,
            advertise,
            queries,
            metrics,
            ready: ready.clone(),
        });
        Ok(Self {
            config,
            ready,
            errands: Some(errands),
            thread: Some(thread),
            _http: http,
        })
    }

    /// Runs `errand` on the tick thread. `None` means that the thread has died.
    pub fn with_daemon<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Daemon) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = std::sync::mpsc::sync_channel(1);
        let errand = Box::new(move |daemon: &mut Daemon| drop(reply.send(errand(daemon))));
        self.errands.as_ref()?.blocking_send(errand).ok()?;
        answer.recv().ok()
    }

    /// False only if the tick thread has panicked.
    pub fn is_running(&self) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| !thread.is_finished())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.ready.store(false, Ordering::Release);
        self.errands = None;
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

struct Ticker {
    daemon: Daemon,
    mesh: Socket,
    clients: Socket,
    metrics: Metrics,
    /// The work done in the current tick.
    busy: Duration,
}

impl Ticker {
    async fn run(
        mut self,
        mut queries: mpsc::Receiver<Query>,
        mut errands: mpsc::Receiver<Errand>,
    ) {
        loop {
            let deadline = self.turn();
            tokio::select! {
                () = rest(&self.mesh, deadline) => {}
                Some(query) = queries.recv() => {
                    let began = Instant::now();
                    answer(&mut self.daemon, query);
                    self.busy += began.elapsed();
                }
                errand = errands.recv() => match errand {
                    Some(errand) => errand(&mut self.daemon),
                    None => break,
                },
            }
        }
        let until = Instant::now() + FAREWELL;
        while Instant::now() < until {
            self.receive(Instant::now());
            self.daemon.stop(Instant::now());
            self.transmit();
            rest(&self.mesh, Instant::now() + CLIENT_POLL).await;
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
        self.daemon
            .take_handoff_durations()
            .for_each(|took| self.metrics.observe_handoff(took));
        self.busy += now.elapsed();
        if self.daemon.world().tick() != tick {
            self.metrics.observe_tick(std::mem::take(&mut self.busy));
        } else if !self.daemon.has_nodes() {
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

/// A reply that nobody waits for any more is let go.
fn answer(daemon: &mut Daemon, query: Query) {
    let dump = |daemon: &Daemon, cut, term| {
        Box::new(JsonLines::new(cut, daemon.node_names(), term)) as Box<dyn Dump>
    };
    match query {
        Query::Report(reply) => drop(reply.send(daemon.report())),
        Query::Cells(reply) => drop(reply.send(daemon.cells())),
        Query::Map { area, reply } => drop(reply.send(daemon.map(area))),
        Query::World(reply) => {
            drop(reply.send(dump(daemon, daemon.world().cut(), Some(daemon.term()))))
        }
        Query::Entity(id, reply) => {
            drop(reply.send(Some(dump(daemon, daemon.world().cut_of(id), None))))
        }
        Query::Drain(name, reply) => drop(reply.send(daemon.drain(&name))),
        Query::Kick {
            player,
            reason,
            reply,
        } => drop(reply.send(daemon.kick(&player, &reason))),
    }
}
