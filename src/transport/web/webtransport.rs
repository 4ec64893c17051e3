//! A WebTransport session under a channel: one QUIC connection, with as little HTTP/3 as opens it.
//!
//! The peer makes one request, and then opens one stream in that session. The settings allow no
//! dynamic table of headers, so HTTP/3's other streams hold nothing of use, and are only drained.

use std::sync::Arc;
use std::time::Instant;

use bytes::{Buf, Bytes};
use quinn_proto::crypto::rustls::QuicServerConfig;
use quinn_proto::{
    Connection, ConnectionEvent, ConnectionHandle, Dir, EndpointConfig, Event, ReadError,
    ServerConfig, StreamEvent, StreamId, TransportConfig, WriteError, crypto,
};
use web_transport_proto::{ConnectError, ConnectRequest, ConnectResponse, Frame, Settings, VarInt};

use super::channel::{Channel, Context, MAX_REQUEST_BYTES, MAX_UNTRUSTED_BYTES};
use crate::transport::probe::Probe;
use crate::transport::{Close, Dropped, MAX_DATAGRAM_PAYLOAD, Profile};
use crate::wire::RefusalKind;
use crate::wire::web::Kind;

/// HTTP/3's code for a connection that ends with no fault of its own.
const NO_ERROR: u32 = 0x100;
/// Smaller datagrams could not hold a crowd's page, so snapshots then go on the stream.
const MIN_DATAGRAM: usize = 1100;
/// Datagrams that wait for QUIC's congestion control. Past it, the oldest are dropped.
const DATAGRAM_BUFFER: usize = 32 << 10;

type Fault = Box<dyn std::error::Error>;

pub(super) fn quic_tls(tls: &rustls::ServerConfig) -> Arc<QuicServerConfig> {
    let mut tls = tls.clone();
    tls.alpn_protocols = vec![b"h3".to_vec()];
    Arc::new(tls.try_into().expect("QUIC's initial suite is present"))
}

pub(super) fn quic_server(handshake: Arc<dyn crypto::ServerConfig>) -> quinn_proto::Endpoint {
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(4_u8.into())
        .max_concurrent_uni_streams(8_u8.into())
        .receive_window((MAX_UNTRUSTED_BYTES as u32).into())
        .send_window(Profile::Client.stream_window().into())
        .max_idle_timeout(Profile::Client.idle_timeout().try_into().ok())
        .initial_rtt(std::time::Duration::from_millis(100))
        .mtu_discovery_config(None)
        .datagram_receive_buffer_size(Some(DATAGRAM_BUFFER))
        .datagram_send_buffer_size(DATAGRAM_BUFFER)
        .allow_spin(false);
    let mut server = ServerConfig::with_crypto(handshake);
    server.transport_config(Arc::new(transport));
    let config = Arc::new(EndpointConfig::default());
    quinn_proto::Endpoint::new(config, Some(Arc::new(server)), false, None)
}

pub(super) struct WebTransport {
    pub handle: ConnectionHandle,
    pub quic: Connection,
    probe: Probe,
    /// What has come of each two-way stream whose purpose is not yet known.
    heads: Vec<(StreamId, Vec<u8>)>,
    /// The stream of the request, whose end is the session's.
    request: Option<StreamId>,
    /// The stream of the channel.
    stream: Option<StreamId>,
    /// What each datagram of the session begins with.
    prefix: Vec<u8>,
    has_datagrams: bool,
}

impl WebTransport {
    pub fn new((handle, quic): (ConnectionHandle, Connection)) -> Self {
        Self {
            handle,
            quic,
            probe: Probe::default(),
            heads: Vec::new(),
            request: None,
            stream: None,
            prefix: Vec::new(),
            has_datagrams: false,
        }
    }

    /// Takes a UDP payload of so many `bytes`. They count whatever it holds, since an empty packet
    /// too must be decrypted and acknowledged.
    pub fn handle_packet(
        &mut self,
        context: &mut Context,
        channel: &mut Channel,
        packet: ConnectionEvent,
        bytes: usize,
    ) {
        self.quic.handle_event(packet);
        match self.probe.received(&self.quic) {
            true => _ = channel.admit(context, bytes),
            false => channel.count_doubtful(context, bytes),
        }
        self.receive(context, channel);
    }

    /// Acts on all that QUIC has to tell.
    pub fn receive(&mut self, context: &mut Context, channel: &mut Channel) {
        while let Some(event) = self.quic.poll() {
            if let Err(fault) = self.handle_event(context, channel, event) {
                channel.refuse(context, RefusalKind::Malformed, fault);
            }
        }
    }

    fn handle_event(
        &mut self,
        context: &mut Context,
        channel: &mut Channel,
        event: Event,
    ) -> Result<(), Fault> {
        match event {
            Event::Connected => {
                let (mut settings, mut bytes) = (Settings::default(), Vec::new());
                settings.enable_webtransport(1);
                settings.encode(&mut bytes);
                let control = self.quic.streams().open(Dir::Uni);
                self.write_whole(control.ok_or("the peer allows no control stream")?, &bytes)?;
            }
            Event::Stream(StreamEvent::Opened { dir }) => {
                while let Some(id) = self.quic.streams().accept(dir) {
                    if dir == Dir::Bi && channel.admit(context, 0) {
                        self.heads.push((id, Vec::new()));
                    }
                    self.read(context, channel, id)?;
                }
            }
            Event::Stream(StreamEvent::Readable { id }) => self.read(context, channel, id)?,
            Event::DatagramReceived => {
                while let Some(mut datagram) = self.quic.datagrams().recv() {
                    let is_admitted = channel.admit(context, 0);
                    let quarter = VarInt::decode(&mut datagram).ok().map(VarInt::into_inner);
                    match is_admitted && quarter == self.request.map(StreamId::index) {
                        true => channel.receive_datagram(context, datagram),
                        false => context.counters.count(Dropped::UnknownLink),
                    }
                }
            }
            Event::ConnectionLost { reason } => {
                channel.end(context, Close::Failed(reason.to_string()));
            }
            _ => {}
        }
        Ok(())
    }

