//! One link to the daemon that is dialled again whenever it is lost, for nodes and clients alike.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::{Close, Endpoint, Event, LinkId, Pin, Settings};
use crate::wire::{self, Refusal, RefusalKind};

/// How long one address gets to complete the handshake.
const DIAL_TIMEOUT: Duration = Duration::from_secs(3);
/// The pause before the first retry. It doubles with each failure, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A role with one endpoint and no I/O of its own, which a socket or the simulator drives.
pub trait Machine {
    fn endpoint(&mut self) -> &mut Endpoint;
    /// Acts on the datagrams that the endpoint was given, and on the time.
    fn advance(&mut self, now: Instant);
    /// When to call [`Self::advance`] at the latest.
    fn deadline(&mut self) -> Option<Instant>;
}

/// Why there is no link to the daemon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Disconnect {
    /// Nothing answered at this address.
    #[error("no daemon answers at {0}")]
    Unreachable(SocketAddr),
    /// The daemon turned this peer away, or closed its link.
    #[error("{0}")]
    Refused(Refusal),
    /// The daemon has another secret than the one that this peer's credential came from.
    #[error("the daemon has a different secret")]
    WrongIdentity,
    /// The daemon fell silent or restarted, or the link broke.
    #[error("the link was lost: {0}")]
    Lost(String),
}

impl Disconnect {
    /// Whether trying again cannot help.
    pub fn is_final(&self) -> bool {
        use RefusalKind::{Baseline, Commit, Full, Malformed, NameTaken, Overdue, Stopping};
        match self {
            Self::Refused(Refusal { kind, .. }) => !matches!(
                kind,
                Baseline | Full | NameTaken | Malformed | Commit | Overdue | Stopping
            ),
            Self::WrongIdentity => true,
            Self::Unreachable(_) | Self::Lost(_) => false,
        }
    }
}

#[derive(Debug)]
pub enum Dialed {
    /// Send the hello now.
    Opened,
    Message(Bytes),
    Datagram(Bytes),
    Lost(Disconnect),
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// `None` dials at once.
    Waiting(Option<Instant>),
    Dialing(LinkId, Instant),
    /// With when to look at its silence again.
    Open(LinkId, Instant),
    Stopped,
}

pub struct Dialer {
    pub endpoint: Endpoint,
    addresses: Vec<SocketAddr>,
    /// The one in use, or next to be tried.
    turn: usize,
    pin: Pin,
    patience: Duration,
    pause: Duration,
    state: State,
}

impl Dialer {
    /// `patience` is how long the daemon may be silent.
    pub fn new(
        settings: Settings,
        addresses: Vec<SocketAddr>,
        pin: Pin,
        patience: Duration,
    ) -> Self {
        let state = if addresses.is_empty() {
            State::Stopped
        } else {
            State::Waiting(None)
        };
        let endpoint = Endpoint::client(settings);
        Self {
            endpoint,
            addresses,
            turn: 0,
            pin,
            patience,
            pause: FIRST_PAUSE,
            state,
        }
    }

    pub fn poll(&mut self, now: Instant) -> Option<Dialed> {
        self.endpoint.handle_timeout(now);
        while let Some(event) = self.endpoint.poll_event() {
            if Some(event.link()) == self.link() {
                return Some(self.handle(now, event));
            }
        }
        let address = *self.addresses.get(self.turn)?;
        let loss = match self.state {
            State::Waiting(until) if until.is_none_or(|until| until <= now) => {
                match self.endpoint.connect(now, address, self.pin) {
                    Ok(link) => {
                        self.state = State::Dialing(link, now + DIAL_TIMEOUT);
                        return None;
                    }
                    Err(_) => Disconnect::Unreachable(address),
                }
            }
            State::Dialing(_, until) if until <= now => Disconnect::Unreachable(address),
            State::Open(link, check) if check <= now => {
                let left = self
                    .patience
                    .saturating_sub(self.endpoint.silence(now, link));
                if !left.is_zero() {
                    self.state = State::Open(link, now + left);
                    return None;
                }
                Disconnect::Lost("the daemon is silent".into())
            }
            _ => return None,
        };
        self.redial(now, &Refusal::new(RefusalKind::Overdue, &loss));
        Some(Dialed::Lost(loss))
    }

    fn handle(&mut self, now: Instant, event: Event) -> Dialed {
        let loss = match event {
            Event::Connected(link) => {
                self.state = State::Open(link, now + self.patience);
                return Dialed::Opened;
            }
            Event::Message(_, message) => {
                self.pause = FIRST_PAUSE;
                return Dialed::Message(message);
            }
            Event::Datagram(_, datagram) => return Dialed::Datagram(datagram),
            Event::Closed(_, Close::WrongIdentity) => Disconnect::WrongIdentity,
            Event::Closed(_, close) => match Self::refusal(&close) {
                Some(refusal) => Disconnect::Refused(refusal),
                None => Disconnect::Lost(close.to_string()),
            },
        };
        self.wait(now);
        if loss.is_final() {
            self.state = State::Stopped;
        }
        Dialed::Lost(loss)
    }

    /// The reason that the peer gave for closing a link.
    pub fn refusal(close: &Close) -> Option<Refusal> {
        match close {
            Close::ByPeer(reason) => wire::decode_small(reason).ok(),
            _ => None,
        }
    }

    fn wait(&mut self, now: Instant) {
        self.state = State::Waiting(Some(now + self.pause));
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        self.turn = (self.turn + 1) % self.addresses.len().max(1);
    }

    fn link(&self) -> Option<LinkId> {
        match self.state {
            State::Dialing(link, _) | State::Open(link, _) => Some(link),
            State::Waiting(_) | State::Stopped => None,
        }
    }

    /// Closes the link, and dials again after a pause.
    pub fn redial(&mut self, now: Instant, why: &Refusal) {
        if let Some(link) = self.link() {
            self.endpoint.close(now, link, &wire::encode(why));
        }
        if !matches!(self.state, State::Stopped) {
            self.wait(now);
        }
    }

    /// Closes the link for good.
    pub fn stop(&mut self, now: Instant, why: &Refusal) {
        self.redial(now, why);
        self.state = State::Stopped;
    }

    /// Does nothing unless the link is open.
    pub fn send(&mut self, message: &[u8]) {
        if let State::Open(link, _) = self.state {
            self.endpoint.send(link, message);
        }
    }

    pub fn send_datagram(&mut self, payload: &[u8]) {
        if let State::Open(link, _) = self.state {
            self.endpoint.send_datagram(link, payload);
        }
    }

    pub fn round_trip(&self) -> Option<Duration> {
        Some(self.endpoint.link_stats(self.link()?)?.rtt)
    }

    pub fn deadline(&mut self) -> Option<Instant> {
        let own = match self.state {
            State::Waiting(until) => until,
            State::Dialing(_, until) | State::Open(_, until) => Some(until),
            State::Stopped => None,
        };
        own.into_iter().chain(self.endpoint.poll_timeout()).min()
    }
}
