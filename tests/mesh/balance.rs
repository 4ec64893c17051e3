//! How a live daemon shares the load.

use std::time::Duration;

use quadmesh::{Simulated, sandbox};

use crate::harness::{Fleet, Signal, ThreadNode, wait_for};
use crate::{FOUR, MORTAL, SLOW_CLOCK};

/// Ticks: four balancing rounds or more.
const STEADY: u64 = 40;

#[track_caller]
fn settle(fleet: &Fleet, nodes: u64, limit: f64) {
    let what = format!("an imbalance of at most {limit} on {nodes} nodes");
    fleet.wait_until_steady(&what, STEADY, || {
        fleet.count("nodes") == nodes && fleet.imbalance() <= limit
    });
}

/// Waits until the cells have stood still, and then checks that they go on doing so.
#[track_caller]
fn expect_no_churn(fleet: &Fleet) {
    let changes = || {
        ["cell_moves", "cell_splits", "cell_merges", "handoffs"]
            .map(|name| fleet.mesh.metric(&format!("quadmesh_{name}_total")))
    };
    let mut last = changes();
    fleet.wait_until_steady("the cells to stand still", STEADY, || {
        std::mem::replace(&mut last, changes()) == last
    });
    fleet.wait_ticks(100);
    assert_eq!(changes(), last);
}

/// A node of the sample game on which a tick takes `each` longer for every entity.
fn slowed(fleet: &Fleet, name: &str, each: Duration) -> ThreadNode {
    ThreadNode::start(&fleet.mesh, sandbox::node_options(name), move |step| {
        while let Some(event) = step.next_event() {
            sandbox::handle(step, event)?;
        }
        let owned = step.entities().filter(|entity| !entity.is_ghost()).count();
        std::thread::sleep(each * owned as u32);
        sandbox::step_entities(step)
    })
}

#[test]
fn crowds_settle_on_four_nodes_and_a_fifth_takes_its_share() {
    let mut fleet = Fleet::start(SLOW_CLOCK, &FOUR);
    fleet.add_wanderers(20_000, "hotspots");
    settle(&fleet, 4, 1.2);
    fleet.add_node("e", &[]);
    wait_for("its share", || fleet.each("entities")["e"] > 0.8 * 4000.0);
    settle(&fleet, 5, 1.2);
    assert_eq!(fleet.count("entities"), 20_000);
    fleet.finish();
}

#[test]
fn eight_nodes_come_back_into_balance_after_a_flash_crowd_and_a_lost_node() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut fleet = Fleet::start(&[SLOW_CLOCK, MORTAL].join("\n"), &names);
    fleet.add_wanderers(20_000, "hotspots");
    settle(&fleet, 8, 1.15);
    fleet.add_wanderers(3000, "flash");
    settle(&fleet, 8, 1.15);
    fleet.process("c").kill();
    settle(&fleet, 7, 1.15);
    fleet.finish();
}

#[test]
fn a_still_world_causes_no_moves() {
    let fleet = Fleet::start("", &[]);
    let still = |name| {
        ThreadNode::start(&fleet.mesh, sandbox::node_options(name), |step| {
            while let Some(event) = step.next_event() {
                sandbox::handle(step, event)?;
            }
            while let Some(mut wanderer) = step.next_due() {
                let steps = wanderer.get(sandbox::Wanderer::steps).unwrap();
                wanderer.set(
                    sandbox::Wanderer::steps,
                    steps + wanderer.due().len() as u64,
                )?;
            }
            Ok(())
        })
    };
    let nodes = FOUR.map(still);
    fleet.add_wanderers(4000, "hotspots");
    settle(&fleet, 4, 1.15);
    expect_no_churn(&fleet);
    drop(nodes);
    fleet.finish();
}

#[test]
fn nodes_of_capacity_one_one_and_two_carry_loads_in_that_ratio() {
    let mut fleet = Fleet::start("", &["a", "b"]);
    fleet.add_node("big", &["--capacity", "2"]);
    fleet.add_wanderers(4000, "hotspots");
    fleet.wait_until_steady("each node to be within 10% of its share", STEADY, || {
        let owned = fleet.each("entities");
        let shares = [("a", 1000.0), ("b", 1000.0), ("big", 2000.0)];
        (shares.iter()).all(|(name, share)| (owned[*name] / share - 1.0).abs() <= 0.1)
    });
    fleet.finish();
}

