//! The store that needs nothing installed: a redb file for the checkpoint, and a folder each for the
//! journal and the archive.
//!
//! The file gets its name only once it holds a checkpoint. So a file that is there but empty is
//! damage, and never taken for a new world.
//!
//! A save counts only if the file that it went to is the one that the next start would open. If the
//! file or its folder is removed, replaced or overwritten, the next whole checkpoint makes a new
//! file.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{Builder, Database, StorageBackend};
use same_file::Handle;
use tempfile::NamedTempFile;

use super::guarded::{GuardedFile, is_named, try_lock};
use super::journal_folder::{Appender, JournalFolder};
use super::pack_folder::PackFolder;
use super::tables::{self, read_fault, write_fault};
use super::untouched::Untouched;
use super::{
    Fault, Journal, Period, Place, Reader, Store, StoreError, TakeRecord, folder_of, sync_name,
};
use crate::world::archive::Packs;
use crate::world::{Checkpoint, JournalRecord, Pages, Position, identify};

pub const FILE_NAME: &str = "world.redb";
/// Locked before the store's own file exists, and while that is being replaced.
const LOCK_NAME: &str = "world.lock";
const NEW_NAME: &str = "world.new";
/// A daemon that was just killed may take a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LOCK_POLL: Duration = Duration::from_millis(10);
/// The world is in memory already, and pages are read only at a start or for a base.
const CACHE_BYTES: usize = 2 << 20;

pub struct Embedded {
    path: PathBuf,
    /// Open from a save until one fails.
    database: Option<Database>,
    /// Open from the first save on.
    file: Option<GuardedFile>,
    /// The same as of the last save, for the journal's thread to watch.
    saved_file: Arc<Mutex<Option<GuardedFile>>>,
    lock: Handle,
    reader: EmbeddedReader,
}

impl Embedded {
    /// Makes `folder` if it is missing, and locks it.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(FILE_NAME);
        Ok(Self {
            lock: lock(folder).map_err(|fault| fault.of(name(&path)))?,
            database: None,
            file: None,
            saved_file: Arc::default(),
            reader: EmbeddedReader::new(folder),
            path,
        })
    }

    /// Whether `folder` has a store's file, sound or not.
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE_NAME).symlink_metadata().is_ok()
    }

    fn write(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        if !is_named(&self.lock, &self.path.with_file_name(LOCK_NAME)) {
            self.lock = lock(folder_of(&self.path))?;
        }
        if self.file.is_none() && self.path.try_exists().map_err(Fault::Write)? {
            let file = owner_only().create(false).open(&self.path);
            self.file = Some(GuardedFile::new(file.map_err(Fault::Write)?)?);
        }
        let Some(file) = self.file.clone().filter(|it| it.is_intact_at(&self.path)) else {
            return self.create(checkpoint);
        };
        // After an error redb does nothing more until it is opened again.
        let database = match self.database.take() {
            Some(database) => database,
            None => open_database(&file)?,
        };
        let written = tables::write(&database, checkpoint);
        if !file.is_intact_at(&self.path) {
            return Err(Fault::Replaced);
        }
        written.map_err(write_fault)?;
        self.database = Some(database);
        Ok(())
    }

    fn create(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        self.database = None;
        if !checkpoint.whole {
            return Err(Fault::Replaced);
        }
        let new = self.path.with_file_name(NEW_NAME);
        let file = owner_only().truncate(true).open(&new);
        let file = GuardedFile::new(file.map_err(Fault::Write)?)?;
        let database = open_database(&file)?;
        tables::write(&database, checkpoint).map_err(write_fault)?;
        self.set_aside()?;
        fs::rename(&new, &self.path).map_err(Fault::Write)?;
        self.file = Some(file);
        sync_name(&self.path).map_err(Fault::Write)?;
        self.database = Some(database);
        Ok(())
    }

    /// Keeps the file that someone has put in the store's place, since it may be their only copy.
    /// Each world has one name, so a tool that brings back a copy again and again fills no disk.
    fn set_aside(&self) -> Result<(), Fault> {
        if !self.path.try_exists().map_err(Fault::Write)? {
            return Ok(());
        }
        let pages = read_file(&self.path).ok();
        let world = match pages.and_then(|pages| identify(&pages).ok()) {
            Some((identity, _)) => format!("{identity:032x}"),
            None => "unreadable".into(),
        };
        let kept = self.path.with_file_name(format!("replaced-{world}.redb"));
        // A rename would leave a moment with no store, in which a crash would begin a new world.
        let copy = || {
            let mut copy = NamedTempFile::new_in(folder_of(&self.path))?;
            io::copy(&mut File::open(&self.path)?, copy.as_file_mut())?;
            copy.as_file().sync_all()?;
            copy.persist(&kept)?;
            sync_name(&kept)
        };
        copy().map_err(Fault::Write)?;
        tracing::warn!(
            kept = %kept.display(),
            "another file was in the store's place, and is set aside; stop the daemon before replacing its store"
        );
        Ok(())
    }
}

impl Reader for Embedded {
    fn name(&self) -> String {
        self.reader.name()
    }

    fn load(&mut self) -> Result<Pages, StoreError> {
        let pages = match &self.database {
            Some(database) => without_panic(|| tables::read(database)),
            None => read_file(&self.path),
        };
        pages.map_err(|fault| fault.of(self.name()))
    }

    fn records(&mut self, from: Place, take: TakeRecord<'_>) -> Result<(), StoreError> {
        self.reader.records(from, take)
    }

    fn last_chain(&mut self) -> Result<Option<u64>, StoreError> {
        self.reader.last_chain()
    }

    fn bases(&mut self) -> Result<Vec<Place>, StoreError> {
        self.reader.bases()
    }

