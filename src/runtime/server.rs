//! A running daemon, as the commands hold it.

use std::io;
use std::net::SocketAddr;
use std::sync::PoisonError;

use super::systems::{self, Parts};
use crate::admin::Stunts;
use crate::config::Config;
use crate::daemon::{Daemon, Settings};
use crate::sdk::startup::{self, Startup};
use crate::store::StoreError;
use crate::transport::Secret;
use crate::web::CertificateError;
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
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error("{store} was left untouched: {cause}")]
    World { store: String, cause: LoadError },
    #[error("the daemon cannot run: {0}")]
    Other(String),
}

impl From<io::Error> for StartError {
    fn from(cause: io::Error) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<startup::Error> for StartError {
    fn from(error: startup::Error) -> Self {
        let message = error.to_string();
        let own = match error {
            startup::Error::Failed { cause, .. } => cause.downcast().ok(),
            _ => None,
        };
        own.map_or(Self::Other(message), |own| *own)
    }
}

/// Dropping it stops it cleanly too, but only logs a failure.
pub struct Server {
    /// What it listens on, with any port 0 filled in.
    pub config: Config,
    startup: Startup<Parts>,
}

impl Server {
    /// Returns once the world is loaded and its new term is saved. On a shared store it returns
    /// as the standby, once it listens.
    pub fn start(config: Config, secret: Secret) -> Result<Self, StartError> {
        Self::start_with(config, secret, None)
    }

    /// With `stunts`, it also serves the demo's routes.
    pub fn start_with(
        config: Config,
        secret: Secret,
        stunts: Option<Stunts>,
    ) -> Result<Self, StartError> {
        let order = systems::order(&config);
        let mut parts = Parts::new(config, secret);
        parts.stunts = stunts;
        let mut startup = Startup::new(parts, order);
        startup.start()?;
        let config = startup.state().config.clone();
        Ok(Self { config, startup })
    }

    /// Runs `task` on the tick thread. `None` means that the thread has died, or is a standby's.
    pub fn with_daemon<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Daemon) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = std::sync::mpsc::sync_channel(1);
        let task = Box::new(move |daemon: &mut Daemon| drop(reply.send(task(daemon))));
        let tasks = self.startup.state().tasks.as_ref()?;
        tasks.blocking_send(task).ok()?;
        answer.recv().ok()
    }

    pub fn reconfigure(&self, settings: Settings) {
        let kept = self.startup.state().settings.lock();
        *kept.unwrap_or_else(PoisonError::into_inner) = settings.clone();
        self.with_daemon(|daemon| daemon.reconfigure(settings));
    }

    /// Why it is no longer running.
    pub fn into_failure(mut self) -> StartError {
        let failure = self.startup.stop().err().map(StartError::from);
        failure.unwrap_or_else(|| StartError::Other("an internal error".into()))
    }

    /// False if the tick thread has panicked, or has found a shared store to be of no use.
    pub fn is_running(&self) -> bool {
        let tasks = self.startup.state().tasks.as_ref();
        tasks.is_some_and(|tasks| !tasks.is_closed())
    }

    /// Closes every link, and saves last. An error means that what was not durable yet is
    /// lost, as in a crash.
    pub fn stop(mut self) -> Result<(), String> {
        self.startup.stop().map_err(|error| match error {
            startup::Error::Failed { cause, .. } => format!("the last save failed: {cause}"),
            late => format!("the last save may have failed: {late}"),
        })
    }
}
