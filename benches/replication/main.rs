//! Replication without sockets, on the world and the encoder that the daemon runs.
//!
//! `cargo bench --bench replication -- [CASE]...` runs `scale`, `w1`, `resting`, `far` and `crowd`, or
//! those named. The last takes 4 GB.
//!
//! Each prints a line of JSON, and the exit status is 1 if a target is missed or a client
//! ends with a wrong state. All times are CPU.

mod audience;
mod crowd;
mod field;
#[path = "../measuring/mod.rs"]
mod measuring;

use std::process::ExitCode;

use quadmesh::balancer::{Balancer, Member, Sample};
use quadmesh::handoff::{Handoffs, Peer};
use quadmesh::model::SpaceId;
use quadmesh::replication::{GhostCandidates, Ghosts, SlotSet};

use audience::Audience;
use field::Field;
use measuring::{Case, Usage, report, thread_cpu};

/// The one that measures memory comes first, before any is freed.
const CASES: [(&str, Case); 5] = [
    ("scale", |_| scale()),
    ("w1", |_| w1()),
    ("resting", |_| resting()),
    ("far", |_| far()),
    ("crowd", |_| crowd::crowd()),
];

fn nanoseconds(work: impl FnOnce()) -> f64 {
    thread_cpu(work).1.as_nanos() as f64
}

fn resident_bytes() -> f64 {
    Usage::of_process(std::process::id()).resident_bytes()
}

fn report_views(clients: usize, verified: usize) -> bool {
    report(
        "clients with a wrong view",
        (clients - verified) as f64,
        0.0,
    )
}

/// Sums over some ticks. Times are in nanoseconds.
#[derive(Default)]
struct Totals {
    committing: f64,
    serving: f64,
    updates: f64,
    bytes: f64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.committing += more.committing;
        self.serving += more.serving;
        self.updates += more.updates;
        self.bytes += more.bytes;
    }
}

impl Totals {
    fn per_update(&self) -> f64 {
        self.serving / self.updates
    }
}

fn play(field: &mut Field, audience: &mut Audience, movers: usize, ticks: usize) -> Totals {
    let mut totals = Totals::default();
    for _ in 0..ticks {
        let commit = field.walk(movers);
        totals.committing += nanoseconds(|| field.apply(&commit));
        totals.serving += nanoseconds(|| audience.serve(&mut field.world));
        totals.bytes += audience.deliver() as f64;
        totals.updates += audience.updates(&field.world) as f64;
    }
    totals
}

/// The target against the peers is judged by `scripts/bench`, which runs them too.
fn w1() -> Vec<bool> {
    let (entities, clients, ticks) = (5000, 200, 200);
    let mut field = Field::new(entities);
    let mut audience = Audience::new(&field, clients);
    play(&mut field, &mut audience, entities, 40);
    let totals = play(&mut field, &mut audience, entities, ticks);
    let verified = audience.verify(&field);
    audience.plant_fault(audience.frames() - 1);
    let fault_found = audience.verify(&field) + 1 == verified;
    let bytes = totals.bytes / totals.updates;
    println!(
        r#"{{"peer":"quadmesh","case":"w1","mode":"in-process","ticks":{ticks},"updates":{},"mean_in_view":{:.1},"cpu_us_per_update":{:.4},"commit_us_per_entity":{:.4},"cpu_ms_per_tick":{:.3},"bytes_per_update":{bytes:.2},"clients_verified":{verified},"planted_fault_found":{fault_found}}}"#,
        totals.updates,
        totals.updates / (ticks * clients) as f64,
        totals.per_update() / 1e3,
        totals.committing / (ticks * entities) as f64 / 1e3,
        totals.serving / ticks as f64 / 1e6,
    );
    vec![
        report_views(clients, verified),
        report(
            "planted faults that were missed",
            f64::from(!fault_found),
            0.0,
        ),
        report("payload bytes for each update", bytes, 3.5),
    ]
}

/// Nanoseconds for an update and bytes for an entity, if every client ends right. The memory
/// includes the stand-in for the node.
fn at_size(entities: usize, ticks: usize, empty: f64) -> Option<[f64; 2]> {
    let (mut field, clients) = (Field::new(entities), entities / 100);
    field.mix();
    // Seven seconds of walking, in which the table follows.
    let mut nobody = Audience::new(&field, 0);
    play(&mut field, &mut nobody, entities, 140);
    let mut audience = Audience::new(&field, clients);
    play(&mut field, &mut audience, entities, 8);
    let totals = play(&mut field, &mut audience, entities, ticks);
    let memory = (resident_bytes() - empty - audience.logged() as f64) / entities as f64;
    let verified = audience.verify(&field);
    println!(
        r#"{{"peer":"quadmesh","case":"size","entities":{entities},"clients":{clients},"cpu_us_per_update":{:.4},"commit_us_per_entity":{:.4},"bytes_per_update":{:.2},"memory_bytes_per_entity":{memory:.0},"clients_verified":{verified}}}"#,
        totals.per_update() / 1e3,
        totals.committing / (ticks * entities) as f64 / 1e3,
        totals.bytes / totals.updates,
    );
    report_views(clients, verified).then_some([totals.per_update(), memory])
}

