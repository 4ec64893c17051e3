//! One thread's part of a frame's snapshots.
//!
//! It changes only its own clients, its encoder and its buffer. So what a client is sent does not
//! depend on which thread serves it.

use super::Settings;
use super::connection::ClientConnection;
use super::snapshots::SnapshotBuffer;
use crate::model::prefetch;
use crate::replication::Encoder;
use crate::transport::{Endpoint, LinkId};
use crate::wire::Refusal;
use crate::world::Entities;

/// The least work for a thread, in entities in view.
pub(super) const GRAIN: usize = 16_000;

/// What all threads read.
pub(super) struct Serving<'a> {
    pub entities: &'a Entities,
    pub settings: &'a Settings,
    pub endpoint: &'a Endpoint,
    pub far_interval: u32,
}

/// A client, in the order of serving.
pub(super) struct Queued<'a> {
    pub place: u64,
    pub link: LinkId,
    /// In the unit of [`GRAIN`].
    pub work: usize,
    pub connection: &'a mut ClientConnection,
}

#[derive(Default)]
pub(super) struct Served {
    pub updates: u64,
    /// The links to close.
    pub stalled: Vec<(LinkId, Refusal)>,
}

impl<'a> Queued<'a> {
    pub fn new(link: LinkId, connection: &'a mut ClientConnection) -> Self {
        Self {
            place: connection.place,
            link,
            work: connection.work,
            connection,
        }
    }
}

impl Serving<'_> {
    pub fn serve(
        &self,
        clients: &mut [Queued<'_>],
        encoder: &mut Encoder,
        out: &mut SnapshotBuffer,
    ) -> Served {
        let (entities, mut served) = (self.entities, Served::default());
        for at in 0..clients.len() {
            if let Some(client) = clients.get(at + 3) {
                prefetch(&*client.connection);
                self.endpoint.prefetch_link(client.link);
            }
            let ahead = |by: usize| clients.get(at + by).map(|client| &*client.connection);
            ahead(2).inspect(|connection| connection.prefetch(entities));
            ahead(1).inspect(|connection| connection.view.prefetch_further(entities));
            let client = &mut clients[at];
            let connection = &mut *client.connection;
            connection.view.set_far_interval(self.far_interval);
            match connection.serve(entities, self.settings, encoder, (self.endpoint, out)) {
                Ok(updates) => served.updates += updates as u64,
                Err(refusal) => served.stalled.push((client.link, refusal)),
            }
        }
        served
    }
}
