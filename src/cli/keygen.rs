//! `quadmesh keygen`.

use super::{Failure, print};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  quadmesh keygen --config /etc/quadmesh/config.toml")]
pub struct Args {
    /// Replace the secret that is there. Every token made from it stops working
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    let path = config.security.key_file.display();
    if config.create_secret(args.force).map_err(Failure::failed)? {
        print(format_args!("wrote a new secret to {path}"))
    } else {
        Err(Failure::failed(format!(
            "{path} exists; --force replaces it, and every token made from it stops working"
        )))
    }
}
