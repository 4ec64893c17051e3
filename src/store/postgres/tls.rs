//! A URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, with the meanings that libpq gives
//! them.
//!
//! Unlike in libpq, `sslmode` defaults to `verify-full` for any host but this machine.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const SYSTEM: &str = "system";

type Certificates = Vec<CertificateDer<'static>>;

/// What a server that takes `sslnegotiation=direct` demands in the handshake.
const ALPN: &[u8] = b"postgresql";

/// Goes with an error that the default for another host has caused.
pub const DEFAULT_ADVICE: &str = "another host is reached with sslmode=verify-full unless store.url \
    says otherwise: add sslrootcert=FILE to trust its certificate, sslmode=require to encrypt \
    without a check, or sslmode=disable for plain text";

#[derive(Clone, Default)]
pub struct Tls {
    pub mode: Option<String>,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    /// Whether the handshake starts at once, with no chance to fall back to plain text.
    pub is_direct: bool,
}

impl Tls {
    /// Whether [`DEFAULT_ADVICE`] applies.
    pub fn is_strict_by_default(&self, is_local: bool) -> bool {
        self.mode.is_none() && !is_local
    }

    /// Reads the certificates, the key and the roots as they are now.
    pub fn connector(&self, is_local: bool) -> Result<(SslMode, MakeRustlsConnect), String> {
        let (mode, roots, checks_name) = self.policy(is_local)?;
        if self.is_direct && mode != SslMode::Require {
            return Err("sslnegotiation=direct needs sslmode=require or a stricter one".into());
        }
        let roots = roots.map(Roots::read).transpose();
        let roots = roots.map_err(|why| match self.is_strict_by_default(is_local) {
            true => format!("{why}; {DEFAULT_ADVICE}"),
            false => why,
        })?;
        let provider = crate::transport::web::provider();
        let verifier = Verifier {
            roots,
            checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                // The parser's own error may quote the file.
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| format!("cannot read a private key from {key}"))?;
                let config = builder.with_client_auth_cert(read_certificates(certificate)?, key);
                config.map_err(|cause| format!("sslcert and sslkey do not work: {cause}"))?
            }
            _ => return Err("sslcert and sslkey go together".into()),
        };
        config.alpn_protocols = vec![ALPN.to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }

    /// Whether to use TLS, whose signature the server's certificate needs, and whether its name
    /// must match.
    fn policy(&self, is_local: bool) -> Result<(SslMode, Option<&str>, bool), &'static str> {
        let roots = self.roots.as_deref();
        let default = match is_local && roots != Some(SYSTEM) {
            true if self.is_direct => "require",
            true => "prefer",
            false => "verify-full",
        };
        match (self.mode.as_deref().unwrap_or(default), roots) {
            ("verify-full", _) => Ok((SslMode::Require, roots.or(Some(SYSTEM)), true)),
            // Anyone can get a certificate from those, for a name of their own.
            (_, Some(SYSTEM)) => Err("sslrootcert=system needs sslmode=verify-full"),
            ("disable", _) => Ok((SslMode::Disable, None, false)),
            ("allow" | "prefer", _) => Ok((SslMode::Prefer, roots, false)),
            ("verify-ca", None) => Err("sslmode=verify-ca needs sslrootcert"),
            ("require" | "verify-ca", _) => Ok((SslMode::Require, roots, false)),
            _ => Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        }
    }
}

fn read_certificates(path: &str) -> Result<Certificates, String> {
    let bytes = std::fs::read(path).map_err(|cause| format!("cannot read {path}: {cause}"))?;
    let found: Result<Certificates, _> = CertificateDer::pem_slice_iter(&bytes).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{path} holds no certificate in PEM form"))
}

#[derive(Debug)]
struct Roots {
    certificates: Certificates,
    anchors: RootCertStore,
}

impl Roots {
    fn read(source: &str) -> Result<Self, String> {
        let certificates = match source {
            SYSTEM => rustls_native_certs::load_native_certs().certs,
            path => read_certificates(path)?,
        };
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        if anchors.is_empty() {
            return Err(format!("sslrootcert={source} has no root certificate"));
        }
        Ok(Self {
            certificates,
            anchors,
        })
    }
}

#[derive(Debug)]
struct Verifier {
    /// Without them, the link is encrypted to whoever answers.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(presented)?;
        let (anchors, algorithms) = (&roots.anchors, self.algorithms.all);
        let is_a_root = || roots.certificates.iter().any(|root| root == presented);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            anchors,
            intermediates,
            now,
            algorithms,
        ) {
            // A self-signed certificate is often marked as an authority, which webpki objects to.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if is_a_root() => {}
            outcome => outcome?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, presented, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, presented, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
