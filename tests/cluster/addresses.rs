//! Names and IPv6, on real sockets.

use quadmesh::client::{Options, State};
use quadmesh::{Client, ConnectToken};

use crate::harness::{Mesh, PATIENT, wait_for};

/// Every peer is given `host`, behind an address at which nothing answers.
fn play_through(listener: &str, host: &str) {
    let mesh = Mesh::new(PATIENT);
    let (nodes, players) = (mesh.mesh_address.port(), mesh.clients_address.port());
    let deaf = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let deaf = deaf.local_addr().unwrap();
    mesh.configure(&format!(
        "[listen]
         mesh = '{listener}:{nodes}'
         clients = '{listener}:{players}'
         advertise_mesh = ['{deaf}', '{host}:{nodes}']
         advertise = ['{deaf}', '{host}:{players}']"
    ));
    let _daemon = mesh.start_daemon();
    let _listed = mesh.start_node("listed");
    let _told = mesh.start_node_with("told", &["--connect", &format!("{deaf},{host}:{nodes}")]);
    let bots = mesh.run(&["bots", "--clients", "2", "--seconds", "0.5"]);
    bots.expect_success();
    let token = mesh.run(&["token", "--player", "ada"]).expect_success();
    let token: ConnectToken = token.stdout.parse().unwrap();
    let mut ada = Client::connect(Options::new(), &token).unwrap();
    wait_for("an avatar", || *ada.lock().state() == State::Embarked);
}

#[test]
fn nodes_bots_and_clients_find_a_daemon_by_name() {
    play_through("127.0.0.1", "localhost");
}

#[test]
#[ignore = "needs IPv6 on loopback; scripts/test runs it"]
fn nodes_bots_and_clients_find_a_daemon_over_ipv6() {
    play_through("[::1]", "[::1]");
}

#[test]
fn check_warns_that_tokens_would_send_players_to_loopback() {
    let mesh = Mesh::new("listen.clients = '0.0.0.0:9'");
    let checked = mesh.run(&["check", "--json"]).expect_success();
    assert!(checked.stderr.contains("listen.advertise"), "{checked:?}");
    assert_eq!(checked.json()["listen"]["clients"], "0.0.0.0:9");
}
