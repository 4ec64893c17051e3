//! What the daemon and its peers agree on about a world and its handoffs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::MAX_HOLD_SECONDS;
use super::{Grid, Point};

/// Well above what can be configured, so that a later daemon may allow more.
const MAX_TICK_HZ: u32 = 10_000;

/// The settings of a world that nodes and clients follow. Lengths are in grid steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub grid: Grid,
    pub tick_hz: u32,
    pub ghost_radius: i32,
    pub handoff_margin: i32,
}

impl Rules {
    /// Whether a daemon could have them. A peer reckons with no others.
    pub fn are_sound(&self) -> bool {
        let Grid { resolution, bounds } = self.grid;
        let on_grid = |edge: &i32| (-Point::LIMIT..=Point::LIMIT).contains(edge);
        let is_length = |steps: &i32| (0..=Point::LIMIT).contains(steps);
        (1..=MAX_TICK_HZ).contains(&self.tick_hz)
            && resolution > 0
            && !bounds.is_empty()
            && bounds.min.iter().chain(&bounds.max).all(on_grid)
            && is_length(&self.ghost_radius)
            && is_length(&self.handoff_margin)
    }

    pub fn tick_length(&self) -> Duration {
        Duration::from_secs(1) / self.tick_hz.max(1)
    }

    /// `span` in ticks, rounded up.
    pub fn ticks(&self, span: Duration) -> u64 {
        let ticks = (span.as_nanos() * u128::from(self.tick_hz)).div_ceil(1_000_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX)
    }

    /// For how many of its members' ticks the daemon keeps a set together. A node repeats the set
    /// after half as many.
    pub fn island_ticks(&self) -> u64 {
        self.tick_hz.max(8).into()
    }

    pub fn max_hold(&self) -> u64 {
        MAX_HOLD_SECONDS * u64::from(self.tick_hz)
    }
}

/// Why an entity changed owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum HandoffReason {
    /// It moved into another node's region.
    Crossing,
    /// The balancer moved the cell that it is in.
    Rebalance,
    /// Its owner is draining.
    Drain,
    /// Its owner died, or it had none.
    Recovery,
    /// The game asked for it, or an operator has edited it.
    Request,
    /// It woke from sleep, or its player came back.
    Wake,
    /// `handoff.force_every` is set.
    Forced,
    /// It was spawned with a key, and this is its first owner.
    Spawn,
}

impl HandoffReason {
    #[doc(hidden)]
    pub const ALL: [Self; 8] = [
        Self::Crossing,
        Self::Rebalance,
        Self::Drain,
        Self::Recovery,
        Self::Request,
        Self::Wake,
        Self::Forced,
        Self::Spawn,
    ];

    /// Its label in the metrics.
    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Crossing => "crossing",
            Self::Rebalance => "rebalance",
            Self::Drain => "drain",
            Self::Recovery => "recovery",
            Self::Request => "request",
            Self::Wake => "wake",
            Self::Forced => "forced",
            Self::Spawn => "spawn",
        }
    }
}

/// Why a transfer that the game asked for was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum TransferRefusal {
    /// An earlier request has one of the entities, or another node holds one.
    #[error("another request or a hold has one of the entities")]
    Busy,
    /// One of the entities is gone, or parked.
    #[error("one of the entities is gone or parked")]
    Missing,
    /// The node is unknown or draining, refused the offer, or does not know a class.
    #[error("that node cannot take the entities")]
    Unwilling,
    /// The entities did not arrive in time.
    #[error("the entities did not arrive in time")]
    TimedOut,
    /// They arrived, but attaching them would make a loop, or join too many.
    #[error("the entities cannot be attached")]
    Unattachable,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_that_no_daemon_could_have_are_unsound() {
        let edge = f64::from(Point::LIMIT);
        let widest = Rules {
            grid: Grid::new([-edge; 2], [edge; 2], 1).unwrap(),
            tick_hz: MAX_TICK_HZ,
            ghost_radius: Point::LIMIT,
            handoff_margin: 0,
        };
        assert!(widest.are_sound());
        let spoilers: [fn(&mut Rules); 7] = [
            |rules| rules.tick_hz = 0,
            |rules| rules.tick_hz += 1,
            |rules| rules.grid.resolution = 0,
            |rules| rules.grid.bounds.min[0] -= 1,
            |rules| rules.grid.bounds.max = rules.grid.bounds.min,
            |rules| rules.ghost_radius += 1,
            |rules| rules.handoff_margin = -1,
        ];
        for spoil in spoilers {
            let mut rules = widest;
            spoil(&mut rules);
            assert!(!rules.are_sound(), "{rules:?}");
        }
    }
}
