//! Operating a real daemon.

use std::fs;
use std::net::{TcpListener, UdpSocket};

use serde_json::{Value, json};

use crate::HOSTILE;
use crate::commands::complaint;
use crate::harness::{Mesh, Signal, take_turn, wait_for};
use crate::openapi::{check_answer, paths};

#[test]
fn a_port_in_use_is_named_in_one_line_with_status_1() {
    let mesh = Mesh::new("log.level = 'warn'");
    let expect_named = |address: std::net::SocketAddr| {
        let line = complaint(mesh.run(&["run"]), 1);
        assert!(line.contains(&address.to_string()), "{line}");
    };
    for address in [mesh.mesh_address, mesh.clients_address] {
        let _taken = UdpSocket::bind(address).unwrap();
        expect_named(address);
    }
    let _taken = TcpListener::bind(mesh.http_address).unwrap();
    expect_named(mesh.http_address);
}

#[test]
fn status_shows_the_nodes_and_drain_returns_when_one_is_empty() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();
    let _nodes = [HOSTILE, "eu/1"].map(|name| mesh.start_node(name));
    mesh.run(&["bots", "--clients", "0", "--npcs", "1000", "--seconds", "1"])
        .expect_success();
    wait_for("both nodes to own something", || {
        mesh.world().owners().len() == 2
    });

    let table = mesh.run(&["status"]).expect_success().stdout;
    assert!(
        table.contains("entities  1000") && table.contains(HOSTILE),
        "{table}"
    );
    let status = mesh.run(&["status", "--json"]).expect_success().json();
    assert_eq!(status["nodes"], 2);
    assert_eq!(status["fleet"][1]["state"], "active");

    assert!(complaint(mesh.run(&["drain", "nobody"]), 1).contains("no node named \"nobody\""));
    mesh.run(&["drain", "eu/1"]).expect_success();
    assert_eq!(mesh.world().owners(), [(HOSTILE, 1000)].into());

    let last = mesh.run(&["drain", HOSTILE, "--timeout", "1s"]);
    last.expect_failure(1, "still owns 1000 entities");
}

#[test]
fn every_answer_of_a_busy_daemon_fits_the_openapi_description() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();
    let _first = mesh.start_node("bot-0");
    let _bots = mesh.spawn_line("bots --clients 2 --npcs 500 --seconds inf");
    wait_for("the crowd", || mesh.status()["entities"] == 502);
    let _second = mesh.start_node("b");
    wait_for("a handoff", || {
        mesh.get_json("/v1/map")["handoffs"] != json!([])
    });

    let id = mesh.world().entities.remove(0).id;
    // The quarantine is empty here. Its own tests check the answers about an item.
    let is_served = |path: &&str| !path.starts_with("/v1/quarantine/");
    for path in paths("get").into_iter().filter(is_served) {
        let answer = mesh.get(&path.replace("{id}", &id).replace("{name}", "bot-0"));
        check_answer("get", path, answer.text()).unwrap();
    }
    let admin = mesh.http.with_token(&mesh.admin_token());
    let admin = admin.with_header("Idempotency-Key", "1");
    // A backup is not text, and a handover needs a standby.
    let posts = paths("post").into_iter().filter(is_served);
    for path in posts.filter(|&path| !["/v1/backup", "/v1/handover"].contains(&path)) {
        let body = match path {
            "/v1/tokens" => json!({ "player": "ada" }),
            "/v1/mail" => json!({ "entity": id, "body": "" }),
            "/v1/agones/scale" => json!({ "request": { "uid": "1" } }),
            _ => json!({}),
        };
        let answer = admin.post(&path.replace("{name}", "bot-0"), &body);
        check_answer("post", path, answer.text()).unwrap();
    }
    let erased = mesh.run(&["erase", "bot-1", "--json"]).expect_success();
    check_answer("delete", "/v1/players/{name}", &erased.stdout).unwrap();
}

#[test]
fn sighup_applies_what_it_can_names_what_it_cannot_and_survives_a_mistake() {
    let mesh = Mesh::new("log = { level = 'warn', format = 'json' }");
    let mut daemon = mesh.start_daemon();
    let _first = mesh.start_node("a");
    let token = mesh.admin_token();

    mesh.configure("log.level = 'trace'\nnodes.max = 1\nworld.tick_hz = 30");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("world.tick_hz");
    let _second = mesh.spawn(&["node", "--name", "b"]);
    wait_for("the new limit to turn a node away", || {
        mesh.metric("quadmesh_refusals_total") > 0.0
    });
    assert_eq!(mesh.get_json("/v1/map")["tick_hz"], 20);

    mesh.configure("nodes.max = 0");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("nodes.max (0) must be");
    let admin = mesh.http.with_token(&token);
    let minted = admin.post("/v1/tokens", &json!({ "player": "ada" })).json();
    let log = daemon.stop().expect_success().stderr;

    let secret = fs::read_to_string(mesh.path("data/secret.key")).unwrap();
    for hidden in [secret.trim(), &token, minted["token"].as_str().unwrap()] {
        assert!(!log.contains(hidden));
    }
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).expect(line)["level"].is_string());
    }
}

#[test]
fn a_flood_of_one_event_is_cut_short_in_the_log_and_counted() {
    let mesh = Mesh::new("log = { level = 'debug', format = 'json' }");
    let mut daemon = mesh.start_daemon();
    for _ in 0..200 {
        assert_eq!(mesh.http.post("/v1/tokens", &json!({})).status, 401);
    }
    let log = daemon.stop().expect_success().stderr;
    let events = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let refusals = events.filter(|event| event["target"] == "quadmesh::admin::access");
    let counts: Vec<_> = refusals
        .map(|event| event["suppressed"].as_u64().unwrap_or(1))
        .collect();
    assert!(counts.len() < 200);
    assert_eq!(counts.iter().sum::<u64>(), 200);
}
