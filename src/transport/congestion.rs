//! The congestion controller of mesh links: it reacts to queueing delay, and not to random loss.
//!
//! Only a round that loses more than it delivers counts as overload without delay. That is a
//! full buffer too shallow to show any, or more reordering than QUIC's receiver accepts.
//!
//! The window changes once a round trip, and only if it was in use: delay that a nearly idle
//! link meets is a busy peer's, and a smaller window would only slow the next burst.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::RttEstimator;
use quinn_proto::congestion::{Controller, ControllerFactory};

const INITIAL_WINDOW: u64 = 128 << 10;
const MIN_WINDOW: u64 = 32 << 10;
/// Delay with no loss may be only a busy peer's, and does not take the window below this.
const MIN_LOSSLESS_WINDOW: u64 = 256 << 10;
const MAX_WINDOW: u64 = 1 << 20;
/// How far a round's lowest RTT may lie above the link's before it shows a queue.
const TOLERATED_DELAY: Duration = Duration::from_millis(5);
/// Delay that outlasts this many rounds at the smallest window is a longer route.
const ROUNDS_TO_ACCEPT_DELAY: u32 = 64;

#[derive(Clone)]
pub(super) struct DelayBased {
    window: u64,
    in_flight: u64,
    lowest_rtt: Duration,
    rounds_at_minimum: u32,
    round: Option<Round>,
}

/// Ends when a packet sent after its start is acknowledged.
#[derive(Clone)]
struct Round {
    start: Instant,
    lowest_rtt: Duration,
    peak_in_flight: u64,
    delivered: u64,
    lost: u64,
    over: bool,
}

impl Default for DelayBased {
    fn default() -> Self {
        Self {
            window: INITIAL_WINDOW,
            in_flight: 0,
            lowest_rtt: Duration::MAX,
            rounds_at_minimum: 0,
            round: None,
        }
    }
}

impl DelayBased {
    fn round(&mut self, now: Instant) -> &mut Round {
        self.round.get_or_insert(Round {
            start: now,
            lowest_rtt: Duration::MAX,
            peak_in_flight: self.in_flight,
            delivered: 0,
            lost: 0,
            over: false,
        })
    }

    fn adjust(&mut self, round: &Round) {
        self.lowest_rtt = self.lowest_rtt.min(round.lowest_rtt);
        if round.peak_in_flight < self.window / 2 {
            return;
        }
        let is_delayed = round.lowest_rtt - self.lowest_rtt > TOLERATED_DELAY;
        let floor = if round.lost == 0 {
            MIN_LOSSLESS_WINDOW
        } else {
            MIN_WINDOW
        };
        if !is_delayed && round.lost <= round.delivered {
            self.window = (self.window * 5 / 4).min(MAX_WINDOW);
            self.rounds_at_minimum = 0;
        } else if self.window > floor {
            self.window = (self.window * 3 / 4).max(floor);
        } else if is_delayed {
            self.window = (self.window * 9 / 8).min(floor);
            self.rounds_at_minimum += 1;
            if self.rounds_at_minimum >= ROUNDS_TO_ACCEPT_DELAY {
                self.lowest_rtt = round.lowest_rtt;
            }
        }
    }
}

impl Controller for DelayBased {
    fn on_sent(&mut self, now: Instant, bytes: u64, _last_packet: u64) {
        self.in_flight += bytes;
        let in_flight = self.in_flight;
        let round = self.round(now);
        round.peak_in_flight = round.peak_in_flight.max(in_flight);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, _: bool, _: &RttEstimator) {
        let round = self.round(now);
        round.lowest_rtt = round.lowest_rtt.min(now.saturating_duration_since(sent));
        round.delivered += bytes;
        round.over |= sent >= round.start;
    }

    fn on_end_acks(&mut self, _now: Instant, in_flight: u64, _: bool, _: Option<u64>) {
        self.in_flight = in_flight;
        if let Some(round) = self.round.take_if(|round| round.over) {
            self.adjust(&round);
        }
    }

    fn on_congestion_event(&mut self, now: Instant, _sent: Instant, _: bool, lost: u64) {
        self.in_flight = self.in_flight.saturating_sub(lost);
        self.round(now).lost += lost;
    }

    fn on_mtu_update(&mut self, _mtu: u16) {}

    fn window(&self) -> u64 {
        self.window
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        INITIAL_WINDOW
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for DelayBased {
    fn build(self: Arc<Self>, _now: Instant, _mtu: u16) -> Box<dyn Controller> {
        self.clone_box()
    }
}
