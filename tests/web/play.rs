//! `/play`, as a new user meets it, and the payments that it makes.

use std::time::Duration;

use quadmesh::client::{Event, State};
use quadmesh::sandbox::{self, Order};
use quadmesh::{Client, EntityId};
use serde_json::{Value, json};

use crate::harness::browser::{ARROW_RIGHT, Browser};
use crate::harness::{Mesh, PATIENT, Process, take_turn, wait_for, wait_for_value};
use crate::{TRANSPORTS, mesh_with_web_port, open, token};

fn figure(browser: &Browser, selector: &str) -> u64 {
    browser.text(selector).replace(',', "").parse().unwrap_or(0)
}

fn key(browser: &Browser, action: &str, key: &str) {
    let actions = [json!({ "type": action, "value": key })];
    browser.act(json!({ "type": "key", "id": "keys", "actions": actions }));
}

/// The demo, and its link to the game.
fn start_demo(mesh: &Mesh, options: &str) -> (Process, String) {
    let demo = mesh.spawn_line(&format!("demo --seconds inf --json {options}"));
    demo.wait_for_log("\nmetrics");
    let shown = demo.stderr();
    let link = shown.lines().find_map(|line| line.strip_prefix("play"));
    (demo, link.expect(&shown).trim().to_owned())
}

/// Runs round a square until the page has scored.
fn run_until_a_trade(browser: &Browser, mut turn: impl FnMut(usize)) {
    let mut looks = 0;
    wait_for("a trade", || {
        if looks % 8 == 0 {
            turn(looks / 8 % 4);
        }
        looks += 1;
        figure(browser, "#score") > 0
    });
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn in_chromium_the_demos_link_is_a_game_with_friends_crowds_and_nodes_to_kill() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    let (mut demo, link) = start_demo(&mesh, "--nodes 2 --clients 3 --npcs 600");
    let browser = Browser::open(&link);
    browser.wait_for_text("#card", "Run into merchants");
    browser.wait_for_text("#node", "node-");
    browser.click("#crowd");
    wait_for("the crowd", || figure(&browser, "#in-view") >= 400);
    let keys = ["d", "s", "a", "w"];
    run_until_a_trade(&browser, |side| {
        key(&browser, "keyUp", keys[(side + 3) % 4]);
        key(&browser, "keyDown", keys[side]);
    });
    keys.iter().for_each(|it| key(&browser, "keyUp", it));
    browser.screenshot("play-desktop");

    let handoffs = figure(&browser, "#handoffs");
    browser.click("#kill");
    browser.wait_for_text("#toast", "You killed node-");
    wait_for("a handoff", || figure(&browser, "#handoffs") > handoffs);
    assert_eq!(browser.text("#corrections"), "0");
    assert_eq!(browser.errors(), [Value::Null; 0]);

    let friends_link = browser.evaluate("document.querySelector('#friend').href");
    browser.in_another_tab(|| {
        browser.become_a_phone();
        browser.visit(friends_link.as_str().unwrap());
        browser.wait_for_text("#card", "Drag anywhere");
        wait_for("the same crowd", || figure(&browser, "#in-view") >= 300);
        let finger = |actions: Value| {
            let touch = json!({ "pointerType": "touch" });
            json!({ "type": "pointer", "id": "finger", "parameters": touch, "actions": actions })
        };
        run_until_a_trade(&browser, |side| {
            let [x, y] = [[260, 500], [200, 560], [140, 500], [200, 440]][side];
            browser.act(finger(json!([
                { "type": "pointerMove", "x": 200, "y": 500 },
                { "type": "pointerDown", "button": 0 },
                { "type": "pointerMove", "x": x, "y": y },
                { "type": "pause", "duration": 900 },
                { "type": "pointerUp", "button": 0 },
            ])));
        });
        browser.screenshot("play-phone");
        let fits = "[...document.querySelectorAll('nav > *, dd')]
            .every(it => it.getBoundingClientRect().right <= innerWidth)";
        assert_eq!(browser.evaluate(fits), true);
    });

    let admin = mesh.http.with_token(link.split_once("token=").unwrap().1);
    wait_for("the node's return", || {
        admin.get("/v1/status").json()["nodes"] == 2
    });
    let kill = |node| admin.post("/v1/demo/kill", &json!({ "node": node })).status;
    assert_eq!(["nobody", "node-0", "node-1"].map(kill), [409, 200, 409]);
    let anonymous = mesh.http.post("/v1/demo/crowd", &json!({ "at": [1, 1] }));
    assert_eq!(anonymous.status, 401);
    assert_eq!(demo.stop().expect_success().json()["ok"], true);
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn any_daemon_serves_the_game_to_a_connect_token_without_the_demos_buttons() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    mesh.configure("nodes.silence_timeout = '2s'");
    let _daemon = mesh.start_daemon();
    let page = format!("http://{}/play", mesh.http_address);
    let browser = open(&page);
    browser.wait_for_text("#card", "This link has no token");
    for transport in TRANSPORTS {
        let mut node = mesh.start_node(transport);
        let token = token(&mesh, transport);
        browser.visit("about:blank");
        browser.visit(&format!("{page}#token={token}&transport={transport}"));
        browser.wait_for_text("#card", "Run into merchants");
        assert_eq!(browser.text("#transport").to_lowercase(), transport);
        assert_eq!(browser.evaluate("location.hash"), "");
        assert_eq!(browser.text("#kill") + &browser.text("#crowd"), "");

        let player = || mesh.get_json(&format!("/v1/players/{transport}"));
        let runs_on = || {
            let x = || player()["position"][0].as_f64().unwrap();
            let from = x();
            wait_for("the player to run", || x() > from + 50.0);
        };
        key(&browser, "keyDown", ARROW_RIGHT);
        runs_on();
        node.kill();
        let mut heir = mesh.start_node("heir");
        wait_for("the heir", || player()["node"] == "heir");
        runs_on();
        key(&browser, "keyUp", ARROW_RIGHT);
        assert_eq!(browser.text("#corrections"), "0");

        let reason = json!({ "reason": "<img src=x onerror=alert(1)>" });
        (mesh.post(&format!("/v1/players/{transport}/kick"), &reason)).json();
        browser.wait_for_text("#card", reason["reason"].as_str().unwrap());
        heir.stop().expect_success();
    }
    assert_eq!(mesh.get("/v1/demo").status, 404);
    let stunt = mesh.post("/v1/demo/kill", &json!({ "node": "heir" }));
    assert_eq!(stunt.status, 404);
}

