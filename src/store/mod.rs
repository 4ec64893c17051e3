//! Where checkpoints and the journal are kept.
//!
//! A store holds the pages of one checkpoint, the journal's records, the archive's packs, and
//! *bases*: copies of earlier checkpoints, from which the history starts. A save takes effect whole or not at all. Until its
//! first save, opening and loading change no byte of it, so a store that is refused, here or by
//! the world, is left as it was found.

pub mod backup;
mod directory;
mod embedded;
mod guarded;
pub mod history;
mod journal_folder;
mod pack_folder;
pub mod playback;
mod postgres;
mod recovery;
mod retention;
pub mod tables;
mod untouched;
mod writer;

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use embedded::{Embedded, EmbeddedReader, FILE_NAME};
pub use journal_folder::JournalFolder;
pub use postgres::{Database, Lessor, Postgres};
pub use recovery::{Follower, check_unused, recover};
pub use retention::Retention;
pub use writer::{Outcome, Writer};

use crate::config;
use crate::world::archive::{ArchiveError, Packs};
use crate::world::{Checkpoint, JournalRecord, LoadError, Pages, Place, Position, STORE_FORMAT};

/// What [`Reader::records`] hands each record to.
pub type TakeRecord<'a> = &'a mut dyn FnMut(JournalRecord) -> ControlFlow<()>;

/// Reads a store, and changes nothing.
pub trait Reader: Send {
    /// How messages name it.
    fn name(&self) -> String;

    /// The last checkpoint that was saved; no pages if there never was one.
    fn load(&mut self) -> Result<Pages, StoreError>;

    /// The records of that chain from `from` on, in order. A torn tail is left out.
    fn records(&mut self, from: Place, take: TakeRecord<'_>) -> Result<(), StoreError>;

    /// The latest that has any record.
    fn last_chain(&mut self) -> Result<Option<u64>, StoreError>;

    /// In order.
    fn bases(&mut self) -> Result<Vec<Place>, StoreError>;

    /// `None` if it has been trimmed since it was listed.
    fn base(&mut self, place: Place) -> Result<Option<Pages>, StoreError>;

    /// Those that the checkpoint, the records and the bases name. Only a [`Store`]'s may be changed.
    fn packs(&self) -> Arc<dyn Packs>;
}

/// One world's store, which only this process may write while it holds it.
pub trait Store: Reader {
    /// Returns once the checkpoint would outlast a power cut. After an error the store holds this
    /// checkpoint or the one before it, so the next must be whole.
    fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), StoreError>;

    /// For another thread, so that no record waits for a checkpoint.
    fn journal(&mut self) -> Box<dyn Journal>;

    /// Keeps a copy of the checkpoint that was saved last, which has that position.
    fn add_base(&mut self, position: Position) -> Result<(), StoreError>;

    /// Every base, in order.
    fn history(&mut self) -> Result<Vec<Period>, StoreError>;

    /// Deletes the bases and records before that place, or most of the records.
    fn trim(&mut self, before: Place) -> Result<(), StoreError>;
}

pub trait Journal: Send {
    /// One write and one sync. The first record is number 0, or follows the last one that was
    /// appended. It fails if the store no longer has what they build on.
    fn append(&mut self, chain: u64, records: &[JournalRecord]) -> Result<(), StoreError>;
}

/// A base, and the records from it up to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub place: Place,
    pub unix_millis: u64,
    pub bytes: u64,
}

/// Takes the configured store for this process alone.
pub fn open(config: &config::Store) -> Result<Box<dyn Store>, StoreError> {
    Ok(match &config.url {
        Some(url) => Box::new(Postgres::open(&Database::parse(url)?)?),
        None => Box::new(Embedded::open(&config.path)?),
    })
}

/// Where a store is, for those who only read it.
#[derive(Clone)]
pub enum Location {
    Folder(PathBuf),
    Database(Box<Database>),
}

impl Location {
    pub fn of(config: &config::Store) -> Result<Self, StoreError> {
        Ok(match &config.url {
            Some(url) => Self::Database(Box::new(Database::parse(url)?)),
            None => Self::Folder(config.path.clone()),
        })
    }

    /// An embedded store gives no checkpoint while a daemon has it, but it gives its history.
    pub fn reader(&self) -> Box<dyn Reader> {
        match self {
            Self::Folder(folder) => Box::new(EmbeddedReader::new(folder)),
            Self::Database(database) => Box::new(Postgres::new(database, 0)),
        }
    }
}

/// Whether the caller may make the world's secret: the store holds no world, and no other daemon
/// is about to make one. A database says yes only once.
pub fn claim_new(config: &config::Store) -> Result<bool, StoreError> {
    match &config.url {
        Some(url) => Lessor::new(&Database::parse(url)?, config.lease, None).claim_new(),
        None => Ok(!Embedded::exists(&config.path)),
    }
}

/// An identity for a world that is new or restored.
pub fn random_identity() -> u128 {
    u128::from_le_bytes(crate::transport::system_random())
}

#[derive(Debug, thiserror::Error)]
#[error("{name} {fault}")]
pub struct StoreError {
    /// Such as `the store data/world.redb`.
    pub name: String,
    pub fault: Fault,
}

/// What is wrong with a store or a backup. Each reads on from its name.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("is locked by another daemon; stop that one, or choose another store")]
    Locked,
    #[error("has passed to another daemon")]
    Fenced,
    /// Only a whole checkpoint can be saved.
    #[error(
        "no longer holds the last save: it or its journal was removed, replaced or overwritten"
    )]
    Replaced,
    #[error(
        "is held by a daemon that has another secret, whose nodes and clients would refuse this \
         one; copy that daemon's secret to security.key_file"
    )]
    OtherSecret,
    /// Waiting may mend it.
    #[error("is not available: {0}")]
    Unavailable(String),
    /// Only a change of settings mends it.
    #[error("cannot be used: {0}")]
    Unusable(String),
    #[error("is damaged, and was left untouched: {0}")]
    Damaged(String),
    #[error(
        "has format {0}, which is newer than this build's {STORE_FORMAT}; use a newer quadmesh"
    )]
    Newer(u32),
    #[error("cannot be read: {0}")]
    Read(io::Error),
    #[error("cannot be written: {0}")]
    Write(io::Error),
}

impl Fault {
    fn damaged(why: impl ToString) -> Self {
        Self::Damaged(why.to_string())
    }

    pub fn of(self, name: impl Into<String>) -> StoreError {
        StoreError {
            name: name.into(),
            fault: self,
        }
    }
}

impl From<LoadError> for Fault {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Newer(format) => Self::Newer(format),
            LoadError::Damaged(why) | LoadError::Setting(why) => Self::Damaged(why),
        }
    }
}

impl From<ArchiveError> for Fault {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::Damaged(why) => Self::Damaged(why),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

fn check_format(format: u32) -> Result<(), Fault> {
    match format {
        0 => Err(Fault::damaged("there is no format 0")),
        1..=STORE_FORMAT => Ok(()),
        newer => Err(Fault::Newer(newer)),
    }
}

/// The folder that `file` is in, which a bare name does not spell out.
fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|path| !path.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Makes a new name outlast a power cut. Only Unix can, or needs to.
fn sync_name(file: &Path) -> io::Result<()> {
    if cfg!(unix) {
        std::fs::File::open(folder_of(file))?.sync_all()?;
    }
    Ok(())
}
