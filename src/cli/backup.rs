//! `quadmesh backup`: one consistent copy of the world.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::remote::Remote;
use super::{Failure, print, printable, stop_signal};
use crate::config::Config;
use crate::store::{self, Fault, StoreError, backup};
use crate::world::Pages;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  quadmesh backup world.backup

A running daemon is asked over HTTP, and goes on running. Otherwise the store is read.")]
pub struct Args {
    /// Where to write it. An earlier backup there is replaced, once the new one is whole
    file: PathBuf,
}

pub fn run(Args { file }: Args, config: &Config) -> Result<(), Failure> {
    // A signal lets it finish, which leaves no part of a file behind.
    stop_signal();
    config.supported()?;
    let pages = match store::read(&config.store) {
        Ok(pages) if !pages.is_empty() => pages,
        // The daemon may be on another machine.
        Ok(_) => download(config).map_err(|failure| {
            let path = config.store.path.display();
            Failure::failed(format!("{path} (store.path) holds no world, and {failure}"))
        })?,
        Err(error) if matches!(error.fault, Fault::Locked) => download(config)?,
        Err(error) => return Err(error.into()),
    };
    let bytes = backup::write(&file, pages)?;
    let file = printable(&file.to_string_lossy());
    print(format!("wrote {file} ({bytes} bytes)"))
}

fn download(config: &Config) -> Result<Pages, Failure> {
    let pages = backup::decode(Remote::new(config).backup()?.into());
    pages.map_err(|fault| Failure::failed(fault.of("the backup that the daemon sent")))
}

/// What a second try cannot mend counts as a bad input file.
impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let bad_name = [ErrorKind::NotFound, ErrorKind::AlreadyExists];
        match &error.fault {
            Fault::Damaged(_) | Fault::Newer(_) => Self::usage(error),
            Fault::Write(cause) if bad_name.contains(&cause.kind()) => Self::usage(error),
            Fault::Locked | Fault::Read(_) | Fault::Write(_) => Self::failed(error),
        }
    }
}
