//! One thread's part of a frame's snapshots.
//!
//! It changes only its own clients, its encoder and its buffer. So what a client is sent does not
//! depend on which thread serves it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::connection::ClientConnection;
use super::snapshots::SnapshotBuffer;
use super::{ClientLinks, Overload, Settings};
use crate::model::prefetch;
use crate::replication::{Crowd, Encoder};
use crate::transport::LinkId;
use crate::wire::Refusal;
use crate::world::Entities;

/// The least work for a thread, in entities in view.
pub(super) const GRAIN: usize = 16_000;

/// About so many clients of each frame have their bytes measured.
pub(super) const SAMPLES: usize = 2;

/// What all threads read.
pub(super) struct Serving<'a> {
    pub entities: &'a Entities,
    pub crowd: &'a Crowd,
    pub settings: &'a Settings,
    pub links: &'a ClientLinks,
    pub overload: &'a Overload,
    /// The bytes of one client in so many are measured.
    pub sampling: u64,
}

/// A client, in the order of serving.
pub(super) struct Queued<'a> {
    pub place: u64,
    pub link: LinkId,
    /// In the unit of [`GRAIN`].
    pub work: usize,
    pub is_crowded: bool,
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
            is_crowded: connection.is_crowded,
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
                self.links.udp.prefetch_link(client.link);
            }
            let ahead = |by: usize| clients.get(at + by).map(|client| &*client.connection);
            ahead(2).inspect(|connection| connection.prefetch(entities));
            ahead(1).inspect(|connection| connection.view.prefetch_further(entities));
            let client = &mut clients[at];
            // A hash, so that the sample follows no rhythm of the game's or of a client's.
            let lot = FxBuildHasher.hash_one((entities.published(), client.link));
            encoder.measure_next(self.sampling * u64::from(lot % self.sampling == 0));
            match client.connection.serve(self, encoder, out) {
                Ok(updates) => served.updates += updates as u64,
                Err(refusal) => served.stalled.push((client.link, refusal)),
            }
        }
        served
    }
}
