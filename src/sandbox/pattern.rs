//! Where a wanderer or a bot is heading.
//!
//! A goal depends only on the mover's seed and the time, so a mover has no state to hand over.

use std::str::FromStr;

use crate::model::Position;

/// How long a mover heads for one goal near its anchor, and how far from it that goal may be.
const LEG_SECONDS: f64 = 8.0;
const ROAM: f64 = 100.0;
/// The goal circles this widely, twice in a leg. That is faster than a walk, so no walker rests.
const ORBIT: f64 = 8.0;
/// The share of movers in each drifting crowd. The rest are spread evenly.
const CROWDS: [f64; 6] = [0.21, 0.175, 0.105, 0.084, 0.07, 0.056];
/// Units a second. It is below a walk, so that a crowd can keep up.
const DRIFT: f64 = 2.5;
/// A flash crowd gathers for this long, and then has as long to leave.
const FLASH_SECONDS: f64 = 20.0;
/// How far past its line a dithering mover goes. In the default world that is half of the way to
/// the next line and more than the handoff margin, so the balancer finds no gap for a border.
const SWING: f64 = 56.0;

/// How movers spread over the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pattern {
    /// Evenly.
    #[default]
    Uniform,
    /// Crowds that drift.
    Hotspots,
    /// Everyone runs to one spot, then leaves.
    Flash,
    /// Dithering across cell borders.
    Border,
    /// Everyone at one exact position.
    Point,
}

#[doc(hidden)]
impl Pattern {
    pub const ALL: [Self; 5] = [
        Self::Uniform,
        Self::Hotspots,
        Self::Flash,
        Self::Border,
        Self::Point,
    ];
    pub const NAMES: [&str; 5] = ["uniform", "hotspots", "flash", "border", "point"];
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let index = Self::NAMES.iter().position(|known| *known == name);
        index
            .map(|at| Self::ALL[at])
            .ok_or_else(|| format!("the patterns are {}", Self::NAMES.join(", ")))
    }
}

/// A well-mixed number for a pair of numbers.
#[inline]
pub(super) fn mix(seed: u64, salt: u64) -> u64 {
    fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ salt).u64(..)
}

/// Two numbers from 0 to 1.
#[inline]
pub(super) fn unit_pair(seed: u64, salt: u64) -> [f64; 2] {
    let bits = mix(seed, salt);
    let share = |half: u64| f64::from(half as u32) / 2f64.powi(32);
    [share(bits), share(bits >> 32)]
}

/// Goes from 0 up to 1 and back down as `phase` goes from 0 to 2.
#[inline]
fn bounce(phase: f64) -> f64 {
    // It is the same both ways from 0, and a cast costs less than `floor`.
    let phase = phase.abs();
    1.0 - (phase - 2.0 * ((phase / 2.0) as i64 as f64) - 1.0).abs()
}

#[derive(Clone, Copy, Debug)]
pub struct Mover {
    pub pattern: Pattern,
    pub seed: u64,
    pub bounds: [Position; 2],
    /// Units a second.
    pub speed: f64,
}

impl Mover {
    /// Where it begins, at `time` seconds on the world's clock.
    pub fn start(&self, time: f64) -> Position {
        if self.pattern != Pattern::Flash {
            return self.goal(time, 0.0);
        }
        // As far toward its home as it can come back from in time.
        let spot = self.flash_spot();
        let reach = self.speed * FLASH_SECONDS * unit_pair(self.seed, 5)[0].sqrt();
        spot.toward(self.home(), reach)
    }

    /// A place of its own, anywhere in the world.
    #[inline]
    pub fn home(&self) -> Position {
        self.at(unit_pair(self.seed, 1))
    }

    /// Where it is heading, `age` seconds after it began.
    #[inline(always)]
    pub fn goal(&self, time: f64, age: f64) -> Position {
        let (anchor, reach) = match self.pattern {
            Pattern::Hotspots => (self.crowd_place(time), ROAM),
            Pattern::Flash if age < FLASH_SECONDS => (self.flash_spot(), ROAM / 5.0),
            Pattern::Uniform | Pattern::Flash => (self.home(), ROAM),
            Pattern::Border => return self.dither(time),
            Pattern::Point => return self.at([0.3, 0.3]),
        };
        self.roam(anchor, time, reach)
    }

    /// One tick's way from `from` toward the goal.
    #[inline]
    pub fn advance(&self, from: Position, goal: Position, tick_hz: u32) -> Position {
        from.toward(goal, self.speed / f64::from(tick_hz))
    }

