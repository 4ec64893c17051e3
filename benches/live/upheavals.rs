//! How fast a real mesh recovers, drains and balances. Times are on the world's clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quadmesh::node::{Event, HandoffReason};
use quadmesh::sandbox;

use crate::TICK_HZ;
use crate::harness::{Fleet, ThreadNode, expect_undisturbed, wait_for};
use crate::measuring::report;

const BALANCED: f64 = 1.15;
const DEFAULT_TIMEOUTS: &str = "[nodes]\nsilence_timeout = '1s'\ncommit_timeout = '5s'";

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / TICK_HZ as f64
}

/// A sample node that notes the most ticks for which an entity that it gains went unstepped.
fn witness(fleet: &Fleet, name: &str, longest: Arc<AtomicU64>) -> ThreadNode {
    ThreadNode::start(&fleet.mesh, sandbox::node_options(name), move |step| {
        let now = step.tick();
        while let Some(event) = step.next_event() {
            if let Event::Gained { entity, reason, .. } = event
                && matches!(reason, HandoffReason::Recovery | HandoffReason::Drain)
                && let Some(first) = step.entity_mut(entity)?.due().next()
            {
                longest.fetch_max(now.since(first), Ordering::Relaxed);
            }
            sandbox::handle(step, event)?;
        }
        sandbox::step_entities(step)
    })
}

pub fn losing_nodes() -> Vec<bool> {
    let mut fleet = Fleet::start(DEFAULT_TIMEOUTS, &[]);
    let longest = Arc::<AtomicU64>::default();
    let witnesses = ["a", "b", "c"].map(|name| witness(&fleet, name, longest.clone()));
    fleet.add_wanderers(20_000, "hotspots");
    let mut bots = fleet.start_bots(100, "--pattern hotspots");
    let mut unstepped = |name: &str, lose: fn(&mut Fleet, &str)| {
        fleet.add_node(name, &[]);
        fleet.wait_until_steady("balance", TICK_HZ, || fleet.imbalance() <= BALANCED);
        longest.store(0, Ordering::Relaxed);
        lose(&mut fleet, name);
        fleet.wait_until_all_are_simulated();
        longest.load(Ordering::Relaxed)
    };
    let killed = unstepped("killed", |fleet, name| drop(fleet.process(name).kill()));
    let stopped = unstepped("stopped", |fleet, name| drop(fleet.process(name).stop()));
    let drained = unstepped("drained", |fleet, name| {
        fleet.mesh.run(&["drain", name]).expect_success();
    });
    expect_undisturbed(&bots.stop().json(), 100);
    drop(witnesses);
    fleet.finish();
    vec![
        report(
            "kill -9: seconds until all is stepped again",
            seconds(killed),
            2.0,
        ),
        report(
            "SIGTERM: most ticks that an entity went unstepped",
            stopped as f64,
            2.0,
        ),
        report(
            "drain: most ticks that an entity went unstepped",
            drained as f64,
            2.0,
        ),
    ]
}

/// Watches for `span` seconds. Gives the highest imbalance, and the seconds from the start until
/// it was last above the limit or an entity had no owner.
fn watch(fleet: &Fleet, nodes: u64, span: u64) -> (f64, f64) {
    let start = fleet.count("tick");
    let (mut highest, mut last_bad) = (0.0_f64, start);
    wait_for("the watch to end", || {
        let (imbalance, tick) = (fleet.imbalance(), fleet.count("tick"));
        highest = highest.max(imbalance);
        if imbalance > BALANCED || fleet.count("nodes") != nodes || fleet.count("unowned") > 0 {
            last_bad = tick;
        }
        tick >= start + span * TICK_HZ
    });
    (highest, seconds(last_bad - start))
}

pub fn balancing() -> Vec<bool> {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut fleet = Fleet::start(DEFAULT_TIMEOUTS, &names);
    fleet.add_wanderers(20_000, "hotspots");
    fleet.wait_until_steady("balance", TICK_HZ, || fleet.imbalance() <= BALANCED);
    let (steady, _) = watch(&fleet, 8, 30);
    fleet.add_wanderers(5000, "flash");
    // Long enough for the crowd to gather and to start leaving.
    let (_, flash) = watch(&fleet, 8, 30);
    fleet.process("c").kill();
    let (_, lost) = watch(&fleet, 7, 15);
    fleet.finish();
    vec![
        report("eight nodes: highest imbalance in 30 s", steady, BALANCED),
        report(
            "a flash crowd of 5,000: seconds until balanced for good",
            flash,
            10.0,
        ),
        report("a lost node: seconds until balanced for good", lost, 10.0),
    ]
}
