//! A running daemon, as the commands hold it.

use std::io;
use std::net::SocketAddr;

use super::systems::{self, Parts};
use crate::config::Config;
use crate::daemon::Daemon;
use crate::sdk::startup::{self, Startup};
use crate::store::StoreError;
use crate::transport::Secret;
use crate::world::LoadError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address} ({key}): {cause}")]
    Listen {
        key: &'static str,
        address: SocketAddr,
        cause: io::Error,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{store} was left untouched: {cause}")]
    World { store: String, cause: LoadError },
    #[error("cannot start the daemon: {0}")]
    Other(String),
}

/// Dropping it stops it cleanly too, but only logs a failure.
pub struct Server {
    /// What it listens on, with any port 0 filled in.
    pub config: Config,
    startup: Startup<Parts>,
}

impl Server {
    /// Returns once the world is loaded and its new term is saved.
    pub fn start(config: Config, secret: Secret) -> Result<Self, StartError> {
        let mut startup = Startup::new(Parts::new(config, secret), systems::order());
        startup.start().map_err(|error| {
            let message = error.to_string();
            let own = match error {
                startup::Error::Failed { cause, .. } => cause.downcast().ok(),
                _ => None,
            };
            own.map_or(StartError::Other(message), |own| *own)
        })?;
        let config = startup.state().config.clone();
        Ok(Self { config, startup })
    }

    /// Runs `errand` on the tick thread. `None` means that the thread has died.
    pub fn with_daemon<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Daemon) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = std::sync::mpsc::sync_channel(1);
        let errand = Box::new(move |daemon: &mut Daemon| drop(reply.send(errand(daemon))));
        let errands = self.startup.state().errands.as_ref()?;
        errands.blocking_send(errand).ok()?;
        answer.recv().ok()
    }

    /// False only if the tick thread has panicked.
    pub fn is_running(&self) -> bool {
        let errands = self.startup.state().errands.as_ref();
        errands.is_some_and(|errands| !errands.is_closed())
    }

    /// Closes every link, and saves last. An error means that what came after the checkpoint
    /// before is lost, as in a crash.
    pub fn stop(mut self) -> Result<(), String> {
        self.startup.stop().map_err(|error| match error {
            startup::Error::Failed { cause, .. } => format!("the last save failed: {cause}"),
            late => format!("the last save may have failed: {late}"),
        })
    }
}
