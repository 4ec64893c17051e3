//! Seeing what makes a game fail, and releasing or deleting it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quadmesh::admin::Limits;
use quadmesh::node::{Event, Options, Step};
use quadmesh::{Client, Position, Simulated, client};
use serde_json::{Value, json};

use crate::access::refusal;
use crate::commands::complaint;
use crate::harness::{Mesh, PATIENT, ThreadNode, wait_for, wait_for_value};
use crate::openapi::check_answer;
use crate::outside::{ask, farewell, token};
use crate::stand_in::StandIn;

const MIDDLE: Position = Position::new(500.0, 500.0, 0.0);
/// It would clear a terminal, and is no UTF-8.
const POISON: &[u8] = b"poison\x1b[2J\xff";

quadmesh::class! { #[derive(Default)] struct Keg as "keg" { lit: bool => Everyone, read: u8 => Everyone } }

/// A game that fails on a lit keg, on `POISON` and on mallory's join, until it is fixed. A letter
/// lights a keg, and each avatar is a keg that carries another.
struct Brewery {
    is_fixed: Arc<AtomicBool>,
    _node: ThreadNode,
}

impl Brewery {
    fn start(mesh: &Mesh) -> Self {
        let is_fixed = Arc::<AtomicBool>::default();
        let fixed = is_fixed.clone();
        let _node =
            ThreadNode::start_failing(mesh, Options::new("brewery").class::<Keg>(), move |step| {
                play(step, fixed.load(Ordering::Relaxed))
            });
        wait_for("the first keg", || mesh.status()["entities"] != 0);
        Self { is_fixed, _node }
    }

    fn fix(&self) {
        self.is_fixed.store(true, Ordering::Relaxed);
    }
}

fn play(step: &mut Step<'_>, is_fixed: bool) -> bool {
    // Kegs come before mail: a failure in the step that lights one would be blamed on the letter.
    while let Some(keg) = step.next_due() {
        if keg.get(Keg::lit) == Some(true) && !is_fixed {
            return false;
        }
    }
    let keg = Keg::default();
    while let Some(event) = step.next_event() {
        match event {
            Event::WorldCreated => step.spawn_keyed("keg", &keg, MIDDLE, None).unwrap(),
            Event::Join(join) if &*join.player == "mallory" && !is_fixed => return false,
            Event::Join(join) => {
                let avatar = step.accept_join(join, &keg, MIDDLE).unwrap();
                let carried = step.spawn(&keg, MIDDLE).unwrap();
                step.attach(carried, avatar).unwrap();
            }
            Event::Letter { entity, .. } => {
                let mut keg = step.entity_mut(entity).unwrap();
                keg.set(Keg::lit, true).unwrap();
            }
            Event::Command(command) if command.body == POISON && !is_fixed => return false,
            Event::Command(command) => {
                let mut avatar = step.entity_mut(command.avatar.unwrap()).unwrap();
                let read = avatar.get(Keg::read).unwrap();
                avatar.set(Keg::read, read + 1).unwrap();
                step.accept_command(command, b"").unwrap();
            }
            _ => {}
        }
    }
    true
}

fn log_in(mesh: &Mesh, player: &str) -> Client {
    Client::connect(client::Options::new(), &token(mesh, player)).unwrap()
}

/// Returns the avatar's ID too.
fn join(mesh: &Mesh, player: &str) -> (Client, String) {
    let client = log_in(mesh, player);
    let avatar = wait_for_value("an avatar", || {
        Some(mesh.world().avatar(player)?.id.clone())
    });
    (client, avatar)
}

/// Waits for an item, and gives it as the list has it.
fn item(mesh: &Mesh, id: u64) -> Value {
    let item = wait_for_value("an item", || {
        let list = mesh.get("/v1/quarantine");
        check_answer("get", "/v1/quarantine", list.text()).unwrap();
        let items = list.json()["items"].as_array().unwrap().clone();
        items.into_iter().find(|item| item["id"] == id)
    });
    let shown = mesh.get(&format!("/v1/quarantine/{id}"));
    check_answer("get", "/v1/quarantine/{id}", shown.text()).unwrap();
    item
}

#[track_caller]
fn assert_has(found: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(found.get(name), Some(value), "{name} in {found}");
    }
}

