//! The daemon's start-up order.
//!
//! The store is locked first, so that a second daemon disturbs nothing. HTTP comes before the
//! world, so that probes are answered while that loads. Nobody is served until the new term is
//! saved. On the way down the tick stops first, and saves before the store is let go.
//!
//! On a shared store the tick thread starts as the standby, and loads the world in its own time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};

use super::following::Opened;
use super::leasing::Leasing;
use super::memory::MemoryGauge;
use super::saving::Saving;
use super::settings::retention;
use super::standby::Standby;
use super::ticker::{Ending, Inbox, Task, TickIo, Ticker};
use super::{StartError, bind, bind_web, daemon_settings, spawn, start_pool};
use crate::admin::{self, Query, Saved};
use crate::config::Config;
use crate::daemon::{Daemon, Settings};
use crate::metrics::Metrics;
use crate::sdk::socket::Socket;
use crate::sdk::startup::{Cause, System};
use crate::store::{self, Database, Lessor, Location, Retention, Store};
use crate::transport::Secret;
use crate::web::{Certificates, Minter, WebPort};
use crate::world::Pages;

/// For a large world to be read from, or written to, a slow disk.
const STORE_TIMEOUT: Duration = Duration::from_secs(300);
/// Queries that wait for the tick thread; past it, their senders wait.
const MAX_QUERIES: usize = 64;

pub fn order(config: &Config) -> Vec<System<Parts>> {
    let slow = |name| System::new(name).timeout(STORE_TIMEOUT);
    let (store, sockets, http, tick) = (
        System::new("store").stop(Parts::close_store),
        System::new("sockets").start(Parts::bind_sockets),
        System::new("http")
            .start(Parts::serve_http)
            .stop(Parts::close_http),
        slow("tick")
            .stop(Parts::stop_ticking)
            .until_stopped(Parts::has_saved_last),
    );
    if config.store.url.is_some() {
        let store = store.start(Parts::read_url);
        return vec![store, sockets, http, tick.start(Parts::stand_by)];
    }
    let world = slow("world")
        .start(Parts::load)
        .until_ready(Parts::is_loaded);
    let (store, tick) = (
        store.start(Parts::lock_store),
        tick.start(Parts::start_ticking),
    );
    vec![store, sockets, http, world, tick]
}

/// What each system leaves for those after it.
pub struct Parts {
    pub config: Config,
    pub settings: Arc<Mutex<Settings>>,
    pub stunts: Option<admin::Stunts>,
    secret: Secret,
    metrics: Metrics,
    ready: Arc<AtomicBool>,
    saved: watch::Sender<Saved>,
    store: Option<Box<dyn Store>>,
    database: Option<Database>,
    sockets: Option<(Runtime, Socket, Socket)>,
    certificates: Option<Arc<Certificates>>,
    web: Option<WebPort>,
    http: Option<admin::Handle>,
    queries: Option<mpsc::Receiver<Query>>,
    loading: Option<JoinHandle<Opened>>,
    world: Option<(Daemon, Saving)>,
    pub tasks: Option<mpsc::Sender<Task>>,
    ticking: Option<JoinHandle<Result<(), StartError>>>,
}

impl Parts {
    pub fn new(config: Config, secret: Secret) -> Self {
        Self {
            settings: Arc::new(Mutex::new(daemon_settings(&config))),
            config,
            stunts: None,
            secret,
            metrics: Metrics::new(),
            ready: Arc::default(),
            saved: watch::Sender::default(),
            store: None,
            database: None,
            sockets: None,
            certificates: None,
            web: None,
            http: None,
            queries: None,
            loading: None,
            world: None,
            tasks: None,
            ticking: None,
        }
    }

    fn lock_store(&mut self) -> Result<(), Cause> {
        self.store = Some(store::open(&self.config.store).map_err(StartError::Store)?);
        Ok(())
    }

    fn read_url(&mut self) -> Result<(), Cause> {
        let database = self.config.store.url.as_ref().map(Database::parse);
        let database = database.transpose().map_err(StartError::Store)?;
        self.database = database.map(|it| it.following(self.config.path.clone()));
        Ok(())
    }

    /// After a whole start the tick thread has it, and has closed it by now.
    fn close_store(&mut self) -> Result<(), Cause> {
        self.store = None;
        Ok(())
    }

