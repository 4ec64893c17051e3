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
type BackupReply = oneshot::Sender<Result<Pages, String>>;

type Job = (Checkpoint, Vec<BackupReply>);
/// With the backups that it could not serve.
type Outcome = (Result<(), StoreError>, Vec<BackupReply>);

/// Dropping it finishes what is being written, and closes the store.
pub struct Writer {
    name: String,
    jobs: Option<SyncSender<Job>>,
    outcomes: Receiver<Outcome>,
    /// They wait for the next checkpoint. The HTTP server lets in only a few at a time.
    backups: Vec<BackupReply>,
    is_busy: bool,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn spawn(mut store: Box<dyn Store>) -> io::Result<Self> {
        let name = store.name();
        let (jobs, queue) = mpsc::sync_channel::<Job>(1);
        let (done, outcomes) = mpsc::sync_channel(1);
        let work = move || {
            for (checkpoint, mut backups) in queue {
                let outcome = store.save(&checkpoint);
                // After a failure, nobody knows what the store has under a partial checkpoint.
                if checkpoint.whole || outcome.is_ok() {
                    answer_backups(&mut *store, &checkpoint, std::mem::take(&mut backups));
                }
                // A writer that is being dropped has no use for it.
                let _ = done.send((outcome, backups));
            }
        };
        let thread = std::thread::Builder::new().name("store".into());
        Ok(Self {
            name,
            jobs: Some(jobs),
            outcomes,
            backups: Vec::new(),
            is_busy: false,
            thread: Some(thread.spawn(work)?),
        })
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// The world as of a checkpoint that is yet to be cut, even if the store takes none.
    pub fn backup(&mut self) -> oneshot::Receiver<Result<Pages, String>> {
        let (reply, pages) = oneshot::channel();
        self.backups.retain(|earlier| !earlier.is_closed());
        self.backups.push(reply);
        pages
    }

    /// Whether a backup waits for a checkpoint.
    pub fn has_backups(&self) -> bool {
        !self.backups.is_empty()
    }

    /// Starts saving.
    pub fn save(&mut self, checkpoint: Checkpoint) {
        assert!(!self.is_busy, "one checkpoint is written at a time");
        self.is_busy = true;
        if let Some(jobs) = &self.jobs {
            // If the thread has died, `poll` says so.
            let _ = jobs.send((checkpoint, std::mem::take(&mut self.backups)));
        }
    }

    /// How the save went, once it is over.
    pub fn poll(&mut self) -> Option<Result<(), StoreError>> {
        let outcome = match self.is_busy.then(|| self.outcomes.try_recv())? {
            Ok((outcome, unserved)) => {
                self.backups.extend(unserved);
                outcome
            }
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

/// A checkpoint that is not whole must have been saved. It is not laid over what is read back,
/// which in a shared store may by then be a successor's.
fn answer_backups(store: &mut dyn Store, checkpoint: &Checkpoint, backups: Vec<BackupReply>) {
    if backups.is_empty() {
        return;
    }
    let pages = if checkpoint.whole {
        let mut pages = Pages::new();
        checkpoint.apply_to(&mut pages);
        Ok(pages)
    } else {
        store.load().map_err(|error| error.to_string())
    };
    for reply in backups {
        // Its caller may have given up.
        let _ = reply.send(pages.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A store in which another daemon has saved, before this one's save or right after it.
    struct TakenOver {
        is_fenced: bool,
    }

    impl Store for TakenOver {
        fn name(&self) -> String {
            "the store".into()
        }

        fn load(&mut self) -> Result<Pages, StoreError> {
            Ok(world("theirs"))
        }

        fn save(&mut self, _: &Checkpoint) -> Result<(), StoreError> {
            match self.is_fenced {
                true => Err(Fault::Fenced.of(self.name())),
                false => Ok(()),
            }
        }
    }

    fn world(page: &'static str) -> Pages {
        Pages::from([(1, page.into()), (2, page.into())])
    }

    #[test]
    fn a_backup_during_a_takeover_never_mixes_the_pages_of_two_daemons() {
        for (is_fenced, expected) in [(true, "ours"), (false, "theirs")] {
            let mut writer = Writer::spawn(Box::new(TakenOver { is_fenced })).unwrap();
            let mut backup = writer.backup();
            for (whole, count) in [(false, 1), (true, 2)] {
                let pages = world("ours").into_iter().take(count).collect();
                writer.save(Checkpoint { whole, pages });
                while writer.poll().is_none() {
                    std::thread::yield_now();
                }
                assert_eq!(writer.has_backups(), is_fenced && !whole);
            }
            assert_eq!(backup.try_recv(), Ok(Ok(world(expected))));
        }
    }
}
