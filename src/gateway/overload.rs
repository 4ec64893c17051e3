//! What a process gives up when it cannot keep its tick, and in which order.
//!
//! Far entities are updated less often first, and then new clients are refused. One hitch changes
//! nothing, and each step back takes longer than the step in.

use std::time::{Duration, Instant};

use crate::wire::{Refusal, RefusalKind};

const WINDOW: Duration = Duration::from_secs(1);
/// A window in which this much time was lost is strained.
const STRAIN: Duration = Duration::from_millis(80);
/// Strained windows in a row that raise the level, and calm ones that lower it.
const WINDOWS_UP: u32 = 2;
const WINDOWS_DOWN: u32 = 5;
/// For each level, the frames from one update of a far entity to the next.
const FAR_INTERVALS: [u32; 4] = [1, 2, 4, 4];
const REFUSING: usize = FAR_INTERVALS.len() - 1;

#[derive(Debug, Default)]
pub struct Overload {
    level: usize,
    window: Option<(Instant, Duration)>,
    /// Whether the last window was strained, and how many in a row were like it.
    streak: (bool, u32),
}

impl Overload {
    /// 0 is none; at 1 and 2 far entities are thinned; at 3 new clients are refused too.
    pub fn level(&self) -> usize {
        self.level
    }

    pub fn far_interval(&self) -> u32 {
        FAR_INTERVALS[self.level]
    }

    pub fn admit_newcomer(&self) -> Result<(), Refusal> {
        let detail = "the server is overloaded, and takes no new players for now";
        match self.level {
            REFUSING => Err(Refusal::new(RefusalKind::Full, detail)),
            _ => Ok(()),
        }
    }

    /// `lost` is the time by which the process has fallen behind since the last call.
    pub fn observe(&mut self, now: Instant, lost: Duration) {
        let (began, sum) = self.window.get_or_insert((now, Duration::ZERO));
        *sum += lost;
        if now - *began < WINDOW {
            return;
        }
        let strained = *sum >= STRAIN;
        self.window = Some((now, Duration::ZERO));
        let earlier = if self.streak.0 == strained {
            self.streak.1
        } else {
            0
        };
        self.streak = (strained, earlier + 1);
        let level = match self.streak {
            (true, WINDOWS_UP) => REFUSING.min(self.level + 1),
            (false, WINDOWS_DOWN) => self.level.saturating_sub(1),
            _ => return,
        };
        self.streak.1 = 0;
        let far_interval = FAR_INTERVALS[level];
        match level {
            _ if level == self.level => {}
            0 => tracing::info!("no longer overloaded"),
            REFUSING => tracing::warn!("overloaded: new clients are refused"),
            _ => tracing::warn!(
                far_interval,
                "overloaded: far entities are updated less often"
            ),
        }
        self.level = level;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hitch_changes_nothing_and_a_level_is_left_more_slowly_than_it_was_reached() {
        let (start, mut overload) = (Instant::now(), Overload::default());
        let lost = [0, 900, 0, 100, 100, 100, 100, 100, 100, 100, 100];
        let lost = lost.into_iter().chain([0; 15]);
        let levels = (0..).zip(lost).map(|(second, lost)| {
            overload.observe(start + WINDOW * second, Duration::from_millis(lost));
            overload.level().to_string()
        });
        assert_eq!(levels.collect::<String>(), "00001122333333322222111110");
    }
}
