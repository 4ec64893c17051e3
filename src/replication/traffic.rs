//! What the bytes to clients are spent on, by class and field.
//!
//! Counting every update would cost as much as encoding it. So a few snapshots of each frame are
//! taken apart, and each counts for all those that it was picked from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Viewer;
use super::details::put_field;
use super::pending::PendingUpdates;
use super::view::View;
use crate::model::{ClassId, Schema, Tick};
use crate::wire::fields_in;
use crate::wire::snapshot::Step;
use crate::world::{Entities, Slot};

/// Past this many, the parts that come later count as [`Part::Other`]. Each is a metric's series.
const MAX_PARTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Position(ClassId),
    /// The ID, place, node and parent of an entity that comes into view or is handed over.
    Arrival(ClassId),
    Field(ClassId, u8),
    /// All else in a snapshot.
    Headers,
    /// Notices and answers, on the reliable stream.
    Notices,
    Other,
}

/// Bits before encryption.
#[derive(Debug, Default)]
pub struct Traffic(BTreeMap<Part, u64>);

impl Part {
    /// Those of its class and its field. No class has the empty name.
    fn names(self, schema: &Schema) -> Option<[&str; 2]> {
        let class = |id| Some(schema.class(id)?.name.as_str());
        Some(match self {
            Self::Position(id) => [class(id)?, "(position)"],
            Self::Arrival(id) => [class(id)?, "(arrival)"],
            Self::Field(id, at) => [class(id)?, &schema.fields(id).get(usize::from(at))?.name],
            Self::Headers => ["", "(headers)"],
            Self::Notices => ["", "(notices)"],
            Self::Other => ["", "(other)"],
        })
    }
}

impl Traffic {
    pub fn add(&mut self, part: Part, bits: u64) {
        let has_room = self.0.len() < MAX_PARTS || self.0.contains_key(&part);
        let sum = (self.0.entry(if has_room { part } else { Part::Other })).or_default();
        *sum = sum.saturating_add(bits);
    }

    pub fn absorb(&mut self, parts: Vec<(Part, u64)>) {
        (parts.into_iter()).for_each(|(part, bits)| self.add(part, bits));
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Vec<(Part, u64)> {
        std::mem::take(&mut self.0).into_iter().collect()
    }

    /// Bytes by the names of class and field. The versions of a class are summed.
    pub fn by_name<'a>(&self, schema: &'a Schema) -> BTreeMap<[&'a str; 2], u64> {
        let mut sums = BTreeMap::<_, u64>::new();
        for (part, bits) in &self.0 {
            let names = part.names(schema).or(Part::Other.names(schema));
            let sum = sums.entry(names.unwrap_or_default()).or_default();
            *sum = sum.saturating_add(bits / 8);
        }
        sums
    }
}

/// Takes one client's frame apart.
#[derive(Debug, Default)]
pub struct Meter {
    pub traffic: Traffic,
    /// How many clients this one stands for; 0 unless it is measured.
    pub weight: u64,
    /// What has been put down to some class.
    explained_bits: u64,
    scratch: Vec<u8>,
}

impl Meter {
    pub(super) fn add(&mut self, part: Part, bits: usize) {
        self.explained_bits += bits as u64;
        self.traffic.add(part, bits as u64 * self.weight);
    }

    /// Counts these fields as they are sent to one who has them as of `since`, and returns their
    /// bytes.
    pub(super) fn add_fields(
        &mut self,
        entities: &Entities,
        (slot, fields): (Slot, u64),
        since: Option<Tick>,
    ) -> usize {
        let class = entities.table().row(slot).class;
        let sizes = fields_in(fields).map(|number| {
            self.scratch.clear();
            put_field(entities, (slot, number), since, &mut self.scratch);
            let bytes = self.scratch.len();
            self.add(Part::Field(class, number as u8), 8 * bytes);
            bytes
        });
        sizes.sum()
    }

    /// Call it before the updates are written. One whose details exceed `room` needs the stream.
    pub(super) fn add_seats(
        &mut self,
        entities: &Entities,
        (view, viewer): (&View, &Viewer<'_>),
        (pending, room): (&PendingUpdates, usize),
    ) {
        let seat = |index: u16| &view.seats[usize::from(index)];
        let class = |index: u16| entities.table().row(seat(index).slot).class;
        for stride in pending.fast_path.moves().iter().map(|it| it.stride) {
            let bits = 1 + 2 * stride.need().width as usize;
            self.add(Part::Position(class(stride.seat)), bits);
        }
        for update in &pending.other {
            let (seat, class) = (seat(update.seat), class(update.seat));
            let details = (update.details.1 - update.details.0) as usize;
            if details > room && !viewer.can_stream {
                continue;
            }
            if let Step::Update { moved: Some(_), .. } = update.step {
                let axes = 2 + u32::from(update.mode.with_height);
                self.add(
                    Part::Position(class),
                    (1 + axes * update.mode.width) as usize,
                );
                for (number, bits) in update.nudges.field_bits() {
                    self.add(Part::Field(class, number as u8), bits as usize);
                }
            }
            if let Some((since, fields)) = update.detailed_fields(entities, seat, viewer) {
                let rest = details - self.add_fields(entities, (seat.slot, fields), since);
                let placed = entities.table().record(seat.slot).placed;
                if since.is_none_or(|since| placed > since) {
                    self.add(Part::Arrival(class), 8 * rest);
                }
            }
        }
    }

    /// The frame came to so many bytes.
    pub(super) fn finish(&mut self, bytes: usize) {
        let rest = (8 * bytes as u64).saturating_sub(self.explained_bits);
        self.traffic.add(Part::Headers, rest * self.weight);
        (self.weight, self.explained_bits) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_past_the_limit_count_as_other_and_no_byte_is_lost() {
        let mut traffic = Traffic::default();
        for class in (0..2).flat_map(|_| 1..=2000) {
            traffic.add(Part::Position(ClassId(class)), 8);
        }
        assert_eq!(traffic.0.len(), MAX_PARTS + 1);
        assert_eq!(traffic.0[&Part::Position(ClassId(1))], 16);
        assert_eq!(traffic.0.values().sum::<u64>(), 8 * 4000);
    }
}
