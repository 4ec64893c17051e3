//! How soon a daemon with 100,000 moving entities is ready again, after a crash and after a stop.
//!
//! The nodes keep running. The store's files are in the page cache, as after any restart that
//! leaves the machine up.

use std::thread::sleep;
use std::time::{Duration, Instant};

use quadmesh::config::Config;

use crate::harness::{Mesh, PATIENCE, Process, metric, wait_for};
use crate::measuring::{Usage, millis, report};

const ENTITIES: u32 = 100_000;
/// The crash comes after this share of the time from one checkpoint to the next.
const LATENESS: f64 = 0.97;

/// Returns just before a checkpoint of the full world would shorten the journal that a start
/// replays. Gives that journal's seconds and bytes.
fn wait_for_longest_journal(mesh: &Mesh) -> (f64, f64) {
    let read = || {
        let metrics = mesh.get("/metrics");
        let series = [
            "quadmesh_checkpoint_age_seconds",
            "quadmesh_journal_bytes_total",
        ];
        series.map(|series| metric(metrics.text(), series).expect(series))
    };
    // A journal that grows fast brings checkpoints sooner, which the first whole period shows.
    let mut period = Config::default().store.checkpoint_interval.as_secs_f64();
    let (began, [mut last_age, _], mut start) = (Instant::now(), read(), None);
    loop {
        assert!(began.elapsed() < PATIENCE, "no checkpoints are saved");
        sleep(Duration::from_millis(20));
        let [age, bytes] = read();
        if age < last_age && start.replace((age, bytes)).is_some() {
            period = last_age;
        }
        if let Some((first_age, first_bytes)) = start
            && age >= LATENESS * period
        {
            return (age, (bytes - first_bytes) * age / (age - first_age));
        }
        last_age = age;
    }
}

/// Starts the daemon, times it, and checks that it has the whole world as of `durable_tick`.
fn start(mesh: &Mesh, after: &str, durable_tick: u64) -> (Process, [bool; 2]) {
    let began = Instant::now();
    let mut daemon = mesh.spawn(&["run"]);
    // The harness's own waiting looks too seldom to time this.
    while !mesh.is_ready() {
        assert!(
            daemon.is_running() && began.elapsed() < PATIENCE,
            "the daemon did not start"
        );
        sleep(Duration::from_millis(5));
    }
    let (wall, cpu) = (began.elapsed(), Usage::of_process(daemon.id()).cpu());
    let status = mesh.status();
    assert_eq!(status["entities"], ENTITIES);
    assert!(
        status["tick"].as_u64() >= Some(durable_tick),
        "ticks were lost"
    );
    wait_for("the world to go on", || {
        mesh.count("unowned") == 0 && mesh.count("max_lag_ticks") <= 1
    });
    mesh.world().audit().unwrap();
    let met = [(cpu, "of CPU"), (wall, "by the clock")].map(|(time, of)| {
        report(
            &format!("ready after {after}: ms {of}"),
            millis(time),
            1000.0,
        )
    });
    (daemon, met)
}

pub fn opening() -> Vec<bool> {
    let mesh = Mesh::new("");
    let mut daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    mesh.add_wanderers(ENTITIES);

    let (seconds, bytes) = wait_for_longest_journal(&mesh);
    let durable_tick = mesh.count("durable_tick");
    daemon.kill();
    let megabytes = bytes / 1e6;
    println!("killed with {seconds:.1} s of journal to replay, about {megabytes:.1} MB");
    let (mut daemon, after_crash) = start(&mesh, "a crash", durable_tick);

    let durable_tick = mesh.count("durable_tick");
    daemon.stop().expect_success();
    let (_daemon, after_stop) = start(&mesh, "a stop", durable_tick);
    [after_crash, after_stop].concat()
}
