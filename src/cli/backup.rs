//! `quadmesh backup`: one consistent copy of the world.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::remote::{Remote, Where};
use super::{Failure, print, printable, stop_signal};
use crate::config::Config;
use crate::daemon::lease::{Answer, Request};
use crate::store::{
    Database, EmbeddedReader, Fault, Lessor, Location, Postgres, StoreError, backup, recover,
};
use crate::world::{POSITION, Pages};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  quadmesh backup world.backup

A running daemon is asked over HTTP, and goes on running. Otherwise the store is read.")]
pub struct Args {
    /// Where to write it. An earlier backup of the same world is replaced, once the new one is
    /// whole
    file: PathBuf,
    /// Also replace a backup that is of another world, later than this one, or cannot be read
    #[arg(long)]
    force: bool,
    /// Read the store's last checkpoint and not its journal, as when that is damaged or lost.
    /// What happened after the checkpoint is left out
    #[arg(long, conflicts_with = "http")]
    checkpoint_only: bool,
    #[command(flatten)]
    daemon: Where,
}

pub fn run(
    Args {
        file,
        force,
        checkpoint_only,
        daemon,
    }: Args,
    config: &Config,
) -> Result<(), Failure> {
    // A signal lets it finish, which leaves no part of a file behind.
    stop_signal();
    let mut pages = match &config.store.url {
        _ if checkpoint_only => last_checkpoint(config)?,
        _ if daemon.is_given() => download(&daemon.find(Ok(config))?)?,
        Some(url) => from_database(config, &Database::parse(url)?)?,
        None => from_folder(config)?,
    };
    pages.remove(&POSITION);
    let bytes = backup::write(&file, pages, force)?;
    let file = printable(&file.to_string_lossy());
    print(format!("wrote {file} ({bytes} bytes)"))
}

fn last_checkpoint(config: &Config) -> Result<Pages, Failure> {
    let mut store = Location::of(&config.store)?.reader();
    some_world(store.load()?, &store.name())
}

fn some_world(pages: Pages, store: &str) -> Result<Pages, Failure> {
    let pages = Some(pages).filter(|pages| !pages.is_empty());
    pages.ok_or_else(|| Failure::failed(format!("{store} holds no world")))
}

fn from_folder(config: &Config) -> Result<Pages, Failure> {
    match recover(&mut EmbeddedReader::new(&config.store.path)) {
        Ok(pages) if !pages.is_empty() => Ok(pages),
        // The daemon may be on another machine.
        Ok(_) => download(&Remote::new(config)).map_err(|failure| {
            let path = config.store.path.display();
            Failure::failed(format!("{path} (store.path) holds no world, and {failure}"))
        }),
        Err(error) if matches!(error.fault, Fault::Locked) => download(&Remote::new(config)),
        Err(error) => Err(error.into()),
    }
}

/// The active daemon has the world through an outage of its database too. But the one
/// at `listen.http` may be the standby.
fn from_database(config: &Config, database: &Database) -> Result<Pages, Failure> {
    match Lessor::new(database, config.store.lease, None).ask(Request::Look) {
        Ok(Answer::Held) => match download(&Remote::new(config)) {
            Ok(pages) => return Ok(pages),
            Err(reason) => tracing::info!(%reason, "taking the world from the database"),
        },
        Err(error) if matches!(error.fault, Fault::Unavailable(_)) => {
            return download(&Remote::new(config))
                .map_err(|also| Failure::failed(format!("{error}; and {also}")));
        }
        _ => {}
    }
    some_world(recover(&mut Postgres::new(database, 0))?, &database.name)
}

fn download(daemon: &Remote) -> Result<Pages, Failure> {
    let pages = backup::decode(daemon.backup()?.into());
    pages.map_err(|fault| Failure::failed(fault.of("the backup that the daemon sent")))
}

/// What a second try cannot mend counts as a bad input file.
impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let bad_name = [ErrorKind::NotFound, ErrorKind::AlreadyExists];
        match &error.fault {
            Fault::Damaged(_) | Fault::Newer(_) | Fault::Unusable(_) | Fault::OtherSecret => {
                Self::usage(error)
            }
            Fault::Write(cause) if bad_name.contains(&cause.kind()) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
