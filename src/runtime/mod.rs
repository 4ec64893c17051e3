//! Real sockets, threads and clocks for the daemon, the sample node and the bots.

mod answers;
mod dump;
mod gateway;
mod leasing;
mod sample_node;
mod saving;
mod server;
mod settings;
mod standby;
mod swarm;
mod systems;
mod ticker;

pub use gateway::GatewayServer;
pub use sample_node::run_sample_node;
pub use server::{Server, StartError};
pub use settings::daemon_settings;
pub use swarm::Swarm;

fn unix_seconds() -> u64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed();
    since_epoch.unwrap_or_default().as_secs()
}
