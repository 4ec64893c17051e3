//! What a process has around it: a clock, its sockets and a line.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::clock::Clock;
use super::server::Server;
use super::{Client, Datagram, Line, MILLISECOND, Node};
use crate::gateway::{ExtraGateway, Now};
use crate::sim::Referee;
use crate::transport::{Endpoint, Machine};

/// What the socket of a frozen or a busy process holds; the rest is lost.
const SOCKET_DATAGRAMS: usize = 128;

/// Datagrams, each with its source and its destination.
pub(super) type Output = Vec<(SocketAddr, SocketAddr, Vec<u8>)>;

pub(super) enum Role {
    Daemon(Box<Server>),
    Gateway(Box<ExtraGateway>),
    Node(Box<Node>),
    Client(Box<Client>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Running,
    Frozen,
    Crashed,
}

pub(super) struct Host {
    pub role: Role,
    pub health: Health,
    /// Where a daemon listens for the mesh, and where any other process dials from.
    pub address: SocketAddr,
    /// Where it listens for clients.
    pub door: Option<SocketAddr>,
    pub line: Line,
    pub clock: Clock,
    pub wake_at: Option<Duration>,
    /// How long each turn keeps it busy.
    pub turn_time: Duration,
    busy_until: Duration,
    socket: Vec<Datagram>,
}

impl Host {
    pub fn new(role: Role, address: SocketAddr, epoch: Instant) -> Self {
        Self {
            role,
            health: Health::Running,
            address,
            door: None,
            line: Line::CLEAR,
            clock: Clock::new(epoch),
            wake_at: Some(Duration::ZERO),
            turn_time: Duration::ZERO,
            busy_until: Duration::ZERO,
            socket: Vec::new(),
        }
    }

    pub fn due(&self) -> Option<Duration> {
        let due = self.wake_at.filter(|_| self.health == Health::Running);
        due.map(|due| due.max(self.busy_until))
    }

    pub fn listens_at(&self, address: SocketAddr) -> bool {
        self.door == Some(address) || matches!(self.role, Role::Daemon(_))
    }

    pub fn change(&mut self, from: Health, to: Health) {
        if self.health == from {
            self.health = to;
        }
    }

    pub fn receive(&mut self, now: Duration, datagram: Datagram) {
        let is_away = self.health == Health::Frozen || now < self.busy_until;
        let is_full = || {
            let waiting = self.socket.iter().filter(|came| came.to == datagram.to);
            waiting.count() >= SOCKET_DATAGRAMS
        };
        if self.health != Health::Crashed && !(is_away && is_full()) {
            self.socket.push(datagram);
            self.wake_at = Some(now);
        }
    }

    /// Sends what a daemon or a gateway has queued, and lets it do nothing else.
    pub fn flush(&mut self, time: Duration) -> Output {
        let (now, mut output) = (self.clock.read(time), Output::new());
        let door = self.door.unwrap_or(self.address);
        match &mut self.role {
            Role::Daemon(server) => {
                if let Some(daemon) = server.audible(now) {
                    transmit(&mut daemon.mesh, now, self.address, &mut output);
                    transmit(daemon.clients(), now, door, &mut output);
                }
            }
            Role::Gateway(gateway) => {
                transmit(gateway.mesh(), now, self.address, &mut output);
                if gateway.is_audible(now) {
                    transmit(gateway.clients(), now, door, &mut output);
                }
            }
            Role::Node(_) | Role::Client(_) => {}
        }
        output
    }

    /// Lets the process act on its socket and its clock.
    pub fn run(&mut self, time: Duration, unix_seconds: u64, referee: Option<&Referee>) -> Output {
        let (now, mut output) = (self.clock.read(time), Output::new());
        let both_clocks = Now {
            instant: now,
            unix_seconds,
        };
        let arrivals = std::mem::take(&mut self.socket);
        let take_in = |endpoint: &mut Endpoint, at_door: bool| {
            let own = arrivals.iter();
            let own = own.filter(|came| (self.door == Some(came.to)) == at_door);
            own.for_each(|came| endpoint.handle_datagram(now, came.from, &came.bytes));
        };
        match &mut self.role {
            Role::Daemon(server) => {
                if let Some(daemon) = server.serving() {
                    take_in(&mut daemon.mesh, false);
                    take_in(daemon.clients(), true);
                }
                server.advance(both_clocks, referee.is_some());
                let daemon = server.serving().into_iter();
                daemon.for_each(|daemon| daemon.note_work(self.turn_time));
            }
            Role::Gateway(gateway) => {
                take_in(gateway.mesh(), false);
                take_in(gateway.clients(), true);
                gateway.advance(both_clocks);
                gateway.note_work(self.turn_time);
            }
            Role::Node(node) => {
                // A node that wakes from a freeze commits before it learns that it is dead.
                node.finish_step(now);
                transmit(node.link.endpoint(), now, self.address, &mut output);
                take_in(node.link.endpoint(), false);
                node.advance(now, referee);
                transmit(node.link.endpoint(), now, self.address, &mut output);
                if node.has_aborted() {
                    self.health = Health::Crashed;
                }
            }
            Role::Client(client) => {
                take_in(client.machine().endpoint(), false);
                client.advance(now, referee, self.line.is_cut());
                transmit(client.machine().endpoint(), now, self.address, &mut output);
            }
        }
        output.extend(self.flush(time));
        let deadline = match &mut self.role {
            Role::Daemon(server) => server.deadline(now),
            Role::Gateway(gateway) => Some(gateway.deadline()),
            Role::Node(node) => node.deadline(),
            Role::Client(client) => client.machine().deadline(),
        };
        self.wake_at = deadline.map(|due| self.clock.when(due).max(time + MILLISECOND));
        self.busy_until = time + self.turn_time;
        output
    }

    /// Wakes it at `time` at the latest.
    pub fn wake_by(&mut self, time: Option<Duration>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }
}

fn transmit(endpoint: &mut Endpoint, now: Instant, from: SocketAddr, output: &mut Output) {
    let mut bytes = Vec::new();
    while let Some(transmit) = endpoint.poll_transmit(now, 1, &mut bytes) {
        output.push((from, transmit.to, std::mem::take(&mut bytes)));
    }
}
