//! How a bot plays the sample game.

use std::time::Duration;

use super::{Behaviour, Turn};
use crate::client;
use crate::model::Position;
use crate::sandbox::{self, Order};

const COMMAND_INTERVAL: Duration = Duration::from_secs(2);

/// Follows its route, and sends a command now and then.
#[derive(Clone, Debug)]
pub struct SampleBehaviour {
    view_radius: f64,
    game_version: String,
    /// How long after its first tick it sends its first command.
    delay: Duration,
    next_command: Option<Duration>,
}

impl SampleBehaviour {
    /// `seed` sets its commands apart from other bots'.
    pub fn new(view_radius: f64, game_version: &str, seed: u64) -> Self {
        Self {
            view_radius,
            game_version: game_version.to_owned(),
            delay: COMMAND_INTERVAL.mul_f64(fastrand::Rng::with_seed(seed).f64()),
            next_command: None,
        }
    }
}

impl Behaviour for SampleBehaviour {
    fn options(&self) -> client::Options {
        sandbox::client_options().game_version(&self.game_version)
    }

    fn view_radius(&self) -> f64 {
        self.view_radius
    }

    fn token_data(&self, start: Position) -> Vec<u8> {
        sandbox::start_data(start)
    }

    fn input(&mut self, _: &mut Turn<'_>, from: Position, to: Position) -> Vec<u8> {
        sandbox::input(to.x - from.x, to.y - from.y)
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        if *self.next_command.get_or_insert(turn.time + self.delay) <= turn.time {
            self.next_command = Some(turn.time + COMMAND_INTERVAL);
            // With too many unanswered, it skips one.
            let _ = turn.command(&Order::Greet.encode());
        }
    }
}
