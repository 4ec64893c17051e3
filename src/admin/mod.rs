//! The HTTP server: probes, metrics, the API and the live map.
//!
//! It has a thread of its own and reaches the world only by [`Query`], at a bounded rate, so no
//! reader can hold up a tick, however slow or eager it is.

mod access;
mod admission;
mod agones;
mod backup;
mod connections;
mod costs;
mod demo;
mod download;
mod dump;
mod edits;
mod entities;
mod events;
mod files;
mod handover;
mod history;
mod json_lines;
mod letters;
mod limits;
mod mailbox;
mod map;
mod nodes;
mod occupancy;
mod openapi;
mod pacing;
mod play;
mod playback;
mod players;
mod probes;
mod problem;
mod quarantine;
mod request;
mod routes;
mod saved;
mod spaces;
mod state;
mod tls;
mod tokens;
mod values;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::Instant;

use bytes::Bytes;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot, watch};

pub use costs::Costs;
pub use demo::{Stunt, Stunts};
pub use entities::ClassList;
pub use json_lines::JsonLines;
pub use limits::Limits;
pub use mailbox::{Mailbox, WaitingMail};
pub use players::no_such_player;
pub use probes::Probes;
pub use quarantine::not_in_quarantine;
pub use request::MAX_PAGE;
pub use routes::description;
pub use saved::{Mark, Saved};

use crate::daemon::report::{CellReport, MapReport, QuarantineItem, Report, SpaceList};
use crate::daemon::{Cancellation, EntitySearch, EventSearch, Fetched, Listing, PlayerReport};
use crate::metrics::Metrics;
use crate::model::{EntityId, Schema, SpaceId, Target};
use crate::store::Location;
use crate::transport::Secret;
use crate::web::Minter;
use crate::world::archive::Exported;
use crate::world::sleep::MailboxDump;
use crate::world::{EditError, EntityEdit, Event, KicksFull, Pages, PostError, Posted, WorldDump};

/// What the tick thread is asked. A dropped reply tells the caller "try again later".
pub enum Query {
    Report(oneshot::Sender<Report>),
    /// Of one space, or of all.
    Cells(Option<SpaceId>, oneshot::Sender<Vec<CellReport>>),
    Spaces {
        find: String,
        after: Option<SpaceId>,
        limit: usize,
        reply: oneshot::Sender<SpaceList>,
    },
    Map {
        space: SpaceId,
        /// `[min, max]`, finite and not empty, but it may reach beyond the world.
        area: Option<[[f64; 2]; 2]>,
        reply: oneshot::Sender<Option<MapReport>>,
    },
    World(oneshot::Sender<Box<dyn Dump>>),
    Schema(oneshot::Sender<Schema>),
    Entity(EntityId, oneshot::Sender<Fetched<Option<Listing>>>),
    /// One slice, and the ID to go on after.
    Search(
        EntitySearch,
        oneshot::Sender<Fetched<(Listing, Option<EntityId>)>>,
    ),
    /// With so much of its mail at most.
    Mailbox(
        EntityId,
        usize,
        oneshot::Sender<Fetched<Option<MailboxDump>>>,
    ),
    Edit(
        Box<AskedEdit>,
        oneshot::Sender<Fetched<Result<Listing, EditError>>>,
    ),
    Events(EventSearch, oneshot::Sender<Vec<Arc<Event>>>),
    /// The answer is whether a node of that name is attached.
    Drain(String, oneshot::Sender<bool>),
    CancelDrain(String, oneshot::Sender<Cancellation>),
    Players {
        prefix: String,
        after: String,
        limit: usize,
        /// Those found before it had to wait for the store.
        found: Vec<PlayerReport>,
        reply: oneshot::Sender<Fetched<Vec<PlayerReport>>>,
    },
    Player(String, oneshot::Sender<Fetched<Option<PlayerReport>>>),
    /// The answer is whether that player had a session.
    Kick {
        player: String,
        reason: String,
        reply: oneshot::Sender<Result<bool, KicksFull>>,
    },
    /// The answer is whether the world knew that player.
    Erase(String, oneshot::Sender<Fetched<Result<bool, KicksFull>>>),
    Quarantine(oneshot::Sender<Vec<QuarantineItem>>),
    /// The cut holds the item's entity.
    QuarantineItem(u64, oneshot::Sender<Option<(QuarantineItem, WorldDump)>>),
    /// The answer to these two is whether the quarantine had that item.
    Release(u64, oneshot::Sender<bool>),
    Discard(u64, oneshot::Sender<bool>),
    Post {
        key: String,
        to: Target,
        body: Bytes,
        reply: oneshot::Sender<Fetched<Result<Posted, PostError>>>,
    },
    Mark(oneshot::Sender<Mark>),
    Backup(oneshot::Sender<(Pages, Exported)>),
    /// Answered once another daemon has the lease, or with the reason why none has.
    Handover(oneshot::Sender<Result<(), String>>),
}

pub struct AskedEdit {
    pub entity: EntityId,
    pub edit: EntityEdit,
    /// It waits until then for the entity's owner to release it.
    pub deadline: Instant,
}

/// An immutable cut of the world, which is turned into text off the tick thread.
pub trait Dump: Send {
    /// Appends the next JSON line, without its newline. Gives false once there is none left.
    fn next_line(&mut self, out: &mut Vec<u8>) -> Fetched<bool>;
}

/// What the server needs from the daemon.
pub struct Context {
    pub secret: Secret,
    pub minter: Minter,
    pub queries: mpsc::Sender<Query>,
    pub metrics: Metrics,
    /// What `/ready` tells.
    pub ready: Arc<AtomicBool>,
    pub saved: watch::Receiver<Saved>,
    /// Whether reading the world waits for its save too, as changing it does.
    pub confirms: bool,
    pub store: Location,
    /// Only `quadmesh demo` takes any.
    pub stunts: Option<Stunts>,
}

/// A bound listener that does not serve yet.
pub struct Server {
    listener: tokio::net::TcpListener,
    runtime: Runtime,
    address: SocketAddr,
    limits: Limits,
    tls: Option<Arc<rustls::ServerConfig>>,
}

impl Server {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = crate::sdk::socket::listen_tcp(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        Ok(Self {
            listener,
            runtime,
            address,
            limits: Limits::default(),
            tls: None,
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// It then serves plain HTTP to loopback alone.
    pub fn with_tls(self, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        Self { tls, ..self }
    }

    /// Serves until the handle is dropped.
    pub fn spawn(self, context: Context) -> Handle {
        let api = state::ApiState::new(context, self.limits, self.is_loopback());
        self.serve(routes::router(api))
    }

    fn is_loopback(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }

    fn serve(self, router: axum::Router) -> Handle {
        let (stop, stopped) = oneshot::channel::<()>();
        let serve = move || {
            let accepting = connections::accept((self.listener, self.tls), router, self.limits);
            self.runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    () = accepting => {}
                }
            });
        };
        let thread = std::thread::Builder::new().name("http".into()).spawn(serve);
        Handle(Some((
            stop,
            thread.expect("a starting daemon can have a thread"),
        )))
    }
}

/// Dropping it closes the listener and every connection.
pub struct Handle(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
