//! A daemon on a store that it shares: the standby, then the active one, and so on.
//!
//! A standby follows the journal, and its UDP ports answer nothing. It opens its copy of the world
//! once it has the lease, and drops that unsaved when another has taken the lease.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::StartError;
use super::following::Following;
use super::leasing::{Leasing, is_refusal};
use super::saving::Saving;
use super::systems::Opening;
use super::ticker::{Ending, HandoverReply, Inbox, TickIo, Ticker};
use crate::admin::Query;
use crate::daemon::lease::LeaseRole;
use crate::daemon::report::Report;
use crate::daemon::{Daemon, Settings};
use crate::store::{Database, Fault, Retention, StoreError};
use crate::transport::Secret;

/// How often a standby looks for an answer about its lease, and then at the world that it is opening.
const POLL: Duration = Duration::from_millis(4);
const OPENING_POLL: Duration = Duration::from_millis(1);
/// The pause before an opening that failed is tried again.
const RETRY: Duration = Duration::from_millis(250);

pub struct Standby {
    pub database: Database,
    pub leasing: Leasing,
    /// As last reloaded.
    pub settings: Arc<Mutex<Settings>>,
    pub retention: Retention,
    pub secret: Secret,
}

impl Standby {
    /// Runs until the tasks end, or the store proves to be of no use.
    pub async fn run(mut self, io: TickIo, mut inbox: Inbox) -> Result<(), StartError> {
        let outcome = Box::pin(self.take_turns(io, &mut inbox)).await;
        self.leasing.finish();
        outcome
    }

    async fn take_turns(&mut self, mut io: TickIo, inbox: &mut Inbox) -> Result<(), StartError> {
        let mut handover = None;
        while let Some((mut daemon, saving)) = self.wait(&io, inbox, handover.take()).await? {
            daemon.reconfigure(self.settings());
            tracing::info!(term = daemon.term(), "this daemon is now the active one");
            let mut ticker = Ticker::new(daemon, saving, io);
            match ticker.run(inbox, Some(&mut self.leasing)).await {
                Ending::Stopped(saved) => return Ok(saved?),
                Ending::Deposed => tracing::warn!(
                    "the lease is lost, so this daemon drops its world and is the standby"
                ),
                Ending::HandedOver(reply) => {
                    tracing::info!("the world is handed over, so this daemon is the standby");
                    handover = Some(reply);
                }
            }
            io = ticker.retire();
        }
        Ok(())
    }

    /// Gives the world once this daemon may serve it, or `None` if it is to stop.
    async fn wait(
        &mut self,
        io: &TickIo,
        inbox: &mut Inbox,
        mut handover: Option<HandoverReply>,
    ) -> Result<Option<(Daemon, Saving)>, StartError> {
        let mut following = Following::spawn(&self.database)?;
        let (mut is_opening, mut failed) = (false, None::<Instant>);
        loop {
            let role = self.leasing.turn(Instant::now());
            if let Some(mistake) = self.leasing.take_mistake() {
                return Err(mistake.into());
            }
            match role {
                LeaseRole::Standby => {
                    // What an earlier term's opening may still write is fenced.
                    if std::mem::take(&mut is_opening) {
                        following = Following::spawn(&self.database)?;
                    }
                    if let Some(reply) = handover.take_if(|_| self.leasing.is_anothers) {
                        _ = reply.send(Ok(()));
                    }
                    io.discard_datagrams();
                }
                LeaseRole::Active(term)
                    if !is_opening && failed.is_none_or(|at| at.elapsed() > RETRY) =>
                {
                    let why = "no standby took the lease, so the world stays with this daemon";
                    handover.take().map(|reply| reply.send(Err(why.into())));
                    following.open(term, self.opening());
                    is_opening = true;
                }
                LeaseRole::Active(_) | LeaseRole::Paused(_) => {}
            }
            if following.is_finished() {
                match following.join() {
                    Err(StartError::Store(error)) if may_pass(&error) => {
                        if failed.replace(Instant::now()).is_none() {
                            tracing::warn!(%error, "the world cannot be opened yet");
                        }
                    }
                    // The credentials have changed since it took the lease. Another daemon may
                    // have the new ones.
                    Err(StartError::Store(error))
                        if self.leasing.has_stood_by && is_refusal(&error) =>
                    {
                        tracing::error!(%error, "the world cannot be opened, so the lease is let go");
                        self.leasing.lease.resign();
                    }
                    opened => return opened.map(Some),
                }
                (following, is_opening) = (Following::spawn(&self.database)?, false);
            }
            tokio::select! {
                () = tokio::time::sleep(if is_opening { OPENING_POLL } else { POLL }) => {}
                Some(query) = inbox.queries.recv() => self.answer(query, &following),
                task = inbox.tasks.recv() => if task.is_none() {
                    return Ok(None);
                },
            }
        }
    }

    fn opening(&self) -> Opening {
        Opening {
            settings: self.settings(),
            retention: self.retention,
            secret: self.secret.clone(),
        }
    }

    /// Any other query's reply is dropped, which its caller takes for "unavailable".
    fn answer(&self, query: Query, following: &Following) {
        if let Query::Report(reply) = query {
            let mut report = Report::default();
            report.status.role = "standby".into();
            // It has no clock, and a 0 would read as one that overload has stopped.
            report.status.time_rate = 1.0;
            report.is_standby_blocked = self.leasing.is_failing() || following.is_failing();
            report.versions = self.settings().clients.versions;
            drop(reply.send(report));
        }
    }

    fn settings(&self) -> Settings {
        let settings = self.settings.lock();
        settings.unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn may_pass(error: &StoreError) -> bool {
    use Fault::{Damaged, Newer, Unusable};
    !matches!(error.fault, Damaged(_) | Newer(_) | Unusable(_))
}
