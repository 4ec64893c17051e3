//! The process's queue of log lines, so that only one thread ever waits for the log's reader.
//!
//! A full queue drops its oldest line, since the last lines tell why a process ended. The thread
//! runs only while there are lines, so a game that unloads the SDK is left with nothing.
//!
//! `tracing-appender` does not fit: it queues bytes for a writer, and inside a game it is the call
//! of the game's subscriber that has to wait.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::model::{LogJob, set_log_runner};

pub const MAX_QUEUED_LINES: usize = 1024;
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

struct Queue {
    jobs: VecDeque<LogJob>,
    dropped: u64,
    /// How many of the dropped lines the log has told of.
    reported: u64,
    is_writing: bool,
    /// A flush has given up, and no line has been written since.
    is_stalled: bool,
    thread: Option<JoinHandle<()>>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    jobs: VecDeque::new(),
    dropped: 0,
    reported: 0,
    is_writing: false,
    is_stalled: false,
    thread: None,
});
static EMPTIED: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has [`log_later`](crate::model::log_later) use this queue.
pub(super) fn install() {
    set_log_runner(|job| {
        // The calling thread may have a subscriber of its own.
        let subscriber = dispatcher::get_default(Dispatch::clone);
        match subscriber.is::<NoSubscriber>() {
            // Setting any subscriber would end the process's fallback to the `log` crate.
            true => push(job),
            false => push(Box::new(move || dispatcher::with_default(&subscriber, job))),
        }
    });
}

/// Never waits for the log.
pub fn push(job: LogJob) {
    let mut queue = lock();
    if queue.jobs.len() == MAX_QUEUED_LINES {
        queue.jobs.pop_front();
        queue.dropped += 1;
    }
    queue.jobs.push_back(job);
    queue.start_writing();
}

/// The lines that found no room, since the process started.
pub fn dropped() -> u64 {
    lock().dropped
}

/// Waits until all lines are written, but no longer than [`FLUSH_PATIENCE`] for one stall.
pub fn flush() {
    let mut queue = lock();
    if queue.is_stalled {
        return;
    }
    queue.start_writing();
    let waited = EMPTIED.wait_timeout_while(queue, FLUSH_PATIENCE, |queue| queue.is_writing);
    let mut queue = waited.unwrap_or_else(PoisonError::into_inner).0;
    queue.is_stalled = queue.is_writing;
    if !queue.is_writing
        && let Some(thread) = queue.thread.take()
    {
        drop(queue);
        let _ = thread.join();
    }
}

impl Queue {
    /// If there is no thread to be had, the next line or flush tries again.
    fn start_writing(&mut self) {
        if !self.is_writing && !self.jobs.is_empty() {
            let thread = std::thread::Builder::new().name("quadmesh log".into());
            self.thread = thread.spawn(write_all).ok();
            self.is_writing = self.thread.is_some();
        }
    }

    fn next_job(&mut self) -> Option<LogJob> {
        self.is_stalled = false;
        // The count is itself a line, so it waits until there is room.
        if self.dropped > self.reported && self.jobs.len() <= MAX_QUEUED_LINES / 2 {
            let dropped = self.dropped - std::mem::replace(&mut self.reported, self.dropped);
            return Some(Box::new(move || {
                tracing::error!(dropped, "the log was not read in time, so lines were lost");
            }));
        }
        let job = self.jobs.pop_front();
        if job.is_none() {
            (self.jobs, self.is_writing) = (VecDeque::new(), false);
            EMPTIED.notify_all();
        }
        job
    }
}

fn write_all() {
    let next_job = || lock().next_job();
    while let Some(job) = next_job() {
        // A subscriber that panics loses one line.
        let _ = catch_unwind(AssertUnwindSafe(job));
    }
}
