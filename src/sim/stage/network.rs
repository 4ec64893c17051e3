//! Datagrams on their way, and what can happen to them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use super::Peer;

/// One direction of a peer's line to whatever it dials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditions {
    /// The share of datagrams that is lost.
    pub loss: f64,
    /// The share that arrives twice.
    pub duplicates: f64,
    pub delay: Duration,
    /// Each datagram takes up to this much longer, so it reorders them.
    pub jitter: Duration,
}

impl Conditions {
    pub const CLEAR: Self = Self {
        loss: 0.0,
        duplicates: 0.0,
        delay: Duration::from_millis(1),
        jitter: Duration::ZERO,
    };
    pub const CUT: Self = Self {
        loss: 1.0,
        ..Self::CLEAR
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    /// To the daemon or the gateway.
    pub up: Conditions,
    pub down: Conditions,
}

impl Line {
    pub const CLEAR: Self = Self::both(Conditions::CLEAR);
    pub const CUT: Self = Self::both(Conditions::CUT);

    pub const fn both(conditions: Conditions) -> Self {
        Self {
            up: conditions,
            down: conditions,
        }
    }

    pub fn is_cut(&self) -> bool {
        self.up.loss >= 1.0 || self.down.loss >= 1.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    /// To the daemon or the gateway.
    Up,
    Down,
}

#[derive(Clone, Debug)]
pub struct Datagram {
    /// The end that dialled.
    pub peer: Peer,
    pub way: Way,
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub bytes: Vec<u8>,
}

pub(super) type Tap = Box<dyn FnMut(&mut Datagram) -> bool>;

pub(super) struct Network {
    pub rng: fastrand::Rng,
    pub tap: Option<Tap>,
    /// By time of arrival, then in the order of sending.
    in_flight: BTreeMap<(Duration, u64), Datagram>,
    sent: u64,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            tap: None,
            in_flight: BTreeMap::new(),
            sent: 0,
        }
    }

    pub fn send(&mut self, now: Duration, line: &Line, mut datagram: Datagram) {
        let conditions = match datagram.way {
            Way::Up => line.up,
            Way::Down => line.down,
        };
        let passes = self.tap.as_mut().is_none_or(|tap| tap(&mut datagram));
        if !passes || self.rng.f64() < conditions.loss {
            return;
        }
        let copy = (self.rng.f64() < conditions.duplicates).then(|| datagram.clone());
        for datagram in copy.into_iter().chain([datagram]) {
            let jitter = conditions.jitter.mul_f64(self.rng.f64());
            self.deliver_at(now + conditions.delay + jitter, datagram);
        }
    }

    pub fn deliver_at(&mut self, time: Duration, datagram: Datagram) {
        self.sent += 1;
        self.in_flight.insert((time, self.sent), datagram);
    }

    pub fn next_arrival(&self) -> Option<Duration> {
        self.in_flight.keys().next().map(|(time, _)| *time)
    }

    pub fn arrival(&mut self, now: Duration) -> Option<Datagram> {
        let first = self.in_flight.first_entry()?;
        (first.key().0 <= now).then(|| first.remove())
    }
}
