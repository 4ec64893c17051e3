//! Which chunks hold entities that may sleep, and which hold those that keep them awake.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Entities;
use crate::model::{ClassId, Point, Rect, SpaceId, Spot};

/// No entity keeps more chunks awake on each side of its own.
const MAX_RINGS: u32 = 64;

/// A square of two tiles by two, in which sleepers wake together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Chunk {
    pub space: SpaceId,
    pub x: i32,
    pub y: i32,
}

/// It counts nothing in a world where nothing sleeps.
#[derive(Debug, Default)]
pub struct Occupancy {
    /// By class: how many chunks on each side its entities keep awake. 0 for a class that sleeps.
    rings: Vec<u8>,
    shift: u32,
    /// Whether to count as soon as any class sleeps. A game that only declares one pays nothing.
    is_needed: bool,
    anchors: BTreeMap<(Chunk, u8), u32>,
    sleepers: BTreeMap<Chunk, u32>,
}

impl Occupancy {
    #[inline]
    pub fn is_on(&self) -> bool {
        !self.rings.is_empty()
    }

    pub fn side(&self) -> i32 {
        1 << self.shift
    }

    #[inline]
    pub fn chunk(&self, Spot { space, point }: Spot) -> Chunk {
        let (x, y) = (point.x >> self.shift, point.y >> self.shift);
        Chunk { space, x, y }
    }

    pub fn bounds(&self, chunk: Chunk) -> Rect {
        let min = [chunk.x << self.shift, chunk.y << self.shift];
        let max = min.map(|edge| edge.saturating_add(self.side()));
        Rect { min, max }
    }

    /// The first and the last chunk that a rectangle overlaps, unless it is empty.
    pub fn corners(&self, space: SpaceId, rect: Rect) -> Option<[Chunk; 2]> {
        let at = |[x, y]: [i32; 2]| {
            self.chunk(Spot {
                space,
                point: Point::new(x, y, 0),
            })
        };
        (!rect.is_empty()).then(|| [at(rect.min), at(rect.max.map(|edge| edge - 1))])
    }

    /// What the entities of classes that do not sleep keep awake.
    pub fn anchored(&self) -> impl Iterator<Item = (SpaceId, Rect)> {
        self.anchors.keys().map(|&(chunk, rings)| {
            let reach = self.side().saturating_mul(rings.into());
            (chunk.space, self.bounds(chunk).grown(reach))
        })
    }

    /// The chunks with awake entities of classes that sleep, and how many each has.
    pub fn sleepers(&self) -> impl Iterator<Item = (Chunk, usize)> {
        (self.sleepers.iter()).map(|(chunk, count)| (*chunk, *count as usize))
    }

    #[inline]
    pub(super) fn count(&mut self, class: ClassId, spot: Spot, came: bool) {
        match self.rings.get(usize::from(class.0)) {
            None => {}
            Some(0) => tally(self.sleepers.entry(self.chunk(spot)), came),
            Some(rings) => tally(self.anchors.entry((self.chunk(spot), *rings)), came),
        }
    }
}

fn tally<K: Ord>(entry: Entry<'_, K, u32>, came: bool) {
    match entry {
        Entry::Occupied(last) if !came && *last.get() == 1 => drop(last.remove()),
        entry => {
            let count = entry.or_default();
            *count = count.strict_add_signed(if came { 1 } else { -1 });
        }
    }
}

impl Entities {
    pub fn occupancy(&self) -> &Occupancy {
        &self.occupancy
    }

    /// How far from an entity of that class its owner has ghosts.
    pub fn ghost_radius(&self, class: ClassId) -> i32 {
        let own = self.schema.class(class).map_or(0.0, |it| it.ghost_radius);
        self.rules
            .grid
            .steps(own.into())
            .max(self.rules.ghost_radius)
    }

    /// Terrain follows what is awake from the start, and not only once something sleeps.
    pub fn need_occupancy(&mut self) {
        self.occupancy.is_needed = true;
    }

    /// An entity is new, or has another class.
    #[inline]
    pub(super) fn note_class(&mut self, class: ClassId) {
        self.occupancy.is_needed |= self.schema.class(class).is_some_and(|class| class.sleeps);
    }

    /// Begins to count, if that has become needed.
    pub(in crate::world) fn begin_counting(&mut self) {
        let any_sleeps = || self.schema.classes().iter().any(|class| class.sleeps);
        if self.occupancy.is_needed && !self.occupancy.is_on() && any_sleeps() {
            self.recount(false);
        }
    }

    /// Call it when the schema has changed. Those that are asleep must still wake if their class
    /// sleeps no more.
    pub(in crate::world) fn recount(&mut self, has_sleepers: bool) {
        let (classes, table) = (self.schema.classes(), &self.table);
        let any_sleeps = classes.iter().any(|class| class.sleeps);
        let sleeps = |slot| classes[usize::from(table.row(slot).class.0)].sleeps;
        let is_needed = self.occupancy.is_needed || (any_sleeps && table.slots().any(sleeps));
        let shift = (self.tiles.side().ilog2() + 1).min(30);
        let rings = (0..).map(ClassId).zip(classes).map(|(id, class)| {
            // Sleepers wake one ghost radius before an entity could have ghosts of them.
            let reach = self
                .ghost_radius(id)
                .saturating_add(self.rules.ghost_radius);
            let rings = reach
                .unsigned_abs()
                .div_ceil(1 << shift)
                .clamp(1, MAX_RINGS);
            if class.sleeps { 0 } else { rings as u8 }
        });
        let is_on = has_sleepers || (any_sleeps && is_needed);
        let rings = Vec::from_iter(rings.filter(|_| is_on));
        if rings != self.occupancy.rings {
            self.occupancy = Occupancy {
                rings,
                shift,
                is_needed,
                ..Occupancy::default()
            };
            for (spot, row, _) in self.table.listed() {
                self.occupancy.count(row.class, spot, true);
            }
        }
    }
}
