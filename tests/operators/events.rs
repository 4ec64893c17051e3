//! What befalls nodes and what operators do is stored, and the costs are shown.

use std::time::Duration;

use quadmesh::sandbox;
use serde_json::{Value, json};

use crate::harness::{Mesh, ThreadNode, take_turn, wait_for};

/// Oldest first, a page of two at a time.
fn kinds(mesh: &Mesh, filter: &str) -> Vec<String> {
    let (mut kinds, mut after) = (Vec::new(), json!(u64::MAX));
    while !after.is_null() {
        let page = mesh.get_json(&format!("/v1/events?{filter}&limit=2&after={after}"));
        let events = page["events"].as_array().unwrap().iter();
        kinds.extend(events.map(|event| event["kind"].as_str().unwrap().to_owned()));
        after = page["next"].clone();
    }
    kinds
        .into_iter()
        .rev()
        .filter(|kind| kind != "node_slow")
        .collect()
}

#[test]
fn a_nodes_life_and_an_operators_actions_outlast_a_crash() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let mut daemon = mesh.start_daemon();
    let [mut a, _b] = ["a", "b"].map(|name| mesh.start_node(name));
    mesh.add_wanderers(200);
    mesh.run(&["drain", "a"]).expect_success();
    let cancelled = mesh.run_line("drain a --cancel").expect_success();
    assert_eq!(cancelled.stdout, "a takes load again\n");
    wait_for("a to take load", || mesh.nodes()[0]["entities"] != 0);
    a.kill();
    wait_for("its death", || mesh.count("nodes") == 1);
    mesh.post("/v1/players/ada/kick", &json!({ "reason": "rude" }))
        .json();
    daemon.kill();

    let _daemon = mesh.start_daemon();
    let life = [
        "node_joined",
        "drain_started",
        "drain_cancelled",
        "node_lost",
    ];
    assert_eq!(kinds(&mesh, "node=a"), life);
    assert_eq!(kinds(&mesh, "kind=daemon_started").len(), 2);
    let kick = || mesh.get_json("/v1/events?kind=player_kicked")["events"][0].clone();
    assert_eq!([&kick()["player"], &kick()["detail"]], ["ada", "rude"]);
    mesh.admin().delete("/v1/players/ada").json();
    assert_eq!(
        kinds(&mesh, "player=ada"),
        ["player_kicked", "player_erased"]
    );
    assert_eq!(kick()["detail"], "");
    let misspelt = mesh.run_line("events --kind node_died");
    assert!(misspelt.code == Some(2) && misspelt.stderr.contains("node_lost"));
}

#[test]
fn a_node_that_cannot_keep_up_is_recorded_once() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();
    let _node = ThreadNode::start(&mesh, sandbox::node_options("snail"), |step| {
        std::thread::sleep(
            Duration::from_millis(100) * step.next_due().map_or(1, |it| it.due().len() as u32),
        );
        sandbox::play(step)
    });
    let count = || {
        mesh.get_json("/v1/events?kind=node_slow&node=snail")["events"]
            .as_array()
            .unwrap()
            .len()
    };
    wait_for("the event", || count() > 0);
    let then = mesh.count("tick");
    wait_for("more slow ticks", || mesh.count("tick") > then + 20);
    assert_eq!(count(), 1);
}

#[test]
fn the_costs_are_in_the_command_and_in_the_metrics() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _running = (mesh.start_daemon(), mesh.start_node("a"));
    let _bots = mesh.spawn_line("bots --clients 3 --npcs 3000 --class soldier --seconds inf");
    let series = r#"quadmesh_client_bytes_total{class="soldier",field="velocity"}"#;
    wait_for("a soldier in view", || mesh.try_metric(series) > Some(0.0));
    let costs = mesh.run_line("costs --over 1s --json").expect_success();
    let costs: Value = serde_json::from_str(&costs.stdout).unwrap();
    assert!(costs["traffic"][0]["bytes_per_second"].as_f64() > Some(0.0));
    let metrics = mesh.http.get("/metrics");
    let [phases, whole] = ["phase_duration", "duration"].map(|name| {
        crate::harness::metric(metrics.text(), &format!("quadmesh_tick_{name}_seconds_sum"))
    });
    assert!((phases.unwrap() / whole.unwrap() - 1.0).abs() < 0.2);
    for phase in costs["phases"].as_array().unwrap() {
        assert!(phase["seconds_per_tick"].as_f64() > Some(0.0), "{phase}");
    }
}