    fn bind_sockets(&mut self) -> Result<(), Cause> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let certificates =
            Certificates::new(&self.config, &self.secret).map_err(StartError::from)?;
        let threads = self.config.threads();
        let listen = &mut self.config.listen;
        let mesh = {
            let _inside = runtime.enter();
            bind("listen.mesh", listen.mesh, Socket::bind)?
        };
        let clients = bind("listen.clients", listen.clients, |at| {
            Socket::bind_polled(at, threads - 1)
        })?;
        (listen.mesh, listen.clients) = (mesh.local_addr(), clients.local_addr());
        let web = listen
            .web
            .map(|at| bind_web("listen.web", at, &certificates));
        self.web = web.transpose()?;
        listen.web = self.web.as_ref().map(WebPort::local_addr);
        self.certificates = Some(certificates);
        self.sockets = Some((runtime, mesh, clients));
        Ok(())
    }

    fn serve_http(&mut self) -> Result<(), Cause> {
        let server = bind("listen.http", self.config.listen.http, admin::Server::bind)?;
        self.config.listen.http = server.local_addr();
        let certificates = self.certificates.as_ref();
        let certificates = certificates.filter(|_| self.config.listen.http_tls);
        let server = server.with_tls(certificates.map(Certificates::tls));
        let (queries, queue) = mpsc::channel(MAX_QUERIES);
        self.queries = Some(queue);
        self.http = Some(server.spawn(admin::Context {
            secret: self.secret.clone(),
            minter: Minter::new(&self.config, &self.secret),
            queries,
            metrics: self.metrics.clone(),
            ready: self.ready.clone(),
            saved: self.saved.subscribe(),
            stunts: self.stunts.take(),
            confirms: self.config.store.confirm,
            store: match self.database.clone() {
                Some(database) => Location::Database(database.into()),
                None => Location::Folder(self.config.store.path.clone()),
            },
        }));
        Ok(())
    }

    fn close_http(&mut self) -> Result<(), Cause> {
        self.http = None;
        Ok(())
    }

    fn load(&mut self) -> Result<(), Cause> {
        let mut store = earlier(self.store.take());
        let opening = Opening {
            settings: daemon_settings(&self.config),
            retention: retention(&self.config),
            secret: self.secret.clone(),
        };
        let load = move || open_world(store::recover(&mut *store)?, store, opening);
        self.loading = Some(spawn("load", load)?);
        Ok(())
    }

    fn is_loaded(&mut self) -> Result<bool, Cause> {
        self.world = outcome(&mut self.loading)?;
        Ok(self.world.is_some())
    }

    fn start_ticking(&mut self) -> Result<(), Cause> {
        let (daemon, saving) = earlier(self.world.take());
        let (runtime, io, mut inbox) = self.hand_over()?;
        let mut ticker = Ticker::new(daemon, saving, io);
        self.ready.store(true, Ordering::Release);
        let run = move || match runtime.block_on(ticker.run(&mut inbox, None)) {
            Ending::Stopped(saved) => Ok(saved?),
            Ending::Deposed | Ending::HandedOver(_) => unreachable!("it has no lease to lose"),
        };
        self.ticking = Some(spawn("tick", run)?);
        Ok(())
    }

    fn stand_by(&mut self) -> Result<(), Cause> {
        let (database, length) = (earlier(self.database.take()), self.config.store.lease);
        let lessor = Lessor::new(&database, length, Some(self.secret.pin()));
        let standby = Standby {
            database,
            leasing: Leasing::spawn(lessor, length)?,
            settings: self.settings.clone(),
            retention: retention(&self.config),
            secret: self.secret.clone(),
        };
        let (runtime, io, inbox) = self.hand_over()?;
        let run = move || runtime.block_on(standby.run(io, inbox));
        self.ticking = Some(spawn("tick", run)?);
        Ok(())
    }

    /// What the tick thread takes with it.
    fn hand_over(&mut self) -> Result<(Runtime, TickIo, Inbox), Cause> {
        let (runtime, mesh, clients) = earlier(self.sockets.take());
        let io = TickIo {
            mesh,
            clients,
            web: self.web.take(),
            pool: start_pool(self.config.threads())?,
            memory: MemoryGauge::start()?,
            metrics: self.metrics.clone(),
            ready: self.ready.clone(),
            saved: self.saved.clone(),
        };
        let (sender, tasks) = mpsc::channel(MAX_QUERIES);
        self.tasks = Some(sender);
        let queries = earlier(self.queries.take());
        Ok((runtime, io, Inbox { queries, tasks }))
    }

    fn stop_ticking(&mut self) -> Result<(), Cause> {
        self.tasks = None;
        Ok(())
    }

    fn has_saved_last(&mut self) -> Result<bool, Cause> {
        outcome(&mut self.ticking)?;
        Ok(self.ticking.is_none())
    }
}

/// What a new term needs beside its store.
pub struct Opening {
    pub settings: Settings,
    pub retention: Retention,
    pub secret: Secret,
}

/// Opens the store's `pages` in a new term, or makes a new world, and saves that term.
pub fn open_world(pages: Pages, mut store: Box<dyn Store>, opening: Opening) -> Opened {
    if pages.is_empty() {
        store::check_unused(&mut *store)?;
    }
    let (settings, secret) = (opening.settings, opening.secret);
    let identity = store::random_identity();
    let opened = Daemon::open(settings, secret, &pages, identity, Instant::now(), None);
    let name = store.name();
    let mut daemon = opened.map_err(|cause| StartError::World {
        store: name.clone(),
        cause,
    })?;
    if pages.is_empty() {
        tracing::info!("made a new world in {name}, which held none");
    } else {
        let status = daemon.report().status;
        let (entities, tick) = (status.entities, status.tick);
        tracing::info!(entities, tick, "opened the world in {name}");
    }
    drop(pages);
    let mut saving = Saving::start(store, opening.retention, &mut daemon)?;
    saving.begin_term(&mut daemon)?;
    Ok((daemon, saving))
}

fn earlier<T>(part: Option<T>) -> T {
    part.expect("an earlier system has made it")
}

/// What a thread gave, if it has ended.
fn outcome<T, E: Into<Cause>>(
    thread: &mut Option<JoinHandle<Result<T, E>>>,
) -> Result<Option<T>, Cause> {
    let ended = thread.take_if(|thread| thread.is_finished());
    let outcome = ended.map(JoinHandle::join).transpose();
    // A panic there has been printed already.
    let outcome = outcome.map_err(|_| "an internal error")?;
    outcome.transpose().map_err(Into::into)
}
