//! `quadmesh backup`: one consistent copy of the world.

use std::io::{BufReader, ErrorKind};
use std::path::PathBuf;

use bytes::Bytes;

use super::remote::{Remote, Where};
use super::{Failure, print, printable, stop_signal};
use crate::config::Config;
use crate::daemon::lease::{Answer, Request};
use crate::store::{
    Database, EmbeddedReader, Fault, Lessor, Location, Postgres, Reader, StoreError, backup,
    recover,
};
use crate::world::archive::export;
use crate::world::{POSITION, Pages};

/// A world's pages, and those of its archive as they are read.
pub(super) type Streamed = (
    Pages,
    Box<dyn Iterator<Item = Result<(u64, Bytes), StoreError>>>,
);

/// `pages` are from that store.
pub(super) fn with_archive(mut pages: Pages, store: &dyn Reader) -> Result<Streamed, Failure> {
    let name = store.name();
    if pages.is_empty() {
        return Err(Failure::failed(format!("{name} holds no world")));
    }
    let named = move |error| Fault::from(error).of(&name);
    let archive = export(&mut pages, store.packs()).map_err(&named)?;
    Ok((
        pages,
        Box::new(archive.map(move |page| page.map_err(&named))),
    ))
}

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
    let (mut pages, archive) = match &config.store.url {
        _ if checkpoint_only => last_checkpoint(config)?,
        _ if daemon.is_given() => download(&daemon.find(Ok(config))?)?,
        Some(url) => from_database(config, &Database::parse(url)?)?,
        None => from_folder(config)?,
    };
    pages.remove(&POSITION);
    let bytes = backup::write(&file, (pages, archive), force)?;
    let file = printable(&file.to_string_lossy());
    print(format!("wrote {file} ({bytes} bytes)"))
}

fn last_checkpoint(config: &Config) -> Result<Streamed, Failure> {
    let mut store = Location::of(&config.store)?.reader();
    with_archive(store.load()?, &*store)
}

fn from_folder(config: &Config) -> Result<Streamed, Failure> {
    let mut store = EmbeddedReader::new(&config.store.path);
    match recover(&mut store) {
        Ok(pages) if !pages.is_empty() => with_archive(pages, &store),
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
fn from_database(config: &Config, database: &Database) -> Result<Streamed, Failure> {
    match Lessor::new(database, config.store.lease, None).ask(Request::Look) {
        Ok(Answer::Held) => match download(&Remote::new(config)) {
            Ok(world) => return Ok(world),
            Err(reason) => tracing::info!(%reason, "taking the world from the database"),
        },
        Err(error) if matches!(error.fault, Fault::Unavailable(_)) => {
            return download(&Remote::new(config))
                .map_err(|also| Failure::failed(format!("{error}; and {also}")));
        }
        _ => {}
    }
    let mut store = Postgres::new(database, 0);
    with_archive(recover(&mut store)?, &store)
}

fn download(daemon: &Remote) -> Result<Streamed, Failure> {
    let named = |fault: Fault| match fault {
        Fault::Read(cause) => Fault::Unavailable(format!("{cause}; the daemon's log may say why")),
        other => other,
    };
    let named = move |fault| named(fault).of("the backup that the daemon sent");
    let opened = backup::Decoder::open(BufReader::new(daemon.backup()?));
    let (pages, archive) = opened.map_err(|fault| Failure::failed(named(fault)))?;
    Ok((
        pages,
        Box::new(archive.map(move |page| page.map_err(named))),
    ))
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
