//! What the archive asks of a store.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use super::PackId;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArchiveError {
    /// The store has been asked. Try again later.
    #[error("the store has not answered yet")]
    Pending,
    #[error("{0}")]
    Unavailable(String),
    #[error("the archive is damaged: {0}")]
    Damaged(String),
}

impl ArchiveError {
    pub fn missing(pack: PackId) -> Self {
        Self::Damaged(format!("pack {pack} is missing"))
    }
}

/// Each call may wait for a disk or a database.
pub trait Packs: Send + Sync + std::fmt::Debug {
    /// Gives fewer bytes at the pack's end.
    fn read(&self, pack: PackId, offset: u32, len: u32) -> Result<Bytes, ArchiveError>;

    /// Returns once the pack would outlast a power cut.
    fn write(&self, pack: PackId, bytes: &[u8]) -> Result<(), ArchiveError>;

    fn list(&self) -> Result<Vec<PackId>, ArchiveError>;

    /// One that is gone already is no error.
    fn delete(&self, pack: PackId) -> Result<(), ArchiveError>;
}

/// For simulations and tests.
#[derive(Debug, Default)]
pub struct MemoryPacks(Mutex<BTreeMap<PackId, Bytes>>);

impl MemoryPacks {
    pub fn all(&self) -> MutexGuard<'_, BTreeMap<PackId, Bytes>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Packs for MemoryPacks {
    fn read(&self, pack: PackId, offset: u32, len: u32) -> Result<Bytes, ArchiveError> {
        let bytes = self.all().get(&pack).cloned();
        let bytes = bytes.ok_or_else(|| ArchiveError::missing(pack))?;
        let [from, to] =
            [offset, offset.saturating_add(len)].map(|it| bytes.len().min(it as usize));
        Ok(bytes.slice(from..to))
    }

    fn write(&self, pack: PackId, bytes: &[u8]) -> Result<(), ArchiveError> {
        self.all().insert(pack, Bytes::copy_from_slice(bytes));
        Ok(())
    }

    fn list(&self) -> Result<Vec<PackId>, ArchiveError> {
        Ok(self.all().keys().copied().collect())
    }

    fn delete(&self, pack: PackId) -> Result<(), ArchiveError> {
        self.all().remove(&pack);
        Ok(())
    }
}
