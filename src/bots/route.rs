//! Where a bot wants to be at each moment.

use crate::model::Position;
use crate::sandbox::{Mover, Pattern, RUN_SPEED, TOP_SPEED, WALK_SPEED};

/// A bot that is farther than this from its goal runs: its avatar was parked elsewhere.
const FAR: f64 = 400.0;
/// Fast enough to cross a border many times in a short run.
const DITHER_SPEED: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waypoint {
    /// Seconds from the start of the run.
    pub time: f64,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum Route {
    Pattern(Mover),
    /// In order of time, and never empty.
    Waypoints(Vec<Waypoint>),
}

impl Route {
    pub fn pattern(pattern: Pattern, seed: u64, bounds: [Position; 2]) -> Self {
        let speed = match pattern {
            Pattern::Uniform | Pattern::Hotspots => WALK_SPEED,
            Pattern::Border => DITHER_SPEED,
            Pattern::Flash | Pattern::Point => RUN_SPEED,
        };
        Self::Pattern(Mover {
            pattern,
            seed,
            bounds,
            speed,
        })
    }

    /// A pattern's movers go `factor` times as fast. Waypoints keep their times.
    pub fn faster(mut self, factor: f64) -> Self {
        if let Self::Pattern(mover) = &mut self {
            mover.speed *= factor;
        }
        self
    }

    /// A route for each mover, with the trace scaled to fit the world and played `speed` times
    /// as fast.
    #[cfg(feature = "server")]
    pub fn from_trace(
        trace: &super::trace::Trace,
        [min, max]: [Position; 2],
        speed: f64,
    ) -> Vec<Self> {
        /// The share of the world's side that the trace fills.
        const FILL: f64 = 0.98;
        let fits = [(0, max.x - min.x), (1, max.y - min.y)]
            .map(|(axis, side)| FILL * side / (trace.max[axis] - trace.min[axis]));
        let scale = Some(fits[0].min(fits[1]))
            .filter(|scale| scale.is_finite())
            .unwrap_or(1.0);
        let [x, y] = [0, 1].map(|axis| trace.min[axis].midpoint(trace.max[axis]));
        let mut routes = vec![Vec::new(); trace.movers.len()];
        for row in &trace.rows {
            let position = Position::new(
                min.x.midpoint(max.x) + (row.x - x) * scale,
                min.y.midpoint(max.y) + (row.y - y) * scale,
                0.0,
            );
            routes[row.mover as usize].push(Waypoint {
                time: row.t / speed,
                position,
            });
        }
        routes
            .into_iter()
            .filter(|route| !route.is_empty())
            .map(Self::Waypoints)
            .collect()
    }

    /// When its bot joins and leaves, in seconds from the start of the run.
    pub fn span(&self) -> [f64; 2] {
        match self {
            Self::Pattern(_) => [0.0, f64::INFINITY],
            Self::Waypoints(points) => [points[0].time, points[points.len() - 1].time],
        }
    }

    pub fn start(&self) -> Position {
        match self {
            Self::Pattern(mover) => mover.start(0.0),
            Self::Waypoints(points) => points[0].position,
        }
    }

    /// Whether two traced movers can have been `reach` apart on an axis between two times, however
    /// either lagged within them. Of a pattern it is not known.
    pub fn may_part(&self, other: &Self, times: [f64; 2], reach: f64) -> bool {
        let apart = |a: &Waypoint, b: &Waypoint| {
            let (a, b) = (a.position, b.position);
            (a.x - b.x).abs().max((a.y - b.y).abs()) >= reach
        };
        let (own, others) = (self.between(times), other.between(times));
        own.iter().any(|a| others.iter().any(|b| apart(a, b)))
    }

    /// The waypoints between two times, and the one on either side.
    fn between(&self, times: [f64; 2]) -> &[Waypoint] {
        let Self::Waypoints(points) = self else {
            return &[];
        };
        let [from, to] = times.map(|time| points.partition_point(|point| point.time <= time));
        &points[from.saturating_sub(1)..points.len().min(to + 1)]
    }

    /// Where to be after one more tick.
    pub fn next(&self, from: Position, time: f64, tick_hz: u32) -> Position {
        match self {
            Self::Pattern(mover) => {
                let goal = mover.goal(time, time);
                let speed = if from.distance(goal) > FAR {
                    RUN_SPEED.max(mover.speed)
                } else {
                    mover.speed
                };
                Mover { speed, ..*mover }.advance(from, goal, tick_hz)
            }
            Self::Waypoints(points) => {
                let after = points.partition_point(|point| point.time <= time);
                let (a, b) = (
                    points[after.saturating_sub(1)],
                    points[after.min(points.len() - 1)],
                );
                let share = if b.time > a.time {
                    (time - a.time) / (b.time - a.time)
                } else {
                    0.0
                };
                let goal = a
                    .position
                    .toward(b.position, share * a.position.distance(b.position));
                from.toward(goal, TOP_SPEED / f64::from(tick_hz))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mover_that_drives_off_and_returns_parts_from_a_bystander_only_then() {
        let route = |places: &[f64]| {
            let point = |(time, &x)| Waypoint {
                time: f64::from(time),
                position: Position::new(x, 0.0, 0.0),
            };
            Route::Waypoints((0u8..).zip(places).map(point).collect())
        };
        let (bystander, driver) = (route(&[0.0]), route(&[9.0, 9.0, 9.0, 500.0, 9.0, 9.0]));
        let parts = |times| bystander.may_part(&driver, times, 145.0);
        assert!(parts([2.1, 2.2]) && parts([0.0, 9.0]));
        assert!(!parts([0.0, 1.9]) && !parts([4.0, 9.0]));
    }
}
