//! A whole mesh in one thread, for the simulator and for scenario tests.
//!
//! Time moves from one deadline or arrival to the next, in whole milliseconds. A [`Referee`]
//! watches every frame, step and snapshot, and panics at the first broken invariant.

mod cast;
mod client;
mod clock;
mod disk;
mod host;
mod inspect;
mod network;
mod node;
mod server;
mod store;
mod succession;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use rustc_hash::FxHasher;

use super::Referee;
use crate::daemon::{Daemon, Settings};
use crate::model::{Grid, Rules, Tick};
use crate::pool::Pool;
use crate::transport::Secret;
use crate::world::{Start, World};

pub use client::Client;
pub use disk::Disk;
pub use network::{Conditions, Datagram, Line, Way};
pub use node::{Demise, Node};
pub use store::Store;
pub use succession::Predecessor;

use host::{Health, Host, Role};
use network::Network;
use server::Server;

/// No socket is ever opened for these.
const DOORS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
const PEERS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 2));
/// The wall clock at the start.
const UNIX_START: u64 = 1_800_000_000;
/// How long [`Stage::run_until`] waits.
const PATIENCE: Duration = Duration::from_secs(60);
const MILLISECOND: Duration = Duration::from_millis(1);

/// A process on the stage: a daemon, a gateway, a node or a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(usize);

impl Peer {
    /// The first daemon.
    pub const DAEMON: Self = Self(0);
}

/// The defaults for a square world from 0 to `side`, at 20 Hz.
pub fn small_world(side: f64, ghost_radius: f64, handoff_margin: f64) -> Settings {
    let grid = Grid::new([0.0; 2], [side; 2], 256).expect("the side fits the grid");
    Settings::new(Rules {
        grid,
        tick_hz: 20,
        ghost_radius: grid.steps(ghost_radius),
        handoff_margin: grid.steps(handoff_margin),
    })
}

pub struct Stage {
    /// Set it to `None` for a test that is too large to be watched.
    pub referee: Option<Referee>,
    pub secret: Secret,
    pub store: Store,
    /// The daemons and gateways that new clients dial, in this order.
    pub doors: Vec<Peer>,
    leader: Peer,
    predecessor: Option<Predecessor>,
    /// By term: the last frame of it that the next term opened with.
    kept_frames: BTreeMap<u64, Tick>,
    epoch: Instant,
    now: Duration,
    hosts: Vec<Host>,
    network: Network,
    last_port: u16,
    traffic: FxHasher,
    /// For every daemon and gateway.
    pool: Pool,
}

impl Stage {
    /// A daemon with a new world, and nobody else. `epoch` is any instant.
    pub fn new(epoch: Instant, seed: u64, settings: Settings) -> Self {
        Self::starting_at(epoch, seed, settings, Start::default(), Pool::default())
    }

    pub fn starting_at(
        epoch: Instant,
        seed: u64,
        settings: Settings,
        start: Start,
        pool: Pool,
    ) -> Self {
        let mut stage = Self {
            referee: Some(Referee::default()),
            secret: Secret::from_bytes([7; 32]),
            store: Store::new(settings.clone()),
            doors: vec![Peer::DAEMON],
            leader: Peer::DAEMON,
            predecessor: None,
            kept_frames: BTreeMap::new(),
            epoch,
            now: Duration::ZERO,
            hosts: Vec::new(),
            network: Network::new(seed),
            last_port: 0,
            traffic: FxHasher::default(),
            pool: pool.ignoring_grain(),
        };
        let entropy = stage.entropy();
        let world = World::new(settings.rules, settings.tile_side(), start);
        let mut daemon = Daemon::serving(world, settings, stage.secret.clone(), epoch, entropy);
        daemon.set_pool(stage.pool.clone());
        daemon.set_packs(stage.store.disk.packs.clone());
        stage.enter_with_door(Role::Daemon(Box::new(Server::of(daemon))));
        stage
    }

    /// The time since the start.
    pub fn time(&self) -> Duration {
        self.now
    }

    /// What `peer`'s own clock reads.
    pub fn instant(&self, peer: Peer) -> Instant {
        self.hosts[peer.0].clock.read(self.now)
    }

    pub fn unix_seconds(&self) -> u64 {
        UNIX_START + self.now.as_secs()
    }

    /// Stands for the time and size of every datagram so far, and for every frame.
    pub fn digest(&self) -> u64 {
        self.traffic.finish() ^ self.referee.as_ref().map_or(0, Referee::digest)
    }

