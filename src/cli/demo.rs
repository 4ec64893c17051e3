//! `quadmesh demo`.

use super::Failure;
use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _config: &Config) -> Result<(), Failure> {
    Err(Failure::failed("`demo` is not built yet"))
}
