//! Two worlds side by side, through round after round of faults. Their audits must hold, and the
//! memory of each lasting process and the size of each store must level off.
//!
//! One world has the embedded store, and so one long term. The other is on PostgreSQL, where two
//! daemons take turns. The first fifth of the run is warm-up.

mod nodes;
mod players;
mod world;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::measuring::{median_and_most, report};
use world::World;

/// In a shorter run the stores and the processes are still filling up.
const JUDGED_SECONDS: u64 = 600;
/// However short the run, it has every kind of round.
const LEAST_ROUNDS: usize = 6;
/// How far the last fifth's median may lie above the second's: the more of a share, and of two
/// huge pages.
const GROWTH: (f64, f64) = (0.1, 4.2);

/// Megabytes, in the order of time.
type Samples = BTreeMap<String, Vec<f64>>;

pub fn soak(seconds: Option<u64>) -> Vec<bool> {
    nodes::be_one_if_asked();
    let seconds = seconds.unwrap_or(1800);
    let leak = Vec::from_iter((0..100).map(|n| 50.0 + f64::from(n) / 5.0));
    assert!(growth(&leak) > 1.0, "a planted leak was missed");
    let samples = std::thread::scope(|scope| {
        let runs =
            [false, true].map(|it| scope.spawn(move || run(it, Duration::from_secs(seconds))));
        runs.map(|run| run.join().unwrap())
    });
    let judge = |(name, samples): (String, Vec<f64>)| {
        println!("{name}: MB by fifths: {:.1?}", medians(&samples));
        let what = format!("{name}: growth, over what is allowed");
        seconds < JUDGED_SECONDS || report(&what, growth(&samples), 1.0)
    };
    if seconds < JUDGED_SECONDS {
        println!("memory and disk are NOT judged in a run of under {JUDGED_SECONDS} s");
    }
    samples.into_iter().flatten().map(judge).collect()
}

fn run(has_standby: bool, length: Duration) -> Samples {
    let (mut world, began) = (World::start(has_standby), Instant::now());
    for round in (0..).take_while(|round| *round < LEAST_ROUNDS || began.elapsed() < length) {
        world.play_round(round);
    }
    world.finish()
}

fn medians(samples: &[f64]) -> [f64; 5] {
    let fifth = |n: usize| &samples[samples.len() * n / 5..samples.len() * (n + 1) / 5];
    std::array::from_fn(|n| median_and_most(fifth(n).iter().copied())[0])
}

fn growth(samples: &[f64]) -> f64 {
    let [_, early, .., late] = medians(samples);
    (late - early) / (GROWTH.0 * early).max(GROWTH.1)
}
