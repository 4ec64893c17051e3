//! `quadmesh handover`.

use serde::de::IgnoredAny;
use ureq::http::Method;

use super::remote::Where;
use super::{Failure, print};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  quadmesh handover --http a.internal:7402,b.internal:7402

The active daemon saves all, and becomes the standby. Nothing changes if no standby is ready.")]
pub struct Args {
    #[command(flatten)]
    daemon: Where,
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    if daemon.status()?.role == "standby" {
        return Err(Failure::failed(
            "that daemon is the standby; give --http the active one's address, or both",
        ));
    }
    daemon.call::<IgnoredAny>(Method::POST, "/v1/handover")?;
    print("the standby has taken over, and the daemon that was active is now its standby")
}
