//! Which certificate a listener shows: that of the files, as they are now, or else its own.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::lock;
use crate::config::Config;
use crate::sdk::expiry;
use crate::sdk::socket::Throttle;
use crate::transport::Secret;
use crate::transport::web::{OwnCertificate, certificate_period, provider, server_tls};

/// A handshake reads the files again if they were last read this long ago.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// No more of a file is read.
const MAX_FILE_BYTES: u64 = 1 << 20;

const KEYS: [&str; 2] = ["security.certificate_file", "security.certificate_key_file"];

/// It never quotes a file, which may hold a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {} ({key}): {cause}", path.display())]
pub struct CertificateError {
    key: &'static str,
    path: PathBuf,
    cause: String,
}

pub struct Certificates(Mutex<(Source, Arc<CertifiedKey>)>);

enum Source {
    Files {
        paths: [PathBuf; 2],
        reading: Throttle,
        /// What was last logged.
        error: Option<CertificateError>,
    },
    Own {
        secret: Secret,
        period: u64,
    },
}

impl Certificates {
    pub fn new(config: &Config, secret: &Secret) -> Result<Arc<Self>, CertificateError> {
        let (source, key) = match config.certificate_files() {
            Some(paths) => {
                let (key, reading, error) = (load(&paths)?, Throttle::default(), None);
                (
                    Source::Files {
                        paths,
                        reading,
                        error,
                    },
                    key,
                )
            }
            None => {
                let (secret, period) = (secret.clone(), certificate_period(expiry(0).start));
                let key = OwnCertificate::new(&secret, period).into_key();
                (Source::Own { secret, period }, key)
            }
        };
        Ok(Arc::new(Self(Mutex::new((source, Arc::new(key))))))
    }

    pub fn tls(self: &Arc<Self>) -> Arc<rustls::ServerConfig> {
        server_tls(self.clone())
    }

    fn current(&self, now: Instant, unix_seconds: u64) -> Arc<CertifiedKey> {
        let (source, key) = &mut *lock(&self.0);
        match source {
            Source::Own { secret, period } => {
                let due = certificate_period(unix_seconds);
                if std::mem::replace(period, due) != due {
                    *key = Arc::new(OwnCertificate::new(secret, due).into_key());
                }
            }
            Source::Files {
                paths,
                reading,
                error,
            } => {
                if reading.allows(now, RELOAD_INTERVAL) {
                    reload(paths, key, error);
                }
            }
        }
        key.clone()
    }
}

/// Files that cannot be used, as while only one of the two is replaced, change nothing.
fn reload(paths: &[PathBuf; 2], key: &mut Arc<CertifiedKey>, last: &mut Option<CertificateError>) {
    let loaded = load(paths);
    match &loaded {
        Ok(new) if new.cert != key.cert => tracing::info!("reloaded the certificate"),
        Err(error) if last.as_ref() != Some(error) => {
            tracing::warn!(%error, "the old certificate stays in use");
        }
        _ => {}
    }
    *last = loaded.map(|new| *key = Arc::new(new)).err();
}

fn load(paths: &[PathBuf; 2]) -> Result<CertifiedKey, CertificateError> {
    let error = |at: usize, cause: &dyn fmt::Display| CertificateError {
        key: KEYS[at],
        path: paths[at].clone(),
        cause: cause.to_string(),
    };
    let [chain, key] = [0, 1].map(|at| read(&paths[at]).map_err(|cause| error(at, &cause)));
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain?).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| error(0, &"it holds no certificate in PEM"))?;
    let key = PrivateKeyDer::from_pem_slice(&key?);
    let key = key.map_err(|_| error(1, &"it holds no unencrypted private key in PEM"))?;
    CertifiedKey::from_der(chain, key, &provider()).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => error(1, &"it is not the first certificate's key"),
        rustls::Error::InvalidCertificate(_) => error(0, &cause),
        _ => error(1, &cause),
    })
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&bytes)
        .to_vec())
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current(Instant::now(), expiry(0).start))
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Certificates")
    }
}

#[cfg(test)]
mod tests {
    use ring::digest::{SHA256, digest};

    use super::*;
    use crate::transport::web::CERTIFICATE_PERIOD;
    use crate::web::Minter;

    #[test]
    fn a_token_has_the_hash_of_what_is_shown_for_a_whole_period_before_and_after_its_minting() {
        let (mut config, secret) = (Config::default(), Secret::generate());
        config.listen.web = Some(([127, 0, 0, 1], 1).into());
        let certificates = Certificates::new(&config, &secret).unwrap();
        let minter = Minter::new(&config, &secret);
        for minted in [2000 * CERTIFICATE_PERIOD - 1, 2000 * CERTIFICATE_PERIOD] {
            let token = minter.mint("ada", &[], minted..minted + 60).unwrap();
            let trusted = [-2, -1, 0, 1, 2].map(|periods| {
                let now = minted.saturating_add_signed(periods * CERTIFICATE_PERIOD as i64);
                let hash = digest(&SHA256, &certificates.current(Instant::now(), now).cert[0]);
                (token.web.certificate_hashes.iter()).any(|it| it == hash.as_ref())
            });
            assert_eq!(trusted, [false, true, true, true, false]);
        }
    }
}
