//! `quadmesh run`: the daemon.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::signals::Hangups;
use super::{Failure, set_log_level, stop_signal};
use crate::config::Config;
use crate::runtime::{Server, StartError, daemon_settings};
use crate::store::{self, Fault};
use crate::transport::Secret;

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);
/// Between two tries at a database that is down.
const RETRY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh run                          With ./config.toml if there is one
  quadmesh run --config world.toml

With store.url, the first to start is the active one, and any other is its standby.
SIGHUP reads the config again. SIGINT and SIGTERM save the world and stop the daemon.")]
pub struct Args {}

pub fn run(_: Args, config: &Config) -> Result<(), Failure> {
    let stop = stop_signal();
    let mut hangups = Hangups::catch().map_err(Failure::failed)?;
    let Some(secret) = find_secret(config)? else {
        return Ok(());
    };
    let server = Server::start(config.clone(), secret)?;
    let listen = &server.config.listen;
    let is_shared = config.store.url.is_some();
    let state = if is_shared { "listening" } else { "ready" };
    let web = listen.web.map(tracing::field::display);
    tracing::info!(mesh = %listen.mesh, clients = %listen.clients, http = %listen.http, web, "the daemon is {state}");
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    let mut config = config.clone();
    while !stop.load(Ordering::Relaxed) {
        if !server.is_running() {
            return Err(server.into_failure().into());
        }
        if hangups.wait(POLL) {
            reload_config(&server, &mut config);
        }
    }
    tracing::info!("stopping");
    server.stop().map_err(Failure::failed)?;
    let state = if is_shared {
        "stopped"
    } else {
        "the world is saved"
    };
    tracing::info!("{state}");
    Ok(())
}

/// A secret is made only with a new world: with any other, the world's nodes and players would
/// refuse this daemon. `None` if a signal comes while the database is down.
fn find_secret(config: &Config) -> Result<Option<Secret>, Failure> {
    let (key_file, mut has_warned) = (&config.security.key_file, false);
    let is_missing = || !key_file.try_exists().unwrap_or(true);
    while is_missing() {
        match store::claim_new(&config.store) {
            Ok(true) => return Ok(Some(config.secret_or_create()?)),
            Ok(false) => {
                // A daemon that shares the key file may be making it at this moment.
                std::thread::sleep(RETRY);
                if is_missing() {
                    return Err(Failure::usage(format!(
                        "the store has a world, but there is no secret at {} (security.key_file); \
                         copy the world's secret there, or if it is lost, make a new one with \
                         `quadmesh keygen` and give that to every node and gateway",
                        key_file.display()
                    )));
                }
            }
            Err(error) if matches!(error.fault, Fault::Unavailable(_)) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "waiting for the database");
                }
                std::thread::sleep(RETRY);
            }
            Err(error) => return Err(error.into()),
        }
        if stop_signal().load(Ordering::Relaxed) {
            return Ok(None);
        }
    }
    Ok(Some(config.secret()?))
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Store(error) => error.into(),
            StartError::World { .. } | StartError::Certificate(_) => Self::usage(error),
            StartError::Listen { .. } | StartError::Other(_) => Self::failed(error),
        }
    }
}

fn reload_config(server: &Server, config: &mut Config) {
    let reloaded = match config.reload() {
        Ok(reloaded) => reloaded,
        Err(error) => return tracing::error!(%error, "the config was not reloaded"),
    };
    *config = reloaded.config;
    set_log_level(config.log.level);
    server.reconfigure(daemon_settings(config));
    if !reloaded.needs_restart.is_empty() {
        tracing::warn!(
            keys = reloaded.needs_restart.join(", "),
            "these changes need a restart"
        );
    }
    tracing::info!(changed = reloaded.changed.join(", "), "reloaded the config");
}
