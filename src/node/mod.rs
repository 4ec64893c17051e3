//! A game server's side of the mesh.
//!
//! A [`Node`](crate::Node) hands the game one [`Step`] for each tick. The game reads its
//! [`Event`]s, steps the entities that it owns, and commits. All that it did then takes effect at
//! once, or not at all.

mod commit;
mod durability;
mod entity;
mod error;
mod event;
mod holdings;
mod hooks;
mod link;
mod options;
mod ownership;
mod persist;
mod players;
mod spawning;
mod step;
mod table;

pub(crate) use durability::MAX_RECALLED_LINKS;
pub use durability::{CommitId, Durability};
pub use entity::{Entity, EntityMut};
pub use error::Error;
pub use event::{Command, Event, Join, Proposal, TransferId};
#[doc(hidden)]
pub use holdings::Holdings;
#[doc(hidden)]
pub use link::{Batch, Link, Outlet};
pub use options::Options;
pub use persist::{Objects, Persist};
pub use step::Step;

pub use crate::model::{AttachError, BounceReason, HandoffReason, Presence, TransferRefusal};
pub use crate::wire::mesh::Drain;
