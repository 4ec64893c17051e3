//! The store that needs nothing installed: one redb file in a folder.
//!
//! The file gets its name only once it holds a checkpoint. So a file that is there but empty is
//! damage, and never taken for a new world.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{Builder, Database, StorageBackend};

use super::tables::{self, read_fault, write_fault};
use super::untouched::Untouched;
use super::{Fault, Store, StoreError, sync_name};
use crate::world::{Checkpoint, Pages};

pub const FILE_NAME: &str = "world.redb";
/// redb's own lock lapses whenever the file is closed, as it is after a failed write.
const LOCK_NAME: &str = "world.lock";
const NEW_NAME: &str = "world.new";
/// A daemon that was just killed may take a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LOCK_POLL: Duration = Duration::from_millis(10);
/// The world is in memory already, and pages are read only at a start or for a backup.
const CACHE_BYTES: usize = 2 << 20;

pub struct Embedded {
    path: PathBuf,
    /// Open from a save until one fails.
    database: Option<Database>,
    _lock: File,
}

impl Embedded {
    /// Makes `folder` if it is missing, and locks it.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(FILE_NAME);
        Ok(Self {
            _lock: lock(folder).map_err(|fault| fault.of(name(&path)))?,
            database: None,
            path,
        })
    }

    /// The pages in `folder`, which may be read-only or missing.
    pub fn read(folder: &Path) -> Result<Pages, StoreError> {
        let (path, lock) = (folder.join(FILE_NAME), File::open(folder.join(LOCK_NAME)));
        let pages = match lock.as_ref().map(File::try_lock_shared) {
            Ok(Err(TryLockError::WouldBlock)) => Err(Fault::Locked),
            _ => read_file(&path),
        };
        pages.map_err(|fault| fault.of(name(&path)))
    }

    fn write(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        let exists = self.path.try_exists().map_err(Fault::Write)?;
        // After an error redb does nothing more until it is opened again.
        let database = match self.database.take() {
            _ if !exists => return self.create(checkpoint),
            Some(database) => database,
            None => builder().open(&self.path).map_err(write_fault)?,
        };
        tables::write(&database, checkpoint).map_err(write_fault)?;
        self.database = Some(database);
        Ok(())
    }

    fn create(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        if !checkpoint.whole {
            return Err(Fault::Write(io::Error::other("its file has been removed")));
        }
        let new = self.path.with_file_name(NEW_NAME);
        let file = owner_only().truncate(true).open(&new);
        let database = builder().create_with_backend(FileBackend::new(file.map_err(Fault::Write)?));
        let database = database.map_err(write_fault)?;
        tables::write(&database, checkpoint).map_err(write_fault)?;
        let named = fs::rename(&new, &self.path).and_then(|()| sync_name(&self.path));
        named.map_err(Fault::Write)?;
        self.database = Some(database);
        Ok(())
    }
}

impl Store for Embedded {
    fn name(&self) -> String {
        name(&self.path)
    }

    fn load(&mut self) -> Result<Pages, StoreError> {
        let pages = match &self.database {
            Some(database) => without_panic(|| tables::read(database)),
            None => read_file(&self.path),
        };
        pages.map_err(|fault| fault.of(self.name()))
    }

    fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), StoreError> {
        without_panic(|| self.write(checkpoint)).map_err(|fault| fault.of(self.name()))
    }
}

fn name(path: &Path) -> String {
    format!("the store {}", path.display())
}

fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    // Without it, redb trusts a file that was closed cleanly.
    builder.set_check_integrity_on_open(true);
    builder
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn lock(folder: &Path) -> Result<File, Fault> {
    fs::create_dir_all(folder).map_err(Fault::Write)?;
    let file = owner_only().open(folder.join(LOCK_NAME));
    let (file, began) = (file.map_err(Fault::Write)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return Err(Fault::Write(cause)),
            Err(_) if began.elapsed() > LOCK_PATIENCE => return Err(Fault::Locked),
            Err(_) => std::thread::sleep(LOCK_POLL),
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
