//! Every build opens the store that a crash left in each format since 2, and its backup: with a
//! journal to replay, sleepers in a pack, timers and events.
//!
//! The files of a released format never change. For a new format, keep those that
//! `a_crashed_world_with_sleepers_opens_whole` leaves in `target/tmp/crashed-N/`.

use std::fs;
use std::path::{Path, PathBuf};

use quadmesh::node::{Event, Options, Step};
use quadmesh::world::STORE_FORMAT;
use quadmesh::{Position, Simulated};
use serde_json::{Value, json};

use crate::harness::{Mesh, ThreadNode, wait_for};
use crate::store_file;

const WELLS: u64 = 20;
/// No checkpoint follows the first, so all else is in the journal alone.
const SETTINGS: &str = "store.checkpoint_interval = '1h'\nstore.history = '1h'";

quadmesh::class! { struct Well as "well", sleeps = true { water: u32 => Everyone } }

fn play(step: &mut Step<'_>) -> Result<(), quadmesh::node::Error> {
    while let Some(event) = step.next_event() {
        match event {
            Event::WorldCreated => {
                for n in 0..WELLS as u32 {
                    let place = Position::new(100.0 * f64::from(n), 50.0, 0.0);
                    let well = step.spawn(&Well { water: n }, place)?;
                    step.set_timer(well, "rain", step.tick() + 1_000_000, b"drop")?;
                }
            }
            Event::Letter { entity, .. } => step.entity_mut(entity)?.set(Well::water, 500)?,
            _ => {}
        }
    }
    Ok(())
}

fn start_node(mesh: &Mesh) -> ThreadNode {
    ThreadNode::start(mesh, Options::new("spring").class::<Well>(), play)
}

fn wells(mesh: &Mesh, filters: &str) -> Vec<Value> {
    let page = mesh.get_json(&format!("/v1/entities?class=well&{filters}"));
    page["entities"].as_array().unwrap().clone()
}

fn path_of(well: &Value) -> String {
    format!("/v1/entities/{}", well["id"].as_str().unwrap())
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().flatten() {
        if entry.file_name() != "secret.key" {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    }
}

/// Leaves `data/` and a backup in `folder`.
fn make(folder: &Path) {
    let mesh = Mesh::new(SETTINGS);
    let (mut daemon, node) = (mesh.start_daemon(), start_node(&mesh));
    wait_for("the wells to sleep", || mesh.count("sleeping") == WELLS);
    // An erasure has the archive written anew at once.
    mesh.admin().delete("/v1/players/nobody").json();
    wait_for("a pack", || {
        fs::read_dir(mesh.path("data/archive")).is_ok_and(|mut packs| packs.next().is_some())
    });
    let edit = json!({ "fields": { "water": 99 } });
    (mesh
        .admin()
        .patch(&path_of(&wells(&mesh, "value=7")[0]), &edit))
    .json();
    wait_for("the edited well to sleep", || {
        mesh.count("sleeping") == WELLS
    });
    mesh.run(&["backup", "copy"]).expect_success();
    daemon.kill();
    drop(node);

    let mut database = redb::Database::open(store_file(&mesh)).unwrap();
    database.compact(redb::CompactionMode::Maximum).unwrap();
    drop(database);
    _ = fs::remove_dir_all(folder);
    copy(&mesh.path("data"), &folder.join("data"));
    copy(&mesh.path("copy"), &folder.join("world.backup"));
}

fn check(mesh: &Mesh, has_history: bool) {
    let _daemon = mesh.start_daemon();
    let all = wells(mesh, "");
    let water = Vec::from_iter(all.iter().map(|it| it["fields"]["water"].as_u64().unwrap()));
    assert_eq!(
        water,
        Vec::from_iter((0..WELLS).map(|n| if n == 7 { 99 } else { n }))
    );
    assert_eq!(mesh.count("sleeping"), WELLS);
    assert_eq!(wells(mesh, "box=250,0,350,99"), all[3..4]);
    let mailbox = mesh.get_json(&format!("{}/mailbox", path_of(&all[3])));
    assert_eq!(mailbox["timers"][0]["name"], "rain");
    let event = mesh.get_json("/v1/events?kind=entity_edited")["events"][0].take();
    assert_eq!(
        [&event["entity"], &event["detail"]],
        [&all[7]["id"], &json!("water = 99")]
    );
    if has_history {
        let history = mesh.get_json(&format!("{}/history?value=99", path_of(&all[7])));
        assert_eq!(history["changes"][0]["previous"], json!({ "water": 7 }));
    }

    let _node = start_node(mesh);
    let letter = json!({ "entity": all[3]["id"], "body": "fill" });
    (mesh
        .admin()
        .with_header("Idempotency-Key", "1")
        .post("/v1/mail", &letter))
    .json();
    wait_for("the well to wake", || wells(mesh, "value=500").len() == 1);
}

fn open_both(folder: &Path) {
    let [copied, restored] = [(); 2].map(|()| Mesh::new(SETTINGS));
    copied.run(&["keygen"]).expect_success();
    copy(&folder.join("data"), &copied.path("data"));
    // A kept history is soon older than any `store.history`, and is then deleted at the start.
    check(&copied, folder.starts_with(env!("CARGO_TARGET_TMPDIR")));
    let backup = folder.join("world.backup");
    (restored.run(&["restore", backup.to_str().unwrap()])).expect_success();
    check(&restored, false);
}

#[test]
fn a_crashed_world_with_sleepers_opens_whole() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("crashed-{STORE_FORMAT}"));
    make(&folder);
    open_both(&folder);
}

#[test]
fn the_crashed_worlds_of_every_format_so_far_open_whole() {
    for format in 2..=STORE_FORMAT {
        let folder = format!("tests/saving/format-{format}/crashed");
        open_both(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    }
}
