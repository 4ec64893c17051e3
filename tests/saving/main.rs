//! Closing the server and opening it again: stops, crashes, patches, backups and bad disks.

#[path = "../harness/mod.rs"]
mod harness;

mod accounts;
mod backups;
mod crashed_formats;
mod crashes;
mod faults;
mod formats;
mod game;
mod history;
mod hosted;
mod journal;
mod kills;
mod objects;
mod pages;
mod patches;
mod postgres;
mod restarts;
mod sleep;
mod startup;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use harness::{Mesh, Process, World, wait_for};
use serde_json::{Value, json};

/// Small enough that wanderers have neighbours to pay.
const TOWN: &str = "[world]\nmax = [1024, 1024]\n[store]\ncheckpoint_interval = '100ms'";
/// Only the journal holds what happens.
const RARE_CHECKPOINTS: &str = "[store]\ncheckpoint_interval = '1m'";
/// Only a stop, a login, a change by HTTP or a want of IDs saves.
const JOURNAL_OFF: &str = "store = { confirm = false, history = '0s', checkpoint_interval = '1m' }";

fn store_file(mesh: &Mesh) -> PathBuf {
    mesh.path("data/world.redb")
}

/// It differs after any write to the world's store.
fn stored(mesh: &Mesh) -> Option<Vec<u8>> {
    match &mesh.database {
        Some(database) => database.digest().map(String::into_bytes),
        None => {
            let journal = std::fs::read_dir(mesh.path("data/journal"));
            let journal = journal.into_iter().flatten().map(|it| it.unwrap().path());
            let files = [store_file(mesh)]
                .into_iter()
                .chain(BTreeSet::from_iter(journal));
            let files = files.map(|file| std::fs::read(file).ok());
            Some(files.collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

/// What messages call the store.
fn store_name(mesh: &Mesh) -> String {
    let address = mesh.database.as_ref().map(|it| it.server.address);
    address.map_or("data/world.redb".into(), |address| address.to_string())
}

/// Waits until a number in the status has risen by `more`.
#[track_caller]
fn wait_for_more(mesh: &Mesh, name: &str, more: u64) {
    let goal = mesh.count(name) + more;
    wait_for(&format!("{name} {goal}"), || mesh.count(name) >= goal);
}

/// A daemon and a sample node, with wanderers that are paying each other.
fn start_town(mesh: &Mesh, wanderers: u32) -> [Process; 2] {
    let processes = [mesh.start_daemon(), mesh.start_node("a")];
    mesh.add_wanderers(wanderers);
    wait_for_more(mesh, "tick", 3);
    processes
}

/// Kills the last node, which leaves the world standing still with its mail unread.
fn freeze(mesh: &Mesh, mut node: Process) -> World {
    node.kill();
    wait_for("the node to be missed", || mesh.count("nodes") == 0);
    mesh.world()
}

/// All of a cut that outlives its daemon: not who owns what.
fn lasting(world: &World) -> BTreeMap<&str, Value> {
    let entities = world.entities.iter().map(|e| {
        let place = json!([e.space, e.position]);
        let state = json!([e.class, place, e.tick, e.player, e.messages, e.fields]);
        (e.id.as_str(), state)
    });
    entities.collect()
}

/// Runs a command that must fail with one line, and leave the store as it is. Gives that line.
#[track_caller]
fn refusal(mesh: &Mesh, arguments: &[&str], code: i32) -> String {
    let before = stored(mesh);
    let said = mesh.run(arguments).expect_code(code).stderr;
    let after = stored(mesh);
    assert!(before == after, "the store was changed by: {said}");
    // On a database, a daemon has logged its start by then.
    let is_news = |line: &&str| mesh.database.is_none() || !line.contains("INFO");
    assert_eq!(said.lines().filter(is_news).count(), 1, "{said}");
    said
}
