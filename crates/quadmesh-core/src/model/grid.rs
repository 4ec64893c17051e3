//! Positions as games see them, and the integer grid that everything else works on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::SpaceId;

/// A position in world units. The quadtree divides `x` and `y`; `z` is height.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// East.
    pub x: f64,
    /// North.
    pub y: f64,
    /// Up.
    pub z: f64,
}

impl Position {
    /// A position from its coordinates.
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    /// The distance to `other` on the ground, whatever their heights.
    pub fn distance(self, other: Self) -> f64 {
        let (dx, dy) = (self.x - other.x, self.y - other.y);
        (dx * dx + dy * dy).sqrt()
    }

    /// At most `reach` along the ground toward `goal`.
    #[inline]
    #[must_use]
    pub fn toward(self, goal: Self, reach: f64) -> Self {
        let share = (reach / self.distance(goal)).min(1.0);
        let along = |from: f64, to: f64| from + (to - from) * share;
        Self::new(along(self.x, goal.x), along(self.y, goal.y), self.z)
    }
}

/// A position in grid steps. No coordinate is beyond [`Point::LIMIT`], so differences fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Point {
    pub x: i32,
    pub y: i32,
    pub z: i32,
}

impl Point {
    pub const LIMIT: i32 = (1 << 30) - 1;

    pub const fn new(x: i32, y: i32, z: i32) -> Self {
        Self { x, y, z }
    }

    /// The length of a step along its longest axis.
    #[inline]
    pub fn longest(self) -> u32 {
        let [x, y, z] = [self.x, self.y, self.z].map(i32::unsigned_abs);
        x.max(y).max(z)
    }

    #[inline]
    pub fn wrapping_add(self, step: Self) -> Self {
        Self::new(
            self.x.wrapping_add(step.x),
            self.y.wrapping_add(step.y),
            self.z.wrapping_add(step.z),
        )
    }

    pub fn saturating_add(self, step: Self) -> Self {
        Self::new(
            self.x.saturating_add(step.x),
            self.y.saturating_add(step.y),
            self.z.saturating_add(step.z),
        )
    }

    #[inline]
    pub fn wrapping_sub(self, from: Self) -> Self {
        Self::new(
            self.x.wrapping_sub(from.x),
            self.y.wrapping_sub(from.y),
            self.z.wrapping_sub(from.z),
        )
    }
}

/// A point in a space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spot {
    pub space: SpaceId,
    pub point: Point,
}

/// A half-open rectangle of the grid: it holds `min` and not `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rect {
    pub min: [i32; 2],
    pub max: [i32; 2],
}

impl Rect {
    /// The points that are at most `reach` from `centre` on both axes.
    pub fn around(centre: Point, reach: i32) -> Self {
        let own = Self {
            min: [centre.x, centre.y],
            max: [centre.x.saturating_add(1), centre.y.saturating_add(1)],
        };
        own.grown(reach)
    }

    /// The box from one corner up to another.
    pub fn between(grid: &Grid, min: Position, max: Position) -> Self {
        let [min, max] = [min, max].map(|at| [grid.steps(at.x), grid.steps(at.y)]);
        Self { min, max }
    }

    #[inline]
    pub fn grown(self, by: i32) -> Self {
        Self {
            min: self.min.map(|edge| edge.saturating_sub(by)),
            max: self.max.map(|edge| edge.saturating_add(by)),
        }
    }

    #[inline]
    pub fn contains(self, point: Point) -> bool {
        (point.x >= self.min[0])
            & (point.x < self.max[0])
            & (point.y >= self.min[1])
            & (point.y < self.max[1])
    }

    /// What both hold, which may be empty.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis].max(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].min(other.max[axis])),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.min[0] >= self.max[0] || self.min[1] >= self.max[1]
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !self.intersection(other).is_empty()
    }

    pub fn shifted(self, step: Point) -> Self {
        let shift = |[x, y]: [i32; 2]| [x.saturating_add(step.x), y.saturating_add(step.y)];
        let [min, max] = [self.min, self.max].map(shift);
        Self { min, max }
    }

    /// `point` moved by `step`, as far as it stays inside.
    pub fn shift(self, point: Point, step: Point) -> Point {
        self.clamp(point.saturating_add(step))
    }

    /// How far a point inside can go along any axis before [`Self::clamp`] would stop it.
    pub fn clearance(self, Point { x, y, z }: Point) -> u32 {
        let along = |at: i32, axis: usize| {
            (at.abs_diff(self.min[axis])).min(at.abs_diff(self.max[axis].saturating_sub(1)))
        };
        let up_and_down = Point::LIMIT.unsigned_abs().saturating_sub(z.unsigned_abs());
        along(x, 0).min(along(y, 1)).min(up_and_down)
    }

    /// The nearest point inside, with its height within [`Point::LIMIT`].
    #[inline]
    pub fn clamp(self, point: Point) -> Point {
        Point::new(
            point.x.min(self.max[0].saturating_sub(1)).max(self.min[0]),
            point.y.min(self.max[1].saturating_sub(1)).max(self.min[1]),
            point.z.clamp(-Point::LIMIT, Point::LIMIT),
        )
    }
}

