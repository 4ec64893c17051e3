//! What one client holds, as far as it has acknowledged.
//!
//! Each entity has a seat with a baseline of its own: the last acknowledged frame that carried
//! it. A seat is given to another entity only once the client has acknowledged that it is empty.

use std::collections::VecDeque;

use super::candidates::CandidateCache;
use super::crowd::PageId;
use super::levels::Levels;
use super::near::Near;
use super::{Crowd, SlotSet};
use crate::model::limits::MAX_VIEW;
use crate::model::{Tick, prefetch, prefetch_at};
use crate::wire::client::InputPacket;
use crate::world::{Entities, Row, Slot};

/// Snapshots that wait for an ack; past it the oldest counts as lost.
const MAX_IN_FLIGHT: usize = 128;
/// How many seats take about as long as a miss.
pub(super) const ROWS_AHEAD: usize = 24;
/// More would push each other out of the cache.
const PREFETCHED_SEATS: usize = 448;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Empty,
    /// It is sent whole until that is acknowledged.
    Entering,
    Present,
    /// It is on the reliable stream, and nothing more is sent until that has arrived.
    Streaming,
    Leaving,
    /// It leaves its seat and not the view, as a page has it.
    Yielding,
    Destroyed,
}

/// The readings of a row's odometers at some frame.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(2))]
pub(super) struct Reading {
    pub odometer: u32,
    pub climbs: u16,
}

impl From<&Row> for Reading {
    #[inline]
    fn from(row: &Row) -> Self {
        Self {
            odometer: row.odometer,
            climbs: row.climbs,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seat {
    pub slot: Slot,
    /// Where its row last was.
    pub row_hint: u32,
    pub generation: u16,
    pub phase: Phase,
    /// Snapshots before this one were about another phase, and their acks mean nothing.
    pub first_snapshot: u64,
    pub baseline: Tick,
    pub reading: Reading,
    /// When it was seated, or last sent with bytes short. A later baseline, or the view's
    /// `caught_up`, says that it has waited less.
    pub waiting_since: Tick,
    /// Whether it has been sent in this phase.
    pub sent: bool,
    /// Whether it is part of the first view or of a crowd's round, and has not been acknowledged.
    awaited: bool,
    /// Whether it has gone out of focus while on the stream.
    pub strayed: bool,
    /// Whether it is the client's avatar or what that drives. It is in every frame.
    pub own: bool,
    /// Whether a crowded view has it in every frame, wherever it is.
    pub is_relevant: bool,
    /// Whether the client may see other fields of it than are on the stream.
    pub outdated: bool,
}

impl Seat {
    pub fn turn(&mut self, phase: Phase, next_snapshot: u64) {
        (self.phase, self.first_snapshot) = (phase, next_snapshot);
        (self.sent, self.strayed, self.outdated) = (false, false, false);
    }

    fn is_arriving(&self) -> bool {
        matches!(self.phase, Phase::Entering | Phase::Streaming)
    }

    pub fn await_if_entering(&mut self) {
        self.awaited = self.is_arriving();
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited && self.is_arriving()
    }

    /// A page brings no placement and no new class to an entity that has a seat.
    pub fn can_yield(&self, entities: &Entities) -> bool {
        let record = entities.table().record(self.slot);
        record.placed.max(record.reshaped) <= self.baseline
    }
}

#[derive(Debug, Default)]
pub(super) struct Sent {
    pub number: u64,
    pub frame: Tick,
    pub seats: Vec<(u16, Reading)>,
    pub pages: Vec<u16>,
    pub bytes: usize,
}

/// What an input packet has newly told of the line to its client.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delivery {
    /// That of its newest snapshot, unless that was acknowledged before.
    pub frame: Option<Tick>,
    /// In bytes.
    pub arrived: usize,
    pub lost: usize,
}

/// How far the client is with what was in its first focus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FirstView {
    /// It has had no focus yet.
    #[default]
    Unfocused,
    /// So many entities are not acknowledged, and have been since that frame.
    Loading(usize, Tick),
    Complete,
    Stalled,
}

#[derive(Debug, Default)]
pub struct View {
    pub(super) seats: Vec<Seat>,
    empty: Vec<u16>,
    pub(super) candidates: CandidateCache,
    pub(super) last_snapshot: u64,
    in_flight: VecDeque<Sent>,
    /// They wait for the next frame, which has the seats in the cache anyway.
    acknowledged: Vec<Sent>,
    /// At most one for each seat.
    streamed: VecDeque<Sent>,
    /// Acknowledged snapshots, whose lists are used again.
    spare: Vec<Sent>,
    /// How many frames the last ack took to come back.
    pub(super) round_trip: u64,
    /// The first frame that was sent after the last ack came.
    pub(super) unheard_since: Option<Tick>,
    /// The bytes that it may be sent. A large entity can overdraw it.
    pub(super) credit: i64,
    /// The last frame in which all that it lacked was looked at and sent.
    pub(super) caught_up: Tick,
    first_view: FirstView,
    /// The frame of its first focus.
    first_frame: Tick,
    pub(super) rights: super::rights::ViewerRights,
    pub(super) near: Near,
    pub(super) levels: Levels,
}

impl View {
    /// Has far entities looked at only once in so many frames, to save time under overload. Near
    /// is the middle of the focus, half as wide as it. 1 turns this off. A first view is never
    /// held back. In a crowd, all but the nearest wait so many times as long as usual.
    pub fn set_far_interval(&mut self, frames: u32) {
        self.near.set_far_interval(frames);
    }

