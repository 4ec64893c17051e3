//! Nodes come, go, and differ.

use super::*;

#[track_caller]
fn assert_near(value: f64, wanted: f64, within: f64) {
    assert!(
        (value / wanted - 1.0).abs() <= within,
        "{value} for {wanted}"
    );
}

#[test]
fn a_dead_or_draining_node_loses_every_cell_in_one_round_whatever_the_pace() {
    for reason in [Reason::Recovery, Reason::Drain] {
        let mut mesh = Mesh::with_hotspots(&[1.0; 8], 20_000);
        mesh.settings.pace = 100;
        match reason {
            Reason::Recovery => mesh.fleet.truncate(7),
            _ => mesh.fleet[7].capacity = 0.0,
        }
        let moves = mesh.round().moves;
        let mut lost = moves
            .iter()
            .filter(|it| it.from == Some(NodeId(7)))
            .peekable();
        assert!(lost.peek().is_some() && lost.all(|it| it.reason == reason));
        assert_eq!(mesh.cells_of(7).count(), 0);
        assert!(mesh.tree.cells().all(|cell| cell.node.is_some()));
        mesh.fleet.truncate(7);
        mesh.stays_balanced(10);
    }
}

#[test]
fn with_no_usable_node_cells_have_none_until_one_comes() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 2], 500);
    mesh.fleet = vec![Member::new(NodeId(1), 0.0)];
    mesh.round();
    assert!(mesh.tree.cells().all(|cell| cell.node.is_none()));
    assert!(mesh.round().moves.is_empty());
    mesh.fleet = vec![Member::new(NodeId(900), 1.0)];
    mesh.round();
    assert_eq!(mesh.loads(), [500.0]);
}

#[test]
fn a_new_node_takes_its_share_within_two_seconds() {
    for nodes in [1, 4, 15] {
        let mut mesh = Mesh::with_hotspots(&vec![1.0; nodes], 20_000);
        mesh.fleet.push(Member::new(NodeId(99), 1.0));
        mesh.run(2);
        assert_near(mesh.loads()[nodes], 20_000.0 / (nodes + 1) as f64, 0.11);
        mesh.stays_balanced(2);
    }
}

#[test]
fn moves_keep_to_the_pace() {
    let mut mesh = Mesh::with_hotspots(&[1.0], 20_000);
    mesh.settings.pace = 1_000;
    mesh.fleet.push(Member::new(NodeId(1), 1.0));
    for _ in 0..5 {
        let moved: f32 = mesh.round().moves.iter().map(|it| it.load).sum();
        // The last cell may overshoot, and holds at most a sixty-fourth of a share.
        assert!((1_000.0..1_160.0).contains(&moved), "{moved}");
    }
}

#[test]
fn entities_without_an_owner_are_shared_at_once_whatever_the_pace() {
    let mut mesh = Mesh::with_hotspots(&[1.0], 20_000);
    mesh.settings.pace = 1_000;
    mesh.samples.iter_mut().for_each(|it| it.owner = None);
    mesh.fleet.push(Member::new(NodeId(1), 1.0));
    mesh.round();
    let given: f32 = mesh.cells_of(1).map(|cell| cell.load).sum();
    assert_near(given.into(), 10_000.0, 0.11);
}

#[test]
fn capacities_of_one_one_and_two_carry_that_ratio() {
    for walkers in [3_000, 20_000] {
        let mut mesh = Mesh::with_hotspots(&[1.0, 1.0, 2.0], walkers);
        for _ in 0..30 {
            mesh.run(2);
            let loads = mesh.loads();
            assert_near(loads[2] / loads[0], 2.0, 0.1);
            assert_near(loads[2] / loads[1], 2.0, 0.1);
        }
    }
}

#[test]
fn load_from_elsewhere_counts_against_a_share() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 3], 9_000);
    mesh.fleet[0].other_load = 3_000.0;
    mesh.fleet[1].other_load = 50_000.0;
    mesh.run(3);
    let loads = mesh.loads();
    assert_near(loads[0] + 3_000.0, 6_000.0, 0.11);
    assert_eq!(loads[1], 0.0);
}

/// Runs with tick costs that lag, jitter by 25% and include an overhead. Node 0 is `slowness`
/// times as slow as the rest. Returns its load over the others' mean, at each round.
fn timed(mesh: &mut Mesh, cost: f64, slowness: f64, seconds: usize) -> Vec<f64> {
    let round = |_| {
        let loads = mesh.loads();
        for (member, load) in mesh.fleet.iter_mut().zip(&loads) {
            let factor = if member.id == NodeId(0) {
                slowness
            } else {
                1.0
            };
            let now = (0.02 + cost * load * factor) * (0.75 + 0.5 * mesh.rng.f64());
            member.tick_cost = Some(member.tick_cost.unwrap_or(now).midpoint(now));
        }
        mesh.round();
        loads[0] * (loads.len() - 1) as f64 / loads[1..].iter().sum::<f64>()
    };
    (0..2 * seconds).map(round).collect()
}

#[test]
fn a_node_twice_as_slow_as_it_claims_sheds_load_and_takes_it_back_when_it_recovers() {
    for nodes in [2, 4] {
        let mut mesh = Mesh::with_hotspots(&vec![1.0; nodes], 2_000 * nodes);
        let slow = timed(&mut mesh, 1e-4, 2.0, 60);
        assert!(
            slow[20..].iter().all(|it| (0.4..0.65).contains(it)),
            "{slow:?}"
        );
        let well = timed(&mut mesh, 1e-4, 1.0, 30);
        assert!(well[40..].iter().all(|&it| it > 0.8), "{well:?}");
    }
}

