//! Messages that an entity leaves for itself, to be read at a later tick.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Tick;
use super::limits::{MAX_TIMER_BYTES, MAX_TIMERS, is_name};

/// A timer is part of its entity's state. The commit that has its effects also removes it, which is
/// why it fires exactly once. The store holds it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    pub name: Arc<str>,
    pub at: Tick,
    pub body: Bytes,
}

impl Timer {
    /// Whether these can be all the timers of one entity, which has them in the order of firing.
    pub fn are_sound(timers: &[Self]) -> bool {
        timers.len() <= MAX_TIMERS
            && timers.is_sorted_by_key(|timer| timer.at)
            && (timers.iter()).all(|it| is_name(&it.name) && it.body.len() <= MAX_TIMER_BYTES)
    }
}
