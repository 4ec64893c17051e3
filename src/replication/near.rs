//! The seats that an overloaded view looks at in every frame. The rest are far, and wait for a
//! full frame.
//!
//! Each full frame lists them, so the thinned frames in between do nothing for a far seat.

use super::focus::Area;
use super::levels::next_turn;
use super::slot_set::sift;
use super::view::{Phase, Seat};
use crate::model::Tick;
use crate::world::{Entities, Slot};

/// The most frames that far entities can be made to wait.
const MAX_FAR_INTERVAL: u32 = 16;

#[derive(Debug, Default)]
pub(super) struct Near {
    /// Frames from one full frame to the next. Below 2, all are full.
    far_interval: u32,
    /// Rising.
    seats: Vec<u16>,
    /// Where they were, and the world's `max_displacement` then.
    listed: Area,
    displacement: u64,
    next_full: Tick,
}

impl Near {
    pub fn set_far_interval(&mut self, frames: u32) {
        self.far_interval = frames.min(MAX_FAR_INTERVAL);
    }

    /// How many times as long as usual far entities wait.
    pub fn slowdown(&self) -> u32 {
        self.far_interval.max(1)
    }

    pub fn is_on(&self) -> bool {
        self.far_interval > 1
    }

    pub fn seats(&self) -> &[u16] {
        &self.seats
    }

    /// Whether this frame may be thinned.
    pub fn lasts(&self, entities: &Entities) -> bool {
        entities.published() < self.next_full
    }

    /// Makes the next frame a full one.
    pub fn expire(&mut self) {
        self.next_full = Tick::default();
        self.seats.clear();
    }

    /// Whether no far seat's entity can have moved into `area`.
    pub fn covers(&self, entities: &Entities, area: Area) -> bool {
        self.listed.surrounds(
            area,
            entities.motion().max_displacement() - self.displacement,
        )
    }

    /// Lists the seats in `area`, at a full frame. Clients take turns by their avatars' slots.
    pub fn list(&mut self, entities: &Entities, area: Area, avatar: Slot, seats: &mut [Seat]) {
        let (table, frame) = (entities.table(), entities.published());
        self.seats.clear();
        self.seats.extend(0..seats.len() as u16);
        sift(&mut self.seats, |index| {
            let seat = &mut seats[usize::from(index)];
            let row = table.row_near(seat.slot, &mut seat.row_hint);
            // The row of one that was destroyed no longer tells where it was.
            let is_near =
                area.spans_evenly(row.point) | seat.own | (seat.phase == Phase::Destroyed);
            is_near & (seat.phase != Phase::Empty)
        });
        let interval = u64::from(self.far_interval);
        self.next_full = next_turn(frame, avatar.into(), interval);
        (self.listed, self.displacement) = (area, entities.motion().max_displacement());
    }

    /// Counts a seat as near until the next full frame.
    pub fn add(&mut self, seat: u16) {
        if let Err(at) = self.seats.binary_search(&seat) {
            self.seats.insert(at, seat);
        }
    }
}
