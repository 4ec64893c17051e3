//! `backup` and `restore`.

use std::fs;

use quadmesh::client::State;

use crate::game::{Hero, Village};
use crate::harness::{Mesh, take_turn, wait_for};
use crate::hosted::Hosted;
use crate::{
    RARE_CHECKPOINTS, TOWN, freeze, lasting, refusal, start_town, store_file, store_name, stored,
    wait_for_more,
};

/// A new mesh whose store is made from a file in another's folder.
pub fn restored(from: &Mesh, file: &str) -> Mesh {
    let mesh = Mesh::new(TOWN);
    let output = mesh.run(&["restore", from.path(file).to_str().unwrap()]);
    output.expect_success();
    mesh
}

#[test]
pub fn a_backup_of_a_busy_daemon_is_a_cut_from_after_it_was_asked_for() {
    let _turn = take_turn();
    let mesh = Mesh::new(TOWN);
    mesh.configure(RARE_CHECKPOINTS);
    let _running = start_town(&mesh, 2500);
    let asked_at = mesh.count("tick");
    mesh.run(&["backup", "busy"]).expect_success();
    wait_for_more(&mesh, "tick", 2);

    let copy = restored(&mesh, "busy");
    let _daemon = copy.start_daemon();
    let world = copy.world();
    world.audit().unwrap();
    assert!(world.tick >= asked_at && world.entities.len() == 2500);
    let _node = copy.start_node("b");
    wait_for_more(&copy, "tick", 5);
    copy.world().audit().unwrap();
}

#[test]
pub fn a_running_a_crashed_and_a_stopped_daemon_give_the_same_world() {
    let mesh = Mesh::new(TOWN);
    let [mut daemon, node] = start_town(&mesh, 200);
    let world = freeze(&mesh, node);
    mesh.run(&["backup", "running"]).expect_success();
    daemon.kill();
    let crashed = stored(&mesh);
    mesh.run(&["backup", "crashed"]).expect_success();
    assert!(stored(&mesh) == crashed);
    mesh.start_daemon().stop().expect_success();
    for _replacing in 0..2 {
        mesh.run(&["backup", "stopped"]).expect_success();
    }
    for file in ["running", "crashed", "stopped"] {
        let copy = restored(&mesh, file);
        let _daemon = copy.start_daemon();
        assert_eq!(lasting(&copy.world()), lasting(&world), "{file}");
    }
}

#[test]
pub fn a_world_that_is_put_back_in_place_takes_no_session_or_command_from_the_one_it_replaces() {
    let mesh = Mesh::new(RARE_CHECKPOINTS);
    let mut daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "village");
    let mut ada = Village::log_in(&mesh, "ada");
    ada.ask("take sword").1.unwrap();
    mesh.run(&["backup", "earlier"]).expect_success();
    ada.ask("take curse").1.unwrap();
    daemon.kill();
    match &mesh.database {
        Some(it) => drop(it.sql("DROP TABLE quadmesh_world, quadmesh_pages, quadmesh_lease")),
        None => fs::remove_file(store_file(&mesh)).unwrap(),
    }
    mesh.run(&["restore", "earlier"]).expect_success();

    let _daemon = mesh.start_daemon();
    wait_for("the old session to be refused", || {
        matches!(ada.0.lock().state(), State::Closed(_))
    });
    let mut ada = Village::log_in(&mesh, "ada");
    let hero: Hero = ada.wait("the hero", |world| world.avatar()?.read());
    assert_eq!((hero.health, hero.bag.len()), (99, 1));
}

#[test]
pub fn restore_takes_only_a_whole_backup_and_only_into_an_empty_store() {
    let mesh = Mesh::new("");
    let mut daemon = mesh.start_daemon();
    mesh.run(&["backup", "good"]).expect_success();
    daemon.stop().expect_success();
    let said = refusal(&mesh, &["restore", "good"], 2);
    assert!(said.contains(&format!("{} is not empty", store_name(&mesh))));

    let (good, empty) = (fs::read(mesh.path("good")).unwrap(), Mesh::new(""));
    let altered = |at: usize| [&good[..at], &[good[at] ^ 0x40], &good[at + 1..]].concat();
    for (bytes, why) in [
        (good[..good.len() - 9].to_vec(), "cut short"),
        (altered(good.len() - 9), "checksum"),
        (altered(16), "newer"),
        (stored(&mesh).unwrap(), "not made by"),
    ] {
        fs::write(empty.path("bad"), bytes).unwrap();
        let said = refusal(&empty, &["restore", "bad"], 2);
        assert!(said.contains("backup bad") && said.contains(why), "{said}");
    }
    assert!(refusal(&empty, &["restore", "absent"], 2).contains("absent"));
}

#[test]
fn backup_needs_a_world_and_replaces_nothing_but_a_backup() {
    let mesh = Mesh::new("");
    assert!(refusal(&mesh, &["backup", "none"], 1).contains("holds no world"));
    assert!(!mesh.path("none").exists() && !mesh.path("data").exists());
    mesh.start_daemon().stop().expect_success();
    for precious in ["data/world.redb", "data/secret.key", "data"] {
        assert!(refusal(&mesh, &["backup", precious, "--force"], 2).contains("not a backup"));
    }
    assert!(refusal(&mesh, &["backup", "no/folder"], 2).contains("no/folder"));
}

#[test]
pub fn only_force_replaces_a_backup_that_holds_what_the_new_one_does_not() {
    let (mesh, stranger) = (Mesh::new(TOWN), Mesh::new(""));
    stranger.start_daemon().stop().expect_success();
    let [mut daemon, _node] = start_town(&mesh, 20);
    mesh.run(&["backup", "good"]).expect_success();
    daemon.stop().expect_success();
    let good = fs::read(mesh.path("good")).unwrap();
    let altered = |at: usize| [&good[..at], &[good[at] ^ 64], &good[at + 1..]].concat();
    for (mesh, bytes, why) in [
        (&stranger, good.clone(), "another world"),
        (&restored(&mesh, "good"), good.clone(), "was restored"),
        (&mesh, altered(good.len() - 9), "damaged"),
        (&mesh, altered(16), "newer"),
    ] {
        fs::write(mesh.path("nightly"), &bytes).unwrap();
        let said = refusal(mesh, &["backup", "nightly"], 2);
        assert!(said.contains(why) && said.contains("--force"), "{said}");
        assert!(fs::read(mesh.path("nightly")).unwrap() == bytes);
        mesh.run(&["backup", "nightly", "--force"]).expect_success();
        mesh.run(&["backup", "nightly"]).expect_success();
    }
}

#[test]
fn a_store_that_has_gone_back_does_not_replace_a_later_backup_of_its_world() {
    let mesh = Mesh::new(TOWN);
    mesh.start_daemon().stop().expect_success();
    let earlier = fs::read(store_file(&mesh)).unwrap();
    let [mut daemon, _node] = start_town(&mesh, 20);
    mesh.run(&["backup", "nightly"]).expect_success();
    daemon.stop().expect_success();
    fs::write(store_file(&mesh), earlier).unwrap();
    assert!(refusal(&mesh, &["backup", "nightly"], 2).contains("has gone back"));
}
