//! The load generator: players that move by a pattern or a trace, and check what they are sent.

pub mod audit;
mod bot;
mod flicker;
mod route;
mod tally;
#[cfg(feature = "server")]
pub mod trace;

pub use bot::Bot;
pub use route::{Route, Waypoint};
pub use tally::Tally;
