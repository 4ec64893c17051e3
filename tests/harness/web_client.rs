//! A player on a gateway's web port: the client's state machine over a [`WebPeer`] and a socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use quadmesh::client::{Connection, Options};
use quadmesh::wire::Role;
use quadmesh::wire::web::{HEARTBEAT, Kind};
use quadmesh::{ConnectToken, Disconnect, Refusal};
use quadmesh_client::Output;

use super::web_peer::{Transport, WebPeer};

/// How long a gateway may be silent before the next is dialled.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_DATAGRAM: usize = 1024;

/// A peer on a socket that never waits.
pub struct WebLink {
    pub peer: WebPeer,
    socket: Socket,
    heard: Instant,
}

enum Socket {
    Udp(UdpSocket),
    /// With what it has yet to take.
    Tcp(TcpStream, Vec<u8>),
}

impl WebLink {
    pub fn dial(transport: Transport, to: SocketAddr, hashes: &[[u8; 32]]) -> io::Result<Self> {
        let socket = if transport == Transport::WebTransport {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            socket.connect(to)?;
            socket.set_nonblocking(true)?;
            Socket::Udp(socket)
        } else {
            let stream = TcpStream::connect(to)?;
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
            Socket::Tcp(stream, Vec::new())
        };
        let heard = Instant::now();
        let peer = WebPeer::new(heard, transport, to, hashes);
        Ok(Self {
            peer,
            socket,
            heard,
        })
    }

    /// Receives and sends all that it can. An error means that the link is lost.
    pub fn pump(&mut self) -> io::Result<()> {
        self.receive()?;
        self.send()
    }

    fn receive(&mut self) -> io::Result<()> {
        let (now, mut buffer) = (Instant::now(), [0; 4096]);
        loop {
            let read = match &mut self.socket {
                Socket::Udp(socket) => socket.recv(&mut buffer),
                Socket::Tcp(stream, _) => stream.read(&mut buffer),
            };
            match read {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.peer.feed(now, &buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
            self.heard = now;
        }
    }

    fn send(&mut self) -> io::Result<()> {
        while let Some(bytes) = self.peer.poll(Instant::now()) {
            match &mut self.socket {
                Socket::Udp(socket) => _ = socket.send(&bytes)?,
                Socket::Tcp(_, waiting) => waiting.extend(bytes),
            }
        }
        if let Socket::Tcp(stream, waiting) = &mut self.socket
            && !waiting.is_empty()
        {
            match stream.write(waiting) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => _ = waiting.drain(..written?),
            }
        }
        (self.peer.lost.clone()).map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}

pub struct WebClient {
    pub connection: Connection,
    transport: Transport,
    token: ConnectToken,
    /// Which of the token's addresses is dialled next.
    next: usize,
    link: Option<WebLink>,
    has_greeted: bool,
    has_stopped: bool,
    pinged: Instant,
}

impl WebClient {
    /// It dials the token's addresses in their order.
    pub fn new(options: Options, token: ConnectToken, transport: Transport) -> Self {
        let (credential, id) = (token.credential.clone(), fastrand::u64(..));
        Self {
            connection: Connection::new(options, Role::Player, credential, id),
            transport,
            token,
            next: 0,
            link: None,
            has_greeted: false,
            has_stopped: false,
            pinged: Instant::now(),
        }
    }

    /// Does all that is due, and never waits.
    pub fn poll(&mut self) -> &mut Connection {
        if let Err(why) = self.advance() {
            self.link = None;
            self.connection.handle_lost(why);
            self.obey();
        }
        &mut self.connection
    }

    fn advance(&mut self) -> Result<(), Disconnect> {
        let lost = |error: io::Error| Disconnect::Lost(error.to_string());
        let Some(link) = &mut self.link else {
            return self.dial().map_err(lost);
        };
        let (received, now) = (link.receive(), Instant::now());
        if self.transport == Transport::WebTransport {
            // QUIC hands on what has come only as it is polled.
            _ = link.send();
        }
        if link.peer.is_open && !std::mem::replace(&mut self.has_greeted, true) {
            self.connection.handle_opened();
        }
        while let Some((kind, body)) = link.peer.next_frame() {
            match kind {
                Kind::Message => self.connection.handle_message(now, &body),
                Kind::Datagram => self.connection.handle_datagram(now, &body),
                Kind::Close => return Err(Disconnect::Refused(Refusal::decode(&body).unwrap())),
                Kind::Ping | Kind::Pong => {}
            }
        }
        received.map_err(lost)?;
        if now - link.heard > PATIENCE {
            return Err(lost(ErrorKind::TimedOut.into()));
        }
        if self.has_greeted && now - self.pinged >= HEARTBEAT {
            self.pinged = now;
            link.peer.send(Kind::Ping, &[]);
        }
        self.connection.flush(now, MAX_DATAGRAM);
        self.obey();
        self.link
            .as_mut()
            .map_or(Ok(()), WebLink::send)
            .map_err(lost)
    }

    fn dial(&mut self) -> io::Result<()> {
        if !self.has_stopped {
            let web = &self.token.web;
            let to = web.addresses[self.next % web.addresses.len()]
                .parse()
                .unwrap();
            (self.next, self.has_greeted) = (self.next + 1, false);
            self.link = Some(WebLink::dial(self.transport, to, &web.certificate_hashes)?);
        }
        Ok(())
    }

    fn obey(&mut self) {
        while let Some(output) = self.connection.poll_output() {
            let (kind, body) = match output {
                Output::Message(message) => (Kind::Message, message),
                Output::Datagram(datagram) => (Kind::Datagram, datagram),
                Output::Close { reason, redial } => {
                    self.has_stopped = !redial;
                    (Kind::Close, reason)
                }
            };
            if let Some(link) = &mut self.link {
                link.peer.send(kind, &body);
            }
            if let Some(mut link) = self.link.take_if(|_| kind == Kind::Close) {
                _ = link.send();
            }
        }
    }
}
