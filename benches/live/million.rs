//! Ten times W2 at the same density: 1,000,000 moving entities and 10,000 clients.
//!
//! The daemon, its nodes and the bots share the machine, and the clock slows as far as that needs.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::TICK_HZ;
use crate::harness::{Mesh, Signal, wait_for, wait_up_to};
use crate::measuring::{Usage, report, report_at_least};
use crate::workloads::{Players, Scene};

const WANDERERS: u32 = 1_000_000;
const CLIENTS: u32 = 10_000;
/// Each orders a few thousand wanderers at a time.
const SEEDERS: u32 = 20;
const NODES: usize = 4;
const SIDE: f64 = 25_905.0;
/// The default floor of a tenth is about what two cores give, and at the floor logins are refused.
const SETTINGS: &str = "world.min_time_rate = 0.02\ndaemon.threads = 8\nhandoff.per_tick = 20000";
/// For each stage of the start.
const PATIENCE: Duration = Duration::from_secs(600);
/// Enough frames for every view to catch up, though far entities are in only some of them, and a
/// bot that acknowledges late has a narrow budget.
const SETTLING_FRAMES: u64 = 60;

pub fn million(seconds: Option<u64>) -> Vec<bool> {
    let mut scene = start();
    let before = scene.read();
    let (audits, _) = scene.watch(seconds.unwrap_or(300));
    let after = scene.read();
    let playing = scene.mesh.count("clients");
    scene.check_views(CLIENTS, let_views_settle);
    let megabytes = Usage::of_process(scene.daemon.id()).peak_bytes() / 1e6;
    let (board, tally) = scene.players.stop();
    scene.daemon.stop().expect_success();

    let (seconds, ticks) = (after.seconds_since(&before), after.tick - before.tick);
    let rise = |series: &str| after.metric(series) - before.metric(series);
    let [daemon, nodes, bots] = [0, 1, 2].map(|who| after.cpu[who] - before.cpu[who]);
    // A late daemon passes several ticks with one frame, and does the work of only one.
    let frames = ticks - rise("quadmesh_missed_ticks_total");
    let cores_at_full_rate = |cpu: Duration| cpu.as_secs_f64() / frames * TICK_HZ as f64;
    let commits = rise("quadmesh_commits_total") / frames / NODES as f64;
    let verified = board.verified.load(Ordering::SeqCst);
    let figures = json!({
        "case": "million",
        "seconds": seconds,
        "achieved_hz": ticks / seconds,
        "frames": frames,
        "commits_per_node_and_frame": commits,
        "updates_per_client_and_frame":
            rise("quadmesh_entity_updates_sent_total") / frames / f64::from(CLIENTS),
        "daemon_cores": daemon.as_secs_f64() / seconds,
        "daemon_megabytes": megabytes,
        "thread_ms": after.thread_millis_since(&before, frames),
        "computed_cores_for_20_hz": {
            "daemon": cores_at_full_rate(daemon),
            "nodes": cores_at_full_rate(nodes),
            "bots": cores_at_full_rate(bots),
        },
        "audits": audits + 1,
        "clients_verified": verified,
        "error": tally.verdict().err(),
    });
    println!("{figures}");
    let faults_found = board.faults_found.load(Ordering::SeqCst);
    assert_eq!(faults_found, CLIENTS, "a planted fault was missed");
    let recovered = rise("quadmesh_handoffs_total{reason=\"recovery\"}");
    let none = |what, count: f64| report(what, count, 0.0);
    vec![
        none("clients with a wrong view", (CLIENTS - verified).into()),
        none("clients that had gone", f64::from(CLIENTS) - playing as f64),
        none("failed checks of the bots", tally.verdict().is_err().into()),
        none("reconnects", tally.reconnects as f64),
        none("entities recovered from a lost node", recovered),
        // With fewer, a tick would seem to cost less than it does.
        report_at_least("commits of each node for a frame", commits, 0.8),
        report("MB of the daemon, at its peak", megabytes, 2000.0),
    ]
}

fn start() -> Scene {
    let mesh = Mesh::new(&format!("world.max = [{SIDE}, {SIDE}]\n{SETTINGS}"));
    let daemon = mesh.start_daemon();
    let start_node = |index| mesh.start_node(&format!("node-{index}"));
    let began = Instant::now();
    let wait = |what: &str, is_done: &dyn Fn() -> bool| {
        wait_up_to(PATIENCE, what, || is_done().then_some(()));
        eprintln!("{:.0} s: {what}", began.elapsed().as_secs_f64());
    };
    // With a second node, each new wanderer would be handed over, with ghosts all around it.
    let mut first = start_node(NODES);
    let order = format!("bots --clients 0 --npcs {}", WANDERERS / SEEDERS);
    for mut seeder in Vec::from_iter((0..SEEDERS).map(|_| mesh.spawn_line(&order))) {
        seeder.wait_up_to(PATIENCE).expect_success();
    }
    wait("the wanderers are there", &|| {
        mesh.count("entities") == u64::from(WANDERERS)
    });
    let nodes = Vec::from_iter((0..NODES).map(start_node));
    // A drain is much quicker than the balancer's rounds.
    mesh.run(&["drain", &format!("node-{NODES}")])
        .expect_success();
    first.stop().expect_success();
    wait("the nodes share the wanderers", &|| {
        let owned = |node: &Value| node["entities"].as_f64().unwrap() / f64::from(WANDERERS);
        mesh.nodes()
            .iter()
            .all(|node| owned(node) * NODES as f64 <= 1.25)
    });
    let players = Players::start(&mesh, SIDE, CLIENTS);
    wait("every client has its first view", &|| {
        players.board.complete_views.load(Ordering::SeqCst) >= CLIENTS
    });
    Scene {
        players,
        nodes,
        daemon,
        mesh,
    }
}

/// Frames end with the last node, and an overloaded daemon's last frame leaves far entities out.
/// So the nodes are frozen first, and frames of a world at rest go on for a while.
fn let_views_settle(scene: &mut Scene) {
    (scene.mesh).configure("nodes = { silence_timeout = '10m', commit_timeout = '10m' }");
    scene.mesh.configure("world.min_time_rate = 0.1");
    scene.daemon.signal(Signal::HUP);
    scene.daemon.wait_for_log("nodes.silence_timeout");
    (scene.nodes.iter_mut()).for_each(|node| node.signal(Signal::STOP));
    let settled = scene.mesh.count("tick") + SETTLING_FRAMES;
    wait_for("the views to settle", || {
        scene.mesh.count("tick") >= settled
    });
    scene.mesh.configure("nodes.silence_timeout = '1s'");
    scene.daemon.signal(Signal::HUP);
}
