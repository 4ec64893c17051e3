//! TLS as browsers speak it, with certificates.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::server::{NoServerSessionStorage, ResolvesServerCert};

/// The first byte of a TLS handshake, which begins no HTTP request.
const HANDSHAKE_RECORD: u8 = 22;

/// Whether a TCP connection that begins with `first_byte` is read as TLS. Only loopback may choose.
pub fn wants_tls(peer: IpAddr, first_byte: u8) -> bool {
    first_byte == HANDSHAKE_RECORD || !peer.to_canonical().is_loopback()
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is in use already"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For HTTP/1.1. It keeps nothing of a connection, so each makes a whole handshake.
pub fn server_tls(certificates: Arc<dyn ResolvesServerCert>) -> Arc<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports TLS 1.2 and 1.3")
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Arc::new(config)
}
