//! Some entities of one tile, few and small enough that one datagram holds them all whole.

use super::encoding::put_whole;
use super::{Classes, half_second, pause};
use crate::model::{EntityId, Point, Rect, Tick, TileKey};
use crate::wire::fields_in;
use crate::wire::snapshot::{MAX_PAGE_OVERHEAD, MAX_PLACE_OVERHEAD, PLACES, point_len};
use crate::world::{Entities, Row, Slot, Table};

/// What a page's entities may take whole. Newcomers leave room for them to grow.
const MAX_BYTES: usize = 1024 - MAX_PAGE_OVERHEAD;
const ADMITTED_BYTES: usize = MAX_BYTES - 64;
/// A larger entity has a seat in each view.
const MAX_ENTITY_BYTES: usize = 160;

/// Who has a place, or why nobody has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Never,
    Taken,
    /// It may still be in view, by another page or a seat.
    Moved,
    /// It is parked, or in another space.
    Gone,
    Destroyed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub presence: Presence,
    pub is_resting: bool,
    pub generation: u16,
    pub slot: Slot,
    pub(super) entity: EntityId,
    pub point: Point,
    /// That of its class.
    pub remoteness: f32,
    pub(super) row_hint: u32,
    /// What it takes whole, but for its point.
    bytes: u16,
    /// The frame in which it was taken or left, or from which its entity must be sent whole.
    pub since: Tick,
    /// The last frame in which its point changed. Once it is left, what `since` was before.
    pub(super) moved: Tick,
}

type Tools<'a> = (&'a Classes, &'a mut Vec<u8>);

impl Place {
    /// `None` if no page can have the entity.
    pub(super) fn of(entities: &Entities, slot: Slot, tools: Tools<'_>) -> Option<Self> {
        let row = entities.table().row(slot);
        Some(Self {
            presence: Presence::Taken,
            is_resting: is_resting(entities, row),
            generation: row.generation,
            slot,
            entity: entities.id(slot),
            point: row.point,
            remoteness: tools.0.get(row.class).remoteness,
            row_hint: 0,
            bytes: measure(entities, (row, slot), tools)?,
            since: entities.published(),
            moved: Tick::default(),
        })
    }

    /// That of its ID.
    fn destroyed_size(&self) -> usize {
        1 + (self.entity.0 | 1).ilog2() as usize / 7
    }

    fn size(&self) -> usize {
        usize::from(self.bytes) + point_len(self.point)
    }
}

#[inline]
pub fn is_resting(entities: &Entities, row: &Row) -> bool {
    entities.published().since(row.changed) > 2 * half_second(entities)
}

/// Whether it was spawned, woken or teleported after that frame. It may only have a new owner.
pub(super) fn has_arrived(table: &Table, row: &Row, slot: Slot, after: Tick) -> bool {
    let record = || table.record(slot);
    row.shown() > after && record().placed.max(record().reshaped) > after
}

/// What an entity takes whole but for its point, if all clients may be sent the same of it.
fn measure(
    entities: &Entities,
    (row, slot): (&Row, Slot),
    (classes, out): Tools<'_>,
) -> Option<u16> {
    let (traits, record) = (classes.get(row.class), entities.table().record(slot));
    let is_shared = (record.visibility.as_ref()).is_some_and(|it| it.shared_with.is_some());
    if row.is_restricted() || is_shared || traits.is_deterministic {
        return None;
    }
    out.clear();
    put_whole(entities, (row, slot), traits, out);
    let bytes = out.len() - point_len(row.point) + MAX_PLACE_OVERHEAD;
    (bytes <= MAX_ENTITY_BYTES).then_some(bytes as u16)
}

#[derive(Debug)]
pub struct Page {
    pub tile: TileKey,
    /// Where its entities may be.
    pub range: Rect,
    /// It tells this page from an earlier one of the same number.
    pub opened: Tick,
    pub places: Box<[Place; PLACES]>,
    /// The corners of the box that its entities are in.
    pub(super) corners: [Point; 2],
    /// The least of those that change, and of those that rest.
    pub remoteness: [f32; 2],
    /// By place, as they are quickest to rank: `x` and `y` from the corner of `range`; and the
    /// remoteness of those that change and of those that rest, which is NaN for the others.
    spots: Box<[[f32; PLACES]; 4]>,
    bytes: usize,
    /// The last frame in which it had an entity.
    pub(super) last_taken: Tick,
}

const NO_CORNERS: [Point; 2] = [
    Point::new(i32::MAX, i32::MAX, i32::MAX),
    Point::new(i32::MIN, i32::MIN, i32::MIN),
];

