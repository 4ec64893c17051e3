//! The fault simulator.
//!
//! The [`Stage`] runs the daemon, nodes, clients and transport that ship, in one thread, on a
//! seeded clock and network. The same seed gives the same run.

mod referee;
mod stage;

pub use referee::Referee;
pub use stage::{Client, Conditions, Datagram, Line, Node, Peer, Stage, Store, Way, small_world};
