//! A daemon whose store is damaged, newer, locked, replaced, slow or full.

use std::fs;
use std::path::Path;
use std::process::Command;

use quadmesh::store::{Embedded, Fault, Reader, Store};
use quadmesh::world::Checkpoint;

use crate::harness::{Mesh, Process, wait_for};
use crate::pages::{META, tamper};
use crate::{TOWN, refusal, start_town, store_file, store_name, wait_for_more};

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
    assert_eq!(mesh.count("entities"), 200);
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
    let newer = format!("{} has format 77, which is newer", store_name(&mesh));
    assert!(said.contains(&newer), "{said}");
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
    assert_eq!(mesh.count("term"), 1);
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
    assert_eq!(mesh.count("entities"), 200);
}

/// What `meddle` does under a running daemon loses nothing, though the only save to follow is the
/// last. It is given an earlier copy of the store's file.
fn survives(meddle: impl FnOnce(&Mesh, &Path)) -> Mesh {
    let mesh = Mesh::new(crate::RARE_CHECKPOINTS);
    mesh.configure("security.key_file = 'secret.key'");
    mesh.start_daemon().stop().expect_success();
    fs::copy(store_file(&mesh), mesh.path("copy")).unwrap();
    let mut daemon = mesh.start_daemon();
    let _node = mesh.start_node("a");
    mesh.add_wanderers(50);
    meddle(&mesh, &mesh.path("copy"));
    daemon.stop().expect_success();
    let said = mesh.start_daemon().stop().expect_success().stderr;
    assert!(said.contains("entities=50"), "{said}");
    mesh
}

fn set_aside(folder: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let paths = paths.filter(|path| path.to_str().unwrap().contains("replaced-"));
    paths.map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_copy_that_is_renamed_over_the_store_is_set_aside_and_the_world_is_written_again() {
    let mut copied = Vec::new();
    let mesh = survives(|mesh, copy| {
        copied = fs::read(copy).unwrap();
        fs::rename(copy, store_file(mesh)).unwrap();
    });
    assert!(set_aside(&mesh.path("data")) == [copied]);
}

#[test]
fn a_copy_that_is_written_over_the_store_in_place_loses_nothing() {
    let mesh = survives(|mesh, copy| _ = fs::copy(copy, store_file(mesh)).unwrap());
    assert!(set_aside(&mesh.path("data")) == [fs::read(mesh.path("copy")).unwrap()]);
}

#[test]
fn a_store_whose_folder_is_moved_away_or_replaced_loses_nothing() {
    survives(|mesh, _| fs::rename(mesh.path("data"), mesh.path("old")).unwrap());
    survives(|mesh, copy| {
        fs::rename(mesh.path("data"), mesh.path("old")).unwrap();
        fs::create_dir(mesh.path("data")).unwrap();
        fs::rename(copy, store_file(mesh)).unwrap();
    });
}

#[test]
fn a_lock_file_that_is_removed_is_taken_again_and_lets_no_second_writer_in() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = |page: &'static str| Checkpoint {
        whole: true,
        pages: vec![(1, page.into())],
    };
    let mut first = Embedded::open(folder.path()).unwrap();
    first.save(&checkpoint("first")).unwrap();
    fs::remove_file(folder.path().join("world.lock")).unwrap();
    let mut second = Embedded::open(folder.path()).unwrap();
    for store in [&mut second, &mut first] {
        let refused = store.save(&checkpoint("both")).unwrap_err();
        assert!(matches!(refused.fault, Fault::Locked), "{refused}");
    }
    drop(second);
    first.save(&checkpoint("again")).unwrap();
    assert!(Embedded::open(folder.path()).is_err());
    assert_eq!(first.load().unwrap()[&1], "again");
}

#[test]
pub fn the_log_says_whether_the_world_is_new_and_where_it_is() {
    let mesh = Mesh::new("");
    let place = match &mesh.database {
        Some(_) => store_name(&mesh),
        None => store_file(&mesh).display().to_string(),
    };
    for news in ["made a new world in", "opened the world in"] {
        // With no --config, the store's path is relative.
        let mut command = Command::new(env!("CARGO_BIN_EXE_quadmesh"));
        let mut daemon = Process::spawn(command.arg("run").env_clear().current_dir(mesh.path("")));
        wait_for("the daemon", || mesh.is_ready());
        let said = daemon.stop().expect_success().stderr;
        let is_told = |line: &str| line.contains(news) && line.contains(&place);
        assert!(said.lines().any(is_told), "{said}");
    }
}

#[test]
pub fn a_world_whose_secret_is_missing_is_refused_and_no_secret_is_made() {
    let mesh = Mesh::new("");
    mesh.start_daemon().stop().expect_success();
    fs::remove_file(mesh.path("data/secret.key")).unwrap();
    let said = refusal(&mesh, &["run"], 2);
    assert!(said.contains("data/secret.key") && said.contains("keygen"));
    assert!(!mesh.path("data/secret.key").exists());
    mesh.run(&["keygen"]).expect_success();
    mesh.start_daemon().stop().expect_success();
}

#[test]
fn while_the_store_loads_the_daemon_is_live_but_not_ready() {
    let mesh = Mesh::new("");
    mesh.run(&["keygen"]).expect_success();
    // Opening a pipe takes until its other end is opened.
    let mut mkfifo = Command::new("mkfifo");
    assert!(mkfifo.arg(store_file(&mesh)).status().unwrap().success());
    let mut daemon = mesh.spawn(&["run"]);
    wait_for("the daemon to listen", || {
        mesh.http.try_get("/live").is_ok()
    });
    assert_eq!(mesh.probes(), [200, 503]);
    fs::write(store_file(&mesh), "").unwrap();
    daemon.wait().expect_code(2);
}

/// Only Linux lets one process set another's limits.
#[cfg(target_os = "linux")]
mod full_disk {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    use super::*;
    use crate::backups::restored;
    use crate::harness::take_turn;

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
        assert_eq!(mesh.probes(), [200, 503]);
        assert!(daemon.stderr().contains("world.redb cannot be written"));
        mesh.count("durable_tick")
    }

    #[test]
    fn a_full_disk_pauses_the_world_which_goes_on_once_there_is_room() {
        let _turn = take_turn();
        let mesh = Mesh::new(TOWN);
        let [mut daemon, _node] = start_town(&mesh, 2000);
        let durable_tick = fill_the_disk(&mesh, &daemon);
        wait_for("the world to pause", || mesh.status()["paused"] == true);
        let paused_at = mesh.count("tick");
        // What cannot be saved here can still be taken elsewhere, and the lock still holds.
        mesh.run(&["backup", "rescue"]).expect_success();
        assert!(mesh.run(&["run"]).expect_code(1).stderr.contains("locked"));
        assert_eq!(mesh.count("tick"), paused_at);
        assert_eq!(mesh.count("durable_tick"), durable_tick);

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
        daemon.stop().expect_failure(1, "the last save failed");
        drop(node);

        let _daemon = mesh.start_daemon();
        let world = mesh.world();
        world.audit().unwrap();
        assert_eq!((world.tick, world.entities.len()), (durable_tick, 2000));
    }
}
