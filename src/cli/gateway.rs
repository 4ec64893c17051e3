//! `quadmesh gateway`: an extra front door for clients.

use std::net::SocketAddr;

use super::arguments::Connect;
use super::starting::wait_for_secret;
use super::{Failure, stop_signal};
use crate::config::Config;
use crate::runtime::GatewayServer;
use crate::sdk::resolve;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh gateway --listen 127.0.0.1:7411
  quadmesh gateway --listen 0.0.0.0:7401 --http 0.0.0.0:7402 --connect 10.0.0.5:7400,10.0.0.6:7400

It needs the daemon's secret, and takes all other settings for clients from the daemon.
Its own config gives daemon.threads, and the certificate files for --web.
List it in listen.advertise, and its --web in listen.advertise_web, so that tokens name it.
SIGINT and SIGTERM send its clients on to the other gateways, and then stop it.")]
pub struct Args {
    /// The UDP address that clients dial
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    /// The address that browsers dial: UDP for WebTransport, TCP for WebSocket [default: none]
    #[arg(long, value_name = "ADDR")]
    web: Option<SocketAddr>,
    /// The TCP address of /live, /ready and /metrics [default: none]
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    #[command(flatten)]
    connect: Connect,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    let stop = stop_signal();
    let Some(secret) = wait_for_secret(config)? else {
        return Ok(());
    };
    let daemons = args.connect.or(config.daemons());
    let listen = (args.listen, args.web, args.http);
    let server = GatewayServer::bind(listen, resolve(&daemons), &secret, config)?;
    let turned_away = |why| Failure::failed(format!("turned away: {why}"));
    server.run(&stop).map_err(turned_away)
}
