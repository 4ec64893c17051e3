//! Keeps a link open for a [`Connection`], over whichever address and transport works.
//!
//! There is at most one link, and only that is sent the hello. While it is silent the other
//! addresses are tried, and one that opens takes its place. Nothing here touches a browser.

mod link;
mod search;
#[cfg(test)]
mod tests;

use quadmesh_client::{Connection, Output, State};
use quadmesh_core::wire::web::Kind;
use quadmesh_core::wire::{self, Disconnect, Refusal, RefusalKind};
use web_time::{Duration, Instant};

use crate::Transport;
use link::{Link, Received};
use search::Search;

/// The pause before the first retry. It doubles with each failure, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The silence after which other addresses are tried: three heartbeats.
const DOUBT: Duration = Duration::from_millis(1500);
/// The silence after which the link is given up.
const PATIENCE: Duration = Duration::from_secs(5);
/// Firefox's datagrams hold no more at first.
const MAX_DATAGRAM: usize = 1024;

pub type SocketId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// An index into the token's addresses.
    pub address: usize,
    pub transport: Transport,
}

/// The browser's sockets. No call reports anything before it has returned.
pub trait Network {
    fn open(&mut self, route: Route) -> SocketId;
    /// Appends to the reliable stream.
    fn write(&mut self, socket: SocketId, bytes: &[u8]);
    /// Sends a datagram, or on a WebSocket a whole frame. A full buffer drops it.
    fn send_unless_busy(&mut self, socket: SocketId, bytes: &[u8]);
    /// What was written still goes out. Nothing more is reported of the socket.
    fn close(&mut self, socket: SocketId);
}

