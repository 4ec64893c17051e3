//! A file that redb may open, check and repair without changing a byte of it.
//!
//! redb writes to a file as it opens it, and its read-only mode refuses one that a crash left.

use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use redb::{BackendError, StorageBackend};

/// Reads come from the file, with what was written laid over them.
#[derive(Debug)]
pub struct Untouched<F> {
    file: F,
    changes: Mutex<Changes>,
}

#[derive(Debug)]
struct Changes {
    len: u64,
    /// How much of the file still shows. Past it there are zeros.
    kept: u64,
    /// In order, with their offsets. An open makes only a handful.
    writes: Vec<(u64, Vec<u8>)>,
}

impl<F: StorageBackend> Untouched<F> {
    pub fn new(file: F) -> Result<Self, BackendError> {
        let len = file.len()?;
        let changes = Mutex::new(Changes {
            len,
            kept: len,
            writes: Vec::new(),
        });
        Ok(Self { file, changes })
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F: StorageBackend> StorageBackend for Untouched<F> {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes();
        let end = offset.saturating_add(out.len() as u64);
        if end > changes.len {
            return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
        }
        let (shown, zeros) = out.split_at_mut((changes.kept.clamp(offset, end) - offset) as usize);
        if !shown.is_empty() {
            self.file.read(offset, shown)?;
        }
        zeros.fill(0);
        for (at, bytes) in &changes.writes {
            let (from, to) = (offset.max(*at), end.min(at + bytes.len() as u64));
            if from < to {
                let within = |start: u64| (from - start) as usize..(to - start) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut changes = self.changes();
        (changes.len, changes.kept) = (len, changes.kept.min(len));
        for (at, bytes) in &mut changes.writes {
            bytes.truncate(len.saturating_sub(*at).try_into().unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.changes().writes.push((offset, data.to_vec()));
        Ok(())
    }
}
