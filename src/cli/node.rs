//! `quadmesh node`: a node that runs the sample game.

use super::arguments::{self, Connect};
use super::starting::wait_for_secret;
use super::{Failure, random_hex, stop_signal};
use crate::config::Config;
use crate::model::Position;
use crate::runtime::run_sample_node;
use crate::sandbox;
use crate::sdk::Node;
use crate::sdk::agones::Agones;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh node --name east
  quadmesh node --name big --capacity 2 --connect 10.0.0.5:7400
  quadmesh node --name city --area 0,0,1024,1024

SIGINT and SIGTERM move its entities to the other nodes, and then stop it.
With AGONES_SDK_HTTP_PORT set, it reports to the Agones sidecar.")]
pub struct Args {
    /// Its name in the status and the metrics [default: node- and 12 random hex digits]
    #[arg(long, value_parser = arguments::name)]
    name: Option<String>,
    /// Its share of the load, against the other nodes'; with 0 it gets no cells
    #[arg(long, value_name = "W", default_value_t = 1.0, value_parser = arguments::capacity)]
    capacity: f64,
    /// The only part of the world in which it gets cells
    #[arg(long, value_name = "X0,Y0,X1,Y1", value_parser = arguments::area, allow_hyphen_values = true)]
    area: Option<[Position; 2]>,
    /// The game version that it claims [default: clients.version]
    #[arg(long, value_name = "V")]
    game_version: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    let stop = stop_signal();
    let addresses = args.connect.or(config.daemons());
    let Some(secret) = wait_for_secret(config)? else {
        return Ok(());
    };
    let name = args
        .name
        .unwrap_or_else(|| format!("node-{}", random_hex::<6>()));
    let version = args
        .game_version
        .or(config.clients.version.clone())
        .unwrap_or_default();
    let mut options = sandbox::node_options(&name)
        .capacity(args.capacity)
        .game_version(version);
    if let Some([min, max]) = args.area {
        options = options.area(min, max);
    }
    let agones = Agones::from_env().map_err(Failure::usage)?;
    let node = Node::connect(options, &addresses[..], &secret);
    let node = node.map_err(|cause| Failure::failed(format!("cannot open a socket: {cause}")))?;
    run_sample_node(node, agones, &stop)
        .map_err(|why| Failure::failed(format!("turned away: {why}")))
}
