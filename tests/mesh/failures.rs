//! Nodes that die, freeze and drain under 20,000 wanderers and 100 players.

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::{Fleet, Process, Signal, expect_undisturbed, wait_for};
use crate::{FOUR, MORTAL, SLOW_CLOCK};

const WANDERERS: u64 = 20_000;
const PLAYERS: u64 = 100;

fn busy_world(settings: &str) -> (Fleet, Process) {
    let fleet = Fleet::start(&[SLOW_CLOCK, settings].join("\n"), &FOUR);
    fleet.add_wanderers(WANDERERS, "hotspots");
    let bots = fleet.start_bots(PLAYERS, "--pattern hotspots");
    wait_for("every node to have a share", || {
        fleet.each("entities").values().all(|owned| *owned > 3000.0)
    });
    (fleet, bots)
}

#[track_caller]
fn expect_no_harm(fleet: Fleet, mut bots: Process) {
    fleet.wait_until_all_are_simulated();
    assert_eq!(fleet.count("entities"), WANDERERS + PLAYERS);
    assert_eq!(fleet.count("parked"), 0);
    expect_undisturbed(&bots.stop().expect_success().json(), PLAYERS);
    fleet.finish();
}

#[test]
fn a_killed_nodes_entities_are_simulated_again_and_no_player_reconnects() {
    let (mut fleet, bots) = busy_world(MORTAL);
    fleet.process("b").kill();
    fleet.wait_until_all_are_simulated();
    assert!(!fleet.mesh.world().owners().contains_key("b"));
    assert!(fleet.handoffs("recovery") > 2000.0);

    fleet.add_node("b", &[]);
    wait_for("its successor to take a share", || {
        fleet.each("entities")["b"] > 3000.0
    });
    expect_no_harm(fleet, bots);
}

#[test]
fn a_node_frozen_for_ten_seconds_changes_nothing_and_rejoins_empty() {
    let (mut fleet, bots) = busy_world(MORTAL);
    fleet.process("b").signal(Signal::STOP);
    let thaw = fleet.count("tick") + 100;
    fleet.wait_until_all_are_simulated();
    wait_for("ten seconds", || fleet.count("tick") >= thaw);
    let before = fleet.mesh.world();
    assert!(!before.owners().contains_key("b"));

    fleet.process("b").signal(Signal::CONT);
    wait_for("it to be given a share again", || {
        fleet.each("entities").get("b") > Some(&3000.0)
    });
    // All that it has was awarded to it afresh, and nothing went back in time.
    let earlier: BTreeMap<_, _> = before.entities.iter().map(|e| (&e.id, e)).collect();
    for entity in fleet.mesh.world().entities {
        let was = earlier[&entity.id];
        assert!(entity.tick >= was.tick, "{was:?} became {entity:?}");
        let awarded = entity.epoch > was.epoch;
        assert!(awarded || entity.node.as_deref() != Some("b"), "{entity:?}");
    }
    expect_no_harm(fleet, bots);
}

#[test]
fn the_command_the_route_and_sigterm_each_drain_a_node_with_nothing_to_recover() {
    let (mut fleet, bots) = busy_world("");
    fleet.mesh.run(&["drain", "a"]).expect_success();
    assert_eq!(fleet.each("entities")["a"], 0.0);

    fleet.mesh.post("/v1/nodes/b/drain", &json!({})).text();
    wait_for("b to be drained", || {
        fleet.mesh.nodes()[1]["state"] == "drained"
    });
    fleet.add_node("e", &[]);
    fleet.process("c").stop().expect_success();

    let world = fleet.mesh.world();
    let owners = world.owners();
    let is_staying = |name: &&str| ["d", "e"].contains(name);
    assert!(owners.keys().all(is_staying), "{owners:?}");
    // On a busy machine the newcomer's offers can lapse, so that the other takes all at first.
    wait_for("both to have a share", || {
        fleet.mesh.world().owners().into_keys().eq(["d", "e"])
    });
    assert!(fleet.handoffs("drain") > 9000.0);
    assert_eq!(fleet.handoffs("recovery"), 0.0);
    expect_no_harm(fleet, bots);
}

#[test]
fn forced_handoffs_move_every_entity_again_and_again_and_no_player_notices() {
    let fleet = Fleet::start("handoff.force_every = '500ms'", &["a", "b", "c"]);
    fleet.add_wanderers(1000, "border");
    let mut bots = fleet.start_bots(20, "--pattern border");
    wait_for("every entity's eighth owner", || {
        let world = fleet.mesh.world();
        world.entities.iter().all(|entity| entity.epoch >= 8)
    });
    let result = bots.stop().expect_success().json();
    expect_undisturbed(&result, 20);
    assert_eq!(result["corrections"], 0);
    fleet.finish();
}
