//! Which connections are open, and which are busy with a request.
//!
//! Fewer may be busy than may be open. So there is always a connection that can be closed for a
//! newcomer, and a probe never waits to be accepted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::oneshot;

use super::Limits;

/// Each kind of request has its own limit, so that a crowd of one kind displaces no other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RequestKind {
    Api,
    /// With its path.
    Probe(&'static str),
}

/// Clones share one table.
#[derive(Clone)]
pub struct Occupancy(Arc<Mutex<Table>>);

struct Table {
    limits: Limits,
    rows: HashMap<u64, Row>,
    last_id: u64,
    requests: HashMap<RequestKind, usize>,
}

struct Row {
    last_used: Instant,
    requests: usize,
    /// Dropping it closes the connection.
    _open: oneshot::Sender<()>,
}

impl Occupancy {
    pub fn new(limits: Limits) -> Self {
        Self(Arc::new(Mutex::new(Table {
            limits,
            rows: HashMap::new(),
            last_id: 0,
            requests: HashMap::new(),
        })))
    }

    /// Enters a new connection, which is to be closed when the receiver resolves.
    pub fn open(&self) -> (OpenConnection, oneshot::Receiver<()>) {
        let mut table = self.lock();
        if table.rows.len() >= table.limits.connections {
            table.evict();
        }
        table.last_id += 1;
        let (id, (open, evicted)) = (table.last_id, oneshot::channel());
        let row = Row {
            last_used: Instant::now(),
            requests: 0,
            _open: open,
        };
        table.rows.insert(id, row);
        let occupancy = self.clone();
        (OpenConnection { occupancy, id }, evicted)
    }

    /// Closes the connection that has been idle longest. Returns false if none is idle.
    pub fn evict(&self) -> bool {
        self.lock().evict()
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn evict(&mut self) -> bool {
        let idle = self.rows.iter().filter(|(_, row)| row.requests == 0);
        let oldest = idle.map(|(id, row)| (row.last_used, *id)).min();
        oldest.is_some_and(|(_, id)| self.rows.remove(&id).is_some())
    }

    fn touch(&mut self, id: u64) -> Option<&mut Row> {
        let row = self.rows.get_mut(&id)?;
        row.last_used = Instant::now();
        Some(row)
    }
}

pub struct OpenConnection {
    occupancy: Occupancy,
    id: u64,
}

impl OpenConnection {
    /// `None` if too many of that kind are in progress.
    pub fn begin_request(&self, kind: RequestKind) -> Option<RequestInProgress> {
        let mut table = self.occupancy.lock();
        let limit = match kind {
            RequestKind::Api => table.limits.requests,
            RequestKind::Probe(_) => table.limits.probes,
        };
        let has_room = *table.requests.entry(kind).or_default() < limit;
        let row = table.touch(self.id).filter(|_| has_room)?;
        row.requests += 1;
        *table.requests.entry(kind).or_default() += 1;
        Some(RequestInProgress {
            occupancy: self.occupancy.clone(),
            id: self.id,
            kind,
        })
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.occupancy.lock().rows.remove(&self.id);
    }
}

/// Its connection is not evicted until this is dropped.
pub struct RequestInProgress {
    occupancy: Occupancy,
    id: u64,
    kind: RequestKind,
}

impl Drop for RequestInProgress {
    fn drop(&mut self) {
        let mut table = self.occupancy.lock();
        *table.requests.entry(self.kind).or_default() -= 1;
        if let Some(row) = table.touch(self.id) {
            row.requests -= 1;
        }
    }
}
