//! The load generator: players that move by a pattern or a trace, and check what they are sent.

pub mod audit;
mod behaviour;
mod bot;
mod flicker;
mod load;
mod route;
mod sample;
mod tally;
#[cfg(feature = "server")]
pub mod trace;

pub use behaviour::{Behaviour, Turn};
pub use bot::Bot;
pub use load::Load;
pub use route::Route;
pub use sample::SampleBehaviour;
pub use tally::Tally;
