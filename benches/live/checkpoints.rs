//! Checkpoints of 100,000 moving entities, and a start from them.
//!
//! The sample game runs on a real node. This thread is the daemon's tick thread and its store
//! thread by turns, so that it can time each.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quadmesh::config::Config;
use quadmesh::daemon::Daemon;
use quadmesh::gateway::Now;
use quadmesh::runtime::{Server, daemon_settings};
use quadmesh::sandbox::{self, Pattern, STARTING_GOLD, Wanderer};
use quadmesh::sdk::socket::Socket;
use quadmesh::store::{Embedded, FILE_NAME, Store};
use quadmesh::world::Pages;
use quadmesh::{Node, Position, Secret};

use crate::measuring::{process_cpu, report, thread_cpu};

const ENTITIES: usize = 100_000;
const SPAWNS_A_TICK: usize = 10_000;
const CHECKPOINTS: usize = 40;

/// One checkpoint, in milliseconds of CPU and in megabytes.
struct Sample {
    cut: f64,
    write: f64,
    pages: f64,
    file: f64,
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn config(folder: &Path) -> Config {
    let mut config = Config::default();
    config.store.path = folder.into();
    // A busy machine must not cost the node its entities.
    config.nodes.silence_timeout = Duration::from_secs(60);
    config.nodes.commit_timeout = Duration::from_secs(60);
    let listen = &mut config.listen;
    for address in [&mut listen.mesh, &mut listen.clients, &mut listen.http] {
        address.set_port(0);
    }
    config
}

/// Runs the daemon until the full world has been saved often enough.
fn serve(mut daemon: Daemon, mesh: &Socket, store: &mut Embedded, file: &Path) -> Vec<Sample> {
    let (mut samples, mut commits) = (Vec::new(), 0);
    while samples.len() < CHECKPOINTS {
        let instant = Instant::now();
        mesh.receive(instant, &mut daemon.mesh);
        let unix_seconds = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        daemon.advance(Now {
            instant,
            unix_seconds,
        });
        mesh.transmit(instant, &mut daemon.mesh);
        let due = thread_cpu(|| daemon.poll_checkpoint(instant));
        let (Some(checkpoint), cut) = due else {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        };
        let bytes: usize = checkpoint.pages.iter().map(|(_, page)| page.len()).sum();
        let ((), write) = thread_cpu(|| {
            store.save(&{ checkpoint }).unwrap();
            daemon.checkpoint_saved(Instant::now());
        });
        let report = daemon.report();
        let has_moved = std::mem::replace(&mut commits, report.counters.commits) < commits;
        if has_moved && report.status.entities == ENTITIES {
            let (pages, file) = (
                bytes as f64 / 1e6,
                file.metadata().unwrap().len() as f64 / 1e6,
            );
            samples.push(Sample {
                cut: millis(cut),
                write: millis(write),
                pages,
                file,
            });
        }
    }
    samples
}

/// Fills the world, and runs the sample game in it.
fn simulate(mut node: Node, stop: &AtomicBool) {
    let (mut random, mut missing) = (fastrand::Rng::with_seed(1), ENTITIES);
    while !stop.load(Ordering::Relaxed) {
        let Some(mut step) = node.next_step(Duration::from_millis(50)).unwrap() else {
            continue;
        };
        let wanderer = Wanderer {
            gold: STARTING_GOLD,
            born: step.tick().0,
            steps: 0,
            pattern: Pattern::Uniform as u8,
        };
        let [_, max] = step.bounds();
        for _ in 0..missing.min(SPAWNS_A_TICK) {
            let at = Position::new(max.x * random.f64(), max.y * random.f64(), 0.0);
            missing -= usize::from(step.spawn(&wanderer, at).is_ok());
        }
        sandbox::step(step).unwrap();
    }
}

fn play(folder: &Path, store: &mut Embedded, secret: &Secret) -> Vec<Sample> {
    let (config, stop) = (config(folder), AtomicBool::new(false));
    let (settings, now) = (daemon_settings(&config), Instant::now());
    let daemon = Daemon::open(settings, secret.clone(), &Pages::new(), 1, now, None).unwrap();
    let mesh = Socket::bind_polled(config.listen.mesh).unwrap();
    let node = Node::connect(sandbox::node_options("a"), mesh.local_addr(), secret).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| simulate(node, &stop));
        let samples = serve(daemon, &mesh, store, &folder.join(FILE_NAME));
        stop.store(true, Ordering::Relaxed);
        samples
    })
}

/// Milliseconds until the daemon is ready: of CPU, and by the clock.
fn start(folder: &Path, secret: &Secret) -> [f64; 2] {
    let (began, start) = (Instant::now(), || {
        Server::start(config(folder), secret.clone())
    });
    let (server, cpu) = process_cpu(start);
    let wall = began.elapsed();
    let report = server.unwrap().with_daemon(|daemon| daemon.report());
    assert_eq!(report.unwrap().status.entities, ENTITIES);
    [cpu, wall].map(millis)
}

fn median_and_most(samples: &[Sample], figure: fn(&Sample) -> f64) -> [f64; 2] {
    let mut figures: Vec<_> = samples.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    [figures[figures.len() / 2], figures[figures.len() - 1]]
}

pub fn saving() -> Vec<bool> {
    let [stopped, crashed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (stopped, crashed, secret) = (stopped.path(), crashed.path(), Secret::generate());
    let mut store = Embedded::open(stopped).unwrap();
    let samples = play(stopped, &mut store, &secret);
    // A file that was never closed is what a crash leaves.
    std::fs::copy(stopped.join(FILE_NAME), crashed.join(FILE_NAME)).unwrap();
    drop(store);

    let [cut, longest_cut] = median_and_most(&samples, |sample| sample.cut);
    let [whole, longest] = median_and_most(&samples, |sample| sample.cut + sample.write);
    println!(
        "the longest cut took {longest_cut:.2} ms of CPU, and the longest in all {longest:.1} ms"
    );
    let [pages, _] = median_and_most(&samples, |sample| sample.pages);
    let (early, late) = samples.split_at(CHECKPOINTS / 2);
    let [early, late] = [early, late].map(|half| median_and_most(half, |sample| sample.file)[1]);
    println!("the file had at most {early:.1} MB, then {late:.1} MB, for {pages:.1} MB of pages");
    let mut met = vec![
        report(
            "a checkpoint: median ms of CPU on the tick thread",
            cut,
            5.0,
        ),
        report("a checkpoint: median ms of CPU in all", whole, 50.0),
        report(
            "MB that the file grew in the second half",
            late - early,
            0.0,
        ),
    ];
    for (after, folder) in [("a stop", stopped), ("a crash", crashed)] {
        for (ms, of) in start(folder, &secret)
            .into_iter()
            .zip(["of CPU", "by the clock"])
        {
            met.push(report(&format!("ready after {after}: ms {of}"), ms, 1000.0));
        }
    }
    met
}
