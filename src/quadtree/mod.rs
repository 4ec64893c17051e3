//! The cells of a space.
//!
//! The cells always tile the tree's bounds: each point lies in exactly one. Their order depends
//! on the tree's shape alone, never on the splits and merges that led to it.

mod atlas;
mod shape;
#[cfg(test)]
mod tests;

use smallvec::{SmallVec, smallvec};

use crate::model::{NodeId, Point, Rect};

pub use atlas::Atlas;
pub use shape::{Shape, ShapeError};

/// The most cells that a tree holds. At the limit, cells stop splitting.
pub const MAX_CELLS: usize = 1 << 16;

/// A leaf of the tree. Its counts are those of the last balancing round.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub id: CellId,
    pub bounds: Rect,
    pub depth: u8,
    pub node: Option<NodeId>,
    pub entities: u32,
    pub load: f32,
    /// It holds more than a node's share, and cannot split.
    pub overloaded: bool,
}

/// Names a cell, or a branch that was one, until a merge removes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellId(u32);

impl CellId {
    pub const ROOT: Self = Self(0);

    /// Below [`Quadtree::id_limit`], for tables beside the tree.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// All that a descent reads, kept apart from the cells so that it stays in cache.
#[derive(Clone, Copy, Debug, Default)]
struct Fork {
    middle: [i32; 2],
    /// The first of four children in a row, or 0 for a leaf.
    first: u32,
}

impl Fork {
    fn child(self, point: Point) -> CellId {
        let (east, north) = (point.x >= self.middle[0], point.y >= self.middle[1]);
        CellId(self.first + u32::from(east) + 2 * u32::from(north))
    }
}

#[derive(Clone, Debug)]
pub struct Quadtree {
    forks: Vec<Fork>,
    cells: Vec<Cell>,
    /// The first IDs of rows of four that merges gave back.
    free: Vec<u32>,
}

impl Quadtree {
    /// One cell, with no node.
    pub fn new(bounds: Rect) -> Self {
        Self {
            forks: vec![Fork::default()],
            cells: vec![Cell::empty(CellId::ROOT, bounds, 0, None)],
            free: Vec::new(),
        }
    }

    pub fn bounds(&self) -> Rect {
        self.cells[0].bounds
    }

    pub fn cell_count(&self) -> usize {
        1 + 3 * (self.cells.len() / 4 - self.free.len())
    }

    pub fn id_limit(&self) -> usize {
        self.cells.len()
    }

    pub fn cell(&self, id: CellId) -> &Cell {
        &self.cells[id.index()]
    }

    /// The cell that holds `point`, or the nearest one if it is outside.
    #[inline]
    pub fn locate(&self, point: Point) -> &Cell {
        self.cell(self.descend(CellId::ROOT, point))
    }

    /// The cell under `from` that is nearest to `point`.
    #[inline]
    pub fn descend(&self, from: CellId, point: Point) -> CellId {
        let mut id = from;
        while self.forks[id.index()].first != 0 {
            id = self.forks[id.index()].child(point);
        }
        id
    }

    /// A branch's quarters: south-west, south-east, north-west, north-east.
    pub fn children(&self, id: CellId) -> Option<[CellId; 4]> {
        let first = self.forks[id.index()].first;
        (first != 0).then(|| [0, 1, 2, 3].map(|quarter| CellId(first + quarter)))
    }

    /// The cells, in Z order.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        let mut waiting: SmallVec<[CellId; 64]> = smallvec![CellId::ROOT];
        std::iter::from_fn(move || {
            loop {
                let id = waiting.pop()?;
                match self.children(id) {
                    Some(children) => waiting.extend(children.into_iter().rev()),
                    None => return Some(self.cell(id)),
                }
            }
        })
    }

    /// Calls `visit` with each cell that overlaps `area`, in Z order.
    pub fn visit(&self, area: Rect, mut visit: impl FnMut(&Cell)) {
        if area.overlaps(self.bounds()) {
            self.visit_under(0, area, &mut visit);
        }
    }

