//! The whole mesh as real processes on real UDP: the daemon, sample nodes and bots.
//!
//! The tests take turns, and assert nothing about speed: `benches/live` measures that.

#![cfg(all(feature = "server", unix))]

#[path = "../harness/mod.rs"]
mod harness;

mod balance;
mod checkers;
mod commands;
mod failures;
mod garden;
mod guide;
mod memory;
mod network;
mod poison;
mod readme;
mod routes;
mod seeding;
mod traces;

const FOUR: [&str; 4] = ["a", "b", "c", "d"];
/// Halves the work of a large world, so that a busy machine carries it.
const SLOW_CLOCK: &str = "world.tick_hz = 10";
/// Short enough to wait for, and long enough for a busy machine.
const MORTAL: &str = "nodes.silence_timeout = '3s'";