    fn size(&self) -> [f64; 2] {
        let [min, max] = self.bounds;
        [max.x - min.x, max.y - min.y]
    }

    /// The position at shares of the world's sides.
    fn at(&self, [x, y]: [f64; 2]) -> Position {
        let ([min, _], [width, height]) = (self.bounds, self.size());
        Position::new(min.x + x * width, min.y + y * height, 0.0)
    }

    fn flash_spot(&self) -> Position {
        self.at([0.62, 0.41])
    }

    #[inline(always)]
    fn roam(&self, anchor: Position, time: f64, reach: f64) -> Position {
        // In fixed point, where a leg is 2^32, so that going round is only an overflow.
        let legs =
            (time * (2f64.powi(32) / LEG_SECONDS)) as i64 + i64::from(mix(self.seed, 2) as u32);
        let shares = unit_pair(self.seed, ((legs >> 32) + 16) as u64);
        let offset = |share: f64, phase: i32| {
            let turn = (legs as i32).wrapping_mul(2).wrapping_add(phase);
            let circling = f64::from(turn).abs() / 2f64.powi(30) - 1.0;
            (2.0 * share - 1.0) * reach + circling * ORBIT
        };
        let (dx, dy) = (offset(shares[0], 0), offset(shares[1], 1 << 30));
        let ([min, _], [width, height]) = (self.bounds, self.size());
        let fold = |at: f64, min: f64, side: f64| match at - min {
            inside if (0.0..side).contains(&inside) => at,
            outside => min + side * bounce(outside / side),
        };
        Position::new(
            fold(anchor.x + dx, min.x, width),
            fold(anchor.y + dy, min.y, height),
            0.0,
        )
    }

    fn crowd_place(&self, time: f64) -> Position {
        let mut share = unit_pair(self.seed, 2)[1];
        let crowd = CROWDS.iter().position(|size| {
            share -= size;
            share < 0.0
        });
        let Some(crowd) = crowd.map(|crowd| crowd as u64 + 1) else {
            return self.home();
        };
        let ([origin, heading], [spread, _]) = (
            [7, 8].map(|salt| unit_pair(crowd, salt)),
            unit_pair(crowd, 9),
        );
        let offsets = [3, 4].map(|salt| unit_pair(self.seed, salt));
        self.at([0, 1].map(|axis| {
            let travelled = (2.0 * heading[axis] - 1.0) * DRIFT * time / (0.7 * self.size()[axis]);
            let centre = 0.15 + 0.7 * bounce(2.0 * origin[axis] + travelled);
            centre + (offsets[0][axis] - offsets[1][axis]) * (0.045 + 0.09 * spread)
        }))
    }

    /// The movers fill a patch at the centre, and each swings across a line on which cells meet.
    fn dither(&self, time: f64) -> Position {
        let [across, along] = unit_pair(self.seed, 1).map(|share| 0.5 + (share - 0.5) / 16.0);
        let line = (across * 128.0).round() / 128.0;
        let [phase, axis] = unit_pair(self.seed, 2);
        let side = SWING * (2.0 * bounce(2.0 * phase + time * self.speed / (2.0 * SWING)) - 1.0);
        let (on, [dx, dy]) = match axis < 0.5 {
            true => (self.at([line, along]), [side, 0.0]),
            false => (self.at([along, line]), [0.0, side]),
        };
        Position::new(on.x + dx, on.y + dy, 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walker_keeps_its_speed_from_its_first_tick_in_every_pattern_but_a_point() {
        let bounds = [0.0, 8192.0].map(|edge| Position::new(edge, edge, 0.0));
        for (seed, pattern) in (0..100).zip(Pattern::ALL.into_iter().cycle()) {
            let mover = Mover {
                pattern,
                seed,
                bounds,
                speed: 5.0,
            };
            let mut at = mover.start(100.0);
            for second in 0..60 {
                let ages = (1..=20).map(|tick| f64::from(second) + f64::from(tick) / 20.0);
                let stride = |age| {
                    let next = mover.advance(at, mover.goal(100.0 + age, age), 20);
                    std::mem::replace(&mut at, next).distance(next)
                };
                let walked: f64 = ages.map(stride).sum();
                let expected = if pattern == Pattern::Point { 0.0 } else { 5.0 };
                assert!((walked - expected).abs() < 0.5, "{walked} by {mover:?}");
            }
        }
    }
}
