//! A peer that is written from `docs/protocol.md`, with none of the crate's transport, talks to
//! the real endpoint. That holds what no fixed bytes can: the handshake and the exported keys.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quadmesh::transport::{Close, Endpoint, Event, Profile, Settings};
use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{ClientConfig, Connection, DatagramEvent, Dir, EndpointConfig};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use crate::golden::{matching, packed};
use crate::keys::secret;

const DATA: u8 = 0;
const HEARTBEAT: u8 = 1;
const NUDGE: u8 = 2;
const FAREWELL: u8 = 3;

#[allow(deprecated, reason = "version 1 has no post-quantum key exchange")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct GoldenPin;

impl ServerCertVerifier for GoldenPin {
    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        matching("pin", &key[key.len() - 32..]);
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("QUIC has no TLS 1.2".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let known = provider().signature_verification_algorithms;
        let key = key.to_vec().into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &known)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

/// The TLS exporter's bytes.
struct Keys([u8; 40]);

impl Keys {
    fn cipher(&self, start: usize, header: &[u8]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_128_GCM, &self.0[start..start + 16]).unwrap();
        let nonce = Nonce::try_assume_unique_for_key(&[&header[9..], &[0; 6]].concat());
        (LessSafeKey::new(key), nonce.unwrap())
    }

    fn seal(&self, kind: u8, counter: u64, payload: &[u8]) -> Vec<u8> {
        let header = [&[kind], &self.0[32..], &counter.to_le_bytes()[..6]].concat();
        let ((key, nonce), mut body) = (self.cipher(0, &header), payload.to_vec());
        let sealed = key.seal_in_place_append_tag(nonce, Aad::from(&header), &mut body);
        sealed.unwrap();
        [packed("laminar-header").bytes, header, body].concat()
    }

    fn open(&self, packet: &[u8]) -> (u8, Vec<u8>) {
        let (header, mut body) = (&packet[..15], packet[15..].to_vec());
        assert_eq!(header[1..9], self.0[32..]);
        let (key, nonce) = self.cipher(16, header);
        let payload = key.open_in_place(nonce, Aad::from(header), &mut body);
        (header[0], payload.unwrap().to_vec())
    }
}

/// Both ends are in memory: no address here is ever bound or dialled.
struct Meeting {
    now: Instant,
    server: Endpoint,
    endpoint: quinn_proto::Endpoint,
    quic: Connection,
    /// The sealed packets that the server sent.
    sealed: Vec<Vec<u8>>,
}

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

impl Meeting {
    fn new() -> Self {
        let mut tls = rustls::ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .unwrap()
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(GoldenPin))
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"quadmesh/1".to_vec()];
        let dial = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
        let mut config = EndpointConfig::default();
        config.grease_quic_bit(false);
        let mut endpoint = quinn_proto::Endpoint::new(Arc::new(config), None, false, Some([1; 32]));
        let now = Instant::now();
        let (_, quic) = endpoint.connect(now, dial, address(1), "any").unwrap();
        let settings = Settings {
            profile: Profile::Client,
            max_links: 1,
            max_message: 100,
            seed: Some([2; 32]),
        };
        Self {
            now,
            server: Endpoint::server(&secret(), settings),
            endpoint,
            quic,
            sealed: Vec::new(),
        }
    }

    /// Returns the server's events.
    fn run_for(&mut self, milliseconds: u32) -> Vec<Event> {
        let (laminar, mut out) = (packed("laminar-header").bytes, Vec::new());
        for _ in 0..milliseconds {
            self.now += Duration::from_millis(1);
            let now = self.now;
            self.quic.handle_timeout(now);
            self.server.handle_timeout(now);
            out.clear();
            while self.quic.poll_transmit(now, 1, &mut out).is_some() {
                let datagram = [laminar.clone(), std::mem::take(&mut out)].concat();
                self.server.handle_datagram(now, address(2), &datagram);
            }
            while self.server.poll_transmit(now, 1, &mut out).is_some() {
                self.receive(out.strip_prefix(&laminar[..]).expect("laminar's header"));
            }
        }
        std::iter::from_fn(|| self.server.poll_event()).collect()
    }

    fn receive(&mut self, packet: &[u8]) {
        if packet[0] >> 6 == 0 {
            return self.sealed.push(packet.to_vec());
        }
        let (packet, reply) = (packet.into(), &mut Vec::new());
        let event = self
            .endpoint
            .handle(self.now, address(1), None, None, packet, reply);
        if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
            self.quic.handle_event(event);
        }
    }

    fn keys(&self) -> Keys {
        let (mut keys, session) = (Keys([0; 40]), self.quic.crypto_session());
        let exported =
            session.export_keying_material(&mut keys.0, b"EXPORTER-quadmesh-sealed", &[]);
        exported.unwrap();
        keys
    }

    fn take_sealed(&mut self) -> Vec<(u8, Vec<u8>)> {
        let keys = self.keys();
        self.sealed.drain(..).map(|it| keys.open(&it)).collect()
    }
}

#[test]
fn the_strangers_sealing_gives_the_golden_datagram() {
    let keys = Keys(std::array::from_fn(|index| index as u8));
    matching("sealed-datagram", &keys.seal(DATA, 258, b"input"));
}

#[test]
fn a_peer_written_from_the_page_exchanges_messages_and_each_kind_of_sealed_packet() {
    let mut meeting = Meeting::new();
    let [Event::Connected(link)] = meeting.run_for(20)[..] else {
        panic!("the handshake failed");
    };
    let stream = meeting.quic.streams().open(Dir::Uni).unwrap();
    let written = meeting.quic.send_stream(stream).write(b"\x05\0\0\0hello");
    assert_eq!(written, Ok(9));
    assert_eq!(meeting.run_for(20), [Event::Message(link, "hello".into())]);

    meeting.server.trust(link);
    meeting.server.send(link, b"welcome");
    meeting.server.send_datagram(link, b"snapshot");
    meeting.run_for(700);
    let stream = meeting.quic.streams().accept(Dir::Uni).unwrap();
    let mut stream = meeting.quic.recv_stream(stream);
    let chunk = stream.read(true).unwrap().next(100).unwrap().unwrap();
    assert_eq!(chunk.bytes, &b"\x07\0\0\0welcome"[..]);
    let sent = [(DATA, b"snapshot".to_vec()), (HEARTBEAT, Vec::new())];
    assert_eq!(meeting.take_sealed(), sent);

    // It comes from a new address, behind a kind that only a later version knows.
    let keys = meeting.keys();
    for datagram in [keys.seal(9, 257, b"later"), keys.seal(DATA, 258, b"input")] {
        meeting
            .server
            .handle_datagram(meeting.now, address(3), &datagram);
    }
    assert_eq!(meeting.run_for(1), [Event::Datagram(link, "input".into())]);
    assert_eq!(meeting.take_sealed(), [(NUDGE, Vec::new())]);

    let farewell = keys.seal(FAREWELL, 259, b"\0bye");
    meeting
        .server
        .handle_datagram(meeting.now, address(2), &farewell);
    let closed = Event::Closed(link, Close::ByPeer(b"bye".to_vec()));
    assert_eq!(meeting.run_for(1), [closed]);
}
