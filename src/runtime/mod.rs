//! Real sockets, threads and clocks for the daemon, the sample node and the bots.

mod answers;
mod archiving;
mod ending;
mod following;
mod gateway;
mod leasing;
mod memory;
mod polling;
mod sample_node;
mod saving;
mod server;
mod settings;
mod standby;
mod swarm;
mod systems;
mod ticker;
mod workers;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

pub use gateway::GatewayServer;
pub use sample_node::{run_sample_node, step_sample_node};
pub use server::{Server, StartError};
pub use settings::daemon_settings;
pub use swarm::Swarm;
pub use workers::start_pool;

use crate::web::{Certificates, WebPort};

/// How long a stopping daemon or gateway goes on telling its peers so.
const FAREWELL: Duration = Duration::from_millis(100);
/// Open files that WebSockets leave to the store and to HTTP, unless that would leave them fewer
/// than the least.
const RESERVED_FILES: usize = 1024;
const MIN_WEBSOCKETS: usize = 128;

/// `key` is the setting that gave the address.
fn bind<T>(
    key: &'static str,
    address: SocketAddr,
    bind: impl FnOnce(SocketAddr) -> io::Result<T>,
) -> Result<T, StartError> {
    bind(address).map_err(|cause| StartError::Listen {
        key,
        address,
        cause,
    })
}

fn bind_web(
    key: &'static str,
    address: SocketAddr,
    certificates: &Arc<Certificates>,
) -> Result<WebPort, StartError> {
    let max_sockets = allow_many_files().saturating_sub(RESERVED_FILES);
    let max_sockets = max_sockets.max(MIN_WEBSOCKETS);
    bind(key, address, |at| {
        WebPort::bind(at, certificates.tls(), max_sockets)
    })
}

/// Raises the process's limit on open files as far as it may, and returns it.
fn allow_many_files() -> usize {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let current = maximum;
        // If it is refused, the old limit holds.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        if let Some(limit) = getrlimit(Resource::Nofile).current {
            return usize::try_from(limit).unwrap_or(usize::MAX);
        }
    }
    usize::MAX
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    std::thread::Builder::new().name(name.into()).spawn(work)
}

pub(crate) fn unix_seconds() -> u64 {
    unix_millis() / 1000
}

pub(crate) fn unix_millis() -> u64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed();
    since_epoch.unwrap_or_default().as_millis() as u64
}
