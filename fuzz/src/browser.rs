//! The far end of a web link. It writes what it is given, and reads only what a handshake needs.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use quadmesh::transport::LinkId;
use quadmesh::transport::web::{WebEndpoint, provider};
use quinn_proto::StreamId;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CipherSuite, ClientConfig, ClientConnection, DigitallySignedStruct, Error, NamedGroup,
    SignatureScheme,
};

use crate::cleartext::Peer;
use crate::web_peer::{STREAMS, Transport};

pub enum Browser {
    /// With the [`STREAMS`] that it has opened.
    Quic(SocketAddr, Box<Peer>, Vec<StreamId>),
    Plain(LinkId, Vec<u8>),
    Tls(LinkId, Box<ClientConnection>),
}

impl Browser {
    /// `number` sets it apart from the port's other peers.
    pub fn dial(now: Instant, transport: Transport, number: u8, port: &mut WebEndpoint) -> Self {
        let address = ([127, 0, 0, 1], 1024 + u16::from(number)).into();
        let mut accept = || port.accept(address).expect("the port has room");
        match transport {
            Transport::WebTransport => Self::Quic(address, Peer::dial(now, number).into(), vec![]),
            Transport::WebSocket => Self::Plain(accept(), Vec::new()),
            Transport::SecureWebSocket => Self::Tls(accept(), tls().into()),
        }
    }

    /// Writes just inside TLS, or on one of QUIC's [`STREAMS`]. What QUIC refuses is lost.
    pub fn write(&mut self, stream: usize, bytes: &[u8]) {
        match self {
            Self::Quic(_, peer, streams) => {
                let unopened = STREAMS[streams.len()..].iter();
                streams.extend(unopened.map_while(|dir| peer.quic.streams().open(*dir)));
                if let Some(id) = streams.get(stream) {
                    _ = peer.quic.send_stream(*id).write(bytes);
                }
            }
            Self::Plain(_, waiting) => waiting.extend(bytes),
            Self::Tls(_, tls) => _ = tls.writer().write_all(bytes),
        }
    }

    /// Gives the port all that waits.
    pub fn send(&mut self, now: Instant, port: &mut WebEndpoint) {
        let mut bytes = Vec::new();
        let link = match self {
            Self::Quic(address, peer, _) => {
                peer.quic.handle_timeout(now);
                while peer.poll(now, &mut bytes) {
                    port.handle_datagram((*address).into(), &bytes);
                }
                return;
            }
            Self::Plain(link, waiting) => {
                std::mem::swap(&mut bytes, waiting);
                *link
            }
            Self::Tls(link, tls) => {
                while tls.write_tls(&mut bytes).unwrap() > 0 {}
                *link
            }
        };
        (bytes.chunks(1 << 14)).for_each(|part| port.handle_stream(link, part));
        port.handle_writable(link);
    }

    pub fn hear_stream(&mut self, to: LinkId, mut bytes: &[u8]) {
        if let Self::Tls(link, tls) = self
            && *link == to
        {
            while tls.is_handshaking() && tls.read_tls(&mut bytes).is_ok_and(|read| read > 0) {
                tls.process_new_packets().expect("the port speaks TLS");
            }
        }
    }

    pub fn hear_datagram(&mut self, now: Instant, to: SocketAddr, datagram: &[u8]) {
        if let Self::Quic(address, peer, _) = self
            && *address == to
        {
            peer.feed(now, datagram);
        }
    }
}

/// It leaves all of the handshake's costly arithmetic to the port.
fn tls() -> ClientConnection {
    static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        let mut provider = Arc::unwrap_or_clone(provider());
        provider.kx_groups = vec![&BasePoint];
        (provider.cipher_suites).retain(|it| it.suite() == CipherSuite::TLS13_AES_128_GCM_SHA256);
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .unwrap()
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyServer))
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        config.into()
    });
    let mut tls = ClientConnection::new(CONFIG.clone(), "localhost".try_into().unwrap()).unwrap();
    tls.set_buffer_limit(None);
    tls
}

/// X25519 with the curve's base point for a public key. The shared secret is the server's key.
#[derive(Debug)]
struct BasePoint;

impl SupportedKxGroup for BasePoint {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        Ok(Box::new(Self))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

impl ActiveKeyExchange for BasePoint {
    fn complete(self: Box<Self>, servers: &[u8]) -> Result<SharedSecret, Error> {
        Ok(servers.into())
    }

    fn pub_key(&self) -> &[u8] {
        const POINT: [u8; 32] = {
            let mut point = [0; 32];
            point[0] = 9;
            point
        };
        &POINT
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
