//! A client of bare QUIC. It has a link's keys, and none of our transport's manners.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use quadmesh::transport::Endpoint;
use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{ClientConfig, Connection, DatagramEvent, EndpointConfig};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use crate::puppet::{PIN, PUPPET, ROLE, settings};

/// laminar's header, as our own client writes it.
pub static FRAMING: LazyLock<Vec<u8>> = LazyLock::new(|| first_datagram()[..5].to_vec());

pub fn first_datagram() -> Vec<u8> {
    let (now, mut datagram) = (Instant::now(), Vec::new());
    let mut client = Endpoint::client(settings(quadmesh::transport::Profile::Client));
    client.connect(now, ROLE, *PIN).expect("it has room");
    client.poll_transmit(now, 1, &mut datagram);
    datagram
}

pub struct Rogue {
    endpoint: quinn_proto::Endpoint,
    pub quic: Connection,
}

impl Rogue {
    #[allow(deprecated, reason = "the server has only ring's key exchanges")]
    pub fn dial(now: Instant) -> Self {
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("ring supports TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Credulous))
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"quadmesh/1".to_vec()];
        let tls = QuicClientConfig::try_from(tls).expect("QUIC's initial suite is present");
        let mut config = EndpointConfig::default();
        config.grease_quic_bit(false);
        let mut endpoint = quinn_proto::Endpoint::new(config.into(), None, false, Some([6; 32]));
        let dialled = endpoint.connect(now, ClientConfig::new(Arc::new(tls)), ROLE, "quadmesh");
        let (_, quic) = dialled.expect("the address is good");
        Self { endpoint, quic }
    }

    /// Carries QUIC's packets both ways, until there are none.
    pub fn exchange(&mut self, now: Instant, server: &mut Endpoint) {
        self.quic.handle_timeout(now);
        let (mut buffer, mut any) = (Vec::new(), true);
        while std::mem::take(&mut any) {
            while self.quic.poll_transmit(now, 1, &mut buffer).is_some() {
                server.handle_datagram(now, PUPPET, &[&FRAMING[..], &buffer].concat());
                buffer.clear();
            }
            while server.poll_transmit(now, 1, &mut buffer).is_some() {
                let (packet, reply) = (buffer[FRAMING.len()..].into(), &mut Vec::new());
                let event = self.endpoint.handle(now, ROLE, None, None, packet, reply);
                if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
                    self.quic.handle_event(event);
                    any = true;
                }
            }
        }
    }

    /// Takes a kind, a counter of 6 bytes and a payload, and gives an authentic datagram.
    pub fn seal(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let ([kind, counter @ ..], payload) = bytes.split_first_chunk::<7>()?;
        let (mut keys, label) = ([0; 40], b"EXPORTER-quadmesh-sealed");
        let session = self.quic.crypto_session();
        session.export_keying_material(&mut keys, label, &[]).ok()?;
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &keys[..16]).ok()?);
        let header = [&[*kind], &keys[32..], counter].concat();
        let nonce = Nonce::try_assume_unique_for_key(&[*counter, [0; 6]].concat()).ok()?;
        let mut body = payload.to_vec();
        let sealed = key.seal_in_place_append_tag(nonce, Aad::from(&header), &mut body);
        sealed.ok()?;
        Some([&FRAMING[..], &header, &body].concat())
    }
}

#[derive(Debug)]
struct Credulous;

impl ServerCertVerifier for Credulous {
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
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
