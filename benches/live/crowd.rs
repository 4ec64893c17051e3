//! 2,500 moving clients who all see each other.
//!
//! Each notes where its own avatar is in every frame, and once what it has of the others. Those
//! notes are compared afterwards. Then all stand still, and every view must become exact.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use quadmesh::bots::{Behaviour, Turn};
use quadmesh::client::{Event, Options};
use quadmesh::{EntityId, Position};
use serde_json::json;

use crate::TICK_HZ;
use crate::harness::{Mesh, wait_for, wait_up_to};
use crate::measuring::{Usage, millis, report, report_at_least};
use crate::viewer::{VIEW_RADIUS, Viewer};
use crate::workloads::{Players, Scene};

const CLIENTS: u32 = 2500;
/// So many must be exact in every frame.
const NEAREST: usize = 30;
/// What a client notes of its view: enough to hold those.
const NOTED: usize = 4 * NEAREST;

/// One client's view in one frame.
struct Sample {
    frame: u64,
    eye: Position,
    nearest: HashMap<EntityId, Position>,
    count: usize,
    /// In frames, of all in view.
    mean_age: f64,
}

#[derive(Default)]
struct Notes {
    /// The first frame that is measured, and how many are.
    from: AtomicU64,
    frames: AtomicU64,
    is_resting: AtomicBool,
    /// By frame from the first, each avatar whose client looked in that frame.
    truth: Mutex<Vec<Vec<(EntityId, Position)>>>,
    samples: Mutex<Vec<Sample>>,
}

struct Member {
    viewer: Viewer,
    notes: Arc<Notes>,
    /// When it takes its sample, as a share of the run.
    turn: Option<f64>,
}

impl Member {
    fn note(&mut self, turn: &Turn<'_>) -> Option<()> {
        let (avatar, frames) = (
            turn.connection.avatar()?,
            self.notes.frames.load(Ordering::Acquire),
        );
        let (frame, eye) = (turn.connection.frame().0, avatar.position());
        let at = frame
            .checked_sub(self.notes.from.load(Ordering::Relaxed))
            .filter(|at| *at < frames)?;
        self.notes.truth.lock().unwrap()[at as usize].push((avatar.id(), eye));
        self.turn
            .take_if(|share| at as f64 >= *share * frames as f64)?;
        let mut seen = Vec::from_iter(turn.connection.entities());
        let ages = seen.iter().map(|it| frame - it.frame().0).sum::<u64>();
        let (count, distance) = (seen.len(), |it: &quadmesh::client::Entity<'_>| {
            it.position().distance(eye)
        });
        seen.select_nth_unstable_by(NOTED.min(count - 1), |a, b| {
            distance(a).total_cmp(&distance(b))
        });
        self.notes.samples.lock().unwrap().push(Sample {
            frame: at,
            eye,
            nearest: seen
                .iter()
                .take(NOTED)
                .map(|it| (it.id(), it.position()))
                .collect(),
            count,
            mean_age: ages as f64 / count as f64,
        });
        Some(())
    }
}

impl Behaviour for Member {
    fn options(&self) -> Options {
        self.viewer.options()
    }

    fn view_radius(&self) -> f64 {
        VIEW_RADIUS
    }

    fn token_data(&self, start: Position) -> Vec<u8> {
        self.viewer.token_data(start)
    }

    fn input(&mut self, turn: &mut Turn<'_>, from: Position, to: Position) -> Vec<u8> {
        let is_resting = self.notes.is_resting.load(Ordering::Relaxed);
        self.viewer
            .input(turn, from, if is_resting { from } else { to })
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        self.note(turn);
        self.viewer.tick(turn);
    }

    fn event(&mut self, turn: &mut Turn<'_>, event: &Event) {
        self.viewer.event(turn, event);
    }
}

/// Whether a sample has its nearest exactly. A client that looks once a tick misses some frames, so
/// a frame's truth is a share of the crowd, and as large a share of the nearest is checked.
fn has_nearest(sample: &Sample, truth: &[(EntityId, Position)]) -> bool {
    let mut known = truth.to_vec();
    known.sort_by(|a, b| {
        a.1.distance(sample.eye)
            .total_cmp(&b.1.distance(sample.eye))
    });
    known.dedup();
    let nearest = known
        .iter()
        .take(1 + NEAREST * known.len() / CLIENTS as usize);
    nearest
        .into_iter()
        .all(|(id, at)| sample.nearest.get(id) == Some(at))
}

