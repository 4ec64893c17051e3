//! The two threads that do the archive's jobs: one reads for the tick thread, and one merges.

use std::io;
use std::sync::mpsc::{self, Sender};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::spawn;
use crate::daemon::Daemon;
use crate::world::archive::{Done, Job};

/// Dropping it does not wait for a merge, whose packs nothing names until the daemon has its outcome.
pub struct Archiving {
    /// Each has one job at most.
    reads: Sender<Job>,
    others: Sender<Job>,
    outcomes: UnboundedReceiver<Done>,
}

impl Archiving {
    pub fn start() -> io::Result<Self> {
        let (done, outcomes) = unbounded_channel();
        let [reads, others] = ["archive-read", "archive-merge"].map(|name| {
            let ((jobs, waiting), done) = (mpsc::channel::<Job>(), done.clone());
            let work = move || {
                let mut warned = None;
                for outcome in waiting.into_iter().map(Job::run) {
                    let error = outcome.error().cloned();
                    if let Some(error) = error.as_ref().filter(|_| warned.is_none()) {
                        tracing::warn!(%error, "the archive has a fault, and is tried again");
                    }
                    warned = error;
                    _ = done.send(outcome);
                }
            };
            spawn(name, work).map(|_| jobs)
        });
        Ok(Self {
            reads: reads?,
            others: others?,
            outcomes,
        })
    }

    /// Waits for the next outcome, which must then be given to the daemon.
    pub async fn next_outcome(&mut self) -> Done {
        match self.outcomes.recv().await {
            Some(outcome) => outcome,
            None => std::future::pending().await,
        }
    }

    pub fn listen(&mut self, daemon: &mut Daemon) {
        while let Ok(outcome) = self.outcomes.try_recv() {
            daemon.finish_job(outcome);
        }
    }

    /// Call it after each advance of the daemon.
    pub fn dispatch(&self, daemon: &mut Daemon) {
        while let Some(job) = daemon.poll_job() {
            // If a thread has died, what needs it waits.
            _ = if job.is_read() {
                &self.reads
            } else {
                &self.others
            }
            .send(job);
        }
    }
}
