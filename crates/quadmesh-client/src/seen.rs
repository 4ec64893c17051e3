//! One entity that a client holds, and the way by which it is drawn.

use crate::model::{ClassId, EntityId, LONGEST_STRIDE, Point, Tick, Value, prefetch_line};
use crate::wire::snapshot::Placement;

/// Past positions kept for each entity, to interpolate between.
const TRAIL: usize = 8;
const EARLIER: usize = TRAIL - 3;

/// What keeps an entity up to date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Source {
    /// It is out of view. Pages may still name it.
    #[default]
    None,
    Seat,
    /// Its pages, or nothing while it lingers.
    Pages,
}

/// The low bits of the tick at which an entity is drawn at a point.
type Sample = (u32, Point);

/// A move reads its first line alone, and writes one more sample.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Seen {
    /// The last frame that carried it.
    pub frame: Tick,
    pub tick: Tick,
    pub point: Point,
    /// How long after `tick` it is drawn at `point`.
    delay: u8,
    pub source: Source,
    /// The newest of `earlier`.
    newest: u8,
    /// Where it is drawn before that, from the newest back; and a ring of what went before those.
    recent: [Sample; 2],
    earlier: [Sample; EARLIER],
    pub class: ClassId,
    pub placement: Placement,
    pub id: EntityId,
    pub values: Vec<Value>,
    /// How many places of pages name it.
    pub places: u32,
    /// The last frame in which a page placed it while it had a seat, and where.
    pub far_point: Point,
    pub far_frame: Tick,
    /// The frame from which it has had no seat and no place.
    pub lingers_since: Tick,
}

impl Seen {
    pub fn new(id: EntityId, class: ClassId, point: Point, [frame, tick]: [Tick; 2]) -> Self {
        Self {
            id,
            class,
            point,
            frame,
            tick,
            recent: [(tick.0 as u32, point); 2],
            earlier: [(tick.0 as u32, point); EARLIER],
            ..Self::default()
        }
    }

    /// One that exists only in a proposal.
    pub fn proposed(id: EntityId, class: ClassId) -> Self {
        Self::new(id, class, Point::default(), [Tick::default(); 2])
    }

    /// It differs for another entity, and after each teleport.
    pub fn journey(&self) -> (EntityId, u8) {
        (self.id, self.placement.teleports)
    }

    /// Puts it somewhere without a way there.
    pub fn place(&mut self, point: Point) {
        let sample = (self.tick.0 as u32, point);
        (self.point, self.delay) = (point, 0);
        (self.recent, self.earlier) = ([sample; 2], [sample; EARLIER]);
    }

    /// It is drawn there at `tick`.
    #[inline]
    pub fn move_to(&mut self, point: Point, frame: Tick, tick: Tick) {
        if tick != self.tick {
            self.push(self.arrival(), self.point);
        }
        if tick.since(self.arrival()) > LONGEST_STRIDE {
            self.push(Tick(tick.0 - LONGEST_STRIDE), self.point);
        }
        (self.point, self.frame, self.tick, self.delay) = (point, frame, tick, 0);
    }

    /// For a crowd, whose positions come up to `period` ticks apart. What has been drawn stays as
    /// it was, and from there the entity takes as long to get to `point` as it waited for that. So
    /// it is still on its way when the next comes, and never jumps when its rate changes.
    #[inline]
    pub fn glide_to(&mut self, point: Point, [frame, tick]: [Tick; 2], period: u32) {
        let (now, arrival) = (Tick(tick.0.saturating_sub(1)), self.arrival());
        let waited = now.since(self.tick).min(period.saturating_sub(1).into());
        let delay = waited.max(u64::from(self.delay).saturating_sub(waited + 1));
        if arrival > now {
            self.stop_at(now);
        } else {
            self.push(arrival, self.point);
        }
        if arrival < now {
            self.push(now, self.point);
        }
        self.delay = delay.try_into().unwrap_or(u8::MAX);
        (self.point, self.frame, self.tick) = (point, frame, tick);
    }

    #[inline]
    fn arrival(&self) -> Tick {
        Tick(self.tick.0.saturating_add(self.delay.into()))
    }

    /// Ends its last leg where it has got to.
    fn stop_at(&mut self, now: Tick) {
        let (departure, from) = self.widen(self.recent[0]);
        if departure < now {
            let share = now.since(departure) as f32 / self.arrival().since(departure) as f32;
            let Point { x, y, z } = self.point.wrapping_sub(from);
            let [x, y, z] = [x, y, z].map(|step| (step as f32 * share) as i32);
            self.push(now, from.wrapping_add(Point::new(x, y, z)));
        }
    }

    #[inline]
    fn push(&mut self, tick: Tick, point: Point) {
        self.newest = self.next_earlier();
        self.earlier[usize::from(self.newest)] = self.recent[1];
        self.recent = [(tick.0 as u32, point), self.recent[0]];
    }

    #[inline]
    fn next_earlier(&self) -> u8 {
        if usize::from(self.newest) + 1 < EARLIER {
            self.newest + 1
        } else {
            0
        }
    }

    /// Where it is drawn and at which ticks, from the newest back.
    pub fn samples(&self) -> impl Iterator<Item = (Tick, Point)> {
        let (newer, older) = self.earlier.split_at(usize::from(self.newest) + 1);
        let before = self
            .recent
            .iter()
            .chain(newer.iter().rev())
            .chain(older.iter().rev());
        std::iter::once((self.arrival(), self.point)).chain(before.map(|it| self.widen(*it)))
    }

    #[inline]
    fn widen(&self, (low, point): Sample) -> (Tick, Point) {
        let ahead = low.wrapping_sub(self.tick.0 as u32) as i32;
        (Tick(self.tick.0.saturating_add_signed(ahead.into())), point)
    }

    /// Asks for the sample that the next move writes.
    #[inline(always)]
    pub fn prefetch_trail(&self) {
        prefetch_line(&self.earlier[usize::from(self.next_earlier())]);
    }
}

const _: () = assert!(std::mem::offset_of!(Seen, earlier) == 64);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Grid;

    #[test]
    fn a_steady_walk_is_drawn_without_a_jump_or_a_step_back_whatever_its_rate() {
        let grid = Grid::new([0.0; 2], [1e6; 2], 1).unwrap();
        let mut seen = Seen::new(EntityId(2), ClassId(1), Point::default(), [Tick(0); 2]);
        let (mut drawn, mut next, mut steps) = (0.0, 1, Vec::new());
        for tick in 1..=600 {
            if tick == next {
                seen.glide_to(Point::new(100 * tick as i32, 0, 0), [Tick(tick); 2], 10);
                next += [1, 10, 1, 4, 10, 1][(tick as usize - 1) / 100];
            }
            let time = tick as f64 - 2.0;
            let at = grid.position_along(seen.samples(), time, u64::MAX).unwrap();
            steps.push(at.x - std::mem::replace(&mut drawn, at.x));
        }
        assert!(steps.iter().all(|step| (0.0..400.0).contains(step)));
        for settled in steps.chunks(100).map(|steps| &steps[30..]) {
            assert!(settled.iter().all(|step| (step - 100.0).abs() < 1.0));
        }
        assert_eq!(drawn, 100.0 * 598.0);
    }
}
