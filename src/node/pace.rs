//! How far the game is behind the clock, and how many ticks its next step may make up.

use std::time::Duration;

use crate::model::Tick;
use crate::model::limits::MAX_DUE_TICKS;

/// A step that catches up should take about this long, which is far from `nodes.commit_timeout`.
const LONGEST_STEP: Duration = Duration::from_millis(800);
/// A game that is fewer ticks behind than this keeps up, and the daemon is told 0.
const KEEPING_UP: u64 = 2;

#[derive(Debug)]
pub(super) struct Pace {
    /// It outlasts a link, or a node that was dropped for a long step would take another.
    max_due: u64,
    longest_step: Duration,
    committed: Tick,
    /// The tick of the step under way.
    stepping: Option<Tick>,
    /// Ticks up to `committed` that the limit on a step has left due.
    debt: u64,
    told: u64,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            max_due: MAX_DUE_TICKS,
            longest_step: LONGEST_STEP,
            committed: Tick::default(),
            stepping: None,
            debt: 0,
            told: 0,
        }
    }
}

impl Pace {
    pub fn begin_link(&mut self, tick: Tick, tick_length: Duration) {
        *self = Self {
            max_due: self.max_due,
            longest_step: LONGEST_STEP.max(2 * tick_length),
            committed: tick,
            ..Self::default()
        };
    }

    pub fn is_stepping(&self) -> bool {
        self.stepping.is_some()
    }

    /// Returns the most ticks through which the step may take an entity.
    pub fn begin_step(&mut self, tick: Tick) -> u64 {
        self.stepping = Some(tick);
        self.max_due
    }

    pub fn drop_step(&mut self) {
        self.stepping = None;
    }

    /// The game took `busy` for a mean of so many `ticks` of each entity.
    pub fn end_step(&mut self, busy: Duration, ticks: f32) {
        if let Some(tick) = self.stepping.take() {
            let due = self.debt.saturating_add(tick.since(self.committed));
            (self.debt, self.committed) = (due.saturating_sub(self.max_due), tick);
        }
        if ticks > 0.0 {
            // Rounding up lets it grow for a game whose time does not depend on the ticks.
            let fitting = (ticks * self.longest_step.div_duration_f32(busy)).ceil();
            // With one tick a step nothing is ever made up, so that is the last resort.
            let least = 1 + u64::from(busy.div_f32(ticks.max(1.0)) < 2 * self.longest_step);
            self.max_due = (fitting as u64).clamp(least, MAX_DUE_TICKS);
        }
    }

    /// The ticks that the game is behind, if the daemon must be told anew. Those that wait for an
    /// engine's next frame do not count, so `is_busy` says whether they came during a step.
    pub fn poll_behind(&mut self, newest: Tick, is_busy: bool) -> Option<u64> {
        let waiting = newest.since(self.committed) * u64::from(is_busy);
        let behind = Some(self.debt.saturating_add(waiting)).filter(|behind| *behind >= KEEPING_UP);
        let behind = behind.unwrap_or(0);
        (std::mem::replace(&mut self.told, behind) != behind).then_some(behind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_that_leap_to_the_end_again_and_again_do_not_overflow_the_debt() {
        let (mut pace, last) = (Pace::default(), Tick(u64::MAX));
        for tick in [last, Tick(0), last, Tick(0)] {
            pace.begin_step(tick);
            pace.end_step(Duration::ZERO, 0.0);
        }
        assert_eq!(pace.poll_behind(last, true), Some(u64::MAX));
    }
}