#[test]
fn a_node_that_was_slow_gets_its_share_back_when_the_whole_fleet_turns_idle() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 4], 8_000);
    assert!(timed(&mut mesh, 1e-4, 4.0, 20)[39] < 0.4);
    let idle = timed(&mut mesh, 1e-5, 1.0, 20);
    assert!(idle[30..].iter().all(|&it| it > 0.8), "{idle:?}");
}

#[test]
fn noise_and_the_times_of_idle_nodes_are_ignored() {
    for (cost, slowness) in [(1e-4, 1.0), (1e-5, 3.0)] {
        let mut mesh = Mesh::with_hotspots(&[1.0; 4], 8_000);
        let ratios = timed(&mut mesh, cost, slowness, 60);
        assert!(ratios.iter().all(|&it| it > 0.85), "{ratios:?}");
    }
}

#[test]
fn a_node_that_is_slow_only_under_its_full_share_does_not_keep_swinging() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 3], 1_500);
    mesh.speed = 0.0;
    let mut swings = Vec::new();
    for second in 0..600 {
        let full = mesh.loads()[0] > 380.0;
        timed(&mut mesh, 6e-4, if full { 3.0 } else { 1.0 }, 1);
        swings.extend((full != (mesh.loads()[0] > 380.0)).then_some(second));
    }
    assert!(swings.len() > 1, "{swings:?}");
    assert!(
        swings.iter().filter(|&&second| second > 300).count() <= 1,
        "{swings:?}"
    );
}

#[test]
fn packing_uses_as_few_nodes_as_will_do_and_does_not_flap() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 6], 9_000);
    mesh.settings.node_load = 2_500.0;
    assert_eq!(mesh.round().wanted_nodes, 5);
    mesh.settings.policy = Policy::Pack;
    for (walkers, nodes) in [(9_000, 5), (3_000, 2), (4_100, 3), (3_900, 3), (0, 1)] {
        mesh.add_hotspots(walkers);
        mesh.keep(walkers);
        mesh.run(3);
        let in_use = (0..6).filter(|&node| mesh.cells_of(node).count() > 0);
        assert_eq!((in_use.count(), mesh.round().wanted_nodes), (nodes, nodes));
        assert!(mesh.loads().iter().all(|&load| load < 2_500.0));
    }
    mesh.add_hotspots(19_000);
    assert_eq!(mesh.round().wanted_nodes, 10);
}

#[test]
fn a_node_without_an_area_is_wanted_only_while_the_areas_leave_it_something() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 2], 100);
    mesh.fleet[0].area = Some(rect([0.0; 2], [SIDE / 2.0, SIDE]));
    for (east, wanted) in [(SIDE, 2), (SIDE * 0.75, 3)] {
        mesh.fleet[1].area = Some(rect([SIDE / 2.0, 0.0], [east, SIDE]));
        mesh.run(2);
        assert_eq!(mesh.round().wanted_nodes, wanted);
    }
}

#[test]
fn the_instances_on_a_draining_node_still_call_for_nodes() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 3], 100);
    mesh.settings.node_load = 1_000.0;
    mesh.fleet[0].other_load = 2_000.0;
    assert_eq!(mesh.round().wanted_nodes, 3);
    mesh.fleet[0].capacity = 0.0;
    assert_eq!(mesh.round().wanted_nodes, 3);
}

#[test]
fn a_node_with_an_area_gets_that_alone_and_others_take_over_when_it_dies() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 3], 6_000);
    let city = rect([2100.0, 3100.0], [4500.0, 5000.0]);
    let area = Some(city);
    mesh.fleet.push(Member {
        area,
        ..Member::new(NodeId(3), 1.0)
    });
    mesh.run(10);
    assert!(
        mesh.cells_of(3)
            .all(|it| it.bounds.intersection(city) == it.bounds)
    );
    let within_the_rim = city.grown(-mesh.settings.ghost_radius);
    (mesh.tree).visit(within_the_rim, |cell| {
        assert_eq!(cell.node, Some(NodeId(3)))
    });
    mesh.speed = 0.0;
    mesh.run(3);
    assert_eq!(mesh.run(5), 0);

    mesh.fleet.pop();
    mesh.stays_balanced(3);
    assert_eq!(mesh.loads().iter().sum::<f64>(), 6_000.0);
}

#[test]
fn handoffs_that_are_still_under_way_cause_no_more_moves() {
    let mut mesh = Mesh::with_hotspots(&[1.0; 4], 20_000);
    mesh.speed = 0.0;
    mesh.fleet.push(Member::new(NodeId(4), 1.0));
    let before = mesh.samples.clone();
    let moved = |round: Round| round.moves.iter().map(|it| it.load).sum::<f32>();
    assert!(moved(mesh.round()) > 3_500.0);
    for _ in 0..5 {
        mesh.samples.clone_from(&before);
        assert!(moved(mesh.round()) < 100.0);
    }
}

#[test]
fn a_large_fleet_recovers_within_ten_seconds_when_it_doubles_or_halves() {
    let mut mesh = Mesh::new(&[1.0; 64]);
    mesh.add_hotspots(40_000);
    mesh.stays_balanced(1);
    mesh.fleet
        .extend((64..128).map(|id| Member::new(NodeId(id), 1.0)));
    mesh.run(10);
    mesh.stays_balanced(1);
    mesh.fleet.retain(|member| member.id.0 % 2 == 0);
    mesh.run(2);
    mesh.stays_balanced(1);
}
