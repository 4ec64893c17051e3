//! The world clock: when a tick begins, and when its frame is due.
//!
//! It stands still while it is not running. After a short hitch it catches up; after a long one
//! it goes on from where it was, so that no node is owed the time for which the daemon was away.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::Tick;

/// The most ticks that pass at once.
const MAX_CATCH_UP: u32 = 5;
/// How many frames back it knows when each was published.
const HISTORY: usize = 256;
/// How many of its catch-ups it remembers.
const MAX_CATCH_UPS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticks {
    pub passed: u64,
    /// Those that should have begun earlier, whether or not they were caught up.
    pub missed: u64,
}

#[derive(Debug)]
pub struct Clock {
    length: Duration,
    /// When the next tick begins; `None` while it stands still.
    next: Option<Instant>,
    frame_due: Instant,
    published: Box<[Instant; HISTORY]>,
    /// How often it has begun a tick, or several at once.
    turns: u64,
    /// The turns that came late, and how many ticks more than one each began.
    catch_ups: VecDeque<(u64, u64)>,
}

impl Clock {
    pub fn new(length: Duration, now: Instant) -> Self {
        Self {
            length,
            next: None,
            frame_due: now,
            published: Box::new([now; HISTORY]),
            turns: 0,
            catch_ups: VecDeque::new(),
        }
    }

    pub fn advance(&mut self, now: Instant, running: bool) -> Option<Ticks> {
        self.next = running.then(|| self.next.unwrap_or(now));
        let due = self.next.filter(|due| *due <= now)?;
        let missed = (now - due).div_duration_f64(self.length) as u32;
        let (passed, began) = match missed {
            0..MAX_CATCH_UP => (missed + 1, due + missed * self.length),
            _ => (1, now),
        };
        self.turns += 1;
        if missed > 0 {
            let catch_up = (self.turns, u64::from(passed) - 1);
            super::push_latest(&mut self.catch_ups, catch_up, MAX_CATCH_UPS);
        }
        let next = began + self.length;
        self.next = Some(next);
        self.frame_due = next.min(now + self.length / 2);
        Some(Ticks {
            passed: passed.into(),
            missed: missed.into(),
        })
    }

    /// The ticks that passed in its last so many turns. A node can answer only once a turn, so
    /// its patience is counted in those, and a late daemon blames no node for that.
    pub fn ticks_in_last(&self, turns: u64) -> u64 {
        let latest = self.catch_ups.iter().rev();
        let within = latest.take_while(|(turn, _)| self.turns - turn < turns);
        turns.saturating_add(within.map(|(_, more)| more).sum())
    }

    pub fn was_late_in_last(&self, turns: u64) -> bool {
        self.catch_ups
            .back()
            .is_some_and(|(turn, _)| self.turns - turn < turns)
    }

    /// Whether the frame can wait no longer for late commits.
    pub fn frame_is_due(&self, now: Instant) -> bool {
        self.frame_due <= now
    }

    pub fn deadline(&self, frame_is_open: bool) -> Option<Instant> {
        if frame_is_open {
            Some(self.frame_due)
        } else {
            self.next
        }
    }

    pub fn published(&mut self, frame: Tick, now: Instant) {
        self.published[frame.0 as usize % HISTORY] = now;
    }

    /// About how long ago a frame was published, given that `tick` is the current one.
    pub fn age(&self, frame: Tick, tick: Tick, now: Instant) -> Duration {
        let at_most = self.length.mul_f64((tick.since(frame) + 1) as f64);
        let measured = now - self.published[frame.0 as usize % HISTORY];
        let known = tick.since(frame) < HISTORY as u64 && measured <= 8 * at_most;
        if known { measured } else { at_most }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_catches_up_after_a_hitch_but_not_after_an_absence() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut clock = Clock::new(Duration::from_millis(50), start);
        let mut passed = |millis, running| clock.advance(at(millis), running).map(|t| t.passed);
        assert_eq!(passed(0, true), Some(1));
        assert_eq!(passed(49, true), None);
        assert_eq!(passed(160, true), Some(3));
        assert_eq!(passed(200, true), Some(1));
        assert_eq!(passed(10_000, true), Some(1));
        assert_eq!(passed(10_060, false), None);
        assert_eq!(passed(3_600_000, true), Some(1));
    }
}
