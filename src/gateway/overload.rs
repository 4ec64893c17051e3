//! What a process gives up when it cannot keep its tick, and in which order.
//!
//! If costly clients are most of its work, they alone are sent fewer frames first. Next far
//! entities are updated less often for all. Then a daemon slows the clock, and last of all new
//! clients are refused. One hitch changes nothing, nor do pauses of a process that is otherwise
//! idle. Each step back takes longer than the step in.

use std::time::{Duration, Instant};

use crate::wire::{Refusal, RefusalKind};

const WINDOW: Duration = Duration::from_secs(1);
/// A window is strained if this much time was lost in it, and it was this busy.
const STRAIN: Duration = Duration::from_millis(80);
const STRAINED_BUSY: f64 = 0.85;
/// The clock is slowed until the process is this busy.
const TARGET_BUSY: f64 = 0.75;
/// It may do well at more than that, so each window with no loss tries a little more.
const PROBE: f64 = 1.02;
/// Strained windows in a row that raise the level, and calm ones that lower it.
const WINDOWS_UP: u32 = 2;
const WINDOWS_DOWN: u32 = 5;
/// For each level, the frames from one update of a far entity to the next.
const FAR_INTERVALS: [u32; 4] = [1, 2, 4, 4];
/// A client is costly if it takes more than so many entities in view do.
const COSTLY: usize = 320;
/// Such a client is sent at least one frame in so many.
const MAX_RATION: u32 = 4;
/// They get twice the frames again only if the process is less busy than this.
const ROOMY_BUSY: f64 = 0.55;
/// An entity costs a daemon about as much as so many in a view.
const WORK_PER_ENTITY: usize = 4;
const REFUSING: usize = FAR_INTERVALS.len() - 1;

/// What the process can do beyond thinning. The default is a gateway's.
#[derive(Clone, Copy, Debug)]
pub struct Remedies {
    /// The clock's rate now, and the least that it may have.
    pub rate: f64,
    pub min_rate: f64,
    /// Whether clients are enough of its work that refusing new ones would help.
    pub refusing_helps: bool,
    /// Whether the nodes are overloaded at the least rate, and players are much of their load.
    pub nodes_are_full: bool,
}