    fn read(
        &mut self,
        context: &mut Context,
        channel: &mut Channel,
        id: StreamId,
    ) -> Result<(), Fault> {
        let (mut bytes, mut has_ended) = (Vec::new(), true);
        match self.quic.recv_stream(id).read(true) {
            Ok(mut chunks) => loop {
                match chunks.next(usize::MAX) {
                    Ok(Some(chunk)) => bytes.extend_from_slice(&chunk.bytes),
                    Err(ReadError::Blocked) => break has_ended = false,
                    Ok(None) | Err(ReadError::Reset(_)) => break,
                }
            },
            Err(_) => return Ok(()),
        }
        if channel.admit(context, 0) {
            if Some(id) == self.stream {
                channel.receive(context, &bytes);
            } else if let Some(at) = self.heads.iter().position(|head| head.0 == id) {
                let (_, mut head) = self.heads.swap_remove(at);
                head.extend(bytes);
                if !self.read_head(context, channel, id, &head)? {
                    self.heads.push((id, head));
                }
            }
        }
        if has_ended && id.dir() == Dir::Bi {
            channel.end(context, Close::Failed("the session was closed".into()));
        }
        Ok(())
    }

    /// Returns false while it is incomplete.
    fn read_head(
        &mut self,
        context: &mut Context,
        channel: &mut Channel,
        id: StreamId,
        head: &[u8],
    ) -> Result<bool, Fault> {
        let mut rest = head;
        let Some(request) = self.request else {
            return self.answer_request(id, head);
        };
        let (Ok(kind), Ok(session)) = (Frame::decode(&mut rest), VarInt::decode(&mut rest)) else {
            return Ok(false);
        };
        let is_ours = kind == Frame::WEBTRANSPORT && session.into_inner() == u64::from(request);
        if !is_ours || self.stream.is_some() {
            return Err("a link has one session, with one stream".into());
        }
        let size = self.quic.datagrams().max_size().unwrap_or(0);
        let size = size.saturating_sub(self.prefix.len());
        (self.stream, self.has_datagrams) = (Some(id), size >= MIN_DATAGRAM);
        let size = size.min(MAX_DATAGRAM_PAYLOAD);
        channel.open(context, self.has_datagrams.then_some(size));
        channel.receive(context, rest.chunk());
        Ok(true)
    }

    fn answer_request(&mut self, id: StreamId, head: &[u8]) -> Result<bool, Fault> {
        match ConnectRequest::decode(&mut &head[..head.len().min(MAX_REQUEST_BYTES)]) {
            Ok(_) => {}
            Err(ConnectError::UnexpectedEnd) if head.len() < MAX_REQUEST_BYTES => return Ok(false),
            Err(error) => return Err(format!("the request is not for a session: {error}").into()),
        }
        let mut response = Vec::new();
        ConnectResponse::OK.encode(&mut response)?;
        self.write_whole(id, &response)?;
        VarInt::from_u64(id.index())?.encode(&mut self.prefix);
        self.request = Some(id);
        Ok(true)
    }

    /// For the first few bytes of a stream, which any working peer has room for.
    fn write_whole(&mut self, id: StreamId, bytes: &[u8]) -> Result<(), Fault> {
        match self.quic.send_stream(id).write(bytes)? == bytes.len() {
            true => Ok(()),
            false => Err("the peer has no room for an answer".into()),
        }
    }

    pub fn send_datagram(&mut self, context: &mut Context, channel: &mut Channel, payload: &[u8]) {
        if !self.has_datagrams {
            return channel.send(context, Kind::Datagram, payload);
        }
        let datagram = Bytes::from([&self.prefix, payload].concat());
        let mut datagrams = self.quic.datagrams();
        if datagrams.send_buffer_space() < datagram.len() {
            context.counters.count(Dropped::QueueFull);
        }
        match datagrams.send(datagram, true) {
            Ok(()) => channel.note_sent(context.now),
            Err(_) => context.counters.count(Dropped::Oversized),
        }
    }

    /// Gives QUIC as much of the channel's stream as it takes.
    pub fn flush(&mut self, context: &mut Context, channel: &mut Channel) {
        let mut written = 0;
        if let Some(stream) = self.stream.filter(|_| !channel.waiting().is_empty()) {
            match self.quic.send_stream(stream).write(channel.waiting()) {
                Ok(bytes) => written = bytes,
                Err(WriteError::Blocked) => {}
                Err(error) => channel.end(context, Close::Failed(error.to_string())),
            }
        }
        channel.consume(written);
        channel.note_flush(context, 0, written > 0);
        if channel.has_ended() {
            self.close(context.now);
        }
    }

    fn close(&mut self, now: Instant) {
        if !self.quic.is_closed() {
            self.quic.close(now, NO_ERROR.into(), Bytes::new());
        }
    }
}
