//! A daemon on a store that it shares: the standby, then the active one, and so on.
//!
//! A standby holds no world, and its UDP ports answer nothing. It loads the world only once it has
//! the lease, and drops it unsaved when another has taken that.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::leasing::{Leasing, is_refusal};
use super::saving::Saving;
use super::systems::open_world;
use super::ticker::{Ending, Inbox, TickIo, Ticker};
use super::{StartError, spawn};
use crate::admin::Query;
use crate::daemon::lease::LeaseRole;
use crate::daemon::report::Report;
use crate::daemon::{Daemon, Settings};
use crate::store::{Database, Fault, Postgres, Store, StoreError, Writer};
use crate::transport::Secret;

/// How often a standby looks at its lease and its loading.
const POLL: Duration = Duration::from_millis(10);
/// The pause before a load that failed is tried again.
const RETRY: Duration = Duration::from_millis(250);

type Loading = JoinHandle<Result<(Daemon, Saving), StartError>>;

pub struct Standby {
    pub database: Database,
    pub leasing: Leasing,
    /// As last reloaded.
    pub settings: Arc<Mutex<Settings>>,
    pub secret: Secret,
}

impl Standby {
    /// Runs until the tasks end, or the store proves to be of no use.
    pub async fn run(mut self, io: TickIo, mut inbox: Inbox) -> Result<(), StartError> {
        let outcome = self.take_turns(io, &mut inbox).await;
        self.leasing.release();
        outcome
    }

    async fn take_turns(&mut self, mut io: TickIo, inbox: &mut Inbox) -> Result<(), StartError> {
        while let Some((mut daemon, saving)) = self.wait(&io, inbox).await? {
            daemon.reconfigure(self.settings());
            tracing::info!(term = daemon.term(), "this daemon is now the active one");
            let mut ticker = Ticker::new(daemon, saving, io);
            if let Ending::Stopped(saved) = ticker.run(inbox, Some(&mut self.leasing)).await {
                return Ok(saved?);
            }
            tracing::warn!("the lease is lost, so this daemon drops its world and is the standby");
            io = ticker.retire();
        }
        Ok(())
    }

    /// Gives the world once this daemon may serve it, or `None` if it is to stop.
    async fn wait(
        &mut self,
        io: &TickIo,
        inbox: &mut Inbox,
    ) -> Result<Option<(Daemon, Saving)>, StartError> {
        let (mut loading, mut failed) = (None::<Loading>, None::<Instant>);
        loop {
            let role = self.leasing.turn(Instant::now());
            if let Some(mistake) = self.leasing.take_mistake() {
                return Err(mistake.into());
            }
            match role {
                // What an earlier term's load may still write is fenced.
                LeaseRole::Standby => {
                    loading = None;
                    io.discard_datagrams();
                }
                LeaseRole::Active(term)
                    if loading.is_none() && failed.is_none_or(|at| at.elapsed() > RETRY) =>
                {
                    loading = Some(self.load(term)?);
                }
                LeaseRole::Active(_) | LeaseRole::Paused(_) => {}
            }
            match loading.take_if(|it| it.is_finished()).map(Loading::join) {
                Some(Ok(Err(StartError::Store(error)))) if may_pass(&error) => {
                    if failed.is_none() {
                        tracing::warn!(%error, "the world cannot be opened yet");
                    }
                    failed = Some(Instant::now());
                }
                // The credentials have changed since it took the lease. Another daemon may have
                // the new ones.
                Some(Ok(Err(StartError::Store(error))))
                    if self.leasing.has_stood_by && is_refusal(&error) =>
                {
                    tracing::error!(%error, "the world cannot be opened, so the lease is let go");
                    self.leasing.lease.resign();
                }
                Some(Ok(loaded)) => return loaded.map(Some),
                Some(Err(_)) => return Err(StartError::Other("an internal error".into())),
                None => {}
            }
            tokio::select! {
                () = tokio::time::sleep(POLL) => {}
                Some(query) = inbox.queries.recv() => self.answer(query),
                task = inbox.tasks.recv() => if task.is_none() {
                    return Ok(None);
                },
            }
        }
    }

    /// Reads the last checkpoint and saves the new term, on a thread.
    fn load(&self, term: u64) -> Result<Loading, StartError> {
        let mut store = Postgres::new(&self.database, term);
        let (settings, secret) = (self.settings(), self.secret.clone());
        let loading = spawn("load", move || {
            let mut daemon = open_world(&mut store, settings, secret)?;
            store.save(&daemon.checkpoint(Instant::now()))?;
            daemon.checkpoint_saved(Instant::now());
            Ok((daemon, Saving::new(Writer::spawn(Box::new(store))?)))
        });
        Ok(loading?)
    }

    /// Any other query's reply is dropped, which its caller takes for "unavailable".
    fn answer(&self, query: Query) {
        if let Query::Report(reply) = query {
            let mut report = Report::default();
            report.status.role = "standby".into();
            // It has no clock, and a 0 would read as one that overload has stopped.
            report.status.time_rate = 1.0;
            report.is_standby_blocked = self.leasing.is_failing();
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
