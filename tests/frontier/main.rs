//! The example game on the stage, with its borders where each test wants them.

#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/farm.rs"]
mod farm;
#[path = "../../examples/frontier/game/mod.rs"]
mod game;
#[allow(dead_code, reason = "it serves the players' tests too")]
#[path = "../players/spy.rs"]
mod spy;

mod crops;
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
