//! A journal that is torn, damaged or gone.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use crate::backups::restored;
use crate::harness::{Mesh, World};
use crate::{RARE_CHECKPOINTS, TOWN, freeze, lasting, refusal, start_town, store_file};

/// A world of which only the journal holds anything, as a crash leaves it.
fn crashed() -> (Mesh, World) {
    let mesh = Mesh::new(TOWN);
    mesh.configure(RARE_CHECKPOINTS);
    let [mut daemon, node] = start_town(&mesh, 50);
    let world = freeze(&mesh, node);
    daemon.kill();
    (mesh, world)
}

fn last_segment(mesh: &Mesh) -> PathBuf {
    let files = fs::read_dir(mesh.path("data/journal")).unwrap();
    let files = files.map(|file| file.unwrap().path());
    let segments = files.filter(|path| path.extension().unwrap() == "log");
    segments.max().unwrap()
}

#[test]
fn a_torn_tail_is_cut_off() {
    let (mesh, world) = crashed();
    let mut segment = fs::read(last_segment(&mesh)).unwrap();
    segment.extend_from_within(..30);
    segment.extend([0; 5000]);
    fs::write(last_segment(&mesh), segment).unwrap();
    for _and_again in 0..2 {
        let _daemon = mesh.start_daemon();
        assert_eq!(lasting(&mesh.world()), lasting(&world));
    }
}

#[track_caller]
fn assert_refused(mesh: &Mesh, cause: &str) {
    for command in [&["run"][..], &["backup", "copy"]] {
        let said = refusal(mesh, command, 2);
        assert!(
            said.contains("is damaged") && said.contains(cause),
            "{said}"
        );
        assert!(said.contains("--checkpoint-only"), "{said}");
    }
}

fn assert_the_checkpoint_can_be_rescued(mesh: &Mesh) {
    mesh.run_line("backup rescue --checkpoint-only")
        .expect_success();
    let copy = restored(mesh, "rescue");
    let _daemon = copy.start_daemon();
    copy.world().audit().unwrap();
}

#[test]
fn a_segment_that_is_damaged_empty_or_gone_is_refused_by_name_and_no_byte_changes() {
    let (mesh, world) = crashed();
    let path = last_segment(&mesh);
    let (good, name) = (fs::read(&path).unwrap(), path.file_name().unwrap());
    let flipped = [3, good.len() / 2].map(|at| {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        flipped
    });
    for bytes in flipped.into_iter().chain([vec![], b"junk".repeat(99)]) {
        fs::write(&path, bytes).unwrap();
        assert_refused(&mesh, name.to_str().unwrap());
    }
    fs::remove_file(&path).unwrap();
    assert_refused(&mesh, "journal");
    assert_the_checkpoint_can_be_rescued(&mesh);

    fs::write(&path, good).unwrap();
    let _daemon = mesh.start_daemon();
    assert_eq!(lasting(&mesh.world()), lasting(&world));
}

pub fn a_row_that_is_changed_or_gone_is_refused_by_name_and_no_row_changes() {
    let (mesh, _) = crashed();
    let database = mesh.database.as_ref().unwrap();
    database.sql("UPDATE quadmesh_journal SET effects = effects || 'x' WHERE number = 3");
    assert_refused(&mesh, "record 3 of chain");
    database.sql("DELETE FROM quadmesh_journal WHERE number = 3");
    assert_refused(&mesh, "record 3");
    database.sql("DROP TABLE quadmesh_journal");
    assert_refused(&mesh, "journal");
    assert_the_checkpoint_can_be_rescued(&mesh);
}

#[test]
fn a_journal_that_is_removed_under_a_daemon_is_begun_anew_and_nothing_shown_is_lost() {
    let mesh = Mesh::new(TOWN);
    mesh.configure(RARE_CHECKPOINTS);
    let [mut daemon, node] = start_town(&mesh, 50);
    fs::rename(mesh.path("data/journal"), mesh.path("old")).unwrap();
    daemon.wait_for_log("the world is saved again");
    let world = freeze(&mesh, node);
    daemon.kill();
    let _daemon = mesh.start_daemon();
    assert_eq!(lasting(&mesh.world()), lasting(&world));
}

#[test]
fn the_world_from_before_the_damage_can_be_restored() {
    let (mesh, _) = crashed();
    let (path, source) = (last_segment(&mesh), mesh.path("data"));
    let mut segment = fs::read(&path).unwrap();
    // Not in the last block, which would be a torn tail.
    let blocks = (0..segment.len()).filter(|at| segment[*at..].starts_with(b"qmj\n"));
    let [.., good, _, bad, _] = Vec::from_iter(blocks)[..] else {
        panic!("too few blocks");
    };
    let millis = u64::from_le_bytes(segment[good + 20..][..8].try_into().unwrap());
    segment[bad + 25] ^= 1;
    fs::write(&path, segment).unwrap();
    let at = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis));
    let mended = Mesh::new(TOWN);
    let output = mended.run(&["restore", "--at", &at.to_string(), source.to_str().unwrap()]);
    assert!(
        output
            .expect_success()
            .stderr
            .contains("repeat any erasures")
    );
    let _daemon = mended.start_daemon();
    assert_eq!(mended.count("entities"), 50);
}

#[test]
pub fn no_new_world_is_made_beside_the_history_of_a_lost_one_which_can_be_restored_in_place() {
    let (mesh, world) = crashed();
    let source = match &mesh.database {
        Some(database) => {
            database.sql("TRUNCATE quadmesh_world, quadmesh_pages");
            database.url()
        }
        None => {
            fs::remove_file(store_file(&mesh)).unwrap();
            "data".into()
        }
    };
    assert!(refusal(&mesh, &["run"], 2).contains("restore --at"));
    let restore = ["restore", "--at", "0s ago", &source];
    mesh.run(&restore).expect_success();
    let _daemon = mesh.start_daemon();
    assert_eq!(lasting(&mesh.world()), lasting(&world));
}

#[test]
fn after_a_clean_stop_the_store_file_opens_without_its_journal() {
    let mesh = Mesh::new(TOWN);
    let [mut daemon, node] = start_town(&mesh, 50);
    let world = freeze(&mesh, node);
    daemon.stop().expect_success();
    fs::remove_dir_all(mesh.path("data/journal")).unwrap();
    let _daemon = mesh.start_daemon();
    assert_eq!(lasting(&mesh.world()), lasting(&world));
}
