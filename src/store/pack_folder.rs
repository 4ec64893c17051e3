//! The embedded store's archive: a folder with a file for each pack.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::embedded::owner_only;
use super::sync_name;
use crate::world::archive::{ArchiveError, PackId, Packs};

const FOLDER: &str = "archive";
const SUFFIX: &str = ".pack";

#[derive(Debug)]
pub struct PackFolder(PathBuf);

impl PackFolder {
    /// That of the store at `store.path`.
    pub fn of(store: &Path) -> Self {
        Self(store.join(FOLDER))
    }

    fn file(&self, pack: PackId) -> PathBuf {
        self.0.join(format!("{pack}{SUFFIX}"))
    }

    fn unavailable(&self, cause: io::Error) -> ArchiveError {
        ArchiveError::Unavailable(format!("{} cannot be used: {cause}", self.0.display()))
    }
}

impl Packs for PackFolder {
    fn read(&self, pack: PackId, offset: u32, len: u32) -> Result<Bytes, ArchiveError> {
        let read = || {
            let (mut file, mut bytes) = (File::open(self.file(pack))?, Vec::new());
            file.seek(SeekFrom::Start(offset.into()))?;
            // Only a damaged store asks for much more.
            bytes.reserve_exact(len.min(1 << 20) as usize);
            file.take(len.into()).read_to_end(&mut bytes)?;
            Ok(bytes.into())
        };
        read().map_err(|cause: io::Error| match cause.kind() {
            ErrorKind::NotFound => ArchiveError::missing(pack),
            _ => self.unavailable(cause),
        })
    }

    fn write(&self, pack: PackId, bytes: &[u8]) -> Result<(), ArchiveError> {
        let path = self.file(pack);
        let write = || {
            if !self.0.is_dir() {
                fs::create_dir(&self.0)?;
                sync_name(&self.0)?;
            }
            let mut file = owner_only().truncate(true).open(&path)?;
            file.write_all(bytes)?;
            file.sync_data()?;
            sync_name(&path)
        };
        // On a full disk, the part that fitted would only keep it full.
        let written = write().inspect_err(|_| _ = fs::remove_file(&path));
        written.map_err(|cause| self.unavailable(cause))
    }

    /// Files of any other name are left alone.
    fn list(&self) -> Result<Vec<PackId>, ArchiveError> {
        let names = match fs::read_dir(&self.0) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries.and_then(|all| all.map(|it| Ok(it?.file_name())).collect()),
        };
        let id = |name: &std::ffi::OsString| PackId::parse(name.to_str()?.strip_suffix(SUFFIX)?);
        let names = names.map_err(|cause| self.unavailable(cause))?;
        Ok(names.iter().filter_map(id).collect())
    }

    fn delete(&self, pack: PackId) -> Result<(), ArchiveError> {
        match fs::remove_file(self.file(pack)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(self.unavailable(cause)),
            _ => Ok(()),
        }
    }
}
