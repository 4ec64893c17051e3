//! What the daemon and its peers agree on about a world and its handoffs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Grid;
use super::limits::MAX_HOLD_SECONDS;

/// The settings of a world that nodes and clients follow. Lengths are in grid steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub grid: Grid,
    pub tick_hz: u32,
    pub ghost_radius: i32,
    pub handoff_margin: i32,
}

impl Rules {
    pub fn tick_length(&self) -> Duration {
        Duration::from_secs(1) / self.tick_hz.max(1)
    }

    /// `span` in ticks, rounded up.
    pub fn ticks(&self, span: Duration) -> u64 {
        let ticks = (span.as_nanos() * u128::from(self.tick_hz)).div_ceil(1_000_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX)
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
    /// The game asked for it.
    Request,
    /// Its player came back.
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
    /// They arrived, but attaching them would make a loop or too large a group.
    #[error("the entities cannot be attached")]
    Unattachable,
}
