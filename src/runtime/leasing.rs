//! Carries the lease's requests to the database, on a thread of their own, and the answers back.
//!
//! The tick thread asks for each renewal, so a daemon whose tick hangs loses the lease.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use crate::daemon::lease::{Answer, Lease, LeaseRole, Request};
use crate::store::{Fault, Lessor, StoreError};

/// How long a stopping daemon waits for its release. Without one, the lease lapses.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);
/// The pause after a refused login, so that a wrong password does not flood the server's log.
const REFUSAL_PAUSE: Duration = Duration::from_millis(500);

pub struct Leasing {
    pub lease: Lease,
    requests: SyncSender<Request>,
    answers: Receiver<Result<Answer, StoreError>>,
    /// Why the last request failed, if it did.
    trouble: Option<StoreError>,
    /// Whether it has been seen to be held, by anyone.
    has_worked: bool,
    /// Whether another daemon has been seen to hold it.
    pub has_stood_by: bool,
    /// Whether the last answer said that another daemon holds it.
    pub is_anothers: bool,
}

impl Leasing {
    pub fn spawn(mut lessor: Lessor, length: Duration) -> io::Result<Self> {
        let (requests, queue) = mpsc::sync_channel(1);
        let (answer, answers) = mpsc::sync_channel(1);
        let work = move || {
            let mut was_refused = false;
            queue.iter().try_for_each(|request| {
                if was_refused {
                    std::thread::sleep(REFUSAL_PAUSE);
                }
                let outcome = lessor.ask(request);
                was_refused = outcome.as_ref().is_err_and(is_refusal);
                answer.send(outcome)
            })
        };
        super::spawn("lease", work)?;
        Ok(Self {
            lease: Lease::new(length, Instant::now()),
            requests,
            answers,
            trouble: None,
            has_worked: false,
            has_stood_by: false,
            is_anothers: false,
        })
    }

    pub fn turn(&mut self, now: Instant) -> LeaseRole {
        if let Ok(answer) = self.answers.try_recv() {
            self.hear(now, answer);
        }
        if let Some(request) = self.lease.poll(now) {
            // One is out at a time, so there is room.
            let _ = self.requests.try_send(request);
        }
        self.lease.role(now)
    }

    /// Whether the last request failed, so that a standby could not take over.
    pub fn is_failing(&self) -> bool {
        self.trouble.is_some()
    }

    /// A mistake in the config, which ends the daemon.
    pub fn take_mistake(&mut self) -> Option<StoreError> {
        let is_mistake = self.is_mistake(self.trouble.as_ref()?);
        self.trouble.take_if(|_| is_mistake)
    }

    fn hear(&mut self, now: Instant, answer: Result<Answer, StoreError>) {
        let heard = *answer.as_ref().unwrap_or(&Answer::Failed);
        self.lease.answer(now, heard);
        self.is_anothers = heard == Answer::Held;
        self.has_stood_by |= self.is_anothers;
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
                let is_news = self.trouble.as_ref().map(is_refusal) != Some(is_refusal(&error));
                match is_news && !self.is_mistake(&error) {
                    true if is_refusal(&error) => tracing::error!(
                        %error,
                        "this daemon cannot log in, and cannot run the world until it can"
                    ),
                    true => tracing::warn!(%error, "waiting for the database"),
                    false => {}
                }
                self.trouble = Some(error);
            }
        }
    }

    /// Once it has worked, a refused login is an outage.
    fn is_mistake(&self, error: &StoreError) -> bool {
        matches!(error.fault, Fault::OtherSecret) || !self.has_worked && is_refusal(error)
    }

    /// Lets go of the lease, once no request is out. Returns true when all that is done.
    pub fn release(&mut self, now: Instant) -> bool {
        if let Ok(answer) = self.answers.try_recv() {
            self.hear(now, answer);
        }
        if let Some(request) = self.lease.hand_over(now) {
            tracing::info!("releasing the lease");
            let _ = self.requests.try_send(request);
        }
        self.lease.deadline().is_some()
    }

    /// Blocks until that is done, or for too long. The request that is out may be one that takes it.
    pub fn finish(mut self) {
        let until = Instant::now() + RELEASE_PATIENCE;
        while !self.release(Instant::now()) {
            let left = until.saturating_duration_since(Instant::now());
            let Ok(answer) = self.answers.recv_timeout(left) else {
                return;
            };
            self.hear(Instant::now(), answer);
        }
    }
}

pub fn is_refusal(error: &StoreError) -> bool {
    matches!(error.fault, Fault::Unusable(_))
}
