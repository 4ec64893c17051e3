//! The client's side, on the simulator's stage.

mod admission;
mod cases;
mod crowds;
mod drift;
mod durability;
mod game;
mod interest;
mod prediction;
mod proposals;
mod refusals;
mod restarts;
mod searches;
mod sessions;
mod slow_links;
mod snapshots;
mod spy;
mod throng;
