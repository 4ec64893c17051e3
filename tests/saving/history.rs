//! An entity's past, the world's past, and how much of it is kept.

use std::fs;

use serde_json::{Value, json};

use crate::game::Village;
use crate::harness::{Mesh, Output, wait_for};
use crate::hosted::Hosted;
use crate::{TOWN, start_town, wait_for_more};

/// All pages of an entity's history, oldest change first.
fn history(mesh: &Mesh, id: &str, query: &str) -> Vec<Value> {
    let (mut changes, mut after) = (Vec::new(), String::new());
    loop {
        let page = mesh.get_json(&format!("/v1/entities/{id}/history?{query}{after}"));
        changes.extend(page["changes"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else {
            return changes.into_iter().rev().collect();
        };
        after = format!("&after={next}");
    }
}

/// From the folder of `source`, at the `time` of a change.
fn restore_at(into: &Mesh, time: &Value, source: &Mesh) -> Output {
    let (time, folder) = (time.as_str().unwrap(), source.path("data"));
    into.run(&["restore", "--at", time, folder.to_str().unwrap()])
}

fn column(changes: &[Value], pointer: &str) -> Value {
    changes
        .iter()
        .map(|it| it.pointer(pointer).cloned())
        .collect()
}

#[test]
pub fn an_entitys_changes_are_told_with_their_nodes_through_crashes_and_its_end() {
    let mesh = Mesh::new("store.checkpoint_interval = '100ms'");
    let mut daemon = mesh.start_daemon();
    let node = Hosted::<Village>::start(&mesh, "first");
    let mut ada = Village::log_in(&mesh, "ada");
    let id = ada.embark().to_string();
    ada.ask("take sword").1.unwrap();
    drop(node);
    daemon.kill();
    let _daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "second");
    ada.ask("take shield").1.unwrap();
    ada.0.lock().send_input(b"east").unwrap();
    ada.wait("her step", |world| {
        (world.avatar()?.position().x > 100.0).then_some(())
    });

    let health = history(&mesh, &id, "field=health");
    assert_eq!(column(&health, "/fields/health"), json!([100, 99, 98]));
    let nodes = json!(["first", "first", "second"]);
    assert_eq!(column(&health, "/node"), nodes);
    assert_eq!(health[2]["fields"]["bag"][1]["name"], "shield");
    let all = history(&mesh, &id, "limit=1000");
    let step = all.last().unwrap();
    assert_eq!(step["position"], json!([101.0, 100.0, 0.0]));
    assert_eq!(
        (&all[0]["event"], &step["fields"]),
        (&json!("spawned"), &json!({}))
    );
    assert!(all.is_sorted_by_key(|change| change["tick"].as_u64()));
    assert_eq!(history(&mesh, &id, "limit=1"), all);

    let status = |id: &str, query| {
        mesh.get(&format!("/v1/entities/{id}/history?{query}"))
            .status
    };
    let refused = ["field=helth", "after=soon", "limit=0"].map(|query| status(&id, query));
    assert_eq!((refused, status("987654321", "")), ([400; 3], 404));
    let chest = mesh.world().of_class("chest").next().unwrap().id.clone();
    let doomed = chest.parse().unwrap();
    _node.run(move |_, step| step.despawn(quadmesh::EntityId(doomed)).unwrap());
    wait_for("the chest's end", || {
        history(&mesh, &chest, "limit=9").last().unwrap()["event"] == "destroyed"
    });
}

#[test]
pub fn a_restore_to_an_earlier_time_undoes_what_followed_but_for_erasures() {
    let mesh = Mesh::new("store.checkpoint_interval = '100ms'");
    let mut daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "village");
    let (mut ada, mut bob) = (Village::log_in(&mesh, "ada"), Village::log_in(&mesh, "bob"));
    let id = ada.embark().to_string();
    bob.ask("take diary").1.unwrap();
    ada.ask("take sword").1.unwrap();
    wait_for_more(&mesh, "durable_tick", 1);
    ada.ask("take exploit").1.unwrap();
    mesh.run_line("erase bob").expect_success();
    let changes = history(&mesh, &id, "field=health");
    let at = changes[1]["time"].as_str().unwrap();
    let source = match &mesh.database {
        Some(database) => database.url(),
        None => mesh.path("data").display().to_string(),
    };

    for is_running in [true, false] {
        let mended = Mesh::new("");
        let refused = |at, cause| {
            let output = mended.run(&["restore", "--at", at, &source]);
            output.expect_failure(2, cause)
        };
        refused("1h ago", "begins at");
        refused("2999-01-01T00:00:00Z", "future");
        refused("2020-01-01 12:00", "zone");
        let output = mended.run(&["restore", "--at", at, &source]);
        assert!(output.expect_success().stdout.contains("erased since (1)"));
        refused(at, "is not empty");
        let _daemon = mended.start_daemon();
        let world = mended.world();
        let bag = &world.avatar("ada").unwrap().fields["bag"];
        assert_eq!(*bag, json!([{"name": "sword", "count": 1}]));
        assert!(world.avatar("bob").is_none());
        if is_running {
            daemon.kill();
        }
    }
}

