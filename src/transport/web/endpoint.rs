//! All the links of one web port: its UDP socket, and its TCP connections.
//!
//! In each turn the caller gives it what has arrived and the gateway's orders. It then calls
//! `handle_timeout`, `flush` and `append_datagrams`, and passes the reports on.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::{ConnectionHandle, DatagramEvent, Incoming};
use rustc_hash::FxHashMap;

use super::channel::{Channel, Context};
use super::handshakes::Handshakes;
use super::websocket::WebSocket;
use super::webtransport::{WebTransport, quic_server, quic_tls};
use super::{FIRST_LINK, Order, Orders, Reports};
use crate::transport::table::source;
use crate::transport::{
    Close, Counters, Dropped, LinkId, MAX_UNTRUSTED_LINKS, MAX_UNTRUSTED_PER_SOURCE, Path,
    RETRY_THRESHOLD, Settings, Transmit,
};
use crate::wire::web::Kind;

/// Answers to packets of no link, in one turn.
const MAX_REPLIES: usize = 1024;

pub struct WebEndpoint {
    context: Context,
    quic: quinn_proto::Endpoint,
    tls: Arc<rustls::ServerConfig>,
    links: FxHashMap<LinkId, Entry>,
    by_handle: FxHashMap<ConnectionHandle, LinkId>,
    untrusted: Untrusted,
    issued: u64,
    /// Those that have changed since the last flush.
    dirty: Vec<LinkId>,
    /// Those whose QUIC may have packets to send.
    sending: Vec<LinkId>,
    replies: Vec<(Path, Vec<u8>)>,
    /// One link's packets. QUIC counts their places from the start of its buffer.
    packets: Vec<u8>,
}

/// What each turn looks at lies outside the box.
struct Entry {
    due: Option<Instant>,
    is_dirty: bool,
    link: Box<Link>,
}

struct Link {
    channel: Channel,
    carrier: Carrier,
    /// Its source address, for as long as it has never been trusted.
    stranger: Option<IpAddr>,
}

enum Carrier {
    Quic(Box<WebTransport>),
    Tcp(Box<WebSocket>),
}

#[derive(Default)]
struct Untrusted {
    count: usize,
    by_source: std::collections::BTreeMap<IpAddr, usize>,
}

impl Untrusted {
    fn has_room(&self, source: IpAddr) -> bool {
        let own = self.by_source.get(&source).copied().unwrap_or(0);
        self.count < MAX_UNTRUSTED_LINKS && own < MAX_UNTRUSTED_PER_SOURCE
    }

    fn add(&mut self, source: IpAddr) {
        self.count += 1;
        *self.by_source.entry(source).or_default() += 1;
    }

    fn remove(&mut self, link: &mut Link) {
        if let Some(source) = link.stranger.take() {
            self.count -= 1;
            let own = self.by_source.remove(&source).unwrap_or(1) - 1;
            self.by_source.extend((own > 0).then_some((source, own)));
        }
    }
}

impl WebEndpoint {
    pub fn new(now: Instant, tls: Arc<rustls::ServerConfig>, settings: Settings) -> Self {
        Self::with(now, quic_tls(&tls), tls, settings)
    }

    /// The same with any `handshake` for QUIC. The fuzzer has one that is cheaper than TLS.
    pub fn with(
        now: Instant,
        handshake: Arc<dyn quinn_proto::crypto::ServerConfig>,
        tls: Arc<rustls::ServerConfig>,
        settings: Settings,
    ) -> Self {
        Self {
            context: Context {
                now,
                settings,
                is_served: false,
                handshakes: Handshakes::new(now),
                reports: Reports::default(),
                counters: Counters::default(),
            },
            quic: quic_server(handshake),
            tls,
            links: FxHashMap::default(),
            by_handle: FxHashMap::default(),
            untrusted: Untrusted::default(),
            issued: FIRST_LINK,
            dirty: Vec::new(),
            sending: Vec::new(),
            replies: Vec::new(),
            packets: Vec::new(),
        }
    }

    /// Unless the gateway `is_served`, newcomers are refused and links are sent no heartbeats.
    pub fn begin_turn(&mut self, now: Instant, is_served: bool) {
        (self.context.now, self.context.is_served) = (now, is_served);
    }

    /// Links that take memory.
    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn counters(&mut self) -> &mut Counters {
        &mut self.context.counters
    }

    pub fn take_reports(&mut self) -> Reports {
        std::mem::take(&mut self.context.reports)
    }

