//! The archive's work with the store, which other threads do.

use std::sync::Arc;

use super::layers::{KeyRange, Layers};
use super::run::{Address, PackId, Run, RunWriter};
use super::sources::{Blocking, Blocks, read_blocks};
use super::{ArchiveError, Limits, Packs};

/// One read and one other job are under way at most, and neither should wait for the other.
#[derive(Debug)]
pub struct Job(pub(super) Work, pub(super) Arc<dyn Packs>);

#[derive(Debug)]
pub(super) enum Work {
    Read(Vec<Address>),
    Merge(Merge),
    /// Deletes these packs, and lists those that are left.
    Sweep(Vec<PackId>),
}

/// Writes the frozen memtable and the newest runs as one run.
#[derive(Debug)]
pub(super) struct Merge {
    pub layers: Layers,
    /// If there is no older run, a removed entry hides nothing.
    pub is_whole: bool,
    pub first_pack: PackId,
    pub limits: Limits,
}

/// What [`Archive::finish`](super::Archive::finish) must be given.
#[derive(Debug)]
pub struct Done(pub(super) Outcome);

#[derive(Debug)]
pub(super) enum Outcome {
    Read(Blocks),
    /// With how many runs it took in.
    Merged(usize, Result<Run, ArchiveError>),
    Swept(Result<Vec<PackId>, ArchiveError>),
}

impl Job {
    pub fn is_read(&self) -> bool {
        matches!(self.0, Work::Read(_))
    }

    pub fn run(self) -> Done {
        let packs = &self.1;
        Done(match self.0 {
            Work::Read(wanted) => Outcome::Read(read_blocks(&**packs, wanted)),
            Work::Merge(merge) => Outcome::Merged(merge.layers.runs.len(), merge.run(packs)),
            Work::Sweep(unused) => {
                let deleted = unused.into_iter().try_for_each(|pack| packs.delete(pack));
                Outcome::Swept(deleted.and_then(|()| packs.list()))
            }
        })
    }

    /// In place of running it.
    pub fn fail(self, error: ArchiveError) -> Done {
        Done(match self.0 {
            Work::Read(all) => Outcome::Read(Vec::from_iter(
                all.into_iter().map(|at| (at, Err(error.clone()))),
            )),
            Work::Merge(merge) => Outcome::Merged(merge.layers.runs.len(), Err(error)),
            Work::Sweep(_) => Outcome::Swept(Err(error)),
        })
    }
}

impl Done {
    /// Why the job, or a part of it, failed.
    pub fn error(&self) -> Option<&ArchiveError> {
        match &self.0 {
            Outcome::Read(blocks) => blocks.iter().find_map(|it| it.1.as_ref().err()),
            Outcome::Merged(_, run) => run.as_ref().err(),
            Outcome::Swept(left) => left.as_ref().err(),
        }
    }
}

impl Merge {
    fn run(self, packs: &Arc<dyn Packs>) -> Result<Run, ArchiveError> {
        let (mut range, mut source) = (KeyRange::all(), Blocking::new(packs.clone()));
        let mut writer = RunWriter::new(&**packs, self.first_pack, self.limits);
        while !range.is_empty() {
            for (key, value) in self.layers.step(&mut range, &mut source)? {
                if value.is_some() || !self.is_whole {
                    writer.push(key, value.as_deref())?;
                }
            }
        }
        writer.finish()
    }
}
