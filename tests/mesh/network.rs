//! Borders, loss and junk, none of which a player or the audits may notice.

use std::net::UdpSocket;

use crate::FOUR;
use crate::harness::{Faults, Fleet, Relay, expect_undisturbed, wait_for};

#[test]
fn a_node_behind_a_fifth_of_loss_stays_attached_and_does_its_share() {
    let mut fleet = Fleet::start("", &["a", "b", "c"]);
    let relay = Relay::start(fleet.mesh.mesh_address, Faults::lossy(0.2), 1);
    fleet.add_node("far", &["--connect", &relay.address().to_string()]);
    fleet.add_wanderers(4000, "border");
    let mut bots = fleet.start_bots(20, "--pattern border");
    fleet.wait_until_steady("the far node to carry its share", 100, || {
        fleet.each("entities")["far"] > 700.0
    });
    fleet.wait_until_all_are_simulated();
    assert!(fleet.handoffs("crossing") > 0.0);
    assert_eq!(fleet.handoffs("recovery"), 0.0);
    expect_undisturbed(&bots.stop().expect_success().json(), 20);
    let counts = relay.counts();
    assert!(counts.lost.min(counts.duplicated).min(counts.reordered) > 10);
    fleet.finish();
}

/// 200 players cross borders until they have been handed over 200 times.
fn dither(fleet: &Fleet, options: &str) {
    let mut bots = fleet.start_bots(200, &format!("--pattern border {options}"));
    let handoffs = || fleet.mesh.metric("quadmesh_handoffs_total");
    let before = (handoffs(), fleet.handoffs("crossing"));
    fleet.wait_ticks(100);
    wait_for("players to cross borders", || {
        handoffs() >= before.0 + 200.0 && fleet.handoffs("crossing") >= before.1 + 20.0
    });
    expect_undisturbed(&bots.stop().expect_success().json(), 200);
}

#[test]
fn two_hundred_players_dither_across_borders_and_notice_nothing() {
    let fleet = Fleet::start("", &FOUR);
    dither(&fleet, "");
    fleet.finish();
}

#[test]
fn two_hundred_players_notice_no_border_through_a_tenth_of_loss() {
    let fleet = Fleet::start("", &FOUR);
    let relay = Relay::start(fleet.mesh.clients_address, Faults::lossy(0.1), 2);
    dither(&fleet, &format!("--connect {}", relay.address()));
    assert!(relay.counts().lost > 1000);
    fleet.finish();
}

#[test]
fn junk_on_either_port_is_counted_and_disturbs_nobody() {
    let fleet = Fleet::start("", &["a"]);
    let mesh = &fleet.mesh;
    let mut bots = fleet.start_bots(2, "");
    let mut random = fastrand::Rng::with_seed(3);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let dropped = || mesh.metric("quadmesh_dropped_packets_total");
    for port in [mesh.mesh_address, mesh.clients_address] {
        let before = dropped();
        for length in (1..=2000).step_by(40) {
            let junk: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            socket.send_to(&junk, port).unwrap();
        }
        wait_for("the junk to be counted", || dropped() >= before + 50.0);
    }
    fleet.wait_ticks(50);
    assert_eq!([fleet.count("nodes"), fleet.count("clients")], [1, 2]);
    expect_undisturbed(&bots.stop().expect_success().json(), 2);
    fleet.finish();
}
