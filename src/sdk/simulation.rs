//! Runs a [`Simulation`], which reads no clock itself.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use crate::sim::Simulation;

/// A seed of a [`Simulation`] that went wrong. Running that seed again replays it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("seed {seed}: {why}")]
#[non_exhaustive]
pub struct SeedFailure {
    /// The seed.
    pub seed: u64,
    /// What a check said, or the message of a panic.
    pub why: String,
}

impl Simulation {
    /// Plays each seed in turn, up to the first that fails.
    pub fn run(&self, mut seeds: Range<u64>) -> Result<(), SeedFailure> {
        seeds.try_for_each(|seed| {
            let play = AssertUnwindSafe(|| self.play(Instant::now(), seed));
            panic::catch_unwind(play).map(drop).map_err(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                let why = text.unwrap_or("a panic").to_owned();
                SeedFailure { seed, why }
            })
        })
    }
}
