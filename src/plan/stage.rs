//! The world that a trace is played in, and how its units map to the grid.

use crate::balancer::Settings;
use crate::bots::trace::Trace;
use crate::model::{Grid, Point, Rect};

/// The longer side of a world that is fitted to a trace, in steps.
const FITTED_SIDE: f64 = (1 << 28) as f64;

/// A fitted world is widened to this shape, as the cells of a thinner one would be slivers.
const THINNEST: f64 = 0.25;

pub struct Stage {
    pub nodes: u16,
    /// The ghost radius, in the trace's units.
    pub radius: f64,
    pub bounds: Rect,
    pub settings: Settings,
    pub mover_load: f32,
    /// The position of grid point (0, 0).
    origin: [f64; 2],
    steps_per_unit: f64,
}

impl Stage {
    /// The world is `grid`, or else the trace's bounding box. The balancer has its defaults.
    pub fn new(trace: &Trace, grid: Option<Grid>, nodes: u16, radius: f64, margin: f64) -> Self {
        let (origin, steps_per_unit, bounds) = match grid {
            Some(grid) => ([0.0; 2], f64::from(grid.resolution), grid.bounds),
            None => fitted(trace),
        };
        let steps = |units: f64| ((units * steps_per_unit).round() as i32).min(Point::LIMIT);
        Self {
            nodes: nodes.max(1),
            radius,
            bounds,
            settings: Settings::new(steps(radius), steps(margin)),
            mover_load: 1.0,
            origin,
            steps_per_unit,
        }
    }

    fn unclamped(&self, x: f64, y: f64) -> Point {
        let steps = |units: f64| (units * self.steps_per_unit).round() as i32;
        Point::new(steps(x - self.origin[0]), steps(y - self.origin[1]), 0)
    }

    /// The nearest point of the world.
    pub(super) fn point(&self, x: f64, y: f64) -> Point {
        self.bounds.clamp(self.unclamped(x, y))
    }

    /// The world's corners, in the trace's units.
    pub(super) fn corners(&self) -> [[f64; 2]; 2] {
        [self.bounds.min, self.bounds.max].map(|corner| {
            [0, 1].map(|axis| self.origin[axis] + f64::from(corner[axis]) / self.steps_per_unit)
        })
    }

    /// What about this world may make the plan mislead.
    pub(super) fn warnings(&self, trace: &Trace) -> Vec<String> {
        let mut warnings = Vec::new();
        let rim = self.bounds.grown(1);
        let points = trace.rows.iter().map(|row| self.unclamped(row.x, row.y));
        let outside = points.filter(|&point| !rim.contains(point)).count();
        if outside > 0 {
            warnings.push(format!(
                "{outside} rows are outside the config's world, and are taken to be at its edge"
            ));
        }
        let (radius, side) = (self.radius, longer_side(trace));
        if radius > side / 2.0 && side > 0.0 {
            warnings.push(format!(
                "the ghost radius ({radius}) spans the trace, which is {side:.3} across; \
                 set --radius in the trace's units"
            ));
        }
        let [min, max] = self.corners();
        let depth = self.settings.max_depth;
        let finest = (max[0] - min[0]).max(max[1] - min[1]) / f64::from(depth).exp2();
        if finest > 2.0 * radius {
            warnings.push(format!(
                "at balancer.max_depth ({depth}) a cell is still {finest:.3} across, far more \
                 than the ghost radius; raise it, or remove stray rows that stretch the world"
            ));
        }
        warnings
    }
}

fn longer_side(trace: &Trace) -> f64 {
    (trace.max[0] - trace.min[0]).max(trace.max[1] - trace.min[1])
}

fn fitted(trace: &Trace) -> ([f64; 2], f64, Rect) {
    let longer = Some(longer_side(trace))
        .filter(|&side| side > 1e-12)
        .unwrap_or(1.0);
    let sides = [0, 1].map(|axis| trace.max[axis] - trace.min[axis]);
    let widened = sides.map(|side| side.max(THINNEST * longer));
    let origin = [0, 1].map(|axis| trace.min[axis] - (widened[axis] - sides[axis]) / 2.0);
    let max = widened.map(|side| (side / longer * FITTED_SIDE).ceil() as i32);
    (origin, FITTED_SIDE / longer, Rect { min: [0, 0], max })
}
