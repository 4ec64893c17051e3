//! `quadmesh sim`, and the bugs that `scripts/planted-bugs` plants for it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn sim(seed: u64, seeds: u64, threads: usize) -> Value {
    let output = Command::new(env!("CARGO_BIN_EXE_quadmesh"))
        .args(format!("sim --json --seed={seed} --seeds={seeds} --threads={threads}").split(' '))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_slice_of_seeds_passes_and_meets_every_kind_of_fault_and_of_handoff() {
    let report = sim(1, 40, 1);
    assert_eq!(report["ok"], true);
    assert_eq!(report["seeds"], 40);
    assert_eq!(report["failed"], Value::Array(Vec::new()));
    for counts in ["faults", "handoffs"].map(|key| report[key].as_object().unwrap()) {
        assert!(
            counts.len() >= 7 && counts.values().all(|count| count != 0),
            "{counts:?}"
        );
    }
}

/// The simulator splits every job that can be split, however small its world is.
#[test]
fn a_seed_gives_the_same_digest_in_another_process_with_more_threads_and_another_seed_does_not() {
    let digest = |(seed, threads)| sim(seed, 4, threads)["digest"].clone();
    let [first, again, other] = [(100, 1), (100, 3), (101, 1)].map(digest);
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn each_planted_bug_still_fits_the_source_in_exactly_one_place() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let list = fs::read_to_string(root.join("scripts/planted-bugs.txt")).unwrap();
    let (mut bug, mut source, mut fitted) = ("", String::new(), 0);
    for (key, text) in list.lines().filter_map(|line| line.split_once(' ')) {
        match key {
            "bug" => bug = text,
            "in" => source = fs::read_to_string(root.join(text)).unwrap(),
            "-" => {
                let places = source.matches(text).count();
                assert_eq!(places, 1, "update {bug} in scripts/planted-bugs.txt");
                fitted += 1;
            }
            _ => {}
        }
    }
    assert!(fitted >= 5);
}