impl Default for Remedies {
    fn default() -> Self {
        Self {
            rate: 1.0,
            min_rate: 1.0,
            refusing_helps: true,
            nodes_are_full: false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Overload {
    pub remedies: Remedies,
    /// New clients are then refused at any level.
    pub is_memory_full: bool,
    level: usize,
    /// Costly clients are sent one frame in 2 to the power of this.
    rationing: u32,
    /// Whether they are at least half of the work.
    are_costly_most: bool,
    max_rate: Option<f64>,
    window: Option<Window>,
    /// Whether the last window was strained, and how many in a row were like it.
    streak: (bool, u32),
}

#[derive(Clone, Copy, Debug)]
struct Window {
    began: Instant,
    lost: Duration,
    busy: Duration,
}

/// `work` is what a client's frame costs, in entities in view.
pub(super) fn is_costly(work: usize) -> bool {
    work > COSTLY
}

impl Overload {
    /// Takes the work of each client's frame.
    pub(super) fn weigh_clients(&mut self, work: impl Iterator<Item = usize>, entities: usize) {
        let mut sums = [WORK_PER_ENTITY * entities, 0];
        work.for_each(|work| sums[usize::from(is_costly(work))] += work);
        self.are_costly_most = sums[1] > sums[0];
    }

    /// A client whose frames take this work is sent one in so many.
    pub(super) fn ration(&self, work: usize) -> u32 {
        if is_costly(work) {
            1 << self.rationing
        } else {
            1
        }
    }

    /// 0 is none; at 1 and 2 far entities are thinned; at 3 new clients are refused too.
    pub fn level(&self) -> usize {
        match self.remedies.nodes_are_full {
            true => REFUSING,
            false => self.level,
        }
    }

    pub fn far_interval(&self) -> u32 {
        FAR_INTERVALS[self.level]
    }

    /// The fastest clock that this process can keep up with.
    pub fn max_rate(&self) -> f64 {
        self.max_rate.unwrap_or(1.0)
    }

    pub fn admit_newcomer(&self) -> Result<(), Refusal> {
        let trouble = match self.level() {
            _ if self.is_memory_full => "short of memory",
            REFUSING => "overloaded",
            _ => return Ok(()),
        };
        let detail = format!("the server is {trouble}, and takes no new players for now");
        Err(Refusal::new(RefusalKind::Full, detail))
    }

    pub fn note_work(&mut self, took: Duration) {
        self.window.iter_mut().for_each(|it| it.busy += took);
    }

    /// `lost` is the time by which the process has fallen behind since the last call.
    pub fn observe(&mut self, now: Instant, lost: Duration) {
        let fresh = Window {
            began: now,
            lost: Duration::ZERO,
            busy: Duration::ZERO,
        };
        let window = self.window.get_or_insert(fresh);
        window.lost += lost;
        let length = now - window.began;
        if length >= WINDOW {
            let Window { lost, busy, .. } = std::mem::replace(window, fresh);
            let [lost_share, busy] = [lost, busy].map(|time| time.div_duration_f64(length));
            self.judge(lost >= STRAIN && busy >= STRAINED_BUSY, (lost_share, busy));
        }
    }

    /// Returns whether it did.
    fn change_rations(&mut self, busy: f64) -> bool {
        let (is_strained, windows) = self.streak;
        let has_room = windows >= WINDOWS_DOWN && (busy < ROOMY_BUSY || !self.are_costly_most);
        if is_strained && self.are_costly_most && 1 << self.rationing < MAX_RATION {
            self.rationing += 1;
        } else if !is_strained && has_room && self.level == 0 && self.rationing > 0 {
            self.rationing -= 1;
        } else {
            return false;
        }
        match 1 << self.rationing {
            1 => tracing::info!("players in crowds are sent every frame again"),
            one_in => tracing::warn!(
                one_in,
                "overloaded: players in crowds are sent fewer frames"
            ),
        }
        true
    }

    fn judge(&mut self, is_strained: bool, (lost, busy): (f64, f64)) {
        let Remedies { rate, min_rate, .. } = self.remedies;
        let is_thinned = self.level >= REFUSING - 1;
        let can_slow = is_thinned && self.max_rate() > min_rate;
        let earlier = if self.streak.0 == is_strained {
            self.streak.1
        } else {
            0
        };
        self.streak = (is_strained, earlier + 1);
        if self.change_rations(busy) {
            return self.streak.1 = 0;
        }
        if is_strained && can_slow {
            let kept = TARGET_BUSY * (1.0 - lost).max(0.1);
            (self.max_rate, self.streak.1) = (Some((rate * kept).max(min_rate)), 0);
        } else if !is_strained && let Some(before) = self.max_rate {
            let probe = if lost == 0.0 { PROBE } else { 1.0 };
            let possible = (before * probe).max(rate * TARGET_BUSY / busy);
            self.max_rate = Some(possible).filter(|rate| *rate < 1.0);
        }
        let highest = REFUSING - usize::from(!self.remedies.refusing_helps);
        let lowest = self.max_rate.map_or(0, |_| REFUSING - 1);
        let level = match self.streak {
            (true, WINDOWS_UP) => highest.min(self.level + 1),
            (false, WINDOWS_DOWN) => lowest.max(self.level.saturating_sub(1)),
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

    /// The level after each second, in which so many milliseconds are lost and so many are busy.
    fn levels(mut overload: Overload, seconds: impl Iterator<Item = (u64, u64)>) -> String {
        let start = Instant::now();
        let levels = (0..).zip(seconds).map(|(second, (lost, busy))| {
            overload.note_work(Duration::from_millis(busy));
            overload.observe(start + WINDOW * second, Duration::from_millis(lost));
            overload.level().to_string()
        });
        levels.collect()
    }

    #[test]
    fn a_hitch_changes_nothing_and_a_level_is_left_more_slowly_than_it_was_reached() {
        let lost = [0, 900, 0, 100, 100, 100, 100, 100, 100, 100, 100];
        let seconds = lost.into_iter().chain([0; 15]).map(|lost| (lost, 1000));
        let expected = "00001122333333322222111110";
        assert_eq!(levels(Overload::default(), seconds), expected);
    }

    #[test]
    fn costly_clients_give_way_before_anyone_else_if_they_are_most_of_the_work() {
        for (crowd, expected) in [(300, "1 2 4 4 4/1 4/1"), (10, "1 1 1/1 1/1 1/2 1/2")] {
            let (start, mut overload) = (Instant::now(), Overload::default());
            let work = std::iter::repeat_n(450, crowd).chain([120; 200]);
            overload.weigh_clients(work, 5000);
            let steps = (0..6).map(|second| {
                overload.note_work(WINDOW);
                overload.observe(start + WINDOW * second, STRAIN);
                assert_eq!(overload.ration(120), 1);
                format!("{}/{}", overload.ration(450), overload.level()).replace("/0", "")
            });
            assert_eq!(Vec::from_iter(steps).join(" "), expected);
        }
    }

    #[test]
    fn pauses_of_an_idle_process_are_no_overload() {
        let seconds = std::iter::repeat_n((150, 160), 10);
        assert_eq!(levels(Overload::default(), seconds), "0000000000");
    }

    #[test]
    fn a_daemon_that_did_well_when_busy_is_back_at_the_full_rate_after_a_spike() {
        let (start, mut overload) = (Instant::now(), Overload::default());
        overload.remedies.min_rate = 0.1;
        let rates = (0..40).map(|second| {
            let (lost, busy) = if second < 7 {
                (200, 1.0)
            } else {
                (0, 0.8 * overload.max_rate())
            };
            overload.remedies.rate = overload.max_rate();
            overload.note_work(WINDOW.mul_f64(busy));
            overload.observe(start + WINDOW * second, Duration::from_millis(lost));
            overload.max_rate()
        });
        let rates: Vec<_> = rates.collect();
        assert!(rates[6] < 0.5 && rates[15] == 1.0, "{rates:?}");
    }

    #[test]
    fn nobody_is_refused_where_that_would_not_help() {
        let mut overload = Overload::default();
        overload.remedies.refusing_helps = false;
        let seconds = std::iter::repeat_n((500, 1000), 10);
        assert_eq!(levels(overload, seconds), "0011222222");
    }
}
