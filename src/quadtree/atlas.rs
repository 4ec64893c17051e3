//! A flat index over a tree, for locating a great many points at once.
//!
//! A descent guesses wrongly at every level for points that are only roughly in order; a table
//! does not guess. Its answers are always those of [`Quadtree::locate`].

use super::{CellId, Quadtree};
use crate::model::Point;

/// The table has at most 2 to the power of this many squares a side: 1 MiB.
const MAX_DEPTH: u32 = 9;

pub struct Atlas<'a> {
    tree: &'a Quadtree,
    depth: u32,
    /// Squares for each grid step, with 32 bits of fraction.
    scale: [i64; 2],
    /// Row by row, the cell or branch that covers each square.
    squares: Vec<CellId>,
}

impl<'a> Atlas<'a> {
    /// Has no more squares than the number of `points` that it is to locate.
    pub fn new(tree: &'a Quadtree, points: usize) -> Self {
        let (depth, world) = (points.max(1).ilog(4).min(MAX_DEPTH), tree.bounds());
        let side = |axis: usize| i64::from(world.max[axis] - world.min[axis]);
        let mut atlas = Self {
            tree,
            depth,
            scale: [0, 1].map(|axis| (1 << (32 + depth)) / side(axis)),
            squares: vec![CellId::ROOT; 1 << (2 * depth)],
        };
        atlas.draw(CellId::ROOT, [0, 0], 1 << depth);
        atlas
    }

    fn draw(&mut self, id: CellId, [column, row]: [usize; 2], side: usize) {
        let Some(children) = self.tree.children(id).filter(|_| side > 1) else {
            for row in row..row + side {
                self.squares[(row << self.depth) + column..][..side].fill(id);
            }
            return;
        };
        for (quarter, child) in children.into_iter().enumerate() {
            let half = side / 2;
            self.draw(
                child,
                [column + quarter % 2 * half, row + quarter / 2 * half],
                half,
            );
        }
    }

    #[inline]
    pub fn locate(&self, point: Point) -> CellId {
        let world = self.tree.bounds();
        let along = |axis: usize, at: i32| {
            let steps = i64::from(at) - i64::from(world.min[axis]);
            (steps.wrapping_mul(self.scale[axis]) >> 32) as usize & ((1 << self.depth) - 1)
        };
        let guess = self.squares[(along(1, point.y) << self.depth) + along(0, point.x)];
        // It is wrong outside the world, and where an odd side was halved.
        let right = self.tree.cell(guess).bounds.contains(point);
        self.tree
            .descend(if right { guess } else { CellId::ROOT }, point)
    }
}