#[test]
fn a_merchant_pays_a_player_back_and_nobody_out_of_reach_is_paid() {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let _daemon = mesh.start_daemon();
    let (auditor, _node) = (mesh.start_auditor(), mesh.start_node("only"));
    (mesh.run_line("bots --clients 0 --npcs 200 --pattern point")).expect_success();
    let join = |name, start: &str| {
        let lifetime = Duration::from_secs(600);
        let token =
            (mesh.secret()).connect_token(mesh.clients_address, name, start.as_bytes(), lifetime);
        let mut client = Client::connect(sandbox::client_options(), &token.unwrap()).unwrap();
        wait_for(name, || *client.lock().state() == State::Embarked);
        client
    };
    let ask = |client: &mut Client, order: Order| {
        client.lock().send_command(&order.encode()).unwrap();
        wait_for_value("the answer", || {
            let mut world = client.lock();
            std::iter::from_fn(|| world.next_event()).find_map(|event| match event {
                Event::Answer { outcome, .. } => Some(outcome.map(drop)),
                _ => None,
            })
        })
    };
    let ids = mesh.world_lines().into_iter().skip(1);
    let ids = ids.map(|it| it["id"].as_str().unwrap().parse::<u64>().unwrap());
    let merchants: Vec<_> = ids.filter(|id| id % 10 == 0).map(EntityId).collect();

    let (mut near, mut far) = (join("near", "[2457, 2457]"), join("far", "[10,10]"));
    for to in merchants.iter().cycle().take(40) {
        assert_eq!(ask(&mut near, Order::Pay { to: *to }), Ok(()));
    }
    // That is 120 more, far beyond the coins that come and go by themselves.
    wait_for("the profit", || {
        near.lock().predicted(sandbox::Player::gold) > Some(180)
    });
    let refusal = ask(&mut far, Order::Pay { to: merchants[0] });
    assert_eq!(refusal, Err("nobody of that ID is near".into()));
    let at = far.lock().predicted_position().unwrap();
    let refusal = ask(&mut far, Order::Gather { at });
    assert_eq!(refusal, Err("only an admin may do that".into()));
    auditor.stop();
}