#[derive(Clone, Copy)]
pub enum SocketEvent<'a> {
    Opened,
    /// Any part of the reliable stream.
    Bytes(&'a [u8]),
    Datagram(&'a [u8]),
    Ended(&'a str),
}

pub struct Dialer<N> {
    pub connection: Connection,
    pub network: N,
    addresses: Vec<String>,
    transports: Vec<Transport>,
    link: Option<Link>,
    search: Option<Search>,
    /// Where the next search begins. It moves on, so that no bad address is always first.
    first_address: usize,
    pause: Duration,
    /// No search begins before this.
    retry_at: Instant,
}

impl<N: Network> Dialer<N> {
    /// `first_address` may be any number. Neither list may be empty.
    pub fn new(
        now: Instant,
        connection: Connection,
        network: N,
        (addresses, first_address): (Vec<String>, usize),
        transports: Vec<Transport>,
    ) -> Self {
        Self {
            connection,
            network,
            first_address: first_address % addresses.len(),
            addresses,
            transports,
            link: None,
            search: None,
            pause: FIRST_PAUSE,
            retry_at: now,
        }
    }

    pub fn transport(&self) -> Option<Transport> {
        self.link.as_ref().map(|link| link.route.transport)
    }

    /// Call [`Self::advance`] afterwards.
    pub fn handle(&mut self, now: Instant, socket: SocketId, event: SocketEvent<'_>) {
        let Some(link) = self.link.as_mut().filter(|link| link.socket == socket) else {
            return self.handle_attempt(now, socket, event);
        };
        match event {
            SocketEvent::Opened => {}
            SocketEvent::Bytes(bytes) => {
                link.note_arrival(now, &mut self.network);
                link.push(bytes);
                self.read_stream(now);
            }
            SocketEvent::Datagram(datagram) => {
                link.note_arrival(now, &mut self.network);
                self.connection.handle_datagram(now, datagram);
            }
            SocketEvent::Ended(why) => self.lose_link(now, Disconnect::Lost(why.into())),
        }
        self.forward_output(now);
    }

    /// Acts on the time, and sends what is due.
    pub fn advance(&mut self, now: Instant) {
        if self.silence(now) >= Some(PATIENCE) {
            self.give_up_silent_link(now);
        }
        self.connection.flush(now, MAX_DATAGRAM);
        self.forward_output(now);
        let round_trip = self.link.as_ref().and_then(|link| link.round_trip);
        self.connection.set_round_trip(round_trip);
        if self.is_over() || self.silence(now).is_some_and(|silence| silence < DOUBT) {
            self.end_search();
        } else {
            self.go_on_searching(now);
        }
    }

    /// When to call [`Self::advance`] at the latest. `None` once the session is over.
    pub fn deadline(&self) -> Option<Instant> {
        let heard = self.link.as_ref().map(Link::last_heard);
        let dialling = match (&self.search, heard) {
            (Some(search), _) => search.deadline(),
            (None, Some(heard)) => Some(self.retry_at.max(heard + DOUBT)),
            (None, None) => Some(self.retry_at),
        };
        let patience = heard.map(|heard| heard + PATIENCE);
        let all = [dialling, patience, self.connection.poll_timeout()];
        all.into_iter().flatten().min().filter(|_| !self.is_over())
    }

    fn is_over(&self) -> bool {
        matches!(self.connection.state(), State::Closed(_))
    }

    fn silence(&self, now: Instant) -> Option<Duration> {
        Some(now.saturating_duration_since(self.link.as_ref()?.last_heard()))
    }

    fn read_stream(&mut self, now: Instant) {
        while let Some(link) = &mut self.link {
            match link.next(now) {
                Ok(None) => return,
                Ok(Some(Received::Message(message))) => {
                    self.pause = FIRST_PAUSE;
                    self.connection.handle_message(now, &message);
                }
                Ok(Some(Received::Datagram(datagram))) => {
                    self.connection.handle_datagram(now, &datagram);
                }
                Err(why) => self.lose_link(now, why),
            }
            self.forward_output(now);
        }
    }

    fn forward_output(&mut self, now: Instant) {
        while let Some(output) = self.connection.poll_output() {
            match output {
                Output::Message(message) => self.send(Kind::Message, &message),
                Output::Datagram(datagram) => self.send(Kind::Datagram, &datagram),
                Output::Close { reason, .. } => {
                    self.send(Kind::Close, &reason);
                    self.close_link(now);
                }
            }
        }
    }

    fn send(&mut self, kind: Kind, body: &[u8]) {
        if let Some(link) = &self.link {
            link.send(kind, body, &mut self.network);
        }
    }

    fn give_up_silent_link(&mut self, now: Instant) {
        let loss = Disconnect::Lost("the other end is silent".into());
        let why = Refusal::new(RefusalKind::Overdue, &loss);
        self.send(Kind::Close, &wire::encode(&why));
        self.lose_link(now, loss);
    }

    fn lose_link(&mut self, now: Instant, why: Disconnect) {
        self.close_link(now);
        self.connection.handle_lost(why);
    }

    fn close_link(&mut self, now: Instant) {
        if let Some(link) = self.link.take() {
            self.network.close(link.socket);
            self.first_address = (link.route.address + 1) % self.addresses.len();
            // A search beside the link has left out its address.
            self.end_search();
            self.back_off(now);
        }
    }

    fn back_off(&mut self, now: Instant) {
        self.retry_at = now + self.pause;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    fn end_search(&mut self) {
        if let Some(search) = self.search.take() {
            search.end(&mut self.network);
        }
    }

    fn go_on_searching(&mut self, now: Instant) {
        if self.search.is_none() && now >= self.retry_at {
            let count = self.addresses.len();
            let in_use = self.link.as_ref().map(|link| link.route.address);
            let order = (0..count).map(|turn| (self.first_address + turn) % count);
            let others = order.filter(|address| Some(*address) != in_use);
            self.search = Some(Search::new(now, others, &self.transports));
        }
        let Some(search) = &mut self.search else {
            return;
        };
        search.advance(now, &mut self.network);
        let Some(causes) = search.failure() else {
            return;
        };
        self.search = None;
        if self.link.is_some() {
            self.retry_at = now + LONGEST_PAUSE;
        } else {
            self.back_off(now);
            let tried = format!("{} ({causes})", self.addresses.join(", "));
            self.connection.handle_lost(Disconnect::Unreachable(tried));
        }
    }

    fn handle_attempt(&mut self, now: Instant, socket: SocketId, event: SocketEvent<'_>) {
        let Some(search) = &mut self.search else {
            return;
        };
        match event {
            SocketEvent::Ended(why) => search.fail(now, socket, why),
            SocketEvent::Opened => {
                if let Some(route) = search.take(socket) {
                    self.adopt(now, Link::new(now, socket, route));
                }
            }
            SocketEvent::Bytes(_) | SocketEvent::Datagram(_) => {}
        }
    }

    fn adopt(&mut self, now: Instant, link: Link) {
        self.end_search();
        if self.link.is_some() {
            self.give_up_silent_link(now);
        }
        self.link = Some(link);
        self.connection.handle_opened();
        self.forward_output(now);
    }
}