    /// Such a view needs its focus among those of [`Crowd::refresh`].
    pub fn is_crowded(&self) -> bool {
        self.levels.is_crowded
    }

    /// About what a frame of it costs, in entities that it looks at.
    pub fn work(&self) -> usize {
        match self.is_crowded() {
            true => self.levels.work(self.seated()),
            false => self.seated(),
        }
    }

    /// How many seats are taken.
    pub(super) fn seated(&self) -> usize {
        self.seats.len() - self.empty.len()
    }

    /// From now on every entity in focus needs a seat.
    pub(super) fn leave_crowd(&mut self) {
        for seat in self
            .seats
            .iter_mut()
            .filter(|it| it.phase == Phase::Yielding)
        {
            seat.turn(Phase::Entering, self.last_snapshot + 1);
        }
    }

    pub(super) fn mark_seated(&self, entities: &Entities, seated: &mut SlotSet) {
        let table = entities.table();
        seated.reset(table.span());
        for seat in &self.seats {
            let row = || table.row_near(seat.slot, &mut { seat.row_hint });
            let is_seated = match seat.phase {
                Phase::Empty | Phase::Destroyed => false,
                // Only on the stream or in a crowd can a seat outlast its entity unnoticed.
                phase if phase == Phase::Streaming || self.is_crowded() => {
                    row().generation == seat.generation
                }
                _ => true,
            };
            if is_seated {
                seated.insert(seat.slot);
            }
        }
    }

    pub fn next_snapshot(&self) -> u64 {
        self.last_snapshot + 1
    }

    pub fn first_view(&self) -> FirstView {
        self.first_view
    }

    /// Call it in each frame that has a focus. It stalls after `patience` frames without progress.
    pub(super) fn follow_first_view(&mut self, frame: Tick, patience: u64) {
        let (before, since) = match self.first_view {
            FirstView::Unfocused => {
                self.seats.iter_mut().for_each(Seat::await_if_entering);
                self.first_frame = frame;
                (usize::MAX, frame)
            }
            FirstView::Loading(left, since) => (left, since),
            FirstView::Complete | FirstView::Stalled => return,
        };
        for seat in &mut self.seats {
            seat.awaited = seat.is_awaited();
        }
        let seats = self.seats.iter().filter(|seat| seat.awaited).count();
        self.first_view = match seats + self.levels.pages.behind(self.first_frame) {
            0 => FirstView::Complete,
            // While a large entity is being paid off, the wait is not the client's doing.
            left if left < before || (self.credit < 0 && self.unheard_since.is_none()) => {
                FirstView::Loading(left, frame)
            }
            _ if frame.since(since) > patience => FirstView::Stalled,
            left => FirstView::Loading(left, since),
        };
    }

    /// Whether it holds an entity, by its slot and generation, or did until that was destroyed.
    pub fn holds(&self, (entities, crowd): (&Entities, &Crowd), entity: (Slot, u16)) -> bool {
        let page = crowd.page_of(entity);
        let is_seated = self.held().any(|held| held == entity);
        (is_seated && self.may_know(entities, entity))
            || self.pages(crowd).any(|it| Some(it) == page)
    }

    /// The pages of the crowd by which it holds entities.
    pub(super) fn pages(&self, crowd: &Crowd) -> impl Iterator<Item = PageId> {
        self.levels.pages.pages(crowd).map(|it| it.0)
    }

    /// The slot and generation of each entity that has a seat and belongs in the view, or did until
    /// it was destroyed.
    pub fn held(&self) -> impl Iterator<Item = (Slot, u16)> {
        let held = self.seats.iter().filter(|seat| match seat.phase {
            Phase::Empty | Phase::Leaving => false,
            Phase::Streaming => !seat.strayed,
            Phase::Entering | Phase::Present | Phase::Yielding | Phase::Destroyed => true,
        });
        held.map(|seat| (seat.slot, seat.generation))
    }

    /// Seats an entity, unless the view is full.
    pub(super) fn seat(&mut self, slot: Slot, row: &Row, frame: Tick) -> Option<u16> {
        let index = self.empty.pop().or_else(|| {
            let index = (self.seats.len() < MAX_VIEW).then_some(self.seats.len() as u16)?;
            self.seats.push(Seat::default());
            Some(index)
        })?;
        let seat = &mut self.seats[usize::from(index)];
        (seat.slot, seat.generation, seat.waiting_since) = (slot, row.generation, frame);
        (seat.own, seat.is_relevant, seat.awaited) = (false, false, false);
        seat.turn(Phase::Entering, self.last_snapshot + 1);
        Some(index)
    }