#[test]
fn an_avatar_that_fails_the_game_is_shown_everywhere_and_plays_again_once_released() {
    let mesh = Mesh::new(PATIENT);
    let mut daemon = mesh.start_daemon();
    let brewery = Brewery::start(&mesh);
    let (mut ada, avatar) = join(&mesh, "ada");
    assert_eq!(ask(&mesh, &["quarantine"]), json!({ "items": [] }));
    ask(&mesh, &["send", "--player", "ada", "light"]);

    let item = item(&mesh, 1);
    assert_has(
        &item,
        json!({
            "kind": "entity", "entity": avatar, "class": "keg", "player": "ada",
            "node": "brewery", "sender": null, "body_base64": null,
        }),
    );
    assert!(
        item["reason"].to_string().contains("dropped a step"),
        "{item}"
    );
    let entity = |id: &str| mesh.get_json(&format!("/v1/entities/{id}"));
    for id in [&avatar, item["attached"][0].as_str().unwrap()] {
        assert_has(
            &entity(id),
            json!({ "node": null, "quarantined": true, "parked": false }),
        );
    }
    assert_eq!(
        ask(&mesh, &["quarantine", "show", "1"])["fields"]["lit"],
        true
    );
    assert_eq!(ask(&mesh, &["players", "ada"])["state"], "quarantined");
    assert!(farewell(&mut ada).contains("quarantine"));
    assert_has(
        &mesh.status(),
        json!({ "quarantined": 1, "parked": 0, "entities": 3 }),
    );
    let status = mesh.run(&["status"]).expect_success().stdout;
    assert!(status.contains("1 in quarantine"), "{status}");
    assert_eq!(mesh.metric("quadmesh_quarantine_items"), 1.0);
    assert_eq!(
        mesh.metric("quadmesh_quarantined_total{kind=\"entity\"}"),
        1.0
    );
    assert!(mesh.metric("quadmesh_node_deaths_total") >= 2.0);

    brewery.fix();
    let released = mesh.post("/v1/quarantine/1/release", &json!({}));
    check_answer("post", "/v1/quarantine/{id}/release", released.text()).unwrap();
    // The answer has waited for the save.
    daemon.kill();
    let _daemon = mesh.start_daemon();
    refusal(mesh.post("/v1/quarantine/1/release", &json!({})), 404);
    let _ada = log_in(&mesh, "ada");
    wait_for("ada to play", || {
        mesh.get_json("/v1/players/ada")["state"] == "online"
            && entity(&avatar)["node"] == "brewery"
    });
    assert_eq!(entity(&avatar)["quarantined"], false);
}

#[test]
fn a_deleted_entity_is_gone_and_a_missing_id_stops_no_other() {
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let _brewery = Brewery::start(&mesh);
    ask(&mesh, &["send", "--key", "keg", "light"]);
    assert_has(&item(&mesh, 1), json!({ "player": null, "attached": [] }));

    let output = mesh.run(&["quarantine", "delete", "9", "1", "8"]);
    assert_eq!(output.stdout, "item 1 is deleted\n");
    assert!(complaint(output, 1).contains("the ID 9 or 8;"));
    assert_has(&mesh.status(), json!({ "quarantined": 0, "entities": 0 }));
    assert!(complaint(mesh.run(&["quarantine", "show", "1"]), 1).contains("the ID 1;"));
    for command in ["quarantine", "quarantine release --all"] {
        let said = mesh.run_line(command).expect_success().stdout;
        assert_eq!(said, "Nothing is in quarantine.\n");
    }
}

#[test]
fn a_command_and_a_join_are_shown_as_text_and_the_command_runs_once_when_released() {
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let brewery = Brewery::start(&mesh);
    let (mut ada, avatar) = join(&mesh, "ada");
    ada.lock().send_command(POISON).unwrap();
    assert_has(
        &item(&mesh, 1),
        json!({
            "kind": "command", "entity": avatar, "player": "ada", "body_base64": "cG9pc29uG1sySv8=",
        }),
    );
    let shown = mesh.run_line("quarantine show 1").expect_success().stdout;
    for line in [r#"body      "poison\x1b[2J\xff""#, ".read     0"] {
        assert!(shown.lines().any(|own| own == line), "{shown}");
    }
    assert_eq!(ask(&mesh, &["players", "ada"])["state"], "online");

    let mut mallory = log_in(&mesh, "mallory");
    assert_has(
        &item(&mesh, 2),
        json!({
            "kind": "join", "entity": null, "class": null, "player": "mallory",
        }),
    );
    assert_has(
        &mesh.get_json("/v1/quarantine/2"),
        json!({ "fields": null }),
    );
    assert!(farewell(&mut mallory).contains("quarantine"));
    let deleted = mesh.admin().delete("/v1/quarantine/2");
    check_answer("delete", "/v1/quarantine/{id}", deleted.text()).unwrap();

    brewery.fix();
    let released = ask(&mesh, &["quarantine", "release", "--all"]);
    assert_eq!(released, json!({ "released": [1], "missing": [] }));
    wait_for("the command to run", || {
        mesh.get_json(&format!("/v1/entities/{avatar}"))["fields"]["read"] == 1
    });
    join(&mesh, "mallory");
}