impl Page {
    pub(super) fn new(tile: TileKey, range: Rect, frame: Tick) -> Self {
        Self {
            tile,
            range,
            opened: frame,
            places: Box::new([Place::default(); PLACES]),
            corners: NO_CORNERS,
            remoteness: [f32::INFINITY; 2],
            spots: Box::new([[f32::NAN; PLACES]; 4]),
            bytes: 0,
            last_taken: frame,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Place> {
        self.places
            .iter()
            .filter(|it| it.presence == Presence::Taken)
    }

    /// The ground that its entities are on, unless it has none.
    pub fn bounds(&self) -> Option<Rect> {
        let [low, high] = self.corners;
        (low.x <= high.x).then(|| Rect {
            min: [low.x, low.y],
            max: [high.x + 1, high.y + 1],
        })
    }

    #[inline]
    fn offset(&self, point: Point) -> [f32; 2] {
        let [x, y] = self.range.min;
        [
            point.x.wrapping_sub(x) as f32,
            point.y.wrapping_sub(y) as f32,
        ]
    }

    /// Gives `visit` each of those that rest, or that change, whose rank from `eye` is within `reach`.
    #[inline]
    pub fn rank(
        &self,
        (eye, reach): (Point, f32),
        is_resting: bool,
        mut visit: impl FnMut(&Place, f32),
    ) {
        let ([x, y], [xs, ys, ..]) = (self.offset(eye), &*self.spots);
        let remoteness = &self.spots[2 + usize::from(is_resting)];
        let ranks: [f32; PLACES] = std::array::from_fn(|at| {
            let (x, y) = (xs[at] - x, ys[at] - y);
            (x * x + y * y) * remoteness[at]
        });
        // With no branch, since which are near is hard to guess.
        let near = (ranks.iter().enumerate())
            .fold(0, |near, (at, rank)| near | u64::from(*rank <= reach) << at);
        fields_in(near).for_each(|at| visit(&self.places[at], ranks[at]));
    }

    /// Returns its place, if there is room. A place stays empty for `pause` frames.
    pub(super) fn admit(&mut self, new: Place, pause: u64) -> Option<u32> {
        if self.bytes + new.size() > ADMITTED_BYTES {
            return None;
        }
        let at = self.places.iter().position(|place| match place.presence {
            Presence::Never => true,
            Presence::Taken => false,
            _ => new.since.since(place.since) >= pause,
        })?;
        (self.places[at], self.last_taken) = (new, new.since);
        self.count(at, &new);
        Some(at as u32)
    }

    #[inline]
    fn count(&mut self, number: usize, place: &Place) {
        let [x, y] = self.offset(place.point);
        (self.spots[0][number], self.spots[1][number]) = (x, y);
        self.spots[2 + usize::from(place.is_resting)][number] = place.remoteness;
        let ([low, high], at) = (self.corners, place.point);
        self.corners = [
            Point::new(low.x.min(at.x), low.y.min(at.y), low.z.min(at.z)),
            Point::new(high.x.max(at.x), high.y.max(at.y), high.z.max(at.z)),
        ];
        let least = &mut self.remoteness[usize::from(place.is_resting)];
        (*least, self.bytes) = (least.min(place.remoteness), self.bytes + place.size());
    }

    /// Follows its entities from the frame `before` to the last. `note` is given each that leaves,
    /// and each that [has arrived](has_arrived). With `anew`, all are to be sent whole.
    pub(super) fn refresh(
        &mut self,
        entities: &Entities,
        (classes, scratch): Tools<'_>,
        (before, anew): (Tick, bool),
        mut note: impl FnMut(&Place),
    ) {
        let (table, frame) = (entities.table(), entities.published());
        // Views find a page by its tile.
        let has_tile = entities.tiles().get(self.tile).is_some();
        (self.corners, self.remoteness, self.bytes) = (NO_CORNERS, [f32::INFINITY; 2], 0);
        self.spots[2..].fill([f32::NAN; PLACES]);
        for place in self.places.iter_mut() {
            let generation = || {
                table
                    .row_near(place.slot, &mut { place.row_hint })
                    .generation
            };
            let is_gone = place.presence == Presence::Taken && generation() != place.generation;
            match place.presence {
                Presence::Destroyed if frame.since(place.since) > pause(entities) => {
                    place.presence = Presence::Moved
                }
                Presence::Destroyed => self.bytes += place.destroyed_size(),
                Presence::Taken if is_gone => self.bytes += place.destroyed_size(),
                _ => {}
            }
        }
        for at in 0..PLACES {
            let mut place = self.places[at];
            if place.presence != Presence::Taken {
                continue;
            }
            let row = table.row_near(place.slot, &mut place.row_hint);
            if std::mem::replace(&mut place.point, row.point) != row.point {
                place.moved = frame;
            }
            let is_destroyed = row.generation != place.generation;
            let mut fits = || {
                if row.shown() > before || anew {
                    place.bytes = measure(entities, (row, place.slot), (classes, scratch))?;
                }
                (self.bytes + place.size() <= MAX_BYTES).then_some(())
            };
            place.presence = match row.spot().filter(|_| !row.parked) {
                _ if is_destroyed => Presence::Destroyed,
                Some(spot) if spot.space == self.tile.space => {
                    match has_tile && self.range.contains(spot.point) && fits().is_some() {
                        true => Presence::Taken,
                        false => Presence::Moved,
                    }
                }
                _ => Presence::Gone,
            };
            let is_taken = place.presence == Presence::Taken;
            if !is_taken {
                place.moved = place.since;
            }
            let has_arrived = is_taken && has_arrived(table, row, place.slot, before);
            if !is_taken || has_arrived {
                note(&place);
            }
            if !is_taken || anew || (has_arrived && table.record(place.slot).reshaped > before) {
                place.since = frame;
            }
            if is_taken {
                (place.is_resting, self.last_taken) = (is_resting(entities, row), frame);
                place.remoteness = classes.get(row.class).remoteness;
                self.count(at, &place);
            }
            self.places[at] = place;
        }
    }
}
