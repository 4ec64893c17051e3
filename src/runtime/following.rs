//! The thread on which a standby keeps its copy of the world up to date, and opens it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::saving::Saving;
use super::systems::{Opening, open_world};
use super::{StartError, spawn};
use crate::daemon::Daemon;
use crate::store::{Database, Follower, Postgres};

/// The pause between two looks at the journal, and after a look that has failed.
const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// The pause before the first look. A daemon that has just handed over would otherwise load the
/// whole world from the database while its successor needs that most.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
/// A look can fail once for no fault of the store's: if its records are trimmed as it reads.
const FAILURES_TO_REPORT: u32 = 3;

pub type Opened = Result<(Daemon, Saving), StartError>;

/// Dropping it ends the thread, after what that is doing.
pub struct Following {
    orders: SyncSender<(u64, Opening)>,
    is_failing: Arc<AtomicBool>,
    /// `None` if it was told to open nothing.
    thread: JoinHandle<Option<Opened>>,
}

impl Following {
    pub fn spawn(database: &Database) -> io::Result<Self> {
        let ((orders, queue), is_failing) = (mpsc::sync_channel(1), Arc::<AtomicBool>::default());
        let (mut follower, flag) = (
            Follower::new(Postgres::new(database, 0)),
            is_failing.clone(),
        );
        let work = move || {
            let (term, opening) = follow(&mut follower, &queue, &flag)?;
            let taken = follower.take_over(term).map_err(StartError::Store);
            Some(taken.and_then(|(pages, store)| open_world(pages, Box::new(store), opening)))
        };
        Ok(Self {
            orders,
            is_failing,
            thread: spawn("follow", work)?,
        })
    }

    /// Whether it cannot read the world, so that a takeover would fail.
    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    /// Has it read what is left, and save the new term. Call it once.
    pub fn open(&self, term: u64, opening: Opening) {
        // If the thread has died, `join` says so.
        let _ = self.orders.try_send((term, opening));
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn join(self) -> Opened {
        let opened = self.thread.join().ok().flatten();
        opened.unwrap_or_else(|| Err(StartError::Other("an internal error".into())))
    }
}

/// Until there is an order to open the world, or nobody who could give one.
fn follow(
    follower: &mut Follower,
    orders: &Receiver<(u64, Opening)>,
    is_failing: &AtomicBool,
) -> Option<(u64, Opening)> {
    let (mut failures, mut pause) = (0, FIRST_PAUSE);
    loop {
        match orders.recv_timeout(pause) {
            Err(RecvTimeoutError::Timeout) => {}
            order => return order.ok(),
        }
        let caught_up = follower.catch_up();
        let announced = follower.announce(caught_up.is_ok());
        match caught_up.and(announced) {
            Ok(()) => failures = 0,
            Err(error) => {
                failures += 1;
                if failures == FAILURES_TO_REPORT {
                    tracing::warn!(%error, "the standby cannot follow the world");
                }
            }
        }
        pause = if failures == 0 { POLL } else { RETRY };
        is_failing.store(failures >= FAILURES_TO_REPORT, Ordering::Relaxed);
    }
}
