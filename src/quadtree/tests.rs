use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn rect(min: [i32; 2], max: [i32; 2]) -> Rect {
    Rect { min, max }
}

fn area(rect: Rect) -> i64 {
    i64::from(rect.max[0] - rect.min[0]) * i64::from(rect.max[1] - rect.min[1])
}

fn tile(cells: &[Rect], world: Rect) -> bool {
    let inside = |cell: &Rect| !cell.is_empty() && cell.intersection(world) == *cell;
    let apart = |(i, cell): (usize, &Rect)| cells[..i].iter().all(|other| !other.overlaps(*cell));
    cells.iter().all(inside)
        && cells.iter().enumerate().all(apart)
        && cells.iter().copied().map(area).sum::<i64>() == area(world)
}

fn branches(tree: &Quadtree, id: CellId) -> Vec<CellId> {
    let below = |children: [CellId; 4]| children.map(|child| branches(tree, child)).concat();
    let with_own = |children| [vec![id], below(children)].concat();
    tree.children(id).map(with_own).unwrap_or_default()
}

/// Worlds from one step wide to the whole grid, after any splits and merges.
fn trees() -> impl Strategy<Value = Quadtree> {
    let side = || prop_oneof![1..40, 1..Point::LIMIT];
    let corner = || prop_oneof![-20..20, -Point::LIMIT..0];
    let steps = prop::collection::vec((prop::bool::weighted(0.6), any::<u16>()), 0..80);
    ([corner(), corner()], [side(), side()], steps).prop_map(|(min, size, steps)| {
        let mut tree = Quadtree::new(rect(min, [min[0] + size[0], min[1] + size[1]]));
        for (split, pick) in steps {
            let (pick, forks) = (usize::from(pick), branches(&tree, CellId::ROOT));
            if split || forks.is_empty() {
                let id = tree.cells().nth(pick % tree.cell_count()).unwrap().id;
                tree.split(id);
            } else {
                tree.merge(forks[pick % forks.len()], None);
            }
        }
        tree
    })
}

fn outline(tree: &Quadtree) -> Vec<Rect> {
    tree.cells().map(|cell| cell.bounds).collect()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn cells_tile_the_world_after_any_splits_and_merges(tree in trees()) {
        prop_assert!(tile(&outline(&tree), tree.bounds()));
        prop_assert_eq!(tree.cells().count(), tree.cell_count());
    }

    #[test]
    fn points_on_and_beyond_every_edge_are_located(tree in trees(), depth in 0..8_u32) {
        let atlas = Atlas::new(&tree, 4_usize.pow(depth));
        for Rect { min, max } in outline(&tree) {
            for x in [min[0] - 1, min[0], max[0] - 1, max[0]] {
                for y in [min[1] - 1, min[1], max[1] - 1, max[1]] {
                    let point = Point::new(x, y, 0);
                    prop_assert!(tree.locate(point).bounds.contains(tree.bounds().clamp(point)));
                    prop_assert_eq!(atlas.locate(point), tree.locate(point).id);
                }
            }
        }
    }

    #[test]
    fn a_visit_meets_exactly_the_overlapping_cells(tree in trees(), by in -3..30) {
        let cells = outline(&tree);
        for area in cells.iter().map(|cell| cell.grown(by)) {
            let mut met = Vec::new();
            tree.visit(area, |cell| met.push(cell.bounds));
            let overlapping = cells.iter().copied().filter(|cell| cell.overlaps(area));
            prop_assert_eq!(met, overlapping.collect::<Vec<_>>());
        }
    }

    #[test]
    fn neighbours_cover_each_edge_that_is_not_the_worlds(tree in trees()) {
        let world = tree.bounds();
        for cell in tree.cells() {
            let Rect { min, max } = cell.bounds;
            let inner = |a: usize| {
                let edges = i64::from(min[a] > world.min[a]) + i64::from(max[a] < world.max[a]);
                edges * i64::from(max[1 - a] - min[1 - a])
            };
            let mut shared = 0;
            tree.neighbours(cell.id, |_, length| shared += i64::from(length));
            prop_assert_eq!(shared, inner(0) + inner(1));
        }
    }

    #[test]
    fn a_shape_loads_as_the_same_cells(tree in trees()) {
        prop_assert_eq!(outline(&Quadtree::from_shape(&tree.shape()).unwrap()), outline(&tree));
    }
}

#[test]
fn the_tiling_check_sees_a_gap_and_an_overlap() {
    let (world, west) = (rect([0, 0], [4, 1]), rect([0, 0], [2, 1]));
    assert!(tile(&[west, rect([2, 0], [4, 1])], world));
    assert!(!tile(&[west, rect([3, 0], [4, 1])], world));
    assert!(!tile(&[west, rect([1, 0], [3, 1])], world));
}

#[test]
fn a_damaged_shape_is_refused() {
    let load = |max, splits: &[bool]| {
        let (bounds, splits) = (rect([0, 0], max), splits.to_vec());
        Quadtree::from_shape(&Shape { bounds, splits }).err()
    };
    assert_eq!(load([0, 8], &[false]), Some(ShapeError::Bounds));
    assert_eq!(load([i32::MAX, 8], &[false]), Some(ShapeError::Bounds));
    assert_eq!(load([8, 8], &[true, false]), Some(ShapeError::Length));
    assert_eq!(load([8, 8], &[false, false]), Some(ShapeError::Length));
    assert_eq!(load([8, 8], &[true; 9]), Some(ShapeError::TooFine));
}

#[test]
fn splitting_stops_at_the_limit_on_cells() {
    let mut tree = Quadtree::new(rect([0, 0], [1 << 20, 1 << 20]));
    let mut waiting = std::collections::VecDeque::from([CellId::ROOT]);
    while let Some(id) = waiting.pop_front() {
        waiting.extend(tree.split(id).into_iter().flatten());
    }
    assert_eq!(tree.cells().count(), MAX_CELLS);
}
