//! One machine's clock, which may run fast or slow against the stage's, and never goes back.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    /// A time on the stage, and what this clock read then.
    anchor: (Duration, Instant),
    rate: f64,
}

impl Clock {
    pub fn new(epoch: Instant) -> Self {
        Self {
            anchor: (Duration::ZERO, epoch),
            rate: 1.0,
        }
    }

    pub fn read(&self, now: Duration) -> Instant {
        self.anchor.1 + (now - self.anchor.0).mul_f64(self.rate)
    }

    /// The time on the stage at which it reads `instant`.
    pub fn when(&self, instant: Instant) -> Duration {
        let ahead = instant.saturating_duration_since(self.anchor.1);
        self.anchor.0 + ahead.div_f64(self.rate)
    }

    pub fn set_rate(&mut self, now: Duration, rate: f64) {
        (self.anchor, self.rate) = ((now, self.read(now)), rate);
    }
}
