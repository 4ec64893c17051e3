//! `quadmesh restore`: a backup, into an empty store.

use std::path::PathBuf;

use super::{Failure, print, printable, stop_signal};
use crate::config::Config;
use crate::store::{self, backup};
use crate::world::{Checkpoint, reidentify};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  mv data/world.redb old.redb && quadmesh restore world.backup

The store must hold no world. The restored one gets a new identity, so players log in afresh.")]
pub struct Args {
    /// A file that `quadmesh backup` wrote
    file: PathBuf,
}

pub fn run(Args { file }: Args, config: &Config) -> Result<(), Failure> {
    // A signal lets it finish.
    stop_signal();
    config.supported()?;
    let mut pages = backup::read(&file).map_err(Failure::usage)?;
    reidentify(&mut pages, store::random_identity())
        .map_err(|cause| Failure::usage(format!("{}: {cause}", backup::name(&file))))?;
    let mut store = store::open(&config.store)?;
    let name = store.name();
    if !store.load()?.is_empty() {
        return Err(Failure::usage(format!(
            "{name} is not empty; move it away, or choose another store.path"
        )));
    }
    store.save(&Checkpoint {
        whole: true,
        pages: pages.into_iter().collect(),
    })?;
    print(printable(&format!("restored the world into {name}")))
}
