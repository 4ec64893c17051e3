//! A browser's session, through all that can befall it.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::game::{BORDER, start_nodes};
use crate::harness::{Mesh, PATIENT, Process, expect_undisturbed, take_turn, wait_for};
use crate::page::Page;
use crate::{TRANSPORTS, mesh_with_web_port, site, token};

fn join(mesh: &Mesh, transport: Option<&str>) -> Page {
    let page = Page::open("pacer.js");
    page.call("join", json!([token(mesh, "ada"), transport]));
    page
}

fn number(report: &Value, name: &str) -> f64 {
    report[name].as_f64().expect(name)
}

/// Waits until her moves and commands have gone on for a while from now.
#[track_caller]
fn play_on(page: &Page) -> Value {
    let from = page.wait_for("an avatar", |now| now["state"] == "embarked");
    page.wait_for("play to go on", |now| {
        let more = |name| number(now, name) - number(&from, name);
        more("sent") > 20.0 && more("inputsApplied") > 20.0
    })
}

/// Each command ran once and in order, and so did each input.
#[track_caller]
fn expect_all_once(page: &Page) -> Value {
    page.call("rest", json!([]));
    let end = page.wait_for("the world to have done all", |now| {
        let answered = now["answers"].as_array().unwrap().len();
        let is_there = now["x"].as_f64() == Some(BORDER + number(now, "offset"));
        now["sent"] == answered && now["count"] == answered && is_there
    });
    let counts = (1..=end["sent"].as_u64().unwrap()).map(|count| count.to_string());
    assert_eq!(end["answers"], json!(Vec::from_iter(counts)));
    end
}

fn start_gateway(mesh: &Mesh, web: SocketAddr) -> Process {
    let line = format!("gateway --listen {} --web {web}", Mesh::free_address());
    mesh.spawn_line(&line)
}

fn plays_on_through_a_killed_node_and_gateway(transport: &str) {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let [first, second] = [(); 2].map(|()| Mesh::free_address());
    mesh.configure(&format!("listen.advertise_web = ['{first}', '{second}']"));
    let _daemon = mesh.start_daemon();
    let auditor = mesh.start_auditor();
    let [_west, east] = start_nodes(&mesh);
    let mut gateway = start_gateway(&mesh, first);
    let mut bots =
        mesh.spawn_line("bots --clients 20 --npcs 150 --pattern border --seconds inf --json");
    wait_for("the bots", || mesh.count("clients") == 20);

    let page = join(&mesh, Some(transport));
    let _spare = start_gateway(&mesh, second);
    page.wait_for("three crossings among the bots", |now| {
        number(now, "handoffs") >= 3.0 && number(now, "players") > 0.0
    });
    page.wait_for("her to be in the east", |now| {
        number(now, "x") > BORDER + 24.0
    });
    drop(east);
    assert_eq!(play_on(&page)["reconnects"], 0);
    gateway.kill();
    page.wait_for("the other gateway", |now| now["reconnects"] == 1);
    play_on(&page);

    let end = expect_all_once(&page);
    assert_eq!([&end["corrections"], &end["flickers"]], [0, 0], "{end}");
    assert_eq!(end["transport"], transport);
    assert!(end["roundTrip"].is_number(), "{end}");
    expect_undisturbed(&bots.stop().expect_success().json(), 20);
    auditor.stop();
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn over_webtransport_a_player_crosses_borders_and_outlives_a_node_and_a_gateway() {
    plays_on_through_a_killed_node_and_gateway("webtransport");
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn over_websocket_a_player_crosses_borders_and_outlives_a_node_and_a_gateway() {
    plays_on_through_a_killed_node_and_gateway("websocket");
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn a_wrong_prediction_and_a_flicker_are_both_noticed() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    let _daemon = mesh.start_daemon();
    let _nodes = start_nodes(&mesh);
    (mesh.run_line("bots --clients 0 --npcs 150 --pattern border")).expect_success();
    let page = join(&mesh, None);
    play_on(&page);
    page.call("plantFaults", json!([]));
    page.wait_for("both", |now| {
        now["corrections"] != 0 && now["flickers"] != 0
    });
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn with_udp_blocked_a_player_joins_over_websocket_unasked() {
    let (_turn, (mesh, web)) = (take_turn(), mesh_with_web_port());
    let front = Mesh::free_address();
    let black_hole = site::firewall(front, web);
    mesh.configure(&format!("listen.advertise_web = ['{front}']"));
    let _daemon = mesh.start_daemon();
    let _nodes = start_nodes(&mesh);
    let report = play_on(&join(&mesh, None));
    assert_eq!(report["transport"], "websocket");
    assert_eq!(report["losses"], json!([]));
    black_hole.set_nonblocking(true).unwrap();
    (black_hole.recv(&mut [0; 2048])).expect("WebTransport was tried first");
    let millis = number(&report, "joinMilliseconds");
    println!("with UDP blocked, the avatar was in view {millis:.0} ms after connect()");
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn a_hidden_tab_with_no_timers_keeps_its_session_and_is_sent_less() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    mesh.configure("clients.silence_timeout = '5s'");
    let _daemon = mesh.start_daemon();
    let _nodes = start_nodes(&mesh);
    (mesh.run_line("bots --clients 0 --npcs 50 --pattern border")).expect_success();
    let page = join(&mesh, None);
    play_on(&page);
    page.browser.in_another_tab(|| {
        let until = mesh.count("tick") + 150;
        wait_for("longer than any silence", || mesh.count("tick") > until);
    });
    play_on(&page);
    let end = expect_all_once(&page);
    let ticks = number(&end, "hiddenTicks");
    assert!(ticks > 120.0, "{end}");
    assert!(number(&end, "hiddenSnapshots") < ticks / 2.0, "{end}");
    assert!(number(&end, "mostDue") <= 4.0, "{end}");
    assert_eq!([&end["reconnects"], &end["corrections"]], [0, 0], "{end}");
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn a_refusal_and_a_farewell_each_reach_the_other_side() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    let _daemon = mesh.start_daemon();
    let _nodes = start_nodes(&mesh);
    let page = Page::open("pacer.js");
    for transport in TRANSPORTS {
        page.browser.reload();
        let used = token(&mesh, "ada");
        page.call("join", json!([used, transport]));
        let for_udp = mesh.secret().connect_token(
            mesh.clients_address,
            "bob",
            &[],
            std::time::Duration::from_secs(600),
        );
        for (token, reason) in [
            (used, "used"),
            ("qm1.nonsense".into(), "malformed"),
            (for_udp.unwrap().to_string(), "set listen.web"),
        ] {
            let told = page.call("refusal", json!([token, transport]));
            assert!(told.as_str().unwrap().contains(reason), "{told}");
        }
        page.call("leave", json!([]));
        // The daemon would wait a minute for a client that only fell silent.
        wait_for("her to have left", || mesh.count("clients") == 0);
        let end = page.call("report", json!([]));
        assert_eq!(end["state"], "closed");
        assert_eq!(end["answers"].as_array().unwrap().len(), end["sent"]);
    }
}
