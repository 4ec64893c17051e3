//! `quadmesh run`: the daemon.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::signals::Hangups;
use super::{Failure, set_log_level, stop_signal};
use crate::config::Config;
use crate::runtime::{Server, StartError, daemon_settings};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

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
    let server = Server::start(config.clone(), config.secret_or_create()?)?;
    let listen = &server.config.listen;
    let is_shared = config.store.url.is_some();
    let state = if is_shared { "listening" } else { "ready" };
    tracing::info!(mesh = %listen.mesh, clients = %listen.clients, http = %listen.http, "the daemon is {state}");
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

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Store(error) => error.into(),
            StartError::World { .. } => Self::usage(error),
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
