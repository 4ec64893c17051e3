//! The example game on the stage, with its borders where each test wants them.

#[path = "../../examples/frontier/game/mod.rs"]
mod game;
#[allow(dead_code, reason = "it serves the players' tests too")]
#[path = "../players/spy.rs"]
mod spy;

mod dungeons;
mod faults;
mod finding;
mod groups;
mod land;
mod lives;
mod outside;
mod shots;
mod terrain;
mod trades;
