//! `quadmesh restore`: a backup, or a moment of another store's history, into an empty store.

use std::path::{Path, PathBuf};

use chrono::DateTime;

use super::backup::{Streamed, with_archive};
use super::{Failure, print, printable, stop_signal};
use crate::config::{Config, StoreUrl};
use crate::runtime::{unix_millis, unix_seconds};
use crate::store::history::{PastError, date, world_at};
use crate::store::{self, Database, Fault, JournalFolder, Location, Postgres, Reader, backup};
use crate::world::archive::import;
use crate::world::{Checkpoint, reidentify};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mv data/world.redb old.redb && quadmesh restore world.backup
  QUADMESH_STORE__PATH=mended quadmesh restore --at 2031-03-14T20:05:00Z data

The configured store must hold no world. The restored one gets a new identity, so players log in
afresh, and its backups replace those of the old world only with --force.")]
pub struct Args {
    /// A file that `quadmesh backup` wrote. With --at, the old store: its folder, or its
    /// postgres:// URL. The old store is only read
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Take the world as it was at this time, within the old store's store.history: a date with
    /// its zone, such as 2031-03-14T20:05:00Z, or a span, such as "5m ago". Players who were
    /// erased since stay erased
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<u64>,
}

/// In Unix milliseconds.
fn moment(text: &str) -> Result<u64, String> {
    let (text, now) = (text.trim(), unix_millis());
    let millis = match text
        .strip_suffix("ago")
        .map(|span| humantime::parse_duration(span.trim()))
    {
        Some(span) => span
            .ok()
            .and_then(|span| now.checked_sub(span.as_millis().try_into().ok()?)),
        None => (DateTime::parse_from_rfc3339(text).ok())
            .and_then(|it| it.timestamp_millis().try_into().ok()),
    };
    match millis {
        Some(millis) if millis <= now => Ok(millis),
        Some(_) => Err(format!("that is in the future; it is now {}", date(now))),
        None => Err(format!(
            "give a date with seconds and a zone, such as {}, or a span, such as \"5m ago\"",
            date(now)
        )),
    }
}

/// The world, and what to tell of them.
fn from_history(source: &Path, at: u64) -> Result<(Streamed, String), Failure> {
    let location = match source.to_str().and_then(StoreUrl::parse) {
        Some(url) => Location::Database(Database::parse(&url)?.into()),
        None if JournalFolder::of(source).exists() => Location::Folder(source.into()),
        None => Err(Failure::usage(format!(
            "{} {}; with --at, name the old store's store.path or store.url",
            std::path::absolute(source).unwrap_or_default().display(),
            match (source.exists(), source.is_dir()) {
                (false, _) => "does not exist",
                (true, false) => "is a file, and has no history",
                (true, true) => "has no folder named journal",
            }
        )))?,
    };
    let mut store = location.reader();
    let past = world_at(&mut *store, at).map_err(|error| match (error, store.name()) {
        (PastError::Store(error), _) => error.into(),
        (PastError::Empty, name) => Failure::usage(format!("{name} has no history")),
        (PastError::TooEarly(first), name) => {
            Failure::usage(format!("the history of {name} begins at {}", date(first)))
        }
    })?;
    if !past.knows_all_erasures {
        tracing::warn!(
            "a later part of the history is damaged or missing; repeat any erasures since that time"
        );
    }
    let erased = match past.erased {
        0 => String::new(),
        count => format!(", less the players who were erased since ({count}),"),
    };
    Ok((
        with_archive(past.pages, &*store)?,
        format!(" as of {}{erased}", date(past.unix_millis)),
    ))
}

fn from_file(path: &Path) -> Result<Streamed, Failure> {
    let (pages, archive) = backup::open(path).map_err(Failure::usage)?;
    let name = backup::name(path);
    let archive = archive.map(move |page| page.map_err(|fault| fault.of(&name)));
    Ok((pages, Box::new(archive)))
}

pub fn run(Args { file, at }: Args, config: &Config) -> Result<(), Failure> {
    // A signal lets it finish.
    stop_signal();
    let (((mut pages, archive), which), source) = match at {
        Some(at) => (from_history(&file, at)?, "the history".into()),
        None if file.is_dir() => Err(Failure::usage(
            "that is a folder, not a backup; to restore from a store's history, add --at TIME",
        ))?,
        None => ((from_file(&file)?, String::new()), backup::name(&file)),
    };
    let identity = store::random_identity();
    reidentify(&mut pages, identity, unix_seconds())
        .map_err(|cause| Failure::usage(format!("{source}: {cause}")))?;
    let taken = |name: String| {
        let advice = match (at, &config.store.url) {
            (Some(_), None) => "set store.path to a new folder",
            (Some(_), Some(_)) => "set store.url to a new database",
            (None, None) => {
                "move its world.redb away with its archive folder, or choose another store"
            }
            (None, Some(_)) => "drop its quadmesh_ tables, or choose another store",
        };
        Failure::usage(format!("{name} is not empty; {advice}"))
    };
    // Taking a lapsed lease would depose a daemon that is only paused.
    if let Some(database) = config.store.url.as_ref().map(Database::parse).transpose()?
        && !Postgres::new(&database, 0).load()?.is_empty()
    {
        return Err(taken(database.name));
    }
    let mut store = store::open(&config.store)?;
    let name = store.name();
    if !store.load()?.is_empty() {
        return Err(taken(name));
    }
    let (mut unread, packs) = (None, store.packs());
    let archive = archive.map_while(|page| page.map_err(|error| unread = Some(error)).ok());
    let imported = import((&mut pages, identity), archive.map(|it| it.1), &*packs);
    match (unread, imported.map_err(Fault::from)) {
        (Some(error), _) => Err(error)?,
        (_, Err(damage @ Fault::Damaged(_))) => Err(damage.of(source))?,
        (_, imported) => imported.map_err(|fault| fault.of(&name))?,
    }
    store.save(&Checkpoint {
        whole: true,
        pages: pages.into_iter().collect(),
    })?;
    print(printable(&format!(
        "restored the world{which} into {name}; it has a new identity, so take its first backup with \
         another name or with --force"
    )))?;
    // This is a new world, and `run` makes no secret for one that exists.
    let key_file = &config.security.key_file;
    match (key_file.exists(), config.secret_or_create()) {
        (_, Err(error)) => tracing::warn!(%error, "the daemon needs a secret before it can start"),
        (false, Ok(_)) => print(format_args!(
            "there was no secret, so {} is a new one; replace it with the one that your nodes \
             hold, or give it to them",
            key_file.display()
        ))?,
        (true, Ok(_)) => {}
    }
    Ok(())
}
