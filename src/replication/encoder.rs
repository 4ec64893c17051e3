//! Builds one client's snapshots for one frame, from as much of what it lacks as fits its budget.

use std::sync::Arc;

use super::crowd::{Crowd, PageCache};
use super::details::put_details;
use super::focus::FocusQuery;
use super::packer::Packer;
use super::pending::{PendingUpdate, PendingUpdates};
use super::traffic::{Meter, Part};
use super::view::{Phase, View};
use crate::model::{EntityId, Rect, Spot, TileKey};
use crate::wire::snapshot::{Inputs, MAX_OVERHEAD, MAX_STEP_BYTES, Step, Stride, Writer};
use crate::world::{Entities, Slot};

/// Datagrams in one frame. More would outrun the acks that an input packet has room for.
const MAX_DATAGRAMS: usize = 16;
/// How long a client may go without acknowledging any more of its first view.
const FIRST_VIEW_SECONDS: u64 = 10;
/// In a crowd it also has so many periods, as what is lost of the far level waits for its turn.
const FIRST_VIEW_TURNS: u64 = 8;

/// A client, as of this frame.
#[derive(Clone, Copy, Debug)]
pub struct Viewer<'a> {
    /// `None` for a spectator, who sees nothing.
    pub avatar: Option<Slot>,
    /// What the avatar drives.
    pub vehicle: Option<Slot>,
    pub groups: &'a [Arc<str>],
    /// In the avatar's space.
    pub focus: Option<Rect>,
    /// In view wherever they are in that space, globals too.
    pub relevant: &'a [EntityId],
    pub inputs: Inputs,
    /// Bytes for this frame, and the ticks that they are for.
    pub budget: usize,
    pub interval: u32,
    /// Whether its reliable stream has room for an entity that no datagram can hold.
    pub can_stream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Datagram,
    Stream,
}

/// Serve clients in the order of this, and each finds in the cache much of what it needs.
pub fn serving_key(entities: &Entities, avatar: Slot) -> u64 {
    // In a crowd, a client's nearest are a small part of its tile.
    let shift = entities.tiles().side().ilog2().saturating_sub(3);
    entities
        .table()
        .row(avatar)
        .spot()
        .map_or(0, |Spot { space, point }| {
            let (x, y) = (point.x >> shift, point.y >> shift);
            u64::from(space.0) << 46 ^ TileKey { space, x, y }.z_order()
        })
}

/// Scratch space that serves one client after another. It shares no cache line with another
/// thread's.
#[derive(Debug)]
#[repr(align(128))]
pub struct Encoder {
    datagram_bytes: usize,
    query: FocusQuery,
    pending: PendingUpdates,
    details: Vec<u8>,
    pages: PageCache,
    writer: Writer,
    out: Vec<u8>,
    meter: Meter,
}

impl Encoder {
    pub fn new(datagram_bytes: usize) -> Self {
        Self {
            datagram_bytes,
            query: FocusQuery::default(),
            pending: PendingUpdates::default(),
            details: Vec::new(),
            pages: PageCache::default(),
            writer: Writer::default(),
            out: Vec::new(),
            meter: Meter::default(),
        }
    }

    /// For the clients that follow.
    pub fn set_datagram_bytes(&mut self, bytes: usize) {
        self.datagram_bytes = bytes;
    }

    /// Has the next client's bytes counted so many times, or with 0 not at all.
    pub fn measure_next(&mut self, weight: u64) {
        self.meter.weight = weight;
    }

    /// What was counted since the last call.
    pub fn take_traffic(&mut self) -> Vec<(Part, u64)> {
        self.meter.traffic.take()
    }

    /// Call it right after [`Crowd::refresh`]. Returns how many entities it carried.
    pub fn serve(
        &mut self,
        (entities, crowd): (&Entities, &Crowd),
        view: &mut View,
        viewer: &Viewer<'_>,
        emit: impl FnMut(Carrier, &[u8]),
    ) -> usize {
        let frame = entities.published();
        let second = u64::from(entities.rules().tick_hz);
        let is_silent = view
            .unheard_since
            .is_some_and(|since| frame.since(since) > 2 * second);
        let budget = viewer.budget.min(MAX_DATAGRAMS * self.datagram_bytes) as i64;
        // A client that acknowledges nothing gets only its avatar, until it does.
        let ceiling = if is_silent { 0 } else { budget };
        view.credit = (view.credit + budget).min(ceiling);

        view.settle_acknowledged();
        (self.pending).list((entities, crowd), view, viewer, &mut self.query);
        view.levels.pages.reserve(&mut view.credit);
        let awaits_census = view.is_crowded() && self.query.crowded.is_none();
        if viewer.focus.is_some() && !awaits_census {
            view.follow_first_view(
                frame,
                FIRST_VIEW_SECONDS * second + FIRST_VIEW_TURNS * (view.levels.period() - 1),
            );
        }
        if self.all_fit(entities, view, viewer) {
            // A frame that passes over far entities says nothing of how long those have waited.
            if !self.query.is_thinned {
                view.caught_up = frame;
            }
        } else {
            self.pending.merge();
            self.rank(entities, view, viewer);
            let (taken, _) = self.fill(entities, view, viewer);
            self.pending.other.truncate(taken);
            self.pending
                .other
                .sort_unstable_by_key(|update| update.seat);
        }
        self.write((entities, crowd), view, viewer, emit)
    }

    fn all_fit(&mut self, entities: &Entities, view: &View, viewer: &Viewer<'_>) -> bool {
        let (taken, bits) = self.fill(entities, view, viewer);
        let moves = self.pending.fast_path.moves();
        let fit = |more: usize| more == 0 || ((bits + more) / 8) as i64 <= view.credit;
        let exact = || moves.iter().map(|it| cost(it.stride.need().width, 0)).sum();
        taken == self.pending.other.len()
            && (fit(moves.len() * cost(Stride::MAX_WIDTH, 0)) || fit(exact()))
    }

