//! When an entity changes node. The daemon, the balancer's forecast and `plan` share this rule.

use crate::model::{NodeId, Point};
use crate::quadtree::Quadtree;

/// The node that should get an entity at `point`: `None` while it is within `margin` of a cell
/// of `owner`, or if its cell has no node.
#[inline]
pub fn destination(
    tree: &Quadtree,
    point: Point,
    owner: Option<NodeId>,
    margin: i32,
) -> Option<NodeId> {
    let node = tree.locate(point).node?;
    if owner == Some(node) {
        return None;
    }
    let mut held = false;
    if owner.is_some() {
        let point = tree.bounds().clamp(point);
        tree.visit_within(point, margin, |cell| held |= cell.node == owner);
    }
    (!held).then_some(node)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Rect;
    use crate::quadtree::CellId;

    const A: Option<NodeId> = Some(NodeId(1));
    const B: Option<NodeId> = Some(NodeId(2));

    /// A has the south-west quarter, nobody the north-west, and B the east.
    fn goes_to(x: i32, y: i32, owner: Option<NodeId>) -> Option<NodeId> {
        let (min, max) = ([-100, -100], [100, 100]);
        let mut tree = Quadtree::new(Rect { min, max });
        let quarters = tree.split(CellId::ROOT).unwrap();
        for (id, node) in quarters.into_iter().zip([A, B, None, B]) {
            tree.assign(id, node);
        }
        destination(&tree, Point::new(x, y, 0), owner, 10)
    }

    #[test]
    fn an_entity_stays_until_it_is_beyond_the_margin() {
        assert_eq!(goes_to(-50, -50, A), None);
        assert_eq!(goes_to(9, -50, A), None);
        assert_eq!(goes_to(10, -50, A), B);
        assert_eq!(goes_to(-10, -50, B), None);
        assert_eq!(goes_to(-11, -50, B), A);
    }

    #[test]
    fn the_margin_is_round_at_a_corner() {
        assert_eq!(goes_to(5, 7, A), None);
        assert_eq!(goes_to(7, 7, A), B);
    }

    #[test]
    fn an_entity_with_no_owner_has_no_margin_and_a_cell_with_no_node_takes_nothing() {
        assert_eq!(goes_to(0, -50, None), B);
        assert_eq!(goes_to(-5, 50, None), None);
        assert_eq!(goes_to(-50, 50, A), None);
    }
}
