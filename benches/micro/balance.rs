//! Locating a point, and a balancing round over drifting crowds on 256 nodes.

use std::f64::consts::TAU;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use quadmesh::balancer::{Balancer, Member, Sample, Settings};
use quadmesh::handoff::rule;
use quadmesh::model::{NodeId, Point, Rect};
use quadmesh::quadtree::Quadtree;

use crate::measuring::thread_cpu;

const UNIT: i32 = 256;
const SIDE: i32 = 8192 * UNIT;
const NODES: u16 = 256;
/// How many times as long a round may take with ten times the entities.
const MAX_GROWTH: f64 = 15.0;

struct World {
    tree: Quadtree,
    balancer: Balancer,
    settings: Settings,
    fleet: Vec<Member>,
    samples: Vec<Sample>,
    /// How far each entity goes between two rounds.
    strides: Vec<Point>,
    rounds: u32,
}

impl World {
    /// 70% of the entities are in six crowds. All walk at 5 units a second.
    fn new(entities: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let (min, max) = ([0; 2], [SIDE; 2]);
        let world = Rect { min, max };
        let polar = |length: f64, turn: f64| {
            let (sin, cos) = (turn * TAU).sin_cos();
            let [x, y] = [cos, sin].map(|it| (it * length * f64::from(UNIT)) as i32);
            Point::new(x, y, 0)
        };
        let crowds = [(); 6].map(|()| {
            let [x, y] = [(); 2].map(|()| rng.i32(SIDE / 6..SIDE / 6 * 5));
            (
                Point::new(x, y, 0),
                150.0 + 300.0 * rng.f64(),
                polar(1.0, rng.f64()),
            )
        });
        let walker = |_| {
            let stride = polar(2.5, rng.f64());
            if rng.f64() > 0.7 {
                return (Point::new(rng.i32(0..SIDE), rng.i32(0..SIDE), 0), stride);
            }
            let (centre, spread, drift) = crowds[rng.usize(..6)];
            let offset = polar(spread * (-2.0 * (1.0 - rng.f64()).ln()).sqrt(), rng.f64());
            (
                world.clamp(centre.wrapping_add(offset)),
                stride.wrapping_add(drift),
            )
        };
        let mut walkers: Vec<_> = (0..entities).map(walker).collect();
        // Roughly in spatial order, as in the daemon's table: by tile, and at random within one.
        walkers.sort_by_key(|(point, _)| [point.y, point.x].map(|it| it / (64 * UNIT)));
        let (load, owner) = (1.0, None);
        Self {
            tree: Quadtree::new(world),
            balancer: Balancer::default(),
            settings: Settings::new(64 * UNIT, 16 * UNIT),
            fleet: (0..NODES).map(|id| Member::new(NodeId(id), 1.0)).collect(),
            samples: (walkers
                .iter()
                .map(|&(point, _)| Sample { point, load, owner }))
            .collect(),
            strides: walkers.iter().map(|walker| walker.1).collect(),
            rounds: 0,
        }
    }

    /// A round, then half a second of walking and handoffs. Returns the round's CPU time.
    fn round(&mut self) -> Duration {
        let (tree, balancer) = (&mut self.tree, &mut self.balancer);
        let ((), spent) = thread_cpu(|| {
            black_box(balancer.round(tree, &self.samples, &self.fleet, &self.settings));
        });
        self.rounds += 1;
        for (sample, stride) in self.samples.iter_mut().zip(&mut self.strides) {
            // They turn back now and then, so that the crowds last.
            if self.rounds.is_multiple_of(40) {
                *stride = Point::default().wrapping_sub(*stride);
            }
            sample.point = self.tree.bounds().clamp(sample.point.wrapping_add(*stride));
            let margin = self.settings.handoff_margin;
            let to = rule::destination(&self.tree, sample.point, sample.owner, margin);
            sample.owner = to.or(sample.owner);
        }
        spent
    }

    fn imbalance(&self) -> f64 {
        let mut loads = [0; NODES as usize];
        for owner in self.samples.iter().filter_map(|sample| sample.owner) {
            loads[usize::from(owner.0)] += 1;
        }
        f64::from(loads.into_iter().max().unwrap_or(0) * i32::from(NODES))
            / self.samples.len() as f64
    }
}

/// Returns the median of the rounds that criterion asked for, if it asked for any.
fn rounds(criterion: &mut Criterion, entities: usize) -> Option<Duration> {
    let (mut world, mut times) = (None, Vec::new());
    let mut group = criterion.benchmark_group("round");
    group
        .sample_size(20)
        .throughput(Throughput::Elements(entities as u64));
    group.bench_function(entities.to_string(), |bencher| {
        let world = world.get_or_insert_with(|| World::new(entities));
        bencher.iter_custom(|count| {
            let start = times.len();
            times.extend((0..count).map(|_| world.round()));
            times[start..].iter().sum()
        });
    });
    group.finish();
    let (world, first) = world.zip(times.first().copied())?;
    times[1..].sort();
    let [median, p95] = [50, 95].map(|rank| times[times.len() * rank / 100]);
    let (cells, imbalance) = (world.tree.cell_count(), world.imbalance());
    println!(
        "{entities} entities: median {median:.1?}, p95 {p95:.1?}, from one cell {first:.1?}; \
         {cells} cells, imbalance {imbalance:.3} just before a round\n"
    );
    Some(median)
}

pub fn locating(criterion: &mut Criterion) {
    let mut world = World::new(100_000);
    world.round();
    let mut points: Vec<_> = world.samples.iter().map(|sample| sample.point).collect();
    let mut group = criterion.benchmark_group("locate");
    group.throughput(Throughput::Elements(points.len() as u64));
    for order in ["in spatial order", "at random"] {
        group.bench_function(order, |bencher| {
            let depth = |&point| usize::from(world.tree.locate(point).depth);
            bencher.iter(|| black_box(&points).iter().map(depth).sum::<usize>());
        });
        fastrand::Rng::with_seed(1).shuffle(&mut points);
    }
    group.finish();
}

pub fn growing(criterion: &mut Criterion) {
    let [small, large] = [100_000, 1_000_000].map(|entities| rounds(criterion, entities));
    if let Some((small, large)) = small.zip(large) {
        let growth = large.div_duration_f64(small);
        println!("ten times the entities take {growth:.1} times as long");
        assert!(growth <= MAX_GROWTH);
    }
}
