//! The frames that the page plays. Their number and size are bounded, however long the trace.

use serde::Serialize;

use super::Present;
use crate::quadtree::{CellId, Quadtree};

const MAX_FRAMES: f64 = 240.0;
/// About this many movers are drawn in a frame.
const MAX_DOTS: usize = 2000;
/// Dots are placed on a grid of this many steps along each side of the world.
const DOT_STEPS: i64 = 10_000;

#[derive(Serialize)]
pub struct Film {
    frames: Vec<Frame>,
    dot_steps: i64,
    max_dots: usize,
    #[serde(skip)]
    interval: f64,
}

#[derive(Serialize)]
struct Frame {
    t: f64,
    /// Parents first, in Z order: -1 for a branch, else the cell's node.
    cells: Vec<i32>,
    /// Mover, x, y and node, end to end.
    dots: Vec<u32>,
    loads: Vec<u32>,
    /// Since the start.
    handoffs: u64,
}

impl Film {
    pub fn new(seconds: f64) -> Self {
        Self {
            frames: Vec::new(),
            dot_steps: DOT_STEPS,
            max_dots: MAX_DOTS,
            interval: seconds / MAX_FRAMES,
        }
    }

    /// Adds a frame, if one is due.
    pub(super) fn shoot(
        &mut self,
        t: f64,
        tree: &Quadtree,
        present: &Present,
        loads: Vec<u32>,
        handoffs: u64,
    ) {
        let slot = |t: f64| (t / self.interval).floor();
        if self
            .frames
            .last()
            .is_some_and(|last| slot(last.t) >= slot(t))
        {
            return;
        }
        let (mut cells, mut waiting) = (Vec::new(), vec![CellId::ROOT]);
        while let Some(id) = waiting.pop() {
            let (children, node) = (tree.children(id), tree.cell(id).node.unwrap_or_default());
            cells.push(children.map_or(i32::from(node.0), |_| -1));
            waiting.extend(children.into_iter().flatten().rev());
        }
        let world = tree.bounds();
        let along = |axis: usize, at: i32| {
            let side = i64::from(world.max[axis] - world.min[axis]);
            (i64::from(at - world.min[axis]) * DOT_STEPS / side) as u32
        };
        // A hash picks the movers, so that the same ones are drawn in the next frame.
        let limit = MAX_DOTS as f64 / present.rows.len() as f64 * f64::from(u32::MAX);
        let dots = (present.rows.iter().zip(&present.samples))
            .filter(|(row, _)| f64::from(row.mover.wrapping_mul(0x9e37_79b9)) <= limit)
            .flat_map(|(row, sample)| {
                let (point, node) = (sample.point, sample.owner.unwrap_or_default());
                [
                    row.mover,
                    along(0, point.x),
                    along(1, point.y),
                    node.0.into(),
                ]
            });
        self.frames.push(Frame {
            t,
            cells,
            dots: dots.collect(),
            loads,
            handoffs,
        });
    }
}
