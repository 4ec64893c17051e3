//! One entity that a client holds, and the way by which it is drawn.

use crate::model::{ClassId, EntityId, LONGEST_STRIDE, Point, Tick, Value, prefetch_line};
use crate::wire::snapshot::Placement;

/// Past positions kept for each entity, to interpolate between.
const TRAIL: usize = 8;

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

/// A move touches its first line, and one sample of its trail.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Seen {
    pub placement: Placement,
    /// The last frame that carried it.
    pub frame: Tick,
    pub tick: Tick,
    pub point: Point,
    pub class: ClassId,
    newest: u8,
    pub source: Source,
    /// A ring, by the low bits of the tick at which it is drawn there.
    trail: [(u32, Point); TRAIL],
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
            trail: [(tick.0 as u32, point); TRAIL],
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
        (self.point, self.trail) = (point, [(self.tick.0 as u32, point); TRAIL]);
    }

    /// It is drawn there at `tick`.
    #[inline]
    pub fn move_to(&mut self, point: Point, frame: Tick, tick: Tick) {
        if tick.since(self.tick) > LONGEST_STRIDE {
            self.push(Tick(tick.0 - LONGEST_STRIDE), self.point);
        }
        self.newest = (self.newest + u8::from(self.tick != tick)) % TRAIL as u8;
        self.trail[usize::from(self.newest)] = (tick.0 as u32, point);
        (self.point, self.frame, self.tick) = (point, frame, tick);
    }

    /// For a crowd, whose positions come up to `period` ticks apart. What has been drawn stays as
    /// it was, and from there the entity takes as long to get to `point` as it waited for that. So
    /// it is still on its way when the next comes, and never jumps when its rate changes.
    #[inline]
    pub fn glide_to(&mut self, point: Point, [frame, tick]: [Tick; 2], period: u32) {
        let (now, (arrival, goal)) = (Tick(tick.0.saturating_sub(1)), self.sample(0));
        let waited = now.since(self.tick).min(period.saturating_sub(1).into());
        let delay = waited.max(arrival.since(self.tick).saturating_sub(waited + 1));
        if arrival > now {
            self.stop_at(now, (arrival, goal));
        } else if arrival < now {
            self.push(now, goal);
        }
        self.push(Tick(tick.0.saturating_add(delay)), point);
        (self.point, self.frame, self.tick) = (point, frame, tick);
    }

    /// Ends its last leg where it has got to.
    fn stop_at(&mut self, now: Tick, (arrival, goal): (Tick, Point)) {
        let (departure, from) = self.sample(1);
        self.newest = (self.newest + TRAIL as u8 - 1) % TRAIL as u8;
        if departure < now {
            let share = now.since(departure) as f64 / arrival.since(departure) as f64;
            let Point { x, y, z } = goal.wrapping_sub(from);
            let [x, y, z] = [x, y, z].map(|step| (f64::from(step) * share) as i32);
            self.push(now, from.wrapping_add(Point::new(x, y, z)));
        }
    }

    #[inline]
    fn push(&mut self, tick: Tick, point: Point) {
        self.newest = (self.newest + 1) % TRAIL as u8;
        self.trail[usize::from(self.newest)] = (tick.0 as u32, point);
    }

    /// Where it is drawn and at which ticks, from the newest back.
    pub fn samples(&self) -> impl Iterator<Item = (Tick, Point)> {
        (0..TRAIL).map(|back| self.sample(back))
    }

    #[inline]
    fn sample(&self, back: usize) -> (Tick, Point) {
        let (low, point) = self.trail[(usize::from(self.newest) + TRAIL - back) % TRAIL];
        let ahead = low.wrapping_sub(self.tick.0 as u32) as i32;
        (Tick(self.tick.0.saturating_add_signed(ahead.into())), point)
    }

    /// Asks for the sample that the next move writes.
    #[inline(always)]
    pub fn prefetch_trail(&self) {
        prefetch_line(&self.trail[usize::from(self.newest + 1) % TRAIL]);
    }
}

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
