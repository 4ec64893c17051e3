//! A web port and its peers in memory, with time that passes only when told to.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use quadmesh::Secret;
use quadmesh::gateway::client_transport;
use quadmesh::transport::web::{Orders, OwnCertificate, WebEndpoint, WebLinks, server_tls};
use quadmesh::transport::{Event, LinkId};
use rustls::sign::SingleCertAndKey;

use super::web_peer::{Transport, WebPeer};

pub const TURN: Duration = Duration::from_millis(5);
const SERVER: ([u8; 4], u16) = ([192, 0, 2, 1], 7403);

/// The hash of the port's certificate, and its TLS.
pub static IDENTITY: LazyLock<([u8; 32], Arc<rustls::ServerConfig>)> = LazyLock::new(|| {
    let own = OwnCertificate::new(&Secret::from_bytes([7; 32]), 0);
    let hash = own.hash();
    (
        hash,
        server_tls(Arc::new(SingleCertAndKey::from(own.into_key()))),
    )
});

pub struct Rig {
    pub now: Instant,
    pub endpoint: WebEndpoint,
    /// The gateway's side.
    pub links: WebLinks,
    pub is_served: bool,
    pub peers: Vec<Remote>,
    /// The host from which new peers come.
    pub source: [u8; 4],
}

pub struct Remote {
    pub peer: WebPeer,
    pub address: SocketAddr,
    is_tcp: bool,
    /// Its TCP connection, while the server keeps that.
    connection: Option<LinkId>,
    /// If not, TCP takes nothing for it, and its UDP is lost.
    pub listens: bool,
}

impl Remote {
    /// Whether the server has ended the transport, or never took it.
    pub fn is_cut_off(&self) -> bool {
        self.peer.lost.is_some() || (self.is_tcp && self.connection.is_none())
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with_tls(IDENTITY.1.clone())
    }

    pub fn with_tls(tls: Arc<rustls::ServerConfig>) -> Self {
        let now = Instant::now();
        Self {
            now,
            endpoint: WebEndpoint::new(now, tls, client_transport(None)),
            links: WebLinks::default(),
            is_served: true,
            peers: Vec::new(),
            source: [127, 0, 0, 1],
        }
    }

    /// Gives the new peer's place in `peers`. One that is not `is_polite` asks for no session.
    pub fn add(&mut self, transport: Transport, is_polite: bool) -> usize {
        let make = if is_polite {
            WebPeer::new
        } else {
            WebPeer::mute
        };
        let address = (self.source, 1024 + self.peers.len() as u16).into();
        let is_tcp = transport != Transport::WebTransport;
        self.endpoint.begin_turn(self.now, self.is_served);
        self.peers.push(Remote {
            peer: make(self.now, transport, SERVER.into(), &[IDENTITY.0]),
            address,
            is_tcp,
            connection: is_tcp.then(|| self.endpoint.accept(address)).flatten(),
            listens: true,
        });
        self.peers.len() - 1
    }

    /// Carries everything once in each direction, and gives what the gateway hears.
    pub fn turn(&mut self, length: Duration) -> Vec<Event> {
        self.now += length;
        let (now, endpoint, mut orders) = (self.now, &mut self.endpoint, Orders::default());
        endpoint.begin_turn(now, self.is_served);
        self.links.hand_over(&mut orders);
        endpoint.obey(&mut orders);
        for remote in &mut self.peers {
            while let Some(bytes) = remote.peer.poll(now) {
                match remote.connection {
                    Some(link) => {
                        (bytes.chunks(1 << 14)).for_each(|it| endpoint.handle_stream(link, it))
                    }
                    None if remote.is_tcp => {}
                    None => endpoint.handle_datagram(remote.address.into(), &bytes),
                }
            }
            if let Some(link) = remote.connection.filter(|_| remote.listens) {
                endpoint.handle_writable(link);
            }
        }
        endpoint.handle_timeout();
        self.deliver();
        let reports = self.endpoint.take_reports();
        (self.links).handle_reports(now, reports, self.endpoint.counters());
        std::iter::from_fn(|| self.links.poll_event()).collect()
    }

    fn deliver(&mut self) {
        let over = self.endpoint.flush(|link, bytes| {
            let remote = self.peers.iter_mut().find(|it| it.connection == Some(link));
            let remote = remote
                .filter(|it| it.listens)
                .ok_or(ErrorKind::WouldBlock)?;
            remote.peer.feed(self.now, bytes);
            Ok(bytes.len())
        });
        for remote in &mut self.peers {
            remote.connection.take_if(|link| over.contains(link));
        }
        let mut datagram = Vec::new();
        while let Some(transmit) = self.endpoint.append_datagrams(1, &mut datagram) {
            let remote = self.peers.iter_mut().find(|it| it.address == transmit.to);
            if let Some(remote) = remote.filter(|it| it.listens) {
                remote.peer.feed(self.now, &datagram);
            }
            datagram.clear();
        }
    }

    pub fn run(&mut self, time: Duration) -> Vec<Event> {
        let turns = 0..time.as_millis() / TURN.as_millis();
        turns.flat_map(|_| self.turn(TURN)).collect()
    }
}