#[test]
fn an_erasure_is_kept_though_its_term_has_no_base() {
    let mesh = Mesh::new("");
    let mut daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "village");
    let id = Village::log_in(&mesh, "bob").embark().to_string();
    let at = history(&mesh, &id, "limit=9")[0]["time"].clone();
    daemon.stop().expect_success();
    // A base is written under this name first.
    fs::create_dir(mesh.path("data/journal/new.base")).unwrap();
    let mut daemon = mesh.start_daemon();
    mesh.run_line("erase bob").expect_success();
    let mended = Mesh::new("");
    restore_at(&mended, &at, &mesh).expect_failure(1, "is locked");
    daemon.stop().expect_success();
    let said = restore_at(&mended, &at, &mesh).expect_success().stdout;
    assert!(said.contains("erased since (1)"), "{said}");
}

#[test]
fn the_history_of_a_world_that_a_backup_replaced_is_still_there_with_the_erasures_of_both() {
    let mesh = Mesh::new("");
    let mut daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "village");
    let mut players = ["ada", "bob", "cy"].map(|name| Village::log_in(&mesh, name));
    let [id, ..] = players.each_mut().map(|player| player.embark().to_string());
    mesh.run_line("backup early").expect_success();
    players[0].ask("take sword").1.unwrap();
    let at = history(&mesh, &id, "field=health")[1]["time"].clone();
    wait_for_more(&mesh, "durable_tick", 1);
    mesh.run_line("erase bob").expect_success();
    daemon.stop().expect_success();
    fs::remove_file(crate::store_file(&mesh)).unwrap();
    mesh.run_line("restore early").expect_success();
    let mut daemon = mesh.start_daemon();
    mesh.run_line("erase cy").expect_success();
    daemon.stop().expect_success();

    let mended = Mesh::new("");
    restore_at(&mended, &at, &mesh).expect_success();
    let _daemon = mended.start_daemon();
    let world = mended.world();
    assert_eq!(world.avatar("ada").unwrap().fields["health"], 99);
    assert_eq!(world.of_class("hero").count(), 1);
}

/// The bytes of all records and bases.
fn kept_bytes(mesh: &Mesh) -> u64 {
    let Some(database) = &mesh.database else {
        let files = fs::read_dir(mesh.path("data/journal")).unwrap();
        let size = |file: fs::DirEntry| file.metadata().map_or(0, |it| it.len());
        return files.flatten().map(size).sum();
    };
    let sum = "SELECT (SELECT sum(length(effects)) FROM quadmesh_journal)
               + (SELECT sum(length(page)) FROM quadmesh_bases)";
    database.sql(sum).parse().unwrap()
}

#[test]
pub fn what_is_older_than_the_history_is_deleted() {
    let mesh = Mesh::new(TOWN);
    mesh.configure("store.history = '1s'");
    let _running = start_town(&mesh, 300);
    let id = mesh.world().entities[0].id.clone();
    let oldest = || {
        history(&mesh, &id, "limit=1000")[0]["tick"]
            .as_u64()
            .unwrap()
    };
    let (began, tick) = (kept_bytes(&mesh), mesh.count("tick"));
    let mut peak = 0;
    wait_for("the history to move on", || {
        peak = peak.max(kept_bytes(&mesh));
        oldest() > tick + 20
    });
    // Rows go with each checkpoint, so their sum stays level. Files go whole, so theirs falls.
    let limit = match mesh.database {
        Some(_) => 2 * kept_bytes(&mesh),
        None => peak,
    };
    wait_for_more(&mesh, "tick", 100);
    let later = kept_bytes(&mesh);
    assert!(later < limit, "{began}, {limit} and {later} bytes");
    assert!(oldest() > tick + 100);
}

#[test]
fn a_world_that_keeps_no_history_says_so() {
    let mesh = Mesh::new("store.history = '0s'");
    let _running = start_town(&mesh, 1);
    let id = &mesh.world().entities[0].id;
    let answer = mesh.get(&format!("/v1/entities/{id}/history"));
    assert_eq!(answer.status, 404);
    assert!(answer.body.contains("store.history"));
}