#[test]
fn a_node_that_is_twice_as_slow_as_it_claims_sheds_load() {
    let fleet = Fleet::start("", &[]);
    let nodes = [("a", 30), ("b", 30), ("slow", 60)]
        .map(|(name, micros)| slowed(&fleet, name, Duration::from_micros(micros)));
    wait_for("the nodes", || fleet.count("nodes") == 3);
    fleet.add_wanderers(1500, "uniform");
    fleet.wait_until_steady("the slow node to have less", STEADY, || {
        let owned = fleet.each("entities");
        (200.0..380.0).contains(&owned["slow"]) && owned["a"].min(owned["b"]) > 480.0
    });
    drop(nodes);
    fleet.finish();
}

#[test]
fn packing_uses_only_the_nodes_that_the_load_wants_until_the_policy_changes() {
    let mut fleet = Fleet::start("[balancer]\npolicy = 'pack'\nnode_load = 1000", &FOUR);
    for (more, wanted) in [(600, 1), (1400, 3)] {
        fleet.add_wanderers(more, "uniform");
        fleet.wait_until_steady("the wanted nodes alone to work", STEADY, || {
            let working = fleet.each("entities").into_values().filter(|n| *n > 0.0);
            working.count() as u64 == wanted && fleet.count("wanted_nodes") == wanted
        });
        assert_eq!(fleet.mesh.metric("quadmesh_wanted_nodes"), wanted as f64);
    }
    fleet.mesh.configure("balancer.policy = 'spread'");
    fleet.daemon.signal(Signal::HUP);
    settle(&fleet, 4, 1.15);
    fleet.finish();
}

#[test]
fn a_node_with_an_area_gets_cells_there_alone_and_others_take_over_when_it_dies() {
    let mut fleet = Fleet::start(MORTAL, &["a", "b"]);
    fleet.add_node("city", &["--area", "1024,1024,3072,3072"]);
    fleet.add_wanderers(3000, "uniform");
    fleet.wait_until_steady("the city to have its own node", STEADY, || {
        fleet.mesh.cells().iter().all(|cell| {
            let edges = ["min", "max"].map(|corner| [&cell[corner][0], &cell[corner][1]]);
            let mut edges = edges.as_flattened().iter().filter_map(|edge| edge.as_f64());
            let inside = edges.all(|edge| (1024.0..=3072.0).contains(&edge));
            inside == (cell["node"] == "city")
        })
    });
    assert!(fleet.each("entities")["city"] > 100.0);

    fleet.process("city").kill();
    fleet.wait_until_all_are_simulated();
    settle(&fleet, 2, 1.15);
    fleet.finish();
}

#[test]
fn load_counts_the_weight_of_each_class_and_the_load_of_each_player() {
    let settings = "[balancer]\nweights = { wanderer = 0.5, player = 4 }\nplayer_load = 21";
    let fleet = Fleet::start(settings, &["a", "b"]);
    fleet.add_wanderers(1000, "uniform");
    let _bots = fleet.start_bots(20, "--pattern border");
    // The players, in one small patch, weigh as much as all the wanderers.
    fleet.wait_until_steady("the weighed load to be even", STEADY, || {
        let world = fleet.mesh.world();
        let on_a = |class| {
            let owners = world.of_class(class).map(|entity| entity.node.as_deref());
            owners.filter(|owner| *owner == Some("a")).count() as f64
        };
        let load = 0.5 * on_a("wanderer") + 25.0 * on_a("player");
        (425.0..575.0).contains(&load) && fleet.each("load").values().sum::<f64>() == 1000.0
    });
    fleet.finish();
}

#[test]
fn a_thousand_on_one_point_are_shown_as_an_overload_and_cause_no_churn() {
    let fleet = Fleet::start("", &FOUR);
    fleet.add_wanderers(1000, "point");
    wait_for("the overload", || fleet.count("overloaded_cells") == 1);
    expect_no_churn(&fleet);
    let cells = fleet.mesh.cells();
    let overloaded = cells.iter().find(|cell| cell["overloaded"] == true);
    assert_eq!(overloaded.unwrap()["entities"], 1000);
    assert_eq!(fleet.mesh.metric("quadmesh_overloaded_cells"), 1.0);
    fleet.finish();
}
