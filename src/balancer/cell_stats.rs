//! What the policy knows of one cell.

use std::ops::Range;

use super::fleet::NodeIndex;
use crate::model::Rect;
use crate::quadtree::CellId;

pub struct CellStats {
    pub id: CellId,
    pub bounds: Rect,
    pub node: NodeIndex,
    /// Whether it has a node, dead or alive.
    pub assigned: bool,
    pub zone: usize,
    pub entities: f64,
    /// Those of them that have an owner. Only these make a handoff if the cell moves.
    pub owned: f64,
    pub load: f64,
    pub buckets: Range<usize>,
}

impl CellStats {
    pub fn centre(&self) -> [f64; 2] {
        [0, 1].map(|axis| f64::from(self.bounds.min[axis].midpoint(self.bounds.max[axis])))
    }

    fn area(&self) -> f64 {
        let Rect { min, max } = self.bounds;
        f64::from(max[0] - min[0]) * f64::from(max[1] - min[1])
    }

    pub fn side(&self) -> f64 {
        self.area().sqrt()
    }

    pub fn density(&self) -> f64 {
        self.entities / self.area()
    }
}