    pub(super) fn begin_snapshot(&mut self, frame: Tick) -> Sent {
        Sent {
            frame,
            ..self.spare.pop().unwrap_or_default()
        }
    }

    /// Numbers a snapshot, and keeps what it carried until its ack comes.
    pub(super) fn record(&mut self, mut sent: Sent, streamed: bool) {
        self.last_snapshot += 1;
        sent.number = self.last_snapshot;
        self.unheard_since.get_or_insert(sent.frame);
        if streamed {
            self.streamed.push_back(sent);
        } else {
            if self.in_flight.len() == MAX_IN_FLIGHT {
                self.in_flight.pop_front();
            }
            self.in_flight.push_back(sent);
        }
    }

    /// Takes the acks of a client's datagram. `now` is the last frame.
    pub fn acknowledge(&mut self, input_packet: &InputPacket, now: Tick) -> Delivery {
        let mut delivery = Delivery::default();
        while let Some(sent) = self
            .in_flight
            .pop_front_if(|sent| sent.number <= input_packet.snapshot)
        {
            if input_packet.acknowledges(sent.number) {
                self.round_trip = now.since(sent.frame) + 1;
                self.unheard_since = None;
                delivery.frame = Some(sent.frame).filter(|_| sent.number == input_packet.snapshot);
                delivery.arrived += sent.bytes;
                self.acknowledged.push(sent);
            } else {
                delivery.lost += sent.bytes;
            }
        }
        delivery
    }

    /// Takes the ack of a snapshot that went on the stream.
    pub fn applied(&mut self, number: u64) {
        if let Some(sent) = self.streamed.pop_front_if(|sent| sent.number == number) {
            self.acknowledged.push(sent);
        }
    }

    /// Asks for what the next frame will read. Call it two views ahead of the one being served.
    pub fn prefetch(&self) {
        prefetch(&self.acknowledged[..]);
        prefetch(&self.spare[..]);
        prefetch_at(self.in_flight.as_slices().0.as_ptr_range().end);
        self.candidates.prefetch_list();
        prefetch(self.near.seats());
        self.levels.prefetch();
        prefetch(&self.seats[..self.seats.len().min(PREFETCHED_SEATS)]);
    }

    /// Asks for what that points to. Call it one view ahead.
    pub fn prefetch_further(&self, entities: &Entities) {
        (self.acknowledged.iter()).for_each(|sent| prefetch(&sent.seats[..]));
        self.candidates.prefetch_rows(entities);
        let ask = |seat: &Seat| entities.table().prefetch_near(seat.row_hint);
        if self.is_crowded() {
            (self.acknowledged.iter()).for_each(|sent| prefetch(&sent.pages[..]));
            self.levels.pages.prefetch_due(entities.published());
            let close = self.levels.close.iter();
            close.for_each(|index| ask(&self.seats[usize::from(*index)]));
        } else if self.near.lasts(entities) {
            let near = self.near.seats().iter();
            near.for_each(|index| ask(&self.seats[usize::from(*index)]));
        } else {
            self.seats.iter().take(ROWS_AHEAD).for_each(ask);
        }
    }

    pub(super) fn settle_acknowledged(&mut self) {
        let mut acknowledged = std::mem::take(&mut self.acknowledged);
        acknowledged.drain(..).for_each(|sent| self.settle(sent));
        self.acknowledged = acknowledged;
    }

    fn settle(&mut self, mut sent: Sent) {
        for &(index, reading) in &sent.seats {
            let seat = &mut self.seats[usize::from(index)];
            if seat.phase != Phase::Present {
                self.settle_phase(&sent, index, reading);
            } else if sent.frame > seat.baseline {
                (seat.baseline, seat.reading) = (sent.frame, reading);
            }
        }
        for page in sent.pages.drain(..) {
            self.levels.pages.acknowledge(page, sent.frame);
        }
        sent.seats.clear();
        self.spare.push(sent);
    }

    #[cold]
    #[inline(never)]
    fn settle_phase(&mut self, sent: &Sent, index: u16, reading: Reading) {
        let seat = &mut self.seats[usize::from(index)];
        match seat.phase {
            _ if sent.number < seat.first_snapshot => {}
            Phase::Empty | Phase::Present => {}
            Phase::Leaving | Phase::Yielding | Phase::Destroyed => {
                seat.phase = Phase::Empty;
                if !self.levels.is_crowded {
                    (self.candidates).add(seat.slot, seat.row_hint, seat.generation);
                }
                self.empty.push(index);
            }
            Phase::Streaming if seat.outdated => seat.turn(Phase::Entering, self.last_snapshot + 1),
            Phase::Entering | Phase::Streaming => {
                (seat.phase, seat.awaited) = (Phase::Present, false);
                (seat.baseline, seat.reading) = (sent.frame, reading);
            }
        }
    }
}
