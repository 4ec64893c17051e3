//! What a process has around it: a clock, a socket and a line.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::clock::Clock;
use super::{CLIENTS, Client, Datagram, Line, MESH, MILLISECOND, Node};
use crate::daemon::Daemon;
use crate::gateway::Now;
use crate::sim::Referee;
use crate::transport::{Endpoint, Machine};

/// What the socket of a frozen process holds; the rest is lost.
const SOCKET_DATAGRAMS: usize = 128;

/// Datagrams, each with its source and its destination.
pub(super) type Output = Vec<(SocketAddr, SocketAddr, Vec<u8>)>;

pub(super) enum Role {
    Daemon(Box<Daemon>),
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
    pub address: SocketAddr,
    pub line: Line,
    pub clock: Clock,
    pub wake_at: Option<Duration>,
    socket: Vec<Datagram>,
}

impl Host {
    pub fn new(role: Role, address: SocketAddr, epoch: Instant) -> Self {
        Self {
            role,
            health: Health::Running,
            address,
            line: Line::CLEAR,
            clock: Clock::new(epoch),
            wake_at: Some(Duration::ZERO),
            socket: Vec::new(),
        }
    }

    pub fn due(&self) -> Option<Duration> {
        self.wake_at.filter(|_| self.health == Health::Running)
    }

    pub fn change(&mut self, from: Health, to: Health) {
        if self.health == from {
            self.health = to;
        }
    }

    pub fn receive(&mut self, now: Duration, datagram: Datagram) {
        match self.health {
            Health::Crashed => {}
            Health::Frozen if self.socket.len() >= SOCKET_DATAGRAMS => {}
            Health::Running | Health::Frozen => {
                self.socket.push(datagram);
                self.wake_at = Some(now);
            }
        }
    }

    /// Sends what a daemon has queued, and lets it do nothing else.
    pub fn flush(&mut self, time: Duration) -> Output {
        let (now, mut output) = (self.clock.read(time), Output::new());
        if let Role::Daemon(daemon) = &mut self.role {
            transmit(&mut daemon.mesh, now, MESH, &mut output);
            transmit(daemon.clients(), now, CLIENTS, &mut output);
        }
        output
    }

    /// Lets the process act on its socket and its clock.
    pub fn run(
        &mut self,
        time: Duration,
        unix_seconds: u64,
        referee: Option<&mut Referee>,
    ) -> Output {
        let (now, mut output) = (self.clock.read(time), Output::new());
        let mut arrivals = self.socket.drain(..);
        let mut take_in = |endpoint: &mut Endpoint| {
            let arrivals = arrivals.by_ref();
            arrivals.for_each(|came| endpoint.handle_datagram(now, came.from, &came.bytes));
        };
        let deadline = match &mut self.role {
            Role::Daemon(daemon) => {
                for came in arrivals {
                    let endpoint = match came.to {
                        MESH => &mut daemon.mesh,
                        _ => daemon.clients(),
                    };
                    endpoint.handle_datagram(now, came.from, &came.bytes);
                }
                daemon.advance(Now {
                    instant: now,
                    unix_seconds,
                });
                if let Some(referee) = referee {
                    referee.watch_daemon(daemon);
                }
                transmit(&mut daemon.mesh, now, MESH, &mut output);
                transmit(daemon.clients(), now, CLIENTS, &mut output);
                Some(daemon.deadline())
            }
            Role::Node(node) => {
                // A node that wakes from a freeze commits before it learns that it is dead.
                node.finish_step(now);
                transmit(node.link.endpoint(), now, self.address, &mut output);
                take_in(node.link.endpoint());
                node.advance(now, referee.as_deref());
                transmit(node.link.endpoint(), now, self.address, &mut output);
                node.deadline()
            }
            Role::Client(client) => {
                take_in(client.machine().endpoint());
                client.advance(now, referee.as_deref(), self.line.is_cut());
                transmit(client.machine().endpoint(), now, self.address, &mut output);
                client.machine().deadline()
            }
        };
        self.wake_at = deadline.map(|due| self.clock.when(due).max(time + MILLISECOND));
        output
    }
}

fn transmit(endpoint: &mut Endpoint, now: Instant, from: SocketAddr, output: &mut Output) {
    let mut bytes = Vec::new();
    while let Some(transmit) = endpoint.poll_transmit(now, 1, &mut bytes) {
        output.push((from, transmit.to, std::mem::take(&mut bytes)));
    }
}