    /// Encodes the details of the other updates in their order. Returns how many the credit covers,
    /// and about how many bits they take.
    fn fill(&mut self, entities: &Entities, view: &View, viewer: &Viewer<'_>) -> (usize, usize) {
        self.details.clear();
        let mut bits = 8 * MAX_OVERHEAD;
        let seat = |update: &PendingUpdate| &view.seats[usize::from(update.seat)];
        let own = 1 + usize::from(viewer.vehicle.is_some());
        for (taken, update) in self.pending.other.iter_mut().enumerate() {
            let mut size = 0;
            update.details = (0, 0);
            if !matches!(update.step, Step::Update { detail: false, .. }) {
                let start = self.details.len();
                put_details(entities, seat(update), viewer, update, &mut self.details);
                size = self.details.len() - start;
                update.details = (start as u32, self.details.len() as u32);
            }
            bits += cost(update.mode.width, size) + update.nudges.bit_len();
            // The first may overdraw, or an entity above the budget would never arrive.
            let first = taken <= own && view.credit > 0;
            if (bits / 8) as i64 > view.credit && !first && !seat(update).own {
                return (taken, bits);
            }
        }
        (self.pending.other.len(), bits)
    }

    /// Puts first what is near, has waited long, and is of an important class.
    fn rank(&mut self, entities: &Entities, view: &View, viewer: &Viewer<'_>) {
        let (table, frame) = (entities.table(), entities.published());
        let eye = viewer
            .avatar
            .map(|avatar| table.row(avatar).point)
            .unwrap_or_default();
        let side = viewer
            .focus
            .map_or(1, |focus| focus.max[0].saturating_sub(focus.min[0]));
        let near = (side as f32 / 16.0).max(1.0);
        self.pending.other.retain_mut(|update| {
            let seat = &view.seats[usize::from(update.seat)];
            let since = seat.waiting_since.max(seat.baseline).max(view.caught_up);
            let (row, waited) = (table.row(seat.slot), frame.since(since));
            let away = row.point.wrapping_sub(eye);
            let distance = away.x.unsigned_abs().max(away.y.unsigned_abs()) as f32;
            let class = entities
                .schema()
                .class(row.class)
                .map_or(1.0, |class| class.priority);
            update.urgency = match update.step {
                _ if seat.own => f32::INFINITY,
                Step::Leave | Step::Yield | Step::Destroy => f32::MAX,
                _ => (waited + 1) as f32 * class.max(1e-3) / (1.0 + distance / near),
            };
            // With bytes short, what is on its way is not sent again before its ack is due.
            let repeated = seat.sent && seat.phase != Phase::Present && waited <= view.round_trip;
            seat.own || !repeated
        });
        let by_urgency = |a: &PendingUpdate, b: &PendingUpdate| {
            b.urgency.total_cmp(&a.urgency).then(a.seat.cmp(&b.seat))
        };
        // Each takes a byte at least.
        let most = view.credit.max(2) as usize;
        if most < self.pending.other.len() {
            self.pending.other.select_nth_unstable_by(most, by_urgency);
            self.pending.other.truncate(most);
        }
        self.pending.other.sort_unstable_by(by_urgency);
    }

    fn write(
        &mut self,
        (entities, crowd): (&Entities, &Crowd),
        view: &mut View,
        viewer: &Viewer<'_>,
        emit: impl FnMut(Carrier, &[u8]),
    ) -> usize {
        let room = self.datagram_bytes - MAX_OVERHEAD - MAX_STEP_BYTES;
        let size = |update: &PendingUpdate| (update.details.1 - update.details.0) as usize;
        let driven = view.rights.seats.map(|seats| seats.driven);
        let is_current = driven.map_or(viewer.avatar.is_none(), |driven| {
            let update = self
                .pending
                .other
                .binary_search_by_key(&driven, |update| update.seat);
            let is_large = update.is_ok_and(|at| size(&self.pending.other[at]) > room);
            !is_large && view.seats[usize::from(driven)].phase != Phase::Streaming
        });
        let mut meter = Some(&mut self.meter).filter(|meter| meter.weight > 0);
        if let Some(meter) = &mut meter {
            meter.add_seats(entities, (view, viewer), (&self.pending, room));
        }
        let mut packer = Packer {
            sent: view.begin_snapshot(entities.published()),
            view,
            viewer,
            writer: &mut self.writer,
            out: &mut self.out,
            emit,
            room,
            inputs: is_current.then_some(viewer.inputs),
            carried: 0,
            bytes: 0,
            meter,
        };
        let mut moves = self.pending.fast_path.moves();
        for update in &self.pending.other {
            let before = moves.partition_point(|moves| moves.stride.seat < update.seat);
            packer.put_moves(&moves[..before]);
            moves = &moves[before..];
            let (start, end) = update.details;
            packer.put(update, &self.details[start as usize..end as usize]);
        }
        packer.put_moves(moves);
        if !packer.view.levels.pages.is_empty() {
            let mut pages = std::mem::take(&mut packer.view.levels.pages);
            let turns = (self.query.kept, packer.view.levels.period());
            pages.send((entities, crowd, &mut self.pages), turns, &mut packer);
            packer.view.levels.pages = pages;
        }
        packer.finish()
    }
}

/// About the bits that an update takes, with its share of skips and of the datagrams' headers.
#[inline]
fn cost(width: u32, details: usize) -> usize {
    8 + 3 * width as usize + 8 * details + details / 3
}
