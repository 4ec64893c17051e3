//! A node that runs the sample game until it is told to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::model::limits::MAX_HOLD_SECONDS;
use crate::node::Drain;
use crate::sandbox;
use crate::sdk::Node;
use crate::sdk::agones::Agones;
use crate::transport::Disconnect;

/// How soon a stop is noticed while there are no ticks.
const POLL: Duration = Duration::from_millis(50);
/// A drain gets this long, which outlasts any hold.
const DRAIN_PATIENCE: Duration = Duration::from_secs(MAX_HOLD_SECONDS + 5);

/// Runs the next tick, if it comes soon.
pub fn step_sample_node(node: &mut Node) -> Result<(), Disconnect> {
    if let Some(Err(error)) = node.next_step(POLL)?.map(sandbox::step) {
        tracing::warn!(%error, "a step failed, so this node gives up its entities");
    }
    Ok(())
}

/// Once `stop` is set, it moves everything away and returns. Under Agones any drain ends it.
pub fn run_sample_node(
    mut node: Node,
    mut agones: Option<Agones>,
    stop: &AtomicBool,
) -> Result<(), Disconnect> {
    let mut stopping: Option<Instant> = None;
    loop {
        step_sample_node(&mut node)?;
        if agones.as_mut().is_some_and(|agones| agones.poll(&mut node)) {
            return Ok(());
        }
        if !stop.load(Ordering::Relaxed) {
            continue;
        }
        node.drain();
        let overdue = stopping.get_or_insert_with(Instant::now).elapsed() > DRAIN_PATIENCE;
        match node.drain_state() {
            Some(Drain::Done) => return Ok(()),
            _ if !node.is_connected() => return Ok(()),
            state if overdue || state == Some(Drain::Stuck) => {
                tracing::info!("no other node takes this one's entities; they wait in the daemon");
                return Ok(());
            }
            _ => {}
        }
    }
}
