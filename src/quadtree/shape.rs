//! A tree's splits as plain data, for a checkpoint. Loading one replays the splits, so whatever
//! loads is a tiling.

use serde::{Deserialize, Serialize};

use super::{CellId, Quadtree};
use crate::model::{Point, Rect};

/// Nodes and counts are left out: neither outlives a term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub bounds: Rect,
    /// Whether each branch or cell is split, parents first, in Z order.
    pub splits: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    #[error("the stored quadtree's bounds are empty or beyond the grid")]
    Bounds,
    #[error("the stored quadtree's list of splits is too short or too long")]
    Length,
    #[error("the stored quadtree has too many cells, or splits one that is a single step wide")]
    TooFine,
}

impl Quadtree {
    pub fn shape(&self) -> Shape {
        let (mut splits, mut waiting) = (Vec::new(), vec![CellId::ROOT]);
        while let Some(id) = waiting.pop() {
            let children = self.children(id);
            splits.push(children.is_some());
            waiting.extend(children.into_iter().flatten().rev());
        }
        let bounds = self.bounds();
        Shape { bounds, splits }
    }

    /// A tree of that shape, whose cells have no nodes.
    pub fn from_shape(shape: &Shape) -> Result<Self, ShapeError> {
        let mut edges = shape.bounds.min.iter().chain(&shape.bounds.max);
        let grid = -Point::LIMIT..=Point::LIMIT;
        if shape.bounds.is_empty() || edges.any(|edge| !grid.contains(edge)) {
            return Err(ShapeError::Bounds);
        }
        let (mut tree, mut waiting) = (Self::new(shape.bounds), vec![CellId::ROOT]);
        for &split in &shape.splits {
            let id = waiting.pop().ok_or(ShapeError::Length)?;
            if split {
                let children = tree.split(id).ok_or(ShapeError::TooFine)?;
                waiting.extend(children.into_iter().rev());
            }
        }
        waiting.is_empty().then_some(tree).ok_or(ShapeError::Length)
    }
}
