//! Time dilation: how fast the clock may run, so that overload slows the world and breaks nothing.
//!
//! The clock follows the nodes that have most of the world. One slow node among fast ones loses
//! its load instead, and sets the pace only if that does not help. The rate falls at once and
//! rises slowly.

use std::time::{Duration, Instant};

use super::nodes::NodePace;
use crate::model::TimeRate;
use crate::model::limits::MAX_DUE_TICKS;

const INTERVAL: Duration = Duration::from_millis(250);
/// The rate rises by this factor in a second: from a tenth to full in 5 s.
const RISE: f64 = 1.6;
/// A measure within these factors of the rate changes nothing.
const DEAD_BAND: [f64; 2] = [0.95, 1.1];
const CATCHING_UP: f64 = 0.6;
/// The share of all entities that the slow nodes must have.
const MOST: f64 = 0.6;
/// How long some node may go on falling behind before it sets the pace.
const RELIEF: Duration = Duration::from_secs(8);
/// Load that is too much for any node goes from one to the next. Pauses this short are part of it.
const LULL: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Dilation {
    /// What the measured times allow; `None` is the full rate.
    measured: Option<f64>,
    updated: Option<Instant>,
    /// From when to when there has been a node that falls behind.
    strain: Option<(Instant, Instant)>,
}

impl Dilation {
    pub fn is_due(&self, now: Instant) -> bool {
        self.updated.is_none_or(|last| now - last >= INTERVAL)
    }

    /// Whether the measured times have slowed the clock.
    pub fn is_slowed(&self) -> bool {
        self.measured.is_some()
    }

    /// Whether moving load has failed to make some node keep up.
    pub fn is_unrelieved(&self) -> bool {
        (self.strain).is_some_and(|(since, until)| until - since >= RELIEF)
    }

    /// `limits` are the least rate that is allowed, and the most that the daemon itself can keep.
    /// Returns whether the nodes need a rate below the least.
    pub fn update(
        &mut self,
        now: Instant,
        (nodes, last_cut): (&mut [NodePace], Option<Instant>),
        limits: [f64; 2],
    ) -> bool {
        let passed = self
            .updated
            .replace(now)
            .map_or(INTERVAL, |last| now - last);
        let is_unrelieved = self.is_unrelieved();
        let is_moving = last_cut.is_some_and(|cut| now - cut < 2 * LULL);
        let is_strained = |node: &NodePace| match is_unrelieved || is_moving {
            true => node.sustainable_rate() < 1.0,
            // A node that keeps up by covering several ticks in a step has a cost of about 1.
            false => node.tick_cost > 1.3 || node.behind > 2 * MAX_DUE_TICKS,
        };
        self.strain = match nodes.iter().any(is_strained) {
            true => Some((self.strain.map_or(now, |strain| strain.0), now)),
            false => self.strain.filter(|strain| now - strain.1 < LULL),
        };
        nodes.sort_by(|a, b| a.sustainable_rate().total_cmp(&b.sustainable_rate()));
        let pacer = match is_unrelieved {
            true => nodes.first(),
            false => where_most_are_reached(nodes),
        };
        let needed = pacer.map_or(1.0, rate_for);
        let (target, rate) = (needed.min(limits[1]), self.measured.unwrap_or(1.0));
        let next = if target < rate * DEAD_BAND[0] {
            target
        } else if target > rate * DEAD_BAND[1] || target == 1.0 {
            target.min(rate * RISE.powf(passed.min(4 * INTERVAL).as_secs_f64()))
        } else {
            rate
        };
        let next = Some(next.max(limits[0])).filter(|rate| *rate < 1.0);
        match (self.measured, next) {
            (None, Some(rate)) => tracing::warn!(rate, "overloaded: the clock is slowed"),
            (Some(_), None) => tracing::info!("the clock is back at its full rate"),
            _ => {}
        }
        self.measured = next;
        needed < limits[0]
    }

    /// Measuring takes a few steps, and slow ones. Until then the clock waits for the nodes, at the
    /// least rate, whenever `are_behind`.
    pub fn rate(&self, are_behind: bool, least: f64) -> TimeRate {
        let rate = self.measured.unwrap_or(1.0).max(least);
        TimeRate::new(if are_behind { least } else { rate })
    }
}

/// A node that has fallen far behind needs time to catch up, beside that to keep up.
fn rate_for(node: &NodePace) -> f64 {
    match node.sustainable_rate() {
        rate if rate < 1.0 && node.behind > MAX_DUE_TICKS => rate * CATCHING_UP,
        rate => rate,
    }
}

/// Whether so many of all entities are most of the world.
pub(super) fn is_most(some: usize, all: usize) -> bool {
    some > 0 && some as f64 >= MOST * all as f64
}

fn where_most_are_reached(nodes: &[NodePace]) -> Option<&NodePace> {
    let (all, mut some) = (nodes.iter().map(|node| node.entities).sum(), 0);
    nodes.iter().find(|node| {
        some += node.entities;
        is_most(some, all)
    })
}
