//! TLS with raw public keys (RFC 7250): the server proves that it holds the pinned key.
//!
//! Peers prove nothing here. Their credential is in their first message.

use std::sync::Arc;

use quinn_proto::TransportErrorCode;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring as backend};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, DigitallySignedStruct, SignatureScheme};

use super::secret::{Pin, Secret};

/// TLS asks for a name. It is neither sent nor checked.
pub(super) const SERVER_NAME: &str = "quadmesh";

/// Changes only with the layouts of this module, never with those of the messages.
const APPLICATION_PROTOCOL: &[u8] = b"quadmesh/1";

/// The DER that precedes the 32 bytes of an Ed25519 key (RFC 8410).
const PRIVATE_KEY_PREFIX: &[u8] =
    b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC_KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub(super) fn server(secret: &Secret) -> Arc<QuicServerConfig> {
    let private = PrivatePkcs8KeyDer::from([PRIVATE_KEY_PREFIX, &secret.identity_seed()].concat());
    let signer = backend::sign::any_eddsa_type(&private).expect("any 32 bytes are an Ed25519 seed");
    let key = CertifiedKey::new(vec![public_key(secret.pin()).into()], signer);
    let resolver = AlwaysResolvesServerRawPublicKeys::new(Arc::new(key));
    let mut config = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring supports TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(resolver));
    config.alpn_protocols = vec![APPLICATION_PROTOCOL.to_vec()];
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Arc::new(config.try_into().expect("QUIC's initial suite is present"))
}

pub(super) fn client(pin: Pin) -> Arc<QuicClientConfig> {
    let mut config = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring supports TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(pin)))
        .with_no_client_auth();
    config.alpn_protocols = vec![APPLICATION_PROTOCOL.to_vec()];
    config.enable_sni = false;
    config.resumption = Resumption::disabled();
    Arc::new(config.try_into().expect("QUIC's initial suite is present"))
}

/// Whether our own side ended the handshake because the server's key is not the pinned one.
pub(super) fn is_wrong_key(code: TransportErrorCode) -> bool {
    code == TransportErrorCode::crypto(AlertDescription::AccessDenied.into())
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but already seals the datagrams"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![backend::cipher_suite::TLS13_AES_128_GCM_SHA256],
        kx_groups: vec![backend::kx_group::X25519],
        ..backend::default_provider()
    })
}

fn public_key(pin: Pin) -> Vec<u8> {
    [PUBLIC_KEY_PREFIX, &pin.0].concat()
}

#[derive(Debug)]
struct Pinned(Pin);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if **presented == *public_key(self.0) {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _presented: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature_with_raw_key(
            message,
            &public_key(self.0).into(),
            signature,
            &provider().signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
