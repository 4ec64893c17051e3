//! The way to the tick thread. Each kind of query has its own line, and each line but those
//! of letters and edits has one query out at a time. So a probe is behind only a few queries, whatever crowd is
//! waiting.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::pacing::{Line, SharedLine};
use super::problem::Problem;
use super::{Context, Limits, Mark, Query};
use crate::daemon::report::Report;

/// Letters are cheap and many, so several are out at a time.
const LETTERS_AT_ONCE: usize = 32;
/// An edit waits for a node, and must not hold up the others meanwhile.
const EDITS_AT_ONCE: usize = 32;

/// What all requests share.
pub struct ApiState {
    pub context: Context,
    pub limits: Limits,
    /// Whether only this machine can reach the listener.
    pub loopback: bool,
    pub dumps: Arc<Semaphore>,
    reports: SharedLine<Result<Arc<Report>, Problem>>,
    scrapes: SharedLine<Result<Bytes, Problem>>,
    world: Line,
    map: Line,
    lists: Line,
    marks: SharedLine<Result<Mark, Problem>>,
    letters: Semaphore,
    edits: Semaphore,
    searches: Line,
    others: Line,
}

impl ApiState {
    pub fn new(context: Context, limits: Limits, loopback: bool) -> Arc<Self> {
        Arc::new(Self {
            context,
            limits,
            loopback,
            dumps: Arc::new(Semaphore::new(limits.dumps)),
            reports: SharedLine::new(limits.query_gap),
            scrapes: SharedLine::new(limits.list_gap),
            world: Line::new(limits.world_gap),
            map: Line::new(limits.map_gap),
            lists: Line::new(limits.list_gap),
            marks: SharedLine::new(limits.query_gap),
            letters: Semaphore::new(LETTERS_AT_ONCE),
            edits: Semaphore::new(EDITS_AT_ONCE),
            searches: Line::new(limits.query_gap),
            others: Line::new(limits.query_gap),
        })
    }

    pub async fn report(&self) -> Result<Arc<Report>, Problem> {
        let fetch = async {
            let (reply, answer) = oneshot::channel();
            let report = self.exchange(Query::Report(reply), answer).await;
            report.map(Arc::new)
        };
        self.in_time(self.reports.run(fetch)).await
    }

    /// Names the world as it is now, and has that saved soon.
    pub async fn mark(&self) -> Result<Mark, Problem> {
        let (reply, answer) = oneshot::channel();
        let fetch = self.exchange(Query::Mark(reply), answer);
        self.in_time(self.marks.run(fetch)).await
    }

    /// The body of `/metrics`.
    pub async fn scrape(&self) -> Result<Bytes, Problem> {
        let render = async {
            let report = self.report().await?;
            Ok(self.context.metrics.render(&report).into())
        };
        self.in_time(self.scrapes.run(render)).await
    }

    pub async fn ask<T>(
        &self,
        query: impl FnOnce(oneshot::Sender<T>) -> Query,
    ) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        let query = query(reply);
        let line = match query {
            Query::World(_) | Query::Backup(_) => &self.world,
            Query::Map { .. } => &self.map,
            Query::Cells(..)
            | Query::Spaces { .. }
            | Query::Players { .. }
            | Query::Events(..)
            | Query::Schema(_)
            | Query::Quarantine(_) => &self.lists,
            Query::Search(..) => &self.searches,
            Query::Post { .. } | Query::Edit(..) => {
                let _turn = match query {
                    Query::Edit(..) => self.edits.acquire().await,
                    _ => self.letters.acquire().await,
                };
                return self.in_time(self.exchange(query, answer)).await;
            }
            Query::Handover(_) => return self.exchange(query, answer).await,
            _ => &self.others,
        };
        line.run(self.in_time(self.exchange(query, answer))).await
    }

    async fn exchange<T>(&self, query: Query, answer: oneshot::Receiver<T>) -> Result<T, Problem> {
        // A query that cannot be sent is dropped, and its reply with it.
        let _ = self.context.queries.send(query).await;
        answer.await.map_err(|_| Problem::no_world())
    }

    async fn in_time<T>(
        &self,
        answer: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let answered = timeout(self.limits.answer, answer).await;
        answered.map_err(|_| {
            Problem::unavailable("the daemon's tick thread does not answer, or waits for its store")
        })?
    }
}
