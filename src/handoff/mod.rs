//! Moving entities from one owner to the next.
//!
//! An entity has at most one owner, and none is left without one while a node is willing to take
//! it. [`rule`] says where an entity belongs, the survey finds those that are elsewhere, and the
//! [`Ledger`] takes each through offer, intent, release, award and ack.

mod gathering;
mod handoffs;
mod islands;
mod ledger;
mod proximity;
mod readiness;
mod requests;
pub mod rule;
mod survey;
mod terrain;

pub use handoffs::{Coordinator, Handoffs, Outbox, Peer, Settings};
pub use islands::{IslandCounts, Islands};
pub use ledger::{Ledger, Order, Transfer};
pub use terrain::{MAX_AREAS, Terrain};
