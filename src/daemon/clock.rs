//! The world clock: when a tick begins, and when its frame is due.
//!
//! It stands still while it is not running. After a short hitch it catches up; after a long one
//! it goes on from where it was, so that no node is owed the time for which the daemon was away.
//! A change of its rate takes effect at once, as it does for clients.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::{Tick, TimeRate};

/// The most ticks that pass at once.
const MAX_CATCH_UP: u32 = 5;
/// How many of a term's first ticks may end early. They make up for the time without a daemon.
const MAX_HURRIED: u64 = 10;
/// How many frames back it knows when each was published.
const HISTORY: usize = 256;
/// How many late or slow turns it remembers.
const MAX_ODD_TURNS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticks {
    pub passed: u64,
    /// Those that should have begun earlier, whether or not they were caught up.
    pub missed: u64,
}

/// A turn that came late, or that ended a slowed tick.
#[derive(Clone, Copy, Debug)]
struct OddTurn {
    number: u64,
    ticks: Ticks,
    /// How long the tick before it was meant to last.
    after: Duration,
}

#[derive(Debug)]
pub struct Clock {
    /// That of a tick at the full rate.
    full_length: Duration,
    rate: TimeRate,
    /// When the current tick began, and when the next does; `None` while it stands still.
    began: Instant,
    next: Option<Instant>,
    /// How long after it was due the current tick began.
    lateness: Duration,
    published: Box<[Instant; HISTORY]>,
    /// How often it has begun a tick, or several at once.
    turns: u64,
    odd_turns: VecDeque<OddTurn>,
}

impl Clock {
    pub fn new(full_length: Duration, now: Instant) -> Self {
        Self {
            full_length,
            rate: TimeRate::FULL,
            began: now,
            next: None,
            lateness: Duration::ZERO,
            published: Box::new([now; HISTORY]),
            turns: 0,
            odd_turns: VecDeque::new(),
        }
    }

    pub fn rate(&self) -> TimeRate {
        self.rate
    }

    pub fn set_rate(&mut self, now: Instant, rate: TimeRate) {
        let stretch = std::mem::replace(&mut self.rate, rate).get() / rate.get();
        if let Some(next) = self.next.as_mut().filter(|next| **next > now) {
            *next = now + (*next - now).mul_f64(stretch);
        }
    }

    /// That of a tick at the present rate.
    pub fn length(&self) -> Duration {
        match self.rate {
            TimeRate::FULL => self.full_length,
            rate => self.full_length.div_f64(rate.get()),
        }
    }

    pub fn may_hurry(&self) -> bool {
        self.turns <= MAX_HURRIED
    }

    /// Makes the next tick due.
    pub fn hurry(&mut self, now: Instant) {
        self.next = self.next.map(|next| next.min(now));
    }

    pub fn advance(&mut self, now: Instant, running: bool) -> Option<Ticks> {
        let after = self.next.map(|next| next - self.began);
        self.next = running.then(|| self.next.unwrap_or(now));
        let (due, length) = (self.next.filter(|due| *due <= now)?, self.length());
        let missed = (now - due).div_duration_f64(length) as u32;
        let (passed, began) = match missed {
            0..MAX_CATCH_UP => (missed + 1, due + missed * length),
            _ => (1, now),
        };
        (self.began, self.next, self.lateness) = (began, Some(began + length), now - began);
        self.turns += 1;
        let turn = OddTurn {
            number: self.turns,
            ticks: Ticks {
                passed: passed.into(),
                missed: missed.into(),
            },
            after: after.unwrap_or(self.full_length),
        };
        if missed > 0 || turn.after != self.full_length {
            super::push_latest(&mut self.odd_turns, turn, MAX_ODD_TURNS);
        }
        Some(turn.ticks)
    }

    /// The ticks that passed in the last `span` of wall time, and those of them that were missed.
    /// A node can answer only once a turn, so the time by which a turn was late does not count.
    pub fn ticks_in_last(&self, span: Duration) -> Ticks {
        let regular = |span: Duration| span.div_duration_f64(self.full_length).ceil() as u64;
        let (mut left, mut newest, mut passed, mut missed) = (span, self.turns, 0, 0);
        for turn in self.odd_turns.iter().rev() {
            let between = newest - turn.number;
            if between >= regular(left) {
                break;
            }
            left = left.saturating_sub(self.full_length.mul_f64(between as f64) + turn.after);
            (passed, missed) = (
                passed + between + turn.ticks.passed,
                missed + turn.ticks.missed,
            );
            newest = turn.number - 1;
        }
        let passed = passed + regular(left);
        Ticks { passed, missed }
    }

    /// A frame waits for late commits until half a tick before the next. In a slowed world that is
    /// still half of a full-rate tick, since the nodes then need most of each tick.
    fn frame_due(&self) -> Instant {
        let early = (self.full_length / 2).saturating_sub(self.lateness);
        self.next.map_or(self.began, |next| next - early)
    }

    /// Whether the frame can wait no longer for late commits.
    pub fn frame_is_due(&self, now: Instant) -> bool {
        self.frame_due() <= now
    }

    pub fn deadline(&self, frame_is_open: bool) -> Option<Instant> {
        if frame_is_open {
            Some(self.frame_due())
        } else {
            self.next
        }
    }

    pub fn published(&mut self, frame: Tick, now: Instant) {
        self.published[frame.0 as usize % HISTORY] = now;
    }

    /// About how long ago a frame was published, given that `tick` is the current one.
    pub fn age(&self, frame: Tick, tick: Tick, now: Instant) -> Duration {
        let at_most = self.length().mul_f64((tick.since(frame) + 1) as f64);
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

    #[test]
    fn a_change_of_rate_stretches_the_rest_of_the_tick_and_limits_stay_in_wall_time() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut clock = Clock::new(Duration::from_millis(50), start);
        clock.advance(at(0), true);
        clock.set_rate(at(40), TimeRate::new(0.1));
        assert_eq!(clock.deadline(false), Some(at(140)));
        for millis in (140..=2140).step_by(500) {
            assert_eq!(clock.advance(at(millis - 1), true), None);
            assert_eq!(clock.advance(at(millis), true).map(|it| it.passed), Some(1));
        }
        let within = |millis| clock.ticks_in_last(Duration::from_millis(millis)).passed;
        assert_eq!([1000, 2140, 2240].map(within), [2, 5, 7]);
    }
}
