//! `quadmesh token`.

use super::starting::secret_soon;
use super::{Failure, arguments, print};
use crate::config::Config;
use crate::sdk::expiry;
use crate::web::Minter;

const EXAMPLES: &str = "\
Examples:
  quadmesh token --player ada --ttl 10m
  curl -X POST -H \"Authorization: Bearer $(quadmesh token --admin)\" \\
    http://127.0.0.1:7402/v1/nodes/a/drain";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("kind").required(true))]
pub struct Args {
    /// Print a connect token for this player
    #[arg(long, value_name = "NAME", group = "kind")]
    player: Option<String>,
    /// How long the connect token can be used to connect
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = arguments::time, conflicts_with_all = ["admin", "login"])]
    ttl: u64,
    /// Text that the game reads when the player joins, and the client cannot
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["admin", "login"])]
    data: Option<String>,
    /// Print the bearer token for the HTTP API
    #[arg(long, group = "kind")]
    admin: bool,
    /// Print a login service's bearer token, which can mint connect tokens and nothing else
    #[arg(long, group = "kind")]
    login: bool,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    let secret = secret_soon(config)?;
    let Some(player) = args.player else {
        return print(if args.login {
            secret.login_token()
        } else {
            secret.admin_token()
        });
    };
    let data = args.data.unwrap_or_default().into_bytes();
    let token = Minter::new(config, &secret).mint(&player, &data, expiry(args.ttl));
    print(token.map_err(Failure::usage)?)
}
