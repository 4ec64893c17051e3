//! How much of the journal is kept.
//!
//! The history reaches back to its oldest base. So a base is added whenever an eighth of the time
//! or of the bytes has passed, and the oldest goes once the next one reaches back far enough.

use std::time::Duration;

use super::{Period, Place, Store, StoreError};
use crate::world::Position;

const PERIODS: u64 = 8;
/// Reading an entity's history replays from a base, so a period has no more bytes than this.
const MAX_PERIOD_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    pub time: Duration,
    pub bytes: u64,
}

/// Adds bases and trims, after each checkpoint.
pub(super) struct Keeper {
    limits: Retention,
    /// Those of the last two checkpoints that were saved, the newer last. A reader that has just
    /// loaded the older one still finds its records.
    checkpoints: [Option<Position>; 2],
    last_base: Option<Position>,
}

impl Keeper {
    /// `stored` is the position of the checkpoint that the store holds.
    pub fn new(limits: Retention, stored: Option<Position>) -> Self {
        Self {
            limits,
            checkpoints: [stored; 2],
            last_base: None,
        }
    }

    /// The store has a new checkpoint, which has no position if the journal is off.
    pub fn saved(
        &mut self,
        store: &mut dyn Store,
        position: Option<Position>,
    ) -> Result<(), StoreError> {
        let before = std::mem::replace(&mut self.checkpoints[1], position);
        self.checkpoints[0] = before;
        let Some(position) = position else {
            return store.trim((u64::MAX >> 1, 0));
        };
        let mut keep_from = position.place();
        if !self.limits.time.is_zero() {
            if self.is_base_due(position) {
                store.add_base(position)?;
                self.last_base = Some(position);
            }
            let oldest = oldest_to_keep(&store.history()?, self.limits, position.unix_millis);
            keep_from = oldest.map_or(keep_from, |oldest| oldest.min(keep_from));
        }
        store.trim(before.map_or(keep_from, |it| it.place().min(keep_from)))
    }

    fn is_base_due(&self, now: Position) -> bool {
        let Some(last) = self.last_base.filter(|last| last.chain == now.chain) else {
            return true;
        };
        let age = Duration::from_millis(now.unix_millis.abs_diff(last.unix_millis));
        age >= self.limits.time / PERIODS as u32
            || now.bytes - last.bytes >= MAX_PERIOD_BYTES.min(self.limits.bytes / PERIODS)
    }

    /// Gives up the oldest period, since the world needs the room more than its history does.
    pub fn make_room(&mut self, store: &mut dyn Store) -> Result<(), StoreError> {
        let Some(needed) = self.checkpoints[1].map(|it| it.place()) else {
            return Ok(());
        };
        let periods = store.history()?;
        if !periods.is_empty() {
            tracing::warn!("the disk is full, so the oldest part of the history is deleted");
        }
        let second = periods.get(1).map(|period| period.place);
        store.trim(second.map_or(needed, |second| second.min(needed)))
    }
}

/// Leaves room for the period that is being written. `None` if not even the newest fits.
fn oldest_to_keep(periods: &[Period], limits: Retention, now: u64) -> Option<Place> {
    let (mut room, mut oldest) = (limits.bytes - limits.bytes / PERIODS, None);
    for period in periods.iter().rev() {
        let Some(left) = room.checked_sub(period.bytes) else {
            break;
        };
        (room, oldest) = (left, Some(period.place));
        if Duration::from_millis(now.saturating_sub(period.unix_millis)) >= limits.time {
            break;
        }
    }
    oldest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_reaches_back_as_far_as_asked_unless_its_bytes_run_out() {
        let period = |n| Period {
            place: (1, n),
            unix_millis: n * 1000,
            bytes: 100,
        };
        let periods = Vec::from_iter((0..10).map(period));
        let oldest = |seconds, bytes| {
            let time = Duration::from_secs_f64(seconds);
            oldest_to_keep(&periods, Retention { time, bytes }, 9500).map(|place| place.1)
        };
        assert_eq!(
            [oldest(3.0, 8000), oldest(3.5, 8000), oldest(60.0, 8000)],
            [6, 6, 0].map(Some)
        );
        assert_eq!([oldest(60.0, 400), oldest(60.0, 100)], [Some(7), None]);
    }
}
