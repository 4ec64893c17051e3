//! `quadmesh check`.

use super::{Failure, print};
use crate::config::Config;
use crate::store::Database;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  quadmesh check --config /etc/quadmesh/config.toml")]
pub struct Args {
    /// Print one JSON object instead of TOML
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    config.store.url.as_ref().map(Database::parse).transpose()?;
    if args.json {
        print(config.to_json())?;
    } else {
        print(config.to_toml().trim_end())?;
    }
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    Ok(())
}
