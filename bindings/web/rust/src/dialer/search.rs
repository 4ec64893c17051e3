//! One round of dialling: which route is tried when, until one opens or all have failed.

use web_time::{Duration, Instant};

use super::{Network, Route, SocketId};
use crate::Transport;

/// How long one address is dialled before the next is too.
const LEAD: Duration = Duration::from_millis(250);
/// WebTransport's head start. Where UDP is blocked, nothing else tells that it will not open.
const FALLBACK: Duration = Duration::from_secs(1);
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

struct Attempt {
    route: Route,
    /// `None` until it is dialled.
    socket: Option<SocketId>,
    /// When to dial it, and from then on when to give it up.
    due: Instant,
}

#[derive(Default)]
pub struct Search {
    attempts: Vec<Attempt>,
    /// Why the attempts so far have failed, each reason once.
    causes: Vec<String>,
}

impl Search {
    /// `transports` are in the order of preference.
    pub fn new(
        start: Instant,
        addresses: impl Iterator<Item = usize>,
        transports: &[Transport],
    ) -> Self {
        let attempts = addresses.zip(0..).flat_map(|(address, turn)| {
            let ranked = transports.iter().zip(0..);
            ranked.map(move |(&transport, rank)| Attempt {
                route: Route { address, transport },
                socket: None,
                due: start + LEAD * turn + FALLBACK * rank,
            })
        });
        Self {
            attempts: attempts.collect(),
            causes: Vec::new(),
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.attempts.iter().map(|attempt| attempt.due).min()
    }

    /// Dials what is due, and gives up what is overdue.
    pub fn advance(&mut self, now: Instant, network: &mut impl Network) {
        while let Some(attempt) = self.attempts.iter_mut().find(|it| it.due <= now) {
            if let Some(socket) = attempt.socket {
                network.close(socket);
                self.fail(now, socket, "timed out");
            } else {
                attempt.socket = Some(network.open(attempt.route));
                attempt.due = now + DIAL_TIMEOUT;
            }
        }
    }

    /// The same address's fallback need wait no longer.
    pub fn fail(&mut self, now: Instant, socket: SocketId, why: &str) {
        let Some(failed) = self.take(socket) else {
            return;
        };
        let cause = format!("{:?}: {why}", failed.transport);
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
        let mut waiting = self.attempts.iter_mut().filter(|it| it.socket.is_none());
        if let Some(fallback) = waiting.find(|it| it.route.address == failed.address) {
            fallback.due = now;
        }
    }

    /// Hands a socket over, if it is one of this round's.
    pub fn take(&mut self, socket: SocketId) -> Option<Route> {
        let mut sockets = self.attempts.iter().map(|attempt| attempt.socket);
        let index = sockets.position(|own| own == Some(socket))?;
        Some(self.attempts.remove(index).route)
    }

    /// The causes, once every attempt has failed.
    pub fn failure(&self) -> Option<String> {
        self.attempts.is_empty().then(|| self.causes.join("; "))
    }

    pub fn end(self, network: &mut impl Network) {
        let sockets = self.attempts.iter().filter_map(|attempt| attempt.socket);
        sockets.for_each(|socket| network.close(socket));
    }
}
