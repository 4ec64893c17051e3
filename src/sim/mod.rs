//! The fault simulator.
//!
//! The [`Stage`] runs the daemons, gateways, nodes, clients and transport that ship, in one
//! thread, on a seeded clock and network. [`play`] puts a game and random faults on it. The same
//! seed gives the same run.

mod committed;
mod fault;
mod forgery;
mod game;
mod history;
mod player;
mod promises;
mod referee;
mod script;
mod simulation;
mod stage;
mod trial;

pub use committed::{Audited, Committed};
pub use fault::Fault;
pub use referee::Referee;
pub use simulation::Simulation;
pub use stage::{
    Client, Conditions, Datagram, Demise, Disk, Line, Node, Peer, Predecessor, Stage, Store, Way,
    small_world,
};
pub use trial::{Outcome, play};