    /// Takes one whole UDP payload.
    pub fn handle_datagram(&mut self, path: Path, datagram: &[u8]) {
        self.context.counters.bytes_received += datagram.len() as u64;
        let (now, mut reply) = (self.context.now, Vec::new());
        let Path { remote, local } = path;
        let event = (self.quic).handle(now, remote, local, None, datagram.into(), &mut reply);
        let outcome = match event {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                let id = self.by_handle.get(&handle).copied();
                id.ok_or(Dropped::UnknownLink).map(|id| {
                    self.change(id, |link, context| {
                        if let Carrier::Quic(session) = &mut link.carrier {
                            session.handle_packet(
                                context,
                                &mut link.channel,
                                event,
                                datagram.len(),
                            );
                        }
                    });
                })
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.admit(incoming, &mut reply),
            Some(DatagramEvent::Response(_)) => Err(Dropped::UnknownLink),
            None => Err(Dropped::Malformed),
        };
        if let Err(reason) = outcome {
            self.context.counters.count(reason);
        }
        if (1..=datagram.len()).contains(&reply.len()) && self.replies.len() < MAX_REPLIES {
            self.replies.push((path, reply));
        }
    }

    /// Answers a handshake's first packet. Whatever is written to `reply` goes back to its sender.
    fn admit(&mut self, incoming: Incoming, reply: &mut Vec<u8>) -> Result<(), Dropped> {
        let peer = incoming.remote_address();
        let (has_room, is_proven) = (self.has_room(peer), incoming.remote_address_validated());
        let (now, handshakes) = (self.context.now, &mut self.context.handshakes);
        if !has_room || (is_proven && !handshakes.allows(now, Some(peer.ip()))) {
            let _refusal = self.quic.refuse(incoming, reply);
            return Err(Dropped::LinkLimit);
        }
        let is_crowded = self.untrusted.count >= RETRY_THRESHOLD;
        if !is_proven && (is_crowded || !handshakes.allows(now, None)) {
            return self.quic.retry(incoming, reply).map(drop).map_err(|error| {
                self.quic.ignore(error.into_incoming());
                Dropped::Malformed
            });
        }
        let connection = self.quic.accept(incoming, now, reply, None);
        let session = WebTransport::new(connection.map_err(|_| Dropped::Unauthentic)?);
        let handle = session.handle;
        let id = self.insert(peer, Carrier::Quic(Box::new(session)));
        self.by_handle.insert(handle, id);
        Ok(())
    }

    /// A TCP connection has come. If it gets no link, close it.
    pub fn accept(&mut self, peer: SocketAddr) -> Option<LinkId> {
        if !self.has_room(peer) {
            self.context.counters.count(Dropped::LinkLimit);
            return None;
        }
        let socket = WebSocket::new(peer.ip(), self.tls.clone());
        Some(self.insert(peer, Carrier::Tcp(Box::new(socket))))
    }

    fn has_room(&self, peer: SocketAddr) -> bool {
        let Context { settings, .. } = &self.context;
        self.context.is_served
            && self.links.len() < settings.max_links
            && self.untrusted.has_room(source(peer.ip().to_canonical()))
    }

    fn insert(&mut self, peer: SocketAddr, carrier: Carrier) -> LinkId {
        let (id, source) = (LinkId(self.issued), source(peer.ip().to_canonical()));
        self.issued += 1;
        self.untrusted.add(source);
        let entry = Entry {
            due: None,
            is_dirty: true,
            link: Box::new(Link {
                channel: Channel::new(self.context.now, id),
                carrier,
                stranger: Some(source),
            }),
        };
        self.links.insert(id, entry);
        self.dirty.push(id);
        id
    }

    /// Takes the next bytes of a TCP connection.
    pub fn handle_stream(&mut self, id: LinkId, bytes: &[u8]) {
        self.context.counters.bytes_received += bytes.len() as u64;
        self.change(id, |link, context| {
            if let Carrier::Tcp(socket) = &mut link.carrier {
                socket.receive(context, &mut link.channel, bytes);
            }
        });
    }

    /// A TCP connection may have room again.
    pub fn handle_writable(&mut self, id: LinkId) {
        self.change(id, |_, _| {});
    }

    /// Ends a link with no word to its peer.
    pub fn end(&mut self, id: LinkId, cause: &str) {
        self.change(id, |link, context| {
            link.channel.end(context, Close::Failed(cause.into()));
        });
    }

    pub fn end_all(&mut self, cause: &str) {
        for id in Vec::from_iter(self.links.keys().copied()) {
            self.end(id, cause);
        }
    }