/// How world units map to grid steps, and the bounds of the configured world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    /// Steps in one world unit.
    pub resolution: u32,
    pub bounds: Rect,
}

impl Grid {
    /// `None` if the world is empty, or reaches beyond [`Point::LIMIT`] at this resolution.
    pub fn new(min: [f64; 2], max: [f64; 2], resolution: u32) -> Option<Self> {
        let edge = |units: f64| {
            let steps = (units * f64::from(resolution)).round();
            (steps.abs() <= f64::from(Point::LIMIT)).then_some(steps as i32)
        };
        let bounds = Rect {
            min: [edge(min[0])?, edge(min[1])?],
            max: [edge(max[0])?, edge(max[1])?],
        };
        (!bounds.is_empty()).then_some(Self { resolution, bounds })
    }

    /// A length or coordinate in whole steps, saturating.
    #[inline]
    pub fn steps(&self, units: f64) -> i32 {
        // The same as `round`, which is a call unless the build asks for SSE4.
        let steps = units * f64::from(self.resolution);
        (steps + 0.5_f64.next_down().copysign(steps)) as i32
    }

    pub fn units(&self, steps: i32) -> f64 {
        f64::from(steps) / f64::from(self.resolution)
    }

    /// The nearest point of the world, or `None` if a coordinate is NaN or infinite.
    #[inline]
    pub fn point(&self, position: Position) -> Option<Point> {
        let Position { x, y, z } = position;
        let nearest = Point::new(self.steps(x), self.steps(y), self.steps(z));
        (x.is_finite() && y.is_finite() && z.is_finite()).then(|| self.bounds.clamp(nearest))
    }

    /// The lower and the upper corner.
    pub fn corners(&self, rect: Rect) -> [Position; 2] {
        [rect.min, rect.max].map(|[x, y]| self.position(Point::new(x, y, 0)))
    }

    #[inline]
    pub fn position(&self, point: Point) -> Position {
        Position::new(
            self.units(point.x),
            self.units(point.y),
            self.units(point.z),
        )
    }
}

/// Its bounds, in world units.
impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([min, max], z) = (self.corners(self.bounds), self.units(Point::LIMIT).floor());
        write!(
            out,
            "x from {} to {} and y from {} to {} (world.min and world.max), and z from -{z} to {z}",
            min.x, max.x, min.y, max.y
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_round_and_clamp_and_only_numbers_are_taken() {
        let grid = Grid::new([0.0; 2], [8192.0; 2], 256).unwrap();
        let x_of = |x| grid.point(Position::new(x, 0.0, 0.0)).map(|point| point.x);
        assert_eq!(x_of(1.001), Some(256));
        assert_eq!(x_of(8192.0), Some(8192 * 256 - 1));
        assert_eq!(x_of(1e23), Some(8192 * 256 - 1));
        assert_eq!(x_of(-0.01), Some(0));
        assert_eq!(x_of(f64::NAN), None);
        assert_eq!(x_of(f64::INFINITY), None);
    }

    #[test]
    fn steps_round_as_the_standard_library_does() {
        let grid = Grid::new([0.0; 2], [1.0; 2], 1).unwrap();
        for half in [0.5_f64, 1.5, 2.5, 4095.5, 1e9 + 0.5, 1e300] {
            let near = [half.next_down(), half, half.next_up()];
            for units in near.into_iter().flat_map(|units| [units, -units]) {
                assert_eq!(grid.steps(units), units.round() as i32, "{units}");
            }
        }
    }

    #[test]
    fn a_world_must_fit_the_grid() {
        assert!(Grid::new([0.0; 2], [5e6; 2], 256).is_none());
        assert!(Grid::new([0.0; 2], [5e6; 2], 128).is_some());
        assert!(Grid::new([1.0; 2], [1.0, 2.0], 256).is_none());
        assert!(Grid::new([f64::NAN; 2], [1.0; 2], 256).is_none());
    }
}
