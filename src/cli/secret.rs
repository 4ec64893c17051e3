//! Waiting for the secret, as a node or a gateway may start before the daemon has made it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Failure, stop_signal};
use crate::config::Config;
use crate::transport::Secret;

const POLL: Duration = Duration::from_millis(100);

/// `None` if a signal comes first.
pub fn wait_for_secret(config: &Config) -> Result<Option<Secret>, Failure> {
    let (stop, key_file) = (stop_signal(), &config.security.key_file);
    if !key_file.exists() {
        tracing::info!(path = %key_file.display(), "waiting for the daemon to make its secret; on another machine, copy it here");
    }
    while !key_file.try_exists().unwrap_or(true) {
        if stop.load(Ordering::Relaxed) {
            return Ok(None);
        }
        std::thread::sleep(POLL);
    }
    Ok(Some(config.secret()?))
}
