//! How many bytes a second the line to one client carries.
//!
//! A client tells when its newest snapshot arrived, by its own clock. Less the time of sending, that
//! is the delay on the way to it and an unknown offset, so what it has over its recent least is the
//! time spent in a queue. While a queue stands, the line delivers all that it can, and the budget
//! goes below that until the queue is gone. It then creeps up again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::Tick;
use crate::replication::Delivery;

/// A line is judged in rounds of at least so many milliseconds and acks.
const ROUND: i16 = 250;
const ROUND_ACKS: u32 = 3;
/// The least delay is that of the last so many rounds, or of up to twice as many.
const BASE_ROUNDS: u32 = 60;
/// A shorter queue is jitter.
const LEAST_QUEUE: Duration = Duration::from_millis(40);
/// The share of what a line delivered that it is sent once its queue is gone.
const CRUISE: f64 = 0.85;
/// A line with no buffer drops in place of delaying. Fewer lossy rounds in a row may be chance.
const LOSSY_ROUNDS: u32 = 4;
/// A queue that outlasts so many rounds is not ours. The budget then grows as after so many calm rounds.
const UNMOVED_ROUNDS: u32 = 2;
const UNMOVED_CALM: u32 = 16;
/// No line is taken to carry fewer bytes a second.
const MIN_LINE_RATE: f64 = 4000.0;
/// Frames whose time of sending is kept.
const KEPT_FRAMES: usize = 512;

/// When each recent frame left, in wrapping milliseconds: at the earliest and at the latest.
#[derive(Debug, Default)]
pub struct Departures {
    epoch: Option<Instant>,
    frames: VecDeque<(Tick, [u16; 2])>,
    /// The last that was passed to the endpoint, and in the turn of which time.
    leaving: Option<(Tick, Instant)>,
}

impl Departures {
    pub fn note(&mut self, frame: Tick, now: Instant) {
        self.advance(now);
        self.leaving = Some((frame, now));
    }

    /// A frame leaves between the start of its turn and that of the next.
    pub fn advance(&mut self, now: Instant) {
        if let Some((frame, turn)) = self.leaving.take_if(|leaving| leaving.1 < now) {
            if self.frames.len() == KEPT_FRAMES {
                self.frames.pop_front();
            }
            let epoch = *self.epoch.get_or_insert(turn);
            let times = [turn, now].map(|it| (it - epoch).as_millis() as u16);
            self.frames.push_back((frame, times));
        }
    }

