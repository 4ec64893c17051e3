//! The fleet stays the same, and the load changes.

use super::*;

#[test]
fn drifting_crowds_stay_balanced_in_compact_regions() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 8], 20_000);
    mesh.stays_balanced(180);
    // A grid of two by four has 4; cells dealt at random have over 30.
    assert!(mesh.border() < 8.0, "{}", mesh.border());
}

#[test]
fn without_rounds_the_same_crowds_drift_out_of_balance() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 8], 20_000);
    (0..360).for_each(|_| mesh.walk());
    mesh.hand_off();
    assert!(mesh.imbalance() > 1.15, "{}", mesh.imbalance());
}

#[test]
fn a_flash_crowd_is_shared_out_and_its_cells_merge_when_it_leaves() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 8], 20_000);
    let (before, spot) = (mesh.walkers.clone(), [1000.0, 7000.0]);
    mesh.crowds.push(Crowd {
        centre: spot,
        drift: [0.0; 2],
        spread: 100.0,
    });
    mesh.walkers.iter_mut().for_each(|it| it.crowd = Some(5));
    (0..20_000).for_each(|it| mesh.walkers[it].goal = mesh.goal(Some(5)));
    mesh.speed = 1000.0;
    mesh.run(10);
    mesh.speed = 5.0;
    mesh.run(2);
    mesh.stays_balanced(10);
    assert!(mesh.tree.locate(point(spot)).depth >= 8);

    mesh.walkers = before;
    mesh.run(4);
    mesh.stays_balanced(20);
    assert!(mesh.tree.locate(point(spot)).depth <= 5);
    assert!(mesh.border() < 8.0, "{}", mesh.border());
}

#[test]
fn a_still_world_comes_to_rest_whatever_the_order_of_its_samples() {
    for (nodes, walkers) in [(8, 20_000), (5, 2_000), (4, 300), (8, 90), (3, 20)] {
        let mut mesh = Mesh::with_hotspots(&vec![1.0; nodes], walkers);
        mesh.speed = 0.0;
        mesh.run(3);
        mesh.samples.reverse();
        assert_eq!(mesh.run(10), 0, "{walkers} on {nodes}");
    }
}

#[test]
fn a_load_that_hovers_at_the_split_threshold_splits_once() {
    let mut mesh = Mesh::new(&[1.0]);
    mesh.speed = 0.0;
    let mut count = 0;
    while mesh.round().splits == 0 {
        count += 1;
        mesh.add_at([f64::from(count) * 700.0, 100.0]);
    }
    let last = mesh.walkers[count as usize - 1];
    for _ in 0..10 {
        mesh.keep(count as usize - 1);
        assert_eq!(mesh.run(1), 0);
        mesh.add(last);
        assert_eq!(mesh.run(1), 0);
    }
}

#[test]
fn a_world_that_empties_is_one_cell_again() {
    for left in [0, 3] {
        let mut mesh = Mesh::with_hotspots(&[1.0; 4], 5_000);
        mesh.keep(left);
        mesh.run(1);
        assert_eq!(mesh.tree.cell_count(), 1, "with {left} left");
        assert!(mesh.tree.locate(Point::default()).node.is_some());
    }
}

#[test]
fn a_thousand_on_one_point_stop_at_the_depth_limit_and_are_shown_as_overloaded() {
    for (nodes, others) in [(1, 0), (4, 0), (4, 600)] {
        let mut mesh = Mesh::with_hotspots(&vec![1.0; nodes], others);
        mesh.speed = 0.0;
        (0..1000).for_each(|_| mesh.add_at([3000.0, 3000.0]));
        mesh.run(3);
        let pile = mesh.tree.locate(point([3000.0, 3000.0]));
        assert_eq!((pile.depth, pile.overloaded), (10, true));
        assert_eq!(mesh.round().overloaded_cells, 1);
        assert_eq!(mesh.run(10), 0);
        assert!(mesh.loads().iter().all(|&load| load <= 1020.0));
    }
}

#[test]
fn a_handful_of_walkers_on_many_nodes_causes_no_churn() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 16], 7);
    mesh.speed = 50.0;
    assert_eq!(mesh.run(120), 0);
}

#[test]
fn load_is_balanced_and_not_head_count() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 4], 8_000);
    let in_the_west = |sample: &&mut Sample| sample.point.x < point([3000.0, 0.0]).x;
    (mesh.samples.iter_mut().filter(in_the_west)).for_each(|sample| sample.load = 6.0);
    mesh.run(2);
    mesh.stays_balanced(5);
}

#[test]
fn loads_and_capacities_that_are_no_numbers_leave_every_cell_with_a_node() {
    for bad in [f32::NAN, f32::INFINITY, -1.0, 0.0] {
        let mut mesh = Mesh::with_hotspots(&[1.0, 1.0, f64::from(bad)], 500);
        mesh.samples
            .iter_mut()
            .step_by(2)
            .for_each(|it| it.load = bad);
        mesh.fleet[0].tick_cost = Some(f64::from(bad));
        mesh.fleet[1].other_load = f64::from(bad);
        mesh.run(2);
        assert!(
            mesh.tree
                .cells()
                .all(|it| it.node.is_some() && it.load.is_finite())
        );
    }
}

#[test]
fn a_handful_that_is_too_heavy_for_one_node_is_shared_out() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 3], 6);
    mesh.samples.iter_mut().for_each(|it| it.load = 4_000.0);
    mesh.run(1);
    assert_eq!(mesh.loads(), [8_000.0; 3]);
}

#[test]
fn a_throng_under_two_ghost_radii_wide_is_shared_out_within_five_seconds() {
    for (others, throng) in [(20_000, 10_000), (0, 3_000)] {
        let mut mesh = Mesh::with_hotspots(&[1.0; 8], others);
        mesh.speed = 0.0;
        for _ in 0..throng {
            let at = [5_000.0, 3_300.0].map(|corner| corner + 120.0 * mesh.rng.f64());
            mesh.add_at(at);
        }
        mesh.run(5);
        mesh.stays_balanced(1);
    }
}