    pub fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        while self.advance(end) {}
    }

    /// Runs until `holds`, and returns how long that took. Panics if it takes a minute.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) -> Duration {
        let began = self.now;
        while !holds(self) {
            assert!(self.advance(began + PATIENCE), "waited in vain for {what}");
        }
        self.now - began
    }

    /// Runs until `ticks` more frames have been published.
    #[track_caller]
    pub fn run_ticks(&mut self, ticks: u64) {
        for _ in 0..ticks {
            let last = self.world().published();
            self.run_until("a frame", |stage| stage.world().published() > last);
        }
    }

    /// Plays the next moment at which anything happens. Returns false if there is none by `end`.
    pub fn advance(&mut self, end: Duration) -> bool {
        let deadlines = self.hosts.iter().filter_map(Host::due);
        let next = deadlines.chain(self.network.next_arrival()).min();
        let next = next.map(|time| whole_milliseconds(time).max(self.now));
        let Some(next) = next.filter(|next| *next <= end) else {
            self.now = end;
            return false;
        };
        self.now = next;
        while let Some(datagram) = self.network.arrival(self.now) {
            (self.now, datagram.peer, datagram.way, datagram.bytes.len()).hash(&mut self.traffic);
            if let Some(to) = self.peer_at(datagram.to) {
                self.hosts[to.0].receive(self.now, datagram);
            }
        }
        for index in 0..self.hosts.len() {
            if self.hosts[index].due().is_some_and(|due| due <= self.now) {
                self.wake(Peer(index));
            }
        }
        true
    }

    fn wake(&mut self, peer: Peer) {
        let is_daemon = matches!(self.hosts[peer.0].role, Role::Daemon(_));
        if is_daemon {
            self.serve_lease(peer);
        }
        let (unix_seconds, referee) = (self.unix_seconds(), self.referee.as_ref());
        let output = self.hosts[peer.0].run(self.now, unix_seconds, referee);
        self.dispatch(peer, output);
        self.check_seen(peer);
        if let Some(mut referee) = self.referee.take_if(|_| peer == self.leader) {
            referee.watch_daemon(self.daemon());
            self.referee = Some(referee);
        }
        if is_daemon {
            self.serve_store(peer);
            let answered = self.server(peer).answer.map(|answer| answer.0);
            self.hosts[peer.0].wake_by(answered);
        }
    }

    fn dispatch(&mut self, peer: Peer, output: host::Output) {
        for (from, to, bytes) in output {
            let (way, far_end) = match self.hosts[peer.0].listens_at(from) {
                true => (Way::Down, self.peer_at(to)),
                false => (Way::Up, Some(peer)),
            };
            let Some(peer) = far_end else { continue };
            let datagram = Datagram {
                peer,
                way,
                from,
                to,
                bytes,
            };
            self.network
                .send(self.now, &self.hosts[peer.0].line, datagram);
        }
    }

    fn peer_at(&self, address: SocketAddr) -> Option<Peer> {
        let mut hosts = self.hosts.iter();
        hosts
            .rposition(|host| host.address == address || host.door == Some(address))
            .map(Peer)
    }

    /// Shows each datagram to `tap` as it is sent. That may change it, or lose it by returning
    /// false.
    pub fn tap(&mut self, tap: impl FnMut(&mut Datagram) -> bool + 'static) {
        self.network.tap = Some(Box::new(tap));
    }

    /// Delivers a datagram now, such as one that a tap has kept.
    pub fn inject(&mut self, datagram: Datagram) {
        self.network.deliver_at(self.now, datagram);
    }

    /// The line from a node, a gateway or a client to whatever it dials.
    pub fn line(&mut self, peer: Peer) -> &mut Line {
        &mut self.hosts[peer.0].line
    }

    /// Ends a process with no word to anyone. What it held can still be looked at.
    pub fn crash(&mut self, peer: Peer) {
        self.hosts[peer.0].health = Health::Crashed;
        if matches!(self.hosts[peer.0].role, Role::Daemon(_)) {
            self.cut_writes_short(peer);
        }
    }

    /// Makes each turn of a process take so long. Its socket fills meanwhile.
    pub fn slow_down(&mut self, peer: Peer, turn_time: Duration) {
        self.hosts[peer.0].turn_time = turn_time;
    }

    /// Stops a process, as SIGSTOP does. Its clock goes on, and its socket fills.
    pub fn freeze(&mut self, peer: Peer) {
        self.hosts[peer.0].change(Health::Running, Health::Frozen);
    }

    pub fn thaw(&mut self, peer: Peer) {
        self.hosts[peer.0].change(Health::Frozen, Health::Running);
    }

    pub fn has_crashed(&self, peer: Peer) -> bool {
        self.hosts[peer.0].health == Health::Crashed
    }

    /// Makes a peer's clock run `rate` times as fast as the stage's.
    pub fn skew(&mut self, peer: Peer, rate: f64) {
        let now = self.now;
        self.touch(peer).clock.set_rate(now, rate);
    }

    pub fn address(&self, peer: Peer) -> SocketAddr {
        self.hosts[peer.0].address
    }

    /// Where clients dial a daemon or a gateway.
    pub fn door(&self, peer: Peer) -> Option<SocketAddr> {
        self.hosts[peer.0].door
    }

    /// Moves a peer to a new address, or to that of one that came before it.
    pub fn rebind(&mut self, peer: Peer, address: Option<SocketAddr>) {
        self.hosts[peer.0].address = address.unwrap_or_else(|| self.new_address());
    }

    fn new_address(&mut self) -> SocketAddr {
        self.last_port += 1;
        SocketAddr::new(PEERS, self.last_port)
    }

    /// A host that is about to be changed from outside, and must then act on that.
    fn touch(&mut self, peer: Peer) -> &mut Host {
        let host = &mut self.hosts[peer.0];
        host.wake_at = Some(self.now);
        host
    }
}

fn whole_milliseconds(time: Duration) -> Duration {
    Duration::from_millis(time.as_nanos().div_ceil(MILLISECOND.as_nanos()) as u64)
}
