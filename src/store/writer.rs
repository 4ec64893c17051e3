//! The thread that writes checkpoints, so that no tick waits for a disk.
//!
//! It has one checkpoint at a time. Nothing queues: the next is cut only once this one is done.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use super::{Fault, Store, StoreError};
use crate::world::{Checkpoint, Pages};

/// Where the pages for a backup go, or the reason why there are none.
pub type BackupReply = oneshot::Sender<Result<Pages, String>>;

type Job = (Checkpoint, Vec<BackupReply>);

/// Dropping it finishes what is being written, and closes the store.
pub struct Writer {
    name: String,
    jobs: Option<SyncSender<Job>>,
    outcomes: Receiver<Result<(), StoreError>>,
    is_busy: bool,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn spawn(mut store: Box<dyn Store>) -> io::Result<Self> {
        let name = store.name();
        let (jobs, queue) = mpsc::sync_channel::<Job>(1);
        let (done, outcomes) = mpsc::sync_channel(1);
        let work = move || {
            for (checkpoint, backups) in queue {
                let outcome = store.save(&checkpoint);
                answer_backups(&mut *store, &checkpoint, backups);
                // A writer that is being dropped has no use for it.
                let _ = done.send(outcome);
            }
        };
        let thread = std::thread::Builder::new().name("store".into());
        Ok(Self {
            name,
            jobs: Some(jobs),
            outcomes,
            is_busy: false,
            thread: Some(thread.spawn(work)?),
        })
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Starts saving. Each of `backups` gets the world as of this checkpoint, even if that fails.
    pub fn save(&mut self, checkpoint: Checkpoint, backups: Vec<BackupReply>) {
        assert!(!self.is_busy, "one checkpoint is written at a time");
        self.is_busy = true;
        if let Some(jobs) = &self.jobs {
            // If the thread has died, `poll` says so.
            let _ = jobs.send((checkpoint, backups));
        }
    }

    /// How the save went, once it is over.
    pub fn poll(&mut self) -> Option<Result<(), StoreError>> {
        let outcome = match self.is_busy.then(|| self.outcomes.try_recv())? {
            Ok(outcome) => outcome,
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => {
                Err(Fault::Write(io::Error::other("its thread has died")).of(&self.name))
            }
        };
        self.is_busy = false;
        Some(outcome)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

/// The store holds `checkpoint` or the one before it, and laying it over either gives the same.
fn answer_backups(store: &mut dyn Store, checkpoint: &Checkpoint, backups: Vec<BackupReply>) {
    if backups.is_empty() {
        return;
    }
    let mut pages = match checkpoint.whole {
        true => Ok(Pages::new()),
        false => store.load().map_err(|error| error.to_string()),
    };
    if let Ok(pages) = &mut pages {
        checkpoint.apply_to(pages);
    }
    for reply in backups {
        // Its caller may have given up.
        let _ = reply.send(pages.clone());
    }
}