    pub fn obey(&mut self, orders: &mut Orders) {
        orders.drain(|id, order, bytes| {
            let mut trusted = false;
            self.change(
                id,
                |Link {
                     channel, carrier, ..
                 },
                 context| match (order, carrier) {
                    _ if !channel.is_open() => {}
                    (Order::Message, _) => channel.send(context, Kind::Message, bytes),
                    (Order::Datagram, Carrier::Tcp(_)) => {
                        channel.send(context, Kind::Datagram, bytes)
                    }
                    (Order::Datagram, Carrier::Quic(it)) => {
                        it.send_datagram(context, channel, bytes)
                    }
                    (Order::Trust, _) => trusted = channel.trust(),
                    (Order::Close, _) => channel.close(context.now, bytes),
                },
            );
            if trusted && let Some(entry) = self.links.get_mut(&id) {
                self.untrusted.remove(&mut entry.link);
            }
        });
    }

    pub fn handle_timeout(&mut self) {
        let now = self.context.now;
        let due = (self.links.iter()).filter(|(_, entry)| entry.due.is_some_and(|due| due <= now));
        for id in Vec::from_iter(due.map(|(id, _)| *id)) {
            self.change(id, |link, context| {
                link.channel.handle_timeout(context);
                if let Carrier::Quic(session) = &mut link.carrier {
                    session.quic.handle_timeout(now);
                    session.receive(context, &mut link.channel);
                }
            });
        }
    }

    fn change(&mut self, id: LinkId, change: impl FnOnce(&mut Link, &mut Context)) {
        if let Some(entry) = self.links.get_mut(&id) {
            change(&mut entry.link, &mut self.context);
            if !std::mem::replace(&mut entry.is_dirty, true) {
                self.dirty.push(id);
            }
        }
    }

    /// Has `write` send on each TCP connection. Returns those that are over, for closing.
    pub fn flush(
        &mut self,
        mut write: impl FnMut(LinkId, &[u8]) -> io::Result<usize>,
    ) -> Vec<LinkId> {
        let mut over = Vec::new();
        for id in self.dirty.drain(..) {
            let Some(entry) = self.links.get_mut(&id) else {
                continue;
            };
            let (context, link) = (&mut self.context, &mut *entry.link);
            entry.is_dirty = false;
            match &mut link.carrier {
                Carrier::Quic(session) => {
                    session.flush(context, &mut link.channel);
                    self.sending.push(id);
                }
                Carrier::Tcp(socket) => {
                    socket.flush(context, &mut link.channel, |bytes| write(id, bytes));
                    entry.due = link.channel.poll_timeout();
                    over.extend(link.channel.has_ended().then_some(id));
                }
            }
        }
        over.iter().for_each(|id| self.remove(*id));
        over
    }

    /// Appends up to `max_segments` datagrams for one address. Call it until it gives none.
    pub fn append_datagrams(
        &mut self,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let transmit = match self.replies.pop() {
            Some((path, reply)) => {
                self.packets = reply;
                Transmit {
                    to: path.remote,
                    from: path.local,
                    segment_size: None,
                }
            }
            None => self.write_packets(max_segments)?,
        };
        self.context.counters.bytes_sent += self.packets.len() as u64;
        buffer.append(&mut self.packets);
        Some(transmit)
    }

    fn write_packets(&mut self, max_segments: usize) -> Option<Transmit> {
        loop {
            let id = *self.sending.last()?;
            if let Some(entry) = self.links.get_mut(&id)
                && let Carrier::Quic(session) = &mut entry.link.carrier
            {
                let (now, quic) = (self.context.now, &mut session.quic);
                while let Some(event) = quic.poll_endpoint_events() {
                    if let Some(answer) = self.quic.handle_event(session.handle, event) {
                        quic.handle_event(answer);
                    }
                }
                self.packets.clear();
                if let Some(it) = quic.poll_transmit(now, max_segments.max(1), &mut self.packets) {
                    return Some(Transmit {
                        to: it.destination,
                        from: it.src_ip,
                        segment_size: it.segment_size,
                    });
                }
                let timers = [quic.poll_timeout(), entry.link.channel.poll_timeout()];
                entry.due = timers.into_iter().flatten().min();
                if quic.is_drained() {
                    self.remove(id);
                }
            }
            self.sending.pop();
        }
    }

    fn remove(&mut self, id: LinkId) {
        if let Some(Entry { mut link, .. }) = self.links.remove(&id) {
            link.channel.end(&mut self.context, Close::TimedOut);
            self.untrusted.remove(&mut link);
            if let Carrier::Quic(session) = &link.carrier {
                self.by_handle.remove(&session.handle);
            }
        }
    }
}