fn scale() -> Vec<bool> {
    let empty = resident_bytes();
    let Some((small, large)) = at_size(10_000, 400, empty).zip(at_size(1_000_000, 30, empty))
    else {
        return vec![false];
    };
    let [cpu, memory] = [0, 1].map(|figure| large[figure] / small[figure]);
    println!(
        r#"{{"peer":"quadmesh","case":"scale","cpu_ratio":{cpu:.2},"memory_ratio":{memory:.2}}}"#
    );
    assert!(memory > 0.0, "the memory was not measured");
    vec![
        report("100 times the world: times the CPU for an update", cpu, 2.0),
        report(
            "100 times the world: times the memory for an entity",
            memory,
            1.25,
        ),
    ]
}

/// Nanoseconds of all that the daemon does in a tick for a world without clients, at the default
/// intervals: commits, the frame, handoffs, ghosts, balancing and checkpoints.
fn whole_tick(field: &mut Field, movers: usize) -> f64 {
    const TICKS: usize = 60;
    let settings = quadmesh::daemon::Settings::new(*field.world.rules());
    let (mut handoffs, mut balancer) = (Handoffs::new(settings.handoff), Balancer::default());
    let mut peers = [(field.node, Box::new(Peer::new("a".into(), 1.0, None)))].into();
    let (mut ghosts, mut marks, mut samples) = (Ghosts::default(), SlotSet::default(), Vec::new());
    let mut tick = |tick: usize| {
        let commit = field.walk(movers);
        nanoseconds(|| {
            field.apply(&commit);
            let Field { world, node, .. } = field;
            world.publish();
            handoffs.among(&mut peers).survey(world);
            ghosts.frame(
                &world.entities,
                *node,
                &GhostCandidates::of(world),
                &mut marks,
            );
            if tick.is_multiple_of(10) {
                samples.clear();
                samples.extend(world.table().listed().map(|(spot, row, _)| Sample {
                    point: spot.point,
                    load: 1.0,
                    owner: row.owner(),
                }));
                let (fleet, policy) = ([Member::new(*node, 1.0)], &settings.balancing.policy);
                (world.regions).assign(&mut world.entities, SpaceId::WORLD, |tree| {
                    let round = balancer.round(tree, &samples, &fleet, policy);
                    round.moves.iter().map(|moved| moved.bounds).collect()
                });
            }
            if tick.is_multiple_of(20) {
                drop(world.checkpoint());
            }
        })
    };
    let times: Vec<_> = (0..5 * TICKS).map(&mut tick).collect();
    times[4 * TICKS..].iter().sum::<f64>() / TICKS as f64
}

fn resting() -> Vec<bool> {
    let (entities, clients, ticks) = (100_000, 1000, 40);
    let mut field = Field::new(entities);
    let [moving, resting] = [entities, 0].map(|movers| whole_tick(&mut field, movers) / 1e5);
    let mut audience = Audience::new(&field, clients);
    let [moving_seen, resting_seen] = [entities, 0].map(|movers| {
        play(&mut field, &mut audience, movers, 10);
        play(&mut field, &mut audience, movers, ticks)
    });
    let verified = audience.verify(&field);
    let [ratio, seen_ratio] = [
        resting / moving,
        resting_seen.per_update() / moving_seen.per_update(),
    ];
    println!(
        r#"{{"peer":"quadmesh","case":"resting","moving_ns_per_entity":{moving:.1},"resting_ns_per_entity":{resting:.1},"cpu_ratio":{ratio:.3},"moving_ns_in_view":{:.1},"resting_ns_in_view":{:.1},"in_view_ratio":{seen_ratio:.2},"resting_bytes_per_snapshot":{:.1},"clients_verified":{verified}}}"#,
        moving_seen.per_update(),
        resting_seen.per_update(),
        resting_seen.bytes / (ticks * clients) as f64,
    );
    vec![
        report_views(clients, verified),
        report("at rest: share of the CPU of a whole tick", ratio, 0.1),
        report("at rest: share of the CPU of an update", seen_ratio, 0.5),
    ]
}

/// What an overloaded daemon saves on W1 by looking at far entities in every fourth frame.
fn far() -> Vec<bool> {
    let (entities, clients) = (5000, 200);
    let mut field = Field::new(entities);
    let mut audience = Audience::new(&field, clients);
    play(&mut field, &mut audience, entities, 40);
    // By turns, so that both meet the same machine.
    let [mut thinned, mut full] = <[Totals; 2]>::default();
    for _ in 0..8 {
        for (interval, totals) in [(4, &mut thinned), (1, &mut full)] {
            audience.set_far_interval(interval);
            play(&mut field, &mut audience, entities, 4);
            *totals += play(&mut field, &mut audience, entities, 20);
        }
    }
    let (ratio, verified) = (thinned.serving / full.serving, audience.verify(&field));
    println!(
        r#"{{"peer":"quadmesh","case":"far","far_interval":4,"cpu_ratio":{ratio:.2},"bytes_ratio":{:.2},"clients_verified":{verified}}}"#,
        thinned.bytes / full.bytes,
    );
    vec![
        report_views(clients, verified),
        report("with far entities thinned: share of the CPU", ratio, 0.75),
    ]
}

fn main() -> ExitCode {
    measuring::run(&CASES, CASES.len())
}
