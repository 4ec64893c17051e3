//! `quadmesh run`: the daemon.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Failure, set_log_level, signals, stop_signal};
use crate::config::Config;
use crate::runtime::{Server, daemon_settings};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh run                          With ./config.toml if there is one
  quadmesh run --config world.toml

SIGHUP reads the config again. SIGINT and SIGTERM stop the daemon.")]
pub struct Args {}

pub fn run(_: Args, config: &Config) -> Result<(), Failure> {
    let (stop, reload) = (stop_signal(), signals::reload_signal());
    let server = Server::start(config.clone(), config.secret_or_create()?).map_err(Failure::failed)?;
    let listen = &server.config.listen;
    tracing::info!(mesh = %listen.mesh, clients = %listen.clients, http = %listen.http, "the daemon is ready");
    let mut config = config.clone();
    while !stop.load(Ordering::Relaxed) {
        if !server.is_running() {
            return Err(Failure::failed("the daemon stopped on an internal error"));
        }
        if reload.swap(false, Ordering::Relaxed) {
            reload_config(&server, &mut config);
        }
        std::thread::sleep(POLL);
    }
    tracing::info!("stopping");
    Ok(())
}

fn reload_config(server: &Server, config: &mut Config) {
    let reloaded = match config.reload() {
        Ok(reloaded) => reloaded,
        Err(error) => return tracing::error!(%error, "the config was not reloaded"),
    };
    *config = reloaded.config;
    set_log_level(config.log.level);
    let settings = daemon_settings(config);
    server.with_daemon(|daemon| daemon.reconfigure(settings));
    if !reloaded.needs_restart.is_empty() {
        tracing::warn!(keys = reloaded.needs_restart.join(", "), "these changes need a restart");
    }
    tracing::info!(changed = reloaded.changed.join(", "), "reloaded the config");
}
