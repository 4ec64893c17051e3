//! What a checkpoint of 100,000 moving entities costs, with the journal on.
//!
//! The sample game runs on a real node. This thread is the daemon's tick thread and its store's
//! threads by turns, so that it can time each.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quadmesh::config::Config;
use quadmesh::daemon::{Daemon, Save, Written};
use quadmesh::gateway::Now;
use quadmesh::runtime::daemon_settings;
use quadmesh::sandbox::{self, Pattern, STARTING_GOLD, Wanderer};
use quadmesh::sdk::socket::Socket;
use quadmesh::store::{Embedded, FILE_NAME, Journal, Store};
use quadmesh::world::Pages;
use quadmesh::{Node, Position, Secret};

use crate::measuring::{median_and_most, millis, report, thread_cpu};

const ENTITIES: usize = 100_000;
const SPAWNS_A_TICK: usize = 10_000;
const CHECKPOINTS: usize = 40;
/// Every entity moves in every tick, so a checkpoint is as large as at the default interval.
const INTERVAL: Duration = Duration::from_millis(250);

/// One checkpoint, in milliseconds of CPU and in megabytes.
struct Sample {
    cut: f64,
    write: f64,
    pages: f64,
    file: f64,
}

fn config() -> Config {
    let mut config = Config::default();
    config.store.checkpoint_interval = INTERVAL;
    // A busy machine must not cost the node its entities.
    config.nodes.silence_timeout = Duration::from_secs(60);
    config.nodes.commit_timeout = Duration::from_secs(60);
    config.listen.mesh = (Ipv4Addr::LOCALHOST, 0).into();
    config
}

/// Writes a save, and tells the daemon. Gives the bytes of its checkpoint, if it has one.
fn write(
    save: Save,
    daemon: &mut Daemon,
    journal: &mut dyn Journal,
    store: &mut Embedded,
) -> Option<usize> {
    if let Some((chain, record)) = save.record {
        journal.append(chain, &[record]).unwrap();
        daemon.written(Instant::now(), Written::Record(save.number));
    }
    let checkpoint = save.checkpoint?;
    store.save(&checkpoint).unwrap();
    daemon.written(Instant::now(), Written::Checkpoint(save.number));
    Some(checkpoint.pages.iter().map(|(_, page)| page.len()).sum())
}

/// Runs the daemon until the full world has been saved often enough.
fn serve(mut daemon: Daemon, mesh: &Socket, folder: &Path) -> Vec<Sample> {
    let (mut store, file) = (Embedded::open(folder).unwrap(), folder.join(FILE_NAME));
    let (mut journal, mut samples, mut commits) = (store.journal(), Vec::new(), 0);
    while samples.len() < CHECKPOINTS {
        let instant = Instant::now();
        mesh.receive(instant, &mut daemon.mesh);
        let unix_time = std::time::UNIX_EPOCH.elapsed().unwrap();
        daemon.advance(Now {
            instant,
            unix_seconds: unix_time.as_secs(),
        });
        mesh.transmit(instant, &mut daemon.mesh);
        let due = thread_cpu(|| daemon.poll_save(instant, unix_time.as_millis() as u64));
        let (Some(save), cut) = due else {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        };
        let written = thread_cpu(|| write(save, &mut daemon, &mut *journal, &mut store));
        let (Some(bytes), write) = written else {
            continue;
        };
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

fn play(folder: &Path, secret: &Secret) -> Vec<Sample> {
    let (config, stop) = (config(), AtomicBool::new(false));
    let (settings, now) = (daemon_settings(&config), Instant::now());
    let daemon = Daemon::open(settings, secret.clone(), &Pages::new(), 1, now, None).unwrap();
    let mesh = Socket::bind_polled(config.listen.mesh, 0).unwrap();
    let node = Node::connect(sandbox::node_options("a"), mesh.local_addr(), secret).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| simulate(node, &stop));
        let samples = serve(daemon, &mesh, folder);
        stop.store(true, Ordering::Relaxed);
        samples
    })
}

pub fn saving() -> Vec<bool> {
    let folder = tempfile::tempdir().unwrap();
    let samples = play(folder.path(), &Secret::generate());
    let [cut, longest_cut] = median_and_most(samples.iter().map(|it| it.cut));
    let [whole, longest] = median_and_most(samples.iter().map(|it| it.cut + it.write));
    println!(
        "the longest cut took {longest_cut:.2} ms of CPU, and the longest in all {longest:.1} ms"
    );
    let [pages, _] = median_and_most(samples.iter().map(|it| it.pages));
    let (early, late) = samples.split_at(CHECKPOINTS / 2);
    let [early, late] = [early, late].map(|half| median_and_most(half.iter().map(|it| it.file))[1]);
    println!("the file had at most {early:.1} MB, then {late:.1} MB, for {pages:.1} MB of pages");
    vec![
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
    ]
}