#[test]
fn a_locked_out_player_comes_back_once_an_item_is_deleted_and_erasing_them_empties_the_quarantine()
{
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let _brewery = Brewery::start(&mesh);
    let (mut ada, _) = join(&mesh, "ada");
    for id in 1..=3 {
        ada.lock().send_command(POISON).unwrap();
        assert_has(&item(&mesh, id), json!({ "kind": "command" }));
    }
    assert!(farewell(&mut ada).contains("what you sent"));
    assert!(farewell(&mut log_in(&mesh, "ada")).contains("what you sent"));

    ask(&mesh, &["quarantine", "delete", "2"]);
    let _ada = log_in(&mesh, "ada");
    wait_for("ada to play", || {
        mesh.get_json("/v1/players/ada")["state"] == "online"
    });
    ask(&mesh, &["send", "--player", "ada", "light"]);
    assert_has(&item(&mesh, 4), json!({ "kind": "entity" }));
    ask(&mesh, &["erase", "ada"]);
    wait_for("all that was hers to go", || {
        ["quarantined", "entities"].map(|name| mesh.count(name)) == [0, 1]
    });
}

#[test]
fn a_bad_request_or_a_stranger_changes_nothing() {
    let daemon = StandIn::start(Limits::default());
    let login = daemon.http.with_token(&daemon.secret.login_token());
    refusal(daemon.http.delete("/v1/quarantine/7"), 401);
    refusal(login.delete("/v1/quarantine/7"), 403);
    for id in ["x", "-1", "18446744073709551616"] {
        let path = format!("/v1/quarantine/{id}");
        assert!(refusal(daemon.admin.get(&path), 400).contains("whole number"));
        refusal(daemon.admin.delete(&path), 400);
    }
    let forced = daemon
        .admin
        .post("/v1/quarantine/7/release", &json!({ "force": true }));
    assert!(refusal(forced, 400).contains("`force`"));
    let mesh = Mesh::new("");
    mesh.give_secret(&daemon.secret);
    for usage in [
        "release",
        "release 7 --all",
        "delete",
        "delete --all",
        "show x",
    ] {
        let line = format!("quarantine --http {} {usage}", daemon.address);
        mesh.run_line(&line).expect_code(2);
    }
    assert_eq!(daemon.changes(), [""; 0]);
}

#[test]
fn the_commands_show_only_what_is_unusual_and_keep_a_nodes_text_on_its_line() {
    let (daemon, mesh) = (StandIn::start(Limits::default()), Mesh::new(""));
    mesh.give_secret(&daemon.secret);
    let run = |command| {
        let line = format!("{command} --http {}", daemon.address);
        mesh.run_line(&line).expect_success().stdout
    };
    let list = [
        "ID  KIND  ENTITY  CLASS  PLAYER  SINCE                 NODE       REASON",
        r"7   join  world   -      -       9999-12-31T23:59:59Z  a\u{202e}  \u{1b}[2J\n",
    ];
    assert_eq!(Vec::from_iter(run("quarantine").lines()), list);

    let usual = run("status");
    daemon.script.lock().unwrap().troubled = true;
    let troubled = run("status");
    for sign in [
        "SLOWED by overload, to 25.0%",
        "up to 40 ticks behind the clock (median: 3)",
        "16 in quarantine",
        "probably broken",
        "SHARE",
    ] {
        assert!(troubled.contains(sign), "{sign} in {troubled}");
    }
    assert_eq!(
        usual.lines().count() + 4,
        troubled.lines().count(),
        "{usual}"
    );
    assert!(!usual.contains("SHARE"), "{usual}");
}
