//! Keeps the rows and tiles of neighbours side by side in memory, however the crowd mixes.
//!
//! A sweep goes round the tiles twice. It brings forward first the entities that are changing and
//! then those that rest, so these do not share checkpoint pages. It does a little in each frame,
//! and only as much as entities have been created or have changed tiles.
//! Only speed depends on the order. The journal names entities by their rows, and so records it.

use super::{PAGE, Slot, Table};
use crate::model::{Tick, TileKey, Tiles};

/// An entity rests if it has not changed for this many frames.
const REST: u64 = 64;
/// A frame looks at this share of the rows at most, or at `LEAST_EFFORT` of them.
const EFFORT_SHARE: usize = 64;
const LEAST_EFFORT: usize = 64;
/// Passing over a row that is in its place is about so many times cheaper than looking at one.
const PASSES_PER_LOOK: usize = 8;
/// Enough to be sorted once while it counts as changing, and again when it has come to rest.
const CREATION_CREDIT: usize = 4;

#[derive(Debug, Default)]
pub struct Sweep {
    /// How many rows it may still look at.
    credit: usize,
    frame: Tick,
    takes_resting: bool,
    /// What is left of this lap and of its current chunk, the next last.
    chunks: Vec<TileKey>,
    slots: Vec<Slot>,
    next_row: usize,
    next_tile: usize,
}

impl Sweep {
    pub(super) fn note_creation(&mut self) {
        self.credit += CREATION_CREDIT;
    }

    /// An entity has gone into another tile.
    pub fn note_crossing(&mut self) {
        self.credit += 1;
    }

    fn begin_lap(&mut self, chunks: Vec<TileKey>) {
        self.takes_resting = !self.takes_resting && self.next_tile > 0;
        if !self.takes_resting {
            self.next_row = 0;
        }
        (self.chunks, self.next_tile) = (chunks, 0);
        self.chunks.reverse();
    }
}

impl Table {
    /// Does a frame's share of the sweep, unless that is done.
    pub(in crate::world::entities) fn follow<T: Default>(
        &mut self,
        tiles: &mut Tiles<T>,
        frame: Tick,
    ) {
        if std::mem::replace(&mut self.sweep.frame, frame) == frame {
            return;
        }
        self.sweep.credit = self.sweep.credit.min(CREATION_CREDIT * self.span());
        let effort = LEAST_EFFORT.max(self.span() / EFFORT_SHARE);
        let reserve = self.sweep.credit.saturating_sub(effort);
        for _ in 0..PASSES_PER_LOOK * effort {
            let sweep = &mut self.sweep;
            if sweep.credit == reserve {
                return;
            } else if let Some(slot) = sweep.slots.pop() {
                self.bring_forward(slot, frame);
            } else if let Some(chunk) = sweep.chunks.pop() {
                let brought = tiles.bring_forward(chunk, sweep.next_tile);
                sweep.next_tile += brought.len();
                sweep
                    .slots
                    .extend(brought.iter().rev().flat_map(|tile| &tile.rows));
            } else {
                sweep.credit -= 1;
                return sweep.begin_lap(tiles.chunks());
            }
        }
    }

    fn bring_forward(&mut self, slot: Slot, frame: Tick) {
        let (index, next) = (self.index(slot), self.sweep.next_row);
        if index < next {
            return;
        }
        self.sweep.credit -= 1;
        if self.sweep.takes_resting || frame.since(self.rows[index].changed) < REST {
            self.swap(next, index);
            self.sweep.next_row += 1;
        }
    }

    fn swap(&mut self, here: usize, there: usize) {
        let Ok([a, b]) = self.rows.get_disjoint_mut([here, there]) else {
            return;
        };
        std::mem::swap(a, b);
        // The values move and their allocations stay, so that these too are read in order.
        if a.fields.len() == b.fields.len() {
            std::mem::swap(&mut a.fields, &mut b.fields);
            a.fields.swap_with_slice(&mut b.fields);
        }
        self.records.swap(here, there);
        self.slots.swap(here, there);
        for index in [here, there] {
            self.indices[self.slots[index] as usize] = index as u32;
            self.unsaved[index / PAGE] = true;
        }
        self.edits.note_swap([here, there]);
    }
}

/// Where a row is, until the next frame is published.
#[derive(Clone, Copy, Debug)]
pub struct RowIndex(pub(in crate::world) u32);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ClassId, EntityId, Point, SpaceId, Spot, Value};

    const CROWD: u64 = 4 * PAGE as u64;

    /// A scattered crowd in which every fourth entity keeps changing, after the sweep has ended.
    fn swept() -> (Table, Tiles<()>) {
        let (mut table, mut tiles) = (Table::default(), Tiles::new(16));
        let mut rng = fastrand::Rng::with_seed(4);
        for id in 0..CROWD {
            let spot = Spot {
                space: SpaceId::WORLD,
                point: Point::new(rng.i32(-512..512), rng.i32(-512..512), 0),
            };
            let values = vec![Value::Uint(id); 1 + id as usize % 2];
            let slot = table.insert(EntityId(id), ClassId(1), Some(spot), values, Tick(0));
            tiles.insert(slot, spot);
        }
        for frame in (1..1000).map(Tick) {
            for slot in (0..CROWD as Slot).step_by(4) {
                table.row_mut(slot).changed = frame;
            }
            table.follow(&mut tiles, frame);
        }
        (table, tiles)
    }

    #[test]
    fn neighbours_come_together_apart_from_what_rests_and_each_slot_keeps_its_entity() {
        let (table, _) = swept();
        for slot in 0..CROWD as Slot {
            let id = table.record(slot).id;
            assert_eq!((id.0, table.find(id)), (slot.into(), Some(slot)));
            let values = table.row(slot).fields.iter().map(|field| &field.value);
            assert!(values.eq(&vec![Value::Uint(id.0); 1 + id.0 as usize % 2]));
            assert_eq!(table.index(slot) < PAGE, slot % 4 == 0);
        }
        let steps = table.rows.windows(2).map(|pair| {
            let step = pair[0].point.wrapping_sub(pair[1].point);
            u64::from(step.x.unsigned_abs() + step.y.unsigned_abs())
        });
        // In the order of spawning it is about 680.
        assert!(steps.sum::<u64>() / CROWD < 60);
    }

    #[test]
    fn a_sweep_ends_and_every_page_that_it_changes_is_saved_again() {
        let (mut table, mut tiles) = swept();
        let members = |table: &Table| {
            let pages = table.slots.chunks(PAGE);
            let set = |page: &[Slot]| page.iter().copied().collect();
            pages
                .map(set)
                .collect::<Vec<std::collections::BTreeSet<_>>>()
        };
        assert_eq!(table.sweep.credit, 0);
        (0..3 * CROWD).for_each(|_| table.sweep.note_crossing());
        let mut changes = 0;
        for frame in (2000..2200).map(Tick) {
            let before = members(&table);
            table.unsaved.fill(false);
            table.follow(&mut tiles, frame);
            for (page, after) in members(&table).into_iter().enumerate() {
                changes += usize::from(after != before[page]);
                assert!(table.unsaved[page] || after == before[page]);
            }
        }
        assert!(changes > 50);
    }
}
