//! Carries the lease's requests to the database, on a thread of their own, and the answers back.
//!
//! The tick thread asks for each renewal, so a daemon whose tick hangs loses the lease.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use crate::daemon::lease::{Answer, Lease, Request, Standing};
use crate::store::{Fault, Lessor, StoreError};

/// How long a stopping daemon waits for its release. Without one, the lease lapses.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Leasing {
    pub lease: Lease,
    requests: SyncSender<Request>,
    answers: Receiver<Result<Answer, StoreError>>,
    /// Why the last request failed, if it did.
    trouble: Option<StoreError>,
    /// Whether it has been seen to be held, by anyone.
    has_worked: bool,
}

impl Leasing {
    pub fn spawn(mut lessor: Lessor, length: Duration) -> io::Result<Self> {
        let (requests, queue) = mpsc::sync_channel(1);
        let (answer, answers) = mpsc::sync_channel(1);
        let work = move || queue.iter().try_for_each(|it| answer.send(lessor.ask(it)));
        super::spawn("lease", work)?;
        Ok(Self {
            lease: Lease::new(length, Instant::now()),
            requests,
            answers,
            trouble: None,
            has_worked: false,
        })
    }

    pub fn turn(&mut self, now: Instant) -> Standing {
        if let Ok(answer) = self.answers.try_recv() {
            self.hear(now, answer);
        }
        if let Some(request) = self.lease.poll(now) {
            // One is out at a time, so there is room.
            let _ = self.requests.try_send(request);
        }
        self.lease.standing(now)
    }

    /// A mistake in the config, found at the start.
    pub fn take_mistake(&mut self) -> Option<StoreError> {
        let is_mistake = self.is_mistake(self.trouble.as_ref()?);
        self.trouble.take_if(|_| is_mistake)
    }

    fn hear(&mut self, now: Instant, answer: Result<Answer, StoreError>) {
        let heard = *answer.as_ref().unwrap_or(&Answer::Failed);
        self.lease.answer(now, heard);
        match answer {
            // It may yet refuse to write.
            Ok(Answer::Free | Answer::Lapsed) => {}
            Ok(_) => {
                if self.trouble.take().is_some() {
                    tracing::info!("the database answers again");
                }
                if !std::mem::replace(&mut self.has_worked, true) && heard == Answer::Held {
                    tracing::info!("another daemon has the lease, so this one is the standby");
                }
            }
            Err(error) => {
                if self.trouble.is_none() && !self.is_mistake(&error) {
                    tracing::warn!(%error, "waiting for the database");
                }
                self.trouble = Some(error);
            }
        }
    }

    /// Once it has worked, all trouble is an outage.
    fn is_mistake(&self, error: &StoreError) -> bool {
        !self.has_worked && matches!(error.fault, Fault::Unusable(_))
    }

    /// Hands the lease over, if it has it.
    pub fn release(mut self) {
        let until = Instant::now() + RELEASE_PATIENCE;
        let left = || until.saturating_duration_since(Instant::now());
        // The request that is out may be one that takes it.
        if self.lease.deadline().is_none() {
            let Ok(answer) = self.answers.recv_timeout(left()) else {
                return;
            };
            let heard = answer.unwrap_or(Answer::Failed);
            self.lease.answer(Instant::now(), heard);
        }
        if let Standing::Active(term) | Standing::Paused(term) = self.lease.standing(until)
            && self.requests.try_send(Request::Release(term)).is_ok()
            && let Ok(Ok(Answer::Free)) = self.answers.recv_timeout(left())
        {
            tracing::info!("released the lease");
        }
    }
}
