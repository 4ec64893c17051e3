//! The sockets under a web endpoint. Nothing here waits for the network.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use rustc_hash::{FxHashMap, FxHashSet};
use socket2::SockRef;

use crate::sdk::socket::{Socket, Throttle, listen_tcp};
use crate::transport::web::WebEndpoint;
use crate::transport::{Dropped, LinkId, Path};

/// Connections accepted in one turn. Each may cost a handshake, for which the others wait.
const MAX_ACCEPTED: usize = 64;
/// What is read of one connection in one turn.
const READ_BYTES: usize = 16 << 10;
/// The kernel would otherwise take megabytes for a slow peer, and all of it would be stale.
const SEND_BUFFER: usize = 64 << 10;
const MAX_EVENTS: usize = 4096;
/// Tries at finding a port that is free for both UDP and TCP.
const MAX_TRIES: usize = 16;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// A link's number is its token too, as far as that fits.
fn token(link: LinkId) -> Token {
    Token(link.0 as usize & (usize::MAX >> 1))
}

const LISTENER: Token = Token(usize::MAX - 1);

pub struct Sockets {
    udp: Socket,
    listener: TcpListener,
    may_accept: bool,
    poll: Poll,
    events: Events,
    streams: FxHashMap<Token, (LinkId, TcpStream)>,
    max_streams: usize,
    /// Those that have not been read empty. The system tells of each only once.
    readable: FxHashSet<Token>,
    buffer: Vec<u8>,
    warning: Throttle,
}

impl Sockets {
    pub fn bind(address: SocketAddr, max_streams: usize) -> io::Result<Self> {
        let bind = || {
            let listener = listen_tcp(address)?;
            Ok((Socket::bind_polled(listener.local_addr()?, 0)?, listener))
        };
        let retries = if address.port() == 0 { MAX_TRIES } else { 0 };
        let (udp, listener) =
            (0..retries).fold(bind(), |last, _| last.or_else(|_: io::Error| bind()))?;
        listener.set_nonblocking(true)?;
        let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
        (poll.registry()).register(&mut listener, LISTENER, Interest::READABLE)?;
        Ok(Self {
            udp,
            listener,
            may_accept: false,
            poll,
            events: Events::with_capacity(MAX_EVENTS),
            streams: FxHashMap::default(),
            max_streams,
            readable: FxHashSet::default(),
            buffer: vec![0; READ_BYTES],
            warning: Throttle::default(),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.udp.local_addr()
    }

    pub fn receive(&mut self, now: Instant, endpoint: &mut WebEndpoint) {
        self.udp.receive_each(|arrival, datagram| {
            let (remote, local) = (arrival.from, arrival.to);
            endpoint.handle_datagram(Path { remote, local }, datagram);
        });
        // Only a signal makes it fail, and the next turn asks again.
        let _ = self.poll.poll(&mut self.events, Some(Duration::ZERO));
        for event in &self.events {
            self.may_accept |= event.token() == LISTENER;
            let Some((link, _)) = self.streams.get(&event.token()) else {
                continue;
            };
            if event.is_writable() {
                endpoint.handle_writable(*link);
            }
            if event.is_readable() || event.is_error() {
                self.readable.insert(event.token());
            }
        }
        self.readable.retain(|token| {
            let stream = self.streams.get_mut(token);
            stream.is_some_and(|(link, stream)| read(*link, stream, &mut self.buffer, endpoint))
        });
        for _ in 0..MAX_ACCEPTED {
            if self.may_accept
                && let Err(cause) = self.accept(endpoint)
            {
                if self.warning.allows(now, WARNING_INTERVAL) {
                    tracing::warn!(%cause, "cannot accept a WebSocket");
                }
                break;
            }
        }
    }

    fn accept(&mut self, endpoint: &mut WebEndpoint) -> io::Result<()> {
        let (mut stream, peer) = match self.listener.accept() {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                self.may_accept = false;
                return Ok(());
            }
            Err(cause) if cause.kind() == ErrorKind::ConnectionAborted => return Ok(()),
            accepted => accepted?,
        };
        if self.streams.len() >= self.max_streams {
            endpoint.counters().add(Dropped::LinkLimit, 1);
            return Err(io::Error::other(format!(
                "the process's limit on open files leaves room for {}; raise it",
                self.max_streams
            )));
        }
        let Some(link) = endpoint.accept(peer) else {
            return Ok(());
        };
        // Without these its snapshots are late, and nothing worse.
        let _ = stream.set_nodelay(true);
        let _ = SockRef::from(&stream).set_send_buffer_size(SEND_BUFFER);
        let interest = Interest::READABLE | Interest::WRITABLE;
        let registered = (self.poll.registry()).register(&mut stream, token(link), interest);
        self.streams.insert(token(link), (link, stream));
        registered.inspect_err(|cause| endpoint.end(link, &cause.to_string()))
    }

    pub fn transmit(&mut self, now: Instant, endpoint: &mut WebEndpoint) {
        let over = endpoint.flush(|link, bytes| match self.streams.get_mut(&token(link)) {
            Some((_, stream)) => stream.write(bytes),
            None => Err(ErrorKind::NotConnected.into()),
        });
        for link in over {
            self.streams.remove(&token(link));
        }
        let mut dropped = Vec::new();
        self.udp.transmit_each(
            now,
            |segments, buffer| endpoint.append_datagrams(segments, buffer),
            |reason, datagrams| dropped.push((reason, datagrams)),
        );
        for (reason, datagrams) in dropped {
            endpoint.counters().add(reason, datagrams);
        }
    }
}

/// Returns whether more may wait. A short read does not tell: the end of the stream may be behind
/// it, and Windows reports nothing further until a read has found nothing.
fn read(link: LinkId, stream: &mut TcpStream, buffer: &mut [u8], to: &mut WebEndpoint) -> bool {
    match stream.read(buffer) {
        Ok(0) => to.end(link, "the connection was closed"),
        Ok(length) => {
            to.handle_stream(link, &buffer[..length]);
            return true;
        }
        Err(cause) if cause.kind() == ErrorKind::Interrupted => return true,
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
        Err(cause) => to.end(link, &cause.to_string()),
    }
    false
}
