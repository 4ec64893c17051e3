//! Sleepers and archived avatars in a real store: through a crash, backups, the history and damage.

use std::fs;

use serde_json::json;

use crate::harness::{Mesh, Process, wait_for};
use crate::{accounts, lasting};

const FOREST: &str = "world.max = [16000, 16000]\nstore.checkpoint_interval = '200ms'";
const ACCOUNTS: u32 = 3000;
/// Enough for a merge.
const TREES: u64 = 40_000;

fn with_accounts() -> Mesh {
    let mesh = Mesh::new(FOREST);
    accounts::write_backup(&mesh.config_path(), ACCOUNTS, &mesh.path("accounts"));
    mesh.run(&["restore", "accounts"]).expect_success();
    mesh
}

fn packs(mesh: &Mesh) -> Vec<String> {
    match &mesh.database {
        Some(database) => Vec::from_iter(
            database
                .sql("SELECT id FROM quadmesh_packs")
                .lines()
                .map(String::from),
        ),
        None => {
            let files = fs::read_dir(mesh.path("data/archive")).unwrap();
            Vec::from_iter(files.map(|it| {
                it.unwrap()
                    .path()
                    .file_stem()
                    .unwrap()
                    .display()
                    .to_string()
            }))
        }
    }
}

fn plant(mesh: &Mesh) -> [Process; 2] {
    let (running, before) = ([mesh.start_daemon(), mesh.start_node("a")], packs(mesh));
    mesh.run_line(&format!("bots --clients 0 --class tree --npcs {TREES}"))
        .expect_success();
    wait_for("the trees to sleep in a pack", || {
        mesh.count("sleeping") == TREES && packs(mesh).iter().any(|it| !before.contains(it))
    });
    running
}

#[test]
pub fn sleepers_are_in_dumps_backups_and_the_history_and_come_back_after_a_crash() {
    let mesh = with_accounts();
    let [mut daemon, _node] = plant(&mesh);
    let world = mesh.world();
    world.audit().unwrap();
    assert_eq!(world.entities.len() as u64, TREES + u64::from(ACCOUNTS));
    assert!(world.entities.iter().all(|it| it.node.is_none()));
    mesh.run(&["backup", "running"]).expect_success();
    let tree = &world.of_class("tree").next().unwrap().id;
    let changes = &mesh.get_json(&format!("/v1/entities/{tree}/history"))["changes"];
    assert_eq!(
        [&changes[0]["parked"], &changes[1]["parked"]],
        [true, false],
        "{changes}"
    );

    daemon.kill();
    mesh.run(&["backup", "crashed"]).expect_success();
    let source = mesh.database.as_ref().map(|it| it.url());
    let source = source.unwrap_or_else(|| mesh.path("data").display().to_string());
    let [running, crashed] = ["running", "crashed"].map(|it| mesh.path(it).display().to_string());
    for from in [&[&*running][..], &[&crashed], &["--at", "0s ago", &source]] {
        let copy = Mesh::new(FOREST);
        copy.run(&[&["restore"], from].concat()).expect_success();
        let _daemon = copy.start_daemon();
        assert!(lasting(&copy.world()) == lasting(&world), "{from:?}");
    }

    let _daemon = mesh.start_daemon();
    assert_eq!(
        mesh.get_json(&format!("/v1/entities/{tree}"))["sleeping"],
        true
    );
    let listed = mesh.get_json("/v1/players?prefix=account-299&limit=3");
    assert_eq!(
        [&listed["players"][1]["name"], &listed["next"]],
        ["account-2990", "account-2991"]
    );
    let letter = json!({"player": accounts::name(7), "body": "hello"});
    let sent = mesh
        .admin()
        .with_header("Idempotency-Key", "1")
        .post("/v1/mail", &letter);
    assert_eq!(sent.json()["entity"], world.avatar("account-7").unwrap().id);
    mesh.run_line("bots --clients 3 --seconds 1")
        .expect_success();
    mesh.world().audit().unwrap();
}

