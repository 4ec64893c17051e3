//! QUIC with no TLS: a handshake that only swaps transport parameters, and keys that hide nothing.
//!
//! TLS would take most of an input's time, and its random keys would keep a mutated packet from
//! ever being read.

use std::any::Any;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use bytes::BytesMut;
use quinn_proto::crypto::{
    self, CryptoError, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey,
    UnsupportedVersion,
};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{
    ClientConfig, ConnectError, Connection, ConnectionId, DatagramEvent, Endpoint, EndpointConfig,
    RandomConnectionIdGenerator, Side, TransportConfig, TransportError, TransportErrorCode,
};

use crate::puppet::PUPPET;

/// Every byte of the keys that a session exports.
pub const EXPORTED: u8 = 9;
/// It ends every packet. One with another is not authentic.
const TAG: [u8; 16] = [0; 16];

pub struct Cleartext;

/// The client's end of a connection.
pub struct Peer {
    endpoint: Endpoint,
    pub quic: Connection,
}

impl Peer {
    /// Its packets follow from `seed`.
    pub fn dial(now: Instant, seed: u8) -> Self {
        static CONFIGS: LazyLock<(Arc<EndpointConfig>, ClientConfig)> = LazyLock::new(|| {
            let (mut endpoint, mut transport) =
                (EndpointConfig::default(), TransportConfig::default());
            // An empty ID is the only one that is not random.
            endpoint.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
            endpoint.grease_quic_bit(false);
            transport.mtu_discovery_config(None);
            let mut client = ClientConfig::new(Arc::new(Cleartext));
            client.transport_config(Arc::new(transport));
            (Arc::new(endpoint), client)
        });
        let (config, mut dial) = CONFIGS.clone();
        dial.initial_dst_cid_provider(Arc::new(move || ConnectionId::new(&[seed; 16])));
        let mut endpoint = Endpoint::new(config, None, false, Some([seed; 32]));
        let (_, quic) = endpoint.connect(now, dial, PUPPET, "any").unwrap();
        Self { endpoint, quic }
    }

    /// Replaces `packet` by the next, if there is one.
    pub fn poll(&mut self, now: Instant, packet: &mut Vec<u8>) -> bool {
        packet.clear();
        self.quic.poll_transmit(now, 1, packet).is_some()
    }

    pub fn feed(&mut self, now: Instant, packet: &[u8]) {
        let (packet, reply) = (packet.into(), &mut Vec::new());
        let event = self.endpoint.handle(now, PUPPET, None, None, packet, reply);
        if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
            self.quic.handle_event(event);
        }
    }
}

/// Each side writes two messages, at the points where TLS would. The first has its parameters.
struct Session {
    side: Side,
    own: TransportParameters,
    peers: Option<TransportParameters>,
    steps: u8,
    heard: Vec<u8>,
}

/// The lengths of a side's two messages. They fill the handshake's datagrams, which QUIC would
/// otherwise pad, and read a byte at a time.
fn lengths(writer: Side) -> [usize; 2] {
    match writer {
        Side::Client => [1130, 1000],
        Side::Server => [256, 700],
    }
}

/// At this level of optimisation, `resize` writes a byte at a time.
fn fill(message: &mut Vec<u8>, length: usize) {
    message.extend_from_slice(&[0; 1200][message.len()..length]);
}

impl Session {
    fn start(side: Side, own: &TransportParameters) -> Box<Self> {
        Box::new(Self {
            side,
            own: *own,
            peers: None,
            steps: 0,
            heard: Vec::new(),
        })
    }
}

fn packet_keys() -> KeyPair<Box<dyn PacketKey>> {
    KeyPair {
        local: Box::new(Cleartext),
        remote: Box::new(Cleartext),
    }
}

fn keys() -> Keys {
    Keys {
        header: KeyPair {
            local: Box::new(Cleartext),
            remote: Box::new(Cleartext),
        },
        packet: packet_keys(),
    }
}

impl crypto::Session for Session {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        let [first, second] = lengths(!self.side);
        self.heard.extend(bytes);
        if self.heard.len() > first + second * usize::from(self.steps >= 2) {
            return Err(TransportErrorCode::PROTOCOL_VIOLATION.into());
        }
        let has_parameters = self.peers.is_none() && self.heard.len() == first;
        if has_parameters {
            let mut encoded = &self.heard[1..][..self.heard[0].into()];
            self.peers = Some(TransportParameters::read(self.side, &mut encoded)?);
        }
        Ok(has_parameters)
    }

    fn write_handshake(&mut self, out: &mut Vec<u8>) -> Option<Keys> {
        let [first, second] = lengths(self.side);
        match (self.side, self.steps, self.peers.is_some()) {
            (Side::Client, 0, _) | (Side::Server, 0, true) => {
                out.push(0);
                self.own.write(out);
                out[0] = u8::try_from(out.len() - 1).expect("the parameters are short");
                fill(out, first);
            }
            (Side::Client, 1, true) => {}
            (Side::Client, 2, _) if !self.is_handshaking() => fill(out, second),
            (Side::Server, 1, _) => fill(out, second),
            _ => return None,
        }
        self.steps += 1;
        self.peers.is_some().then(keys)
    }

    fn is_handshaking(&self) -> bool {
        self.heard.len() < lengths(!self.side).iter().sum()
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        Ok(self.peers)
    }

    fn initial_keys(&self, _: &ConnectionId, _: Side) -> Keys {
        keys()
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        Some(packet_keys())
    }

    fn export_keying_material(
        &self,
        out: &mut [u8],
        _: &[u8],
        _: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        out.fill(EXPORTED);
        Ok(())
    }

    fn is_valid_retry(&self, _: &ConnectionId, _: &[u8], payload: &[u8]) -> bool {
        payload.ends_with(&TAG)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        None
    }

    fn early_data_accepted(&self) -> Option<bool> {
        None
    }
}

impl crypto::ClientConfig for Cleartext {
    fn start_session(
        self: Arc<Self>,
        _: u32,
        _: &str,
        own: &TransportParameters,
    ) -> Result<Box<dyn crypto::Session>, ConnectError> {
        Ok(Session::start(Side::Client, own))
    }
}

impl crypto::ServerConfig for Cleartext {
    fn initial_keys(&self, _: u32, _: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        Ok(keys())
    }

    fn retry_tag(&self, _: u32, _: &ConnectionId, _: &[u8]) -> [u8; 16] {
        TAG
    }

    fn start_session(
        self: Arc<Self>,
        _: u32,
        own: &TransportParameters,
    ) -> Box<dyn crypto::Session> {
        Session::start(Side::Server, own)
    }
}

impl PacketKey for Cleartext {
    fn encrypt(&self, _: u64, packet: &mut [u8], _: usize) {
        *packet.last_chunk_mut().expect("QUIC leaves room") = TAG;
    }

    fn decrypt(&self, _: u64, _: &[u8], payload: &mut BytesMut) -> Result<(), CryptoError> {
        let length = payload.strip_suffix(&TAG).ok_or(CryptoError)?.len();
        payload.truncate(length);
        Ok(())
    }

    fn tag_len(&self) -> usize {
        TAG.len()
    }

    fn confidentiality_limit(&self) -> u64 {
        u64::MAX
    }

    fn integrity_limit(&self) -> u64 {
        u64::MAX
    }
}

impl HeaderKey for Cleartext {
    fn decrypt(&self, _: usize, _: &mut [u8]) {}

    fn encrypt(&self, _: usize, _: &mut [u8]) {}

    fn sample_size(&self) -> usize {
        TAG.len()
    }
}
