//! How the long-running commands start, fail and stop.

use std::net::{TcpListener, UdpSocket};

use crate::harness::{Fleet, Mesh, Output, PATIENT, Signal, take_turn, wait_for};

#[track_caller]
fn expect_reason(output: Output, reason: &str) {
    let output = output.expect_code(1);
    let last = output.stderr.lines().last().unwrap_or_default();
    assert!(last.starts_with("error: "), "{output:?}");
    assert!(last.contains(reason), "{output:?}");
}

#[test]
fn bots_with_no_daemon_give_up_and_say_so() {
    let mesh = Mesh::new("");
    expect_reason(mesh.run(&["bots"]), "secret");
    mesh.run(&["keygen"]).expect_success();
    let runs = [
        "bots --json --clients 2",
        "bots --json --clients 0 --npcs 5",
    ];
    for mut bots in runs.map(|line| mesh.spawn_line(line)) {
        let output = bots.wait();
        assert_eq!(output.json()["ok"], false);
        expect_reason(output, "cannot connect");
    }
}

#[test]
fn a_wrong_secret_or_game_version_is_turned_away_with_the_reason() {
    let fleet = Fleet::start("clients.version = '1.4.0'", &["a"]);
    let mesh = &fleet.mesh;
    let old = mesh.run(&["bots", "--game-version", "1.3.9"]);
    expect_reason(old, "1.4.0");

    let stranger = Mesh::new("");
    stranger.run(&["keygen"]).expect_success();
    for command in [
        format!("bots --connect {}", mesh.clients_address),
        format!("bots --npcs 5 --connect {}", mesh.clients_address),
        format!("node --connect {}", mesh.mesh_address),
    ] {
        expect_reason(stranger.spawn_line(&command).wait(), "secret");
    }
    assert_eq!([fleet.count("entities"), fleet.count("nodes")], [0, 1]);

    let mut current = mesh.spawn_line("bots --clients 1 --seconds 0");
    current.wait().expect_success();
    fleet.finish();
}

#[test]
fn a_port_in_use_is_one_line_that_names_it() {
    let mesh = Mesh::new("log.level = 'warn'");
    let refused = |address: std::net::SocketAddr| {
        let output = mesh.run(&["run"]);
        assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
        expect_reason(output, &address.to_string());
    };
    for address in [mesh.mesh_address, mesh.clients_address] {
        let _taken = UdpSocket::bind(address).unwrap();
        refused(address);
    }
    let _taken = TcpListener::bind(mesh.http_address).unwrap();
    refused(mesh.http_address);
}

#[test]
fn a_node_waits_for_its_daemon_and_rejoins_the_next_one() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let mut node = mesh.spawn(&["node", "--name", "early"]);
    node.wait_for_log("waiting for the daemon");
    for _ in 0..2 {
        let mut daemon = mesh.start_daemon();
        wait_for("the node to attach", || mesh.nodes().len() == 1);
        let mut bots = mesh.spawn_line("bots --clients 0 --npcs 10");
        bots.wait().expect_success();
        daemon.stop().expect_success();
    }
    node.stop().expect_success();
}

#[test]
fn either_signal_stops_each_command_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut fleet = Fleet::start("", &["a"]);
        let mut bots = fleet.start_bots(3, "--npcs 20");
        bots.signal(signal);
        assert_eq!(bots.wait().expect_success().json()["clients"], 3);
        wait_for("the bots' goodbyes", || fleet.count("clients") == 0);

        // The last node has nobody to give its entities to, and still stops.
        fleet.process("a").signal(signal);
        fleet.process("a").wait().expect_success();
        wait_for("the node's goodbye", || fleet.count("nodes") == 0);
        assert_eq!(fleet.count("entities"), 23);
        fleet.daemon.signal(signal);
        fleet.daemon.wait().expect_success();

        let line = "demo --nodes 2 --clients 3 --npcs 20 --seconds inf --json";
        let mut demo = fleet.mesh.spawn_line(line);
        demo.wait_for_log("3 players");
        demo.signal(signal);
        assert_eq!(demo.wait().expect_success().json()["ok"], true);
    }
}
