//! One bot on a socket of its own, which it reads once a tick, as a game reads it once a frame.
//!
//! Each visit finds the bot's memory cold, and that is most of its cost. The kernel notes when
//! each datagram came, so the bot's clock and latencies are as if it had been woken for each.

use std::time::{Duration, Instant};

use crate::bots::Bot;
use crate::client::State;
use crate::sdk::driver::LINGER;
use crate::sdk::socket::DialSocket;
use crate::transport::Machine;

/// Well below the time after which a link takes its peer for silent.
const MAX_SLACK: Duration = Duration::from_millis(200);

pub(super) struct Player {
    pub bot: Bot,
    /// When its route ends, in seconds from the start of the run.
    pub leaves: f64,
    pub has_avatar: bool,
    pub is_joining: bool,
    socket: DialSocket,
    visited: Instant,
    /// When a datagram last came, or else when it began.
    heard: Instant,
    /// Whether the kernel has told the time of an arrival.
    is_stamped: bool,
    /// Since when it is only telling the daemon that it has gone.
    gone: Option<Instant>,
}

impl Player {
    pub fn new(bot: Bot, socket: DialSocket, leaves: f64, now: Instant) -> Self {
        Self {
            bot,
            leaves,
            has_avatar: false,
            is_joining: true,
            socket,
            visited: now,
            heard: now,
            is_stamped: false,
            gone: None,
        }
    }

    /// How much longer a tick is for a slowed clock. Visits in between would find nothing to do, and
    /// take the cores from a mesh that is short of them.
    fn slack(&self) -> Duration {
        let connection = &self.bot.connection;
        let tick = connection.tick_hz().map_or(0.0, |hz| 1.0 / f64::from(hz));
        let longer = tick * (1.0 / connection.time_rate() - 1.0);
        Duration::try_from_secs_f64(longer).map_or(MAX_SLACK, |it| it.min(MAX_SLACK))
    }

    /// Receives, acts and sends. Says when the next visit is due, unless all is over.
    pub fn visit(&mut self) -> Option<Instant> {
        self.bot.connection.prefetch();
        let wall_clock = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let began = Instant::now();
        self.socket.receive_each(|arrival, datagram| {
            let waited = arrival
                .unix_time
                .map(|time| wall_clock.saturating_sub(time));
            (self.is_stamped, self.heard) = (waited.is_some(), began);
            // The wall clock can jump, and the bot's time must not.
            self.visited = began - waited.unwrap_or(Duration::ZERO).min(began - self.visited);
            self.bot.hear(self.visited, arrival.from, datagram);
        });
        let now = Instant::now();
        self.visited = now;
        self.bot.advance(now);
        self.socket.transmit(now, self.bot.endpoint());
        if self.bot.is_done() {
            let gone = *self.gone.get_or_insert(now);
            return (self.bot.endpoint().link_count() > 0 && now - gone < LINGER).then_some(now);
        }
        let deadline = self.bot.deadline().unwrap_or(now);
        Some(match self.bot.connection.state() {
            State::Embarked if self.is_stamped => deadline + self.slack(),
            State::Embarked => now,
            // A login goes quickly, but bots that are kept waiting must not add to the overload.
            _ => deadline.min(now + (now - self.heard)),
        })
    }
}