    /// Calls `visit` with each cell that has a point at most `reach` from `centre`.
    pub fn visit_within(&self, centre: Point, reach: i32, mut visit: impl FnMut(&Cell)) {
        let square = |a: i32, b: i32| (i64::from(a) - i64::from(b)).pow(2);
        self.visit(Rect::around(centre, reach), |cell| {
            let nearest = cell.bounds.clamp(centre);
            if square(nearest.x, centre.x) + square(nearest.y, centre.y) <= square(reach, 0) {
                visit(cell);
            }
        });
    }

    fn visit_under(&self, id: u32, area: Rect, visit: &mut impl FnMut(&Cell)) {
        let Fork { middle, first } = self.forks[id as usize];
        if first == 0 {
            return visit(&self.cells[id as usize]);
        }
        let halves = |axis: usize| {
            u32::from(area.min[axis] >= middle[axis])..1 + u32::from(area.max[axis] > middle[axis])
        };
        for north in halves(1) {
            for east in halves(0) {
                self.visit_under(first + east + 2 * north, area, visit);
            }
        }
    }

    /// Calls `visit` with each cell that shares an edge with `id`, and that edge's length.
    pub fn neighbours(&self, id: CellId, mut visit: impl FnMut(&Cell, i32)) {
        let bounds = self.cell(id).bounds;
        self.visit(bounds.grown(1), |other| {
            let shared = bounds.intersection(other.bounds);
            let length = (shared.max[0] - shared.min[0]).max(shared.max[1] - shared.min[1]);
            if other.id != id && length > 0 {
                visit(other, length);
            }
        });
    }

    /// Quarters a cell; the quarters keep its node, and have no counts yet. `None` if it is a
    /// branch, is one step wide, or the tree is at [`MAX_CELLS`].
    pub fn split(&mut self, id: CellId) -> Option<[CellId; 4]> {
        let parent = self.cell(id).clone();
        let Rect { min, max } = parent.bounds;
        let middle = [0, 1].map(|axis| min[axis].midpoint(max[axis]));
        let thin = (0..2).any(|axis| middle[axis] <= min[axis] || middle[axis] >= max[axis]);
        if thin || self.children(id).is_some() || self.cell_count() + 3 > MAX_CELLS {
            return None;
        }
        let first = self.free.pop().unwrap_or_else(|| {
            let end = self.cells.len();
            self.cells.resize(end + 4, parent.clone());
            self.forks.resize(end + 4, Fork::default());
            end as u32
        });
        self.forks[id.index()] = Fork { middle, first };
        let children = self.children(id)?;
        let edges = [min, middle, max];
        for (quarter, child) in children.into_iter().enumerate() {
            let (east, north) = (quarter % 2, quarter / 2);
            let bounds = Rect {
                min: [edges[east][0], edges[north][1]],
                max: [edges[east + 1][0], edges[north + 1][1]],
            };
            self.cells[child.index()] = Cell::empty(child, bounds, parent.depth + 1, parent.node);
        }
        Some(children)
    }

    /// Makes one cell on `node` of a branch's four, with their counts. False, and no change,
    /// unless all four are cells.
    pub fn merge(&mut self, id: CellId, node: Option<NodeId>) -> bool {
        let Some(children) = self.children(id) else {
            return false;
        };
        if children.iter().any(|&child| self.children(child).is_some()) {
            return false;
        }
        let quarters = children.map(|child| self.cell(child));
        let entities = quarters.iter().map(|cell| cell.entities).sum();
        let load = quarters.iter().map(|cell| cell.load).sum();
        self.forks[id.index()] = Fork::default();
        self.free.push(children[0].0);
        self.assign(id, node);
        self.record(id, entities, load, false);
        true
    }

    pub fn assign(&mut self, id: CellId, node: Option<NodeId>) {
        self.cells[id.index()].node = node;
    }

    /// Stores what a round measured in a cell.
    pub fn record(&mut self, id: CellId, entities: u32, load: f32, overloaded: bool) {
        let cell = &mut self.cells[id.index()];
        (cell.entities, cell.load, cell.overloaded) = (entities, load, overloaded);
    }
}

impl Cell {
    fn empty(id: CellId, bounds: Rect, depth: u8, node: Option<NodeId>) -> Self {
        Self {
            id,
            bounds,
            depth,
            node,
            entities: 0,
            load: 0.0,
            overloaded: false,
        }
    }
}