    fn base(&mut self, place: Place) -> Result<Option<Pages>, StoreError> {
        self.reader.base(place)
    }

    fn packs(&self) -> Arc<dyn Packs> {
        self.reader.packs()
    }
}

impl Store for Embedded {
    fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), StoreError> {
        let outcome = without_panic(|| self.write(checkpoint));
        (self
            .saved_file
            .lock()
            .unwrap_or_else(PoisonError::into_inner))
        .clone_from(&self.file);
        outcome.map_err(|fault| fault.of(self.name()))
    }

    fn journal(&mut self) -> Box<dyn Journal> {
        Box::new(EmbeddedJournal {
            appender: Appender::new(self.reader.journal.clone()),
            path: self.path.clone(),
            saved_file: self.saved_file.clone(),
        })
    }

    fn add_base(&mut self, position: Position) -> Result<(), StoreError> {
        let pages = self.load()?;
        self.reader.in_journal(|it| it.add_base(position, pages))
    }

    fn history(&mut self) -> Result<Vec<Period>, StoreError> {
        self.reader.in_journal(JournalFolder::history)
    }

    fn trim(&mut self, before: Place) -> Result<(), StoreError> {
        self.reader.in_journal(|it| it.trim(before))
    }
}

struct EmbeddedJournal {
    appender: Appender,
    path: PathBuf,
    saved_file: Arc<Mutex<Option<GuardedFile>>>,
}

impl Journal for EmbeddedJournal {
    fn append(&mut self, chain: u64, records: &[JournalRecord]) -> Result<(), StoreError> {
        let appended = self.appender.append(chain, records).and_then(|()| {
            // Records are worth nothing without their checkpoint.
            let file = self
                .saved_file
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone();
            let begins_chain = records.first().is_none_or(|first| first.number == 0);
            let is_kept = begins_chain || file.is_some_and(|file| file.is_intact_at(&self.path));
            is_kept.then_some(()).ok_or(Fault::Replaced)
        });
        appended.map_err(|fault| fault.of(name(&self.path)))
    }
}

/// A store that this process has not locked. Its folder may be read-only or missing.
pub struct EmbeddedReader {
    path: PathBuf,
    journal: JournalFolder,
}

impl EmbeddedReader {
    pub fn new(folder: &Path) -> Self {
        Self {
            path: folder.join(FILE_NAME),
            journal: JournalFolder::of(folder),
        }
    }

    fn in_journal<T>(
        &self,
        work: impl FnOnce(&JournalFolder) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        work(&self.journal).map_err(|fault| fault.of(self.name()))
    }
}

impl Reader for EmbeddedReader {
    fn name(&self) -> String {
        name(&self.path)
    }

    fn load(&mut self) -> Result<Pages, StoreError> {
        let lock = File::open(self.path.with_file_name(LOCK_NAME));
        let pages = match lock.as_ref().map(File::try_lock_shared) {
            Ok(Err(TryLockError::WouldBlock)) => Err(Fault::Locked),
            _ => read_file(&self.path),
        };
        pages.map_err(|fault| fault.of(self.name()))
    }

    fn records(&mut self, from: Place, take: TakeRecord<'_>) -> Result<(), StoreError> {
        self.in_journal(|it| it.records(from, take))
    }

    fn last_chain(&mut self) -> Result<Option<u64>, StoreError> {
        self.in_journal(JournalFolder::last_chain)
    }

    fn bases(&mut self) -> Result<Vec<Place>, StoreError> {
        self.in_journal(JournalFolder::bases)
    }

    fn base(&mut self, place: Place) -> Result<Option<Pages>, StoreError> {
        self.in_journal(|it| it.base(place))
    }

    fn packs(&self) -> Arc<dyn Packs> {
        Arc::new(PackFolder::of(folder_of(&self.path)))
    }
}

fn name(path: &Path) -> String {
    let absolute = std::path::absolute(path);
    format!(
        "the store {}",
        absolute.as_deref().unwrap_or(path).display()
    )
}

fn open_database(file: &GuardedFile) -> Result<Database, Fault> {
    let database = builder().create_with_backend(file.clone());
    database.map_err(write_fault)
}

fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    // Without it, redb trusts a file that was closed cleanly.
    builder.set_check_integrity_on_open(true);
    builder
}

pub(super) fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn lock(folder: &Path) -> Result<Handle, Fault> {
    fs::create_dir_all(folder).map_err(Fault::Write)?;
    let file = owner_only().open(folder.join(LOCK_NAME));
    let (file, began) = (file.map_err(Fault::Write)?, Instant::now());
    loop {
        match try_lock(&file) {
            Err(Fault::Locked) if began.elapsed() <= LOCK_PATIENCE => std::thread::sleep(LOCK_POLL),
            locked => return locked.and_then(|()| Handle::from_file(file).map_err(Fault::Write)),
        }
    }
}

fn read_file(path: &Path) -> Result<Pages, Fault> {
    match File::open(path) {
        Ok(file) => read_backend(FileBackend::new(file)),
        // A link to a disk that is not mounted is no new world.
        Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(Pages::new()),
        Err(cause) => Err(Fault::Read(cause)),
    }
}

fn read_backend(file: impl StorageBackend) -> Result<Pages, Fault> {
    let file = Untouched::new(file).map_err(|cause| Fault::Read(io::Error::other(cause)))?;
    if file.len().is_ok_and(|len| len == 0) {
        return Err(Fault::damaged("the file is empty"));
    }
    without_panic(|| tables::read(&builder().create_with_backend(file).map_err(read_fault)?))
}

/// redb promises not to panic on a file that it has checked, but a file can change under it.
fn without_panic<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|_| Err(Fault::damaged("redb cannot make sense of it")))
}
