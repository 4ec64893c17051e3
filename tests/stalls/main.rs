//! No tick waits for a log or a terminal.

#![cfg(feature = "server")]

#[path = "../harness/mod.rs"]
mod harness;

mod commands;
mod game;