pub fn crowd(seconds: Option<u64>) -> Vec<bool> {
    let (seconds, notes) = (seconds.unwrap_or(30), Arc::<Notes>::default());
    let mut scene = start(notes.clone());
    // So many logins at once overload it, and it gives back frames in steps of five seconds.
    std::thread::sleep(Duration::from_secs(25));
    let before = scene.read();
    let frames = seconds * TICK_HZ;
    *notes.truth.lock().unwrap() = vec![Vec::new(); frames as usize];
    notes.from.store(before.tick as u64, Ordering::Relaxed);
    notes.frames.store(frames, Ordering::Release);
    let (_, highest_overload) = scene.watch(seconds);
    let after = scene.read();
    notes.is_resting.store(true, Ordering::Relaxed);
    scene.check_views(CLIENTS, |scene| {
        let rested = scene.mesh.count("tick") + 10 * TICK_HZ;
        wait_for("the views to rest", || scene.mesh.count("tick") >= rested);
    });
    let megabytes = Usage::of_process(scene.daemon.id()).peak_bytes() / 1e6;
    let (board, tally) = scene.players.stop();
    scene.daemon.stop().expect_success();

    let (truth, mut samples) = (notes.truth.lock().unwrap(), notes.samples.lock().unwrap());
    let is_right =
        |it: &Sample| it.count == CLIENTS as usize && has_nearest(it, &truth[it.frame as usize]);
    let right = samples.iter().filter(|it| is_right(it)).count();
    let mean_age = samples.iter().map(|it| it.mean_age).sum::<f64>() / samples.len() as f64;
    samples[0]
        .nearest
        .values_mut()
        .for_each(|at| at.x += 1.0 / 256.0);
    assert!(!is_right(&samples[0]), "a planted fault was missed");

    let elapsed = after.seconds_since(&before);
    let rise = |series: &str| (after.metric(series) - before.metric(series)) / elapsed;
    let [daemon, nodes, bots] =
        [0, 1, 2].map(|who| (after.cpu[who] - before.cpu[who]).as_secs_f64() / elapsed);
    let hz = (after.tick - before.tick) / elapsed - rise("quadmesh_missed_ticks_total");
    let noted =
        truth.iter().map(Vec::len).sum::<usize>() as f64 / (frames * u64::from(CLIENTS)) as f64;
    let (verified, latency) = (
        board.verified.load(Ordering::SeqCst),
        millis(tally.latency(0.5)),
    );
    let figures = json!({
        "case": "crowd",
        "clients": CLIENTS,
        "frames_per_second": hz,
        "updates_per_client_and_second": rise("quadmesh_entity_updates_sent_total") / f64::from(CLIENTS),
        "bytes_per_snapshot": tally.payload_bytes as f64 / tally.snapshots as f64,
        "input_ms_p50": latency,
        "daemon_cores": daemon,
        "node_cores": nodes,
        "bot_cores": bots,
        "daemon_megabytes": megabytes,
        "thread_ms": after.thread_millis_since(&before, hz * elapsed),
        "share_of_positions_noted": noted,
        "samples": samples.len(),
        "samples_right": right,
        "mean_age_in_frames": mean_age,
        "clients_verified": verified,
        "error": tally.verdict().err(),
    });
    println!("{figures}");
    vec![
        report(
            "clients with a wrong view at rest",
            (CLIENTS - verified).into(),
            0.0,
        ),
        report(
            "clients that lacked one of their nearest 30",
            f64::from(CLIENTS) - right as f64,
            0.0,
        ),
        // What comes in every tenth frame is 4.5 frames old on average.
        report("mean age of an entity in view, in frames", mean_age, 5.0),
        report(
            "failed checks of the bots",
            tally.verdict().is_err().into(),
            0.0,
        ),
        // Bots that fall behind neither move nor look, and the other figures then say little.
        report_at_least("share of their ticks that the bots played", noted, 0.9),
        report_at_least("frames a second", hz, 19.9),
        report("highest level of overload", highest_overload, 0.0),
        report("ms from an input to its snapshot, at p50", latency, 150.0),
    ]
}

fn start(notes: Arc<Notes>) -> Scene {
    let mesh = Mesh::new(&format!("world.max = [{VIEW_RADIUS}, {VIEW_RADIUS}]"));
    let (daemon, nodes) = (mesh.start_daemon(), vec![mesh.start_node("node")]);
    wait_for("the node", || mesh.count("nodes") == 1);
    let players = Players::behaving(&mesh, (VIEW_RADIUS, CLIENTS), move |index, viewer| Member {
        viewer,
        notes: notes.clone(),
        // The last have time to come to theirs.
        turn: Some(0.9 * index as f64 / f64::from(CLIENTS)),
    });
    wait_up_to(Duration::from_secs(180), "every first view", || {
        (players.board.complete_views.load(Ordering::SeqCst) >= CLIENTS).then_some(())
    });
    Scene {
        players,
        nodes,
        daemon,
        mesh,
    }
}