    /// Frames that left together are known by the last of them.
    pub fn of(&self, frame: Tick) -> Option<[u16; 2]> {
        let later = self.frames.iter().rev().take_while(|it| it.0 >= frame);
        later.last().map(|it| it.1)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Round {
    /// By the client's clock.
    began: Option<u16>,
    /// The least that its delays were at the most, and at the least. The base is of the first and
    /// the queue of the second, so that a slow turn of ours is never taken for a queue.
    delays: Option<[u16; 2]>,
    acks: u32,
    arrived: usize,
    lost: usize,
}

#[derive(Debug, Default)]
pub struct Line {
    /// In bytes a second. `None` while nothing says that the line is narrow.
    limit: Option<f64>,
    /// What it delivered when it was last full.
    capacity: f64,
    round: Round,
    /// The least delay of the rounds before these, and of these; and how many these are.
    base: [Option<u16>; 2],
    rounds: u32,
    /// The milliseconds of a queue that caused a cut and is still there, and the rounds since in
    /// which less arrived.
    standing: Option<(f64, u32)>,
    /// How many rounds in a row were so.
    calm: u32,
    lossy: u32,
}

/// The earlier of two wrapping times.
fn least(known: Option<u16>, new: u16) -> u16 {
    known
        .filter(|it| (it.wrapping_sub(new) as i16) < 0)
        .unwrap_or(new)
}

impl Line {
    /// In bytes a second, up to `most`.
    pub fn budget(&mut self, most: u32) -> u32 {
        self.limit.take_if(|limit| *limit >= most.into());
        self.limit.map_or(most, |limit| limit as u32)
    }

    /// `times` are when the newest snapshot of `delivery` left and arrived. `frame` is how long the
    /// line has for the snapshots of one.
    pub fn observe(&mut self, delivery: Delivery, times: Option<([u16; 2], u16)>, frame: Duration) {
        let round = &mut self.round;
        round.arrived += delivery.arrived;
        round.lost += delivery.lost;
        let Some((left, arrived)) = times else { return };
        let delay = [0, 1].map(|at| {
            least(
                round.delays.map(|it| it[at]),
                arrived.wrapping_sub(left[at]),
            )
        });
        (round.delays, round.acks) = (Some(delay), round.acks + 1);
        let length = round.began.map(|began| arrived.wrapping_sub(began) as i16);
        match length.filter(|length| *length >= 0) {
            Some(length) if length < ROUND || round.acks < ROUND_ACKS => return,
            Some(length) => {
                let delivered = self.round.arrived as f64 * 1e3 / f64::from(length);
                let (queue, frame) = (self.queue_of(delay), frame.max(LEAST_QUEUE));
                self.judge(queue, queue > frame.as_secs_f64() * 1e3, delivered);
            }
            None => _ = self.queue_of(delay),
        }
        self.round = Round {
            began: Some(arrived),
            ..Round::default()
        };
    }

    fn queue_of(&mut self, [most, fewest]: [u16; 2]) -> f64 {
        self.rounds += 1;
        if self.rounds.is_multiple_of(BASE_ROUNDS) {
            self.base = [self.base[1], None];
        }
        let recent = *self.base[1].insert(least(self.base[1], most));
        (fewest.wrapping_sub(least(self.base[0], recent)) as i16)
            .max(0)
            .into()
    }

    /// A queue of our own drains once we send less, and the line delivers as before meanwhile. One
    /// that stands while less arrives is a longer route, or somebody else's.
    fn is_unmoved(&mut self, queue: f64, delivered: f64) -> bool {
        let is_less = |limit: f64| delivered <= (1.1 * limit).max(0.9 * self.capacity);
        let sends_less = self.limit.is_some_and(is_less);
        self.standing
            .take_if(|(was, _)| (queue - *was).abs() > 10.0 + *was / 16.0);
        self.standing.as_mut().is_some_and(|(_, rounds)| {
            *rounds += u32::from(sends_less);
            *rounds >= UNMOVED_ROUNDS
        })
    }

    fn judge(&mut self, queue: f64, is_standing: bool, delivered: f64) {
        let is_lossy = 2 * self.round.lost > self.round.arrived;
        self.lossy = if is_lossy { self.lossy + 1 } else { 0 };
        if self.is_unmoved(queue, delivered) && !is_lossy {
            return (self.base, self.standing, self.calm) = ([None; 2], None, UNMOVED_CALM);
        }
        if !is_standing && self.lossy < LOSSY_ROUNDS {
            self.calm = self.calm.saturating_add(1);
            let growth = 1.0 + (1e-3 * f64::from(self.calm).powi(2)).min(1.0);
            self.limit = (self.limit).map(|it| (it * growth).max(CRUISE * self.capacity));
            return;
        }
        self.standing = self.standing.or(is_standing.then_some((queue, 0)));
        // So much less than it delivers that the queue is gone within a second, or as soon as can be.
        let share = (CRUISE - queue / 1e3).max(0.25);
        self.limit = Some((share * delivered).max(MIN_LINE_RATE));
        (self.capacity, self.calm, self.lossy) = (delivered, 0, self.lossy % LOSSY_ROUNDS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOST: u32 = 128_000;

    /// A path, as of some frame.
    #[derive(Clone, Copy)]
    struct Path {
        /// In bytes a second.
        rate: f64,
        /// These are in milliseconds.
        buffer: f64,
        delay: f64,
        jitter: f64,
        /// From the start of the turn that sends to that of the next.
        turn: f64,
        loss: f64,
    }

    const WIDE: Path = Path {
        rate: 1e7,
        buffer: 1000.0,
        delay: 25.0,
        jitter: 0.0,
        turn: 5.0,
        loss: 0.0,
    };

    /// Sends all that the budget allows for a minute at 20 Hz. Gives for each frame the budget, the
    /// milliseconds that its first datagram queued, and the bytes that got through.
    fn run(path: impl Fn(usize) -> Path) -> Vec<[f64; 3]> {
        let (mut line, mut rng) = (Line::default(), fastrand::Rng::with_seed(3));
        let (mut busy_until, mut acks) = (0.0_f64, VecDeque::new());
        let frames = (0..1200).map(|frame| {
            let (now, path) = (50.0 * frame as f64, path(frame));
            while let Some((_, delivery, times)) =
                acks.pop_front_if(|it: &mut (f64, _, _)| it.0 <= now)
            {
                line.observe(delivery, times, Duration::from_millis(50));
            }
            let (budget, queued) = (line.budget(MOST), (busy_until - now).max(0.0));
            // The first frames hold only the avatar.
            let bytes = if frame < 3 { 20 } else { budget as usize / 20 };
            let mut delivery = Delivery::default();
            for size in (0..bytes).step_by(1100).map(|at| 1100.min(bytes - at)) {
                if busy_until - now > path.buffer || rng.f64() < path.loss {
                    delivery.lost += size;
                } else {
                    busy_until = busy_until.max(now) + 1e3 * size as f64 / path.rate;
                    delivery.arrived += size;
                }
            }
            let arrival = busy_until.max(now) + path.delay + rng.f64() * path.jitter;
            // The client's clock is another, and both wrap.
            let [early, late, arrived] = [
                now + 30_000.0,
                now + 30_000.0 + path.turn,
                arrival + 61_000.0,
            ]
            .map(|it| it as u64 as u16);
            let times = ([early, late], arrived);
            acks.push_back((
                arrival + path.delay,
                delivery,
                Some(times).filter(|_| delivery.arrived > 0),
            ));
            [budget.into(), queued, delivery.arrived as f64]
        });
        frames.collect()
    }

    fn percentile(frames: &[[f64; 3]], column: usize, share: f64) -> f64 {
        let mut values = Vec::from_iter(frames.iter().map(|it| it[column]));
        values.sort_by(f64::total_cmp);
        values[(values.len() as f64 * share) as usize]
    }

    #[test]
    fn a_narrow_line_is_kept_nearly_full_with_a_short_queue() {
        for rate in [8_000.0, 32_000.0, 100_000.0] {
            for (buffer, delay) in [(1000.0, 25.0), (3000.0, 10.0), (200.0, 120.0)] {
                let frames = run(|_| Path {
                    rate,
                    buffer,
                    delay,
                    ..WIDE
                });
                let (frames, case) = (&frames[300..], (rate, buffer, delay));
                let used = frames.iter().map(|it| it[2]).sum::<f64>() / 45.0 / rate;
                let queues = [0.5, 0.95].map(|share| percentile(frames, 1, share));
                assert!(used > 0.75, "{case:?} is used to {used}");
                assert!(
                    queues[0] < 25.0 && queues[1] < 200.0,
                    "{case:?} queues {queues:?}"
                );
            }
        }
    }

    #[test]
    fn a_line_that_narrows_for_a_while_is_followed_down_and_up() {
        let rate = |frame| {
            if (200..600).contains(&frame) {
                20_000.0
            } else {
                1e7
            }
        };
        let frames = run(|frame| Path {
            rate: rate(frame),
            ..WIDE
        });
        assert!(percentile(&frames[300..600], 1, 0.5) < 25.0);
        assert!(frames[800..].iter().all(|it| it[0] == f64::from(MOST)));
    }

    #[test]
    fn a_line_with_no_buffer_is_not_flooded() {
        let frames = run(|_| Path {
            rate: 32_000.0,
            buffer: 20.0,
            ..WIDE
        });
        assert!(percentile(&frames[100..], 0, 0.5) < 45_000.0);
    }

    #[test]
    fn jitter_loss_and_our_own_stalls_cost_no_budget_and_a_longer_route_only_for_a_moment() {
        let frames = run(|frame| Path {
            jitter: 45.0,
            loss: 0.1,
            turn: if frame % 100 == 99 { 600.0 } else { 5.0 },
            ..WIDE
        });
        assert!(frames.iter().all(|it| it[0] == f64::from(MOST)));
        // The first is just about the least that counts as a queue.
        for longer in [68.0, 150.0] {
            let delay = |frame| if frame < 200 { 20.0 } else { longer };
            let frames = run(|frame| Path {
                delay: delay(frame),
                jitter: 10.0,
                ..WIDE
            });
            assert!(
                frames[340..].iter().all(|it| it[0] == f64::from(MOST)),
                "{longer}"
            );
        }
    }
}