#[test]
pub fn an_erased_player_leaves_the_archive_whose_old_packs_go_with_the_history() {
    let mesh = with_accounts();
    mesh.configure("store.history = '1s'");
    let (_running, before) = ([mesh.start_daemon(), mesh.start_node("a")], packs(&mesh));
    let avatar = mesh.get_json("/v1/players/account-5")["avatar"].clone();
    mesh.run_line("erase account-5").expect_success();
    wait_for("the avatar's end", || {
        mesh.count("entities") == u64::from(ACCOUNTS) - 1
    });
    assert_eq!(
        mesh.get(&format!("/v1/entities/{}", avatar.as_str().unwrap()))
            .status,
        404
    );
    wait_for("the old packs to go", || {
        packs(&mesh).iter().all(|it| !before.contains(it))
    });
    let world = mesh.world();
    assert!(world.avatar("account-5").is_none() && world.avatar("account-6").is_some());
}

#[test]
pub fn old_packs_go_with_the_history_even_if_no_term_lasts_that_long() {
    let mesh = with_accounts();
    // A term then saves only as it starts and as it stops.
    mesh.configure("store.history = '3s'\nstore.checkpoint_interval = '1h'");
    let ([mut daemon, _node], before) = ([mesh.start_daemon(), mesh.start_node("a")], packs(&mesh));
    mesh.run_line("erase account-5").expect_success();
    wait_for("new packs", || packs(&mesh) != before);
    wait_for("the old packs to go", || {
        daemon.stop().expect_success();
        let source = mesh.database.as_ref().map(|it| it.url());
        let source = source.unwrap_or_else(|| mesh.path("data").display().to_string());
        // It reads every pack of that time, if the history reaches so far.
        let past = Mesh::new(FOREST).run(&["restore", "--at", "2s ago", &source]);
        assert!(!past.stderr.contains("pack"), "{}", past.stderr);
        daemon = mesh.start_daemon();
        packs(&mesh).iter().all(|it| !before.contains(it))
    });
    let world = mesh.world();
    assert!(world.avatar("account-5").is_none() && world.avatar("account-6").is_some());
}

#[test]
pub fn a_restore_to_a_time_before_an_archived_player_was_erased_leaves_them_out() {
    let mesh = with_accounts();
    let mut daemon = mesh.start_daemon();
    let at = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
    mesh.run_line("erase account-5").expect_success();
    daemon.stop().expect_success();
    let source = mesh.database.as_ref().map(|it| it.url());
    let source = source.unwrap_or_else(|| mesh.path("data").display().to_string());
    let (copy, before) = (Mesh::new(FOREST), packs(&mesh));
    let said = copy
        .run(&["restore", "--at", &at, &source])
        .expect_success()
        .stdout;
    assert!(
        said.contains("erased since (1)") && packs(&mesh) == before,
        "{said}"
    );
    let _daemon = copy.start_daemon();
    let world = copy.world();
    assert!(world.avatar("account-5").is_none() && world.entities.len() == ACCOUNTS as usize - 1);
}

#[test]
pub fn a_damaged_pack_is_named_and_no_dump_or_backup_passes_for_whole() {
    let mesh = with_accounts();
    let pack = packs(&mesh).remove(0);
    match &mesh.database {
        Some(database) => {
            drop(database.sql(
                "UPDATE quadmesh_packs SET bytes = set_bit(bytes, 80, 1 - get_bit(bytes, 80))",
            ))
        }
        None => {
            let path = mesh.path(&format!("data/archive/{pack}.pack"));
            let mut bytes = fs::read(&path).unwrap();
            bytes[10] ^= 1;
            fs::write(path, bytes).unwrap();
        }
    }
    mesh.run(&["backup", "stopped"]).expect_failure(2, &pack);
    let daemon = mesh.start_daemon();
    let answer = mesh.get("/v1/players/account-0");
    assert!(
        answer.status == 503 && answer.body.contains(&pack),
        "{answer:?}"
    );
    assert_eq!(mesh.get_json("/v1/players/account-2999")["state"], "parked");
    assert!(mesh.run(&["status"]).stdout.contains(&pack));
    assert_eq!(mesh.metric("quadmesh_archive_damaged"), 1.0);
    assert!(mesh.admin().try_get("/v1/world").is_err());
    assert!(!mesh.run(&["backup", "running"]).stderr.is_empty());
    daemon.wait_for_log("a dump or a backup was cut short");
    assert!(!mesh.path("stopped").exists() && !mesh.path("running").exists());
}
