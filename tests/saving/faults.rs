//! A daemon whose store is damaged, newer, locked, slow or full.

use std::fs;

use crate::harness::{Mesh, wait_for};
use crate::pages::{META, tamper};
use crate::{TOWN, refusal, start_town, status, store_file, store_name, wait_for_more};

#[test]
fn a_damaged_store_is_refused_by_name_and_left_untouched() {
    let mesh = Mesh::new(TOWN);
    let [mut daemon, _node] = start_town(&mesh, 200);
    daemon.stop().expect_success();
    let good = fs::read(store_file(&mesh)).unwrap();
    // The schema is in a page, and stale copies of it may be in the file too.
    let mut misspelt = good.clone();
    for at in (0..good.len()).filter(|at| good[*at..].starts_with(b"wanderer")) {
        misspelt[at] = b'p';
    }
    let zeroed = [&good[..4096], &vec![0; good.len() - 4096]].concat();
    let (half, junk) = (good[..good.len() / 2].to_vec(), b"junk".repeat(9000));
    for bytes in [misspelt, zeroed, half, junk, good[..99].to_vec(), vec![]] {
        fs::write(store_file(&mesh), bytes).unwrap();
        for command in [&["run"][..], &["backup", "copy"]] {
            let said = refusal(&mesh, command, 2);
            assert!(said.contains("data/world.redb is damaged"), "{said}");
        }
    }
    fs::write(store_file(&mesh), good).unwrap();
    let _daemon = mesh.start_daemon();
    assert_eq!(status(&mesh, "entities"), 200);
}

#[test]
pub fn a_store_from_a_newer_build_is_refused_by_name_and_left_untouched() {
    let mesh = Mesh::new("");
    mesh.start_daemon().stop().expect_success();
    match &mesh.database {
        Some(database) => drop(database.sql("UPDATE quadmesh_world SET format = 77")),
        None => tamper(&store_file(&mesh), |change| {
            let mut meta = change.open_table(META).unwrap();
            meta.insert("format", &77_u32.to_le_bytes()[..]).unwrap();
        }),
    }
    let said = refusal(&mesh, &["run"], 2);
    assert!(
        said.contains(&format!(
            "{} has format 77, which is newer",
            store_name(&mesh)
        )),
        "{said}"
    );
}

#[test]
fn a_store_that_another_daemon_holds_is_refused_by_name_and_left_untouched() {
    let mesh = Mesh::new(crate::RARE_CHECKPOINTS);
    let mut first = mesh.start_daemon();
    mesh.run(&["backup", "copy"]).expect_success();
    for command in [&["run"][..], &["restore", "copy"]] {
        let said = refusal(&mesh, command, 1);
        assert!(said.contains("world.redb is locked"), "{said}");
    }
    assert_eq!(status(&mesh, "term"), 1);
    first.stop().expect_success();
}

#[test]
fn a_daemon_whose_file_is_removed_under_it_writes_a_new_one() {
    let mesh = Mesh::new(TOWN);
    let [mut daemon, _node] = start_town(&mesh, 200);
    fs::remove_file(store_file(&mesh)).unwrap();
    wait_for("a new file", || store_file(&mesh).exists());
    daemon.kill();
    let _daemon = mesh.start_daemon();
    assert_eq!(status(&mesh, "entities"), 200);
}

#[test]
fn while_the_store_loads_the_daemon_is_live_but_not_ready() {
    let mesh = Mesh::new("");
    fs::create_dir(mesh.path("data")).unwrap();
    // Opening a pipe takes until its other end is opened.
    let mut mkfifo = std::process::Command::new("mkfifo");
    assert!(mkfifo.arg(store_file(&mesh)).status().unwrap().success());
    let mut daemon = mesh.spawn(&["run"]);
    wait_for("the daemon to listen", || {
        mesh.http.try_get("/live").is_ok()
    });
    assert_eq!(
        ["/live", "/ready"].map(|path| mesh.get(path).status),
        [200, 503]
    );
    fs::write(store_file(&mesh), "").unwrap();
    daemon.wait().expect_code(2);
}

/// Only Linux lets one process set another's limits.
#[cfg(target_os = "linux")]
mod full_disk {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    use super::*;
    use crate::backups::restored;
    use crate::harness::{Process, take_turn};

    /// From now on a write fails if it reaches past `bytes` of its file.
    fn limit_files(daemon: &Process, bytes: Option<u64>) {
        let usual = getrlimit(Resource::Fsize);
        let current = bytes.or(usual.current);
        let (pid, limit) = (
            Pid::from_raw(daemon.id() as i32),
            Rlimit { current, ..usual },
        );
        prlimit(pid, Resource::Fsize, limit).unwrap();
    }

    /// Gives the tick of the last checkpoint that fitted.
    fn fill_the_disk(mesh: &Mesh, daemon: &Process) -> u64 {
        wait_for_more(mesh, "durable_tick", 5);
        assert_eq!(mesh.metric("quadmesh_checkpoint_failures_total"), 0.0);
        assert!(mesh.metric("quadmesh_checkpoints_total") > 1.0);
        // There is room for the log, the file's header and some of a checkpoint.
        limit_files(daemon, Some(24 << 10));
        wait_for("checkpoints to fail", || {
            mesh.metric("quadmesh_checkpoint_failures_total") >= 2.0
        });
        assert_eq!(
            ["/live", "/ready"].map(|path| mesh.get(path).status),
            [200, 503]
        );
        assert!(daemon.stderr().contains("world.redb cannot be written"));
        status(mesh, "durable_tick")
    }

    #[test]
    fn a_full_disk_pauses_the_world_which_goes_on_once_there_is_room() {
        let _turn = take_turn();
        let mesh = Mesh::new(TOWN);
        let [mut daemon, _node] = start_town(&mesh, 2000);
        let durable_tick = fill_the_disk(&mesh, &daemon);
        wait_for("the world to pause", || mesh.status()["paused"] == true);
        let paused_at = status(&mesh, "tick");
        // What cannot be saved here can still be taken elsewhere, and the lock still holds.
        mesh.run(&["backup", "rescue"]).expect_success();
        assert!(mesh.run(&["run"]).expect_code(1).stderr.contains("locked"));
        assert_eq!(status(&mesh, "tick"), paused_at);
        assert_eq!(status(&mesh, "durable_tick"), durable_tick);

        limit_files(&daemon, None);
        wait_for("the daemon to recover", || mesh.get("/ready").status == 200);
        wait_for_more(&mesh, "durable_tick", 5);
        daemon.kill();
        for mesh in [&restored(&mesh, "rescue"), &mesh] {
            let _daemon = mesh.start_daemon();
            let world = mesh.world();
            world.audit().unwrap();
            assert!(world.tick >= paused_at && world.entities.len() == 2000);
        }
    }

    #[test]
    fn a_stop_that_cannot_save_exits_1_and_the_checkpoint_before_opens_whole() {
        let _turn = take_turn();
        let mesh = Mesh::new(TOWN);
        let [mut daemon, node] = start_town(&mesh, 2000);
        let durable_tick = fill_the_disk(&mesh, &daemon);
        let said = daemon.stop().expect_code(1).stderr;
        assert!(said.contains("the last save failed"), "{said}");
        drop(node);

        let _daemon = mesh.start_daemon();
        let world = mesh.world();
        world.audit().unwrap();
        assert_eq!((world.tick, world.entities.len()), (durable_tick, 2000));
    }
}
