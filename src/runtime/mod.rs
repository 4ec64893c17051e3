//! Real sockets, threads and clocks for the daemon, the sample node and the bots.

mod answers;
mod ending;
mod following;
mod gateway;
mod leasing;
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
use std::thread::JoinHandle;
use std::time::Duration;

pub use gateway::GatewayServer;
pub use sample_node::run_sample_node;
pub use server::{Server, StartError};
pub use settings::daemon_settings;
pub use swarm::Swarm;
pub use workers::start_pool;

/// How long a stopping daemon or gateway goes on telling its peers so.
const FAREWELL: Duration = Duration::from_millis(100);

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
