//! Who is told of which entities, and the deltas that tell them.
//!
//! Nothing is queued for a subscriber. Each change carries the frame that published it, and a
//! subscriber is sent whatever is newer than what it has, so one that lags is simply coalesced.

mod candidates;
mod census;
mod crowd;
mod details;
mod encoder;
mod fast_path;
mod focus;
mod ghosts;
mod levels;
mod near;
mod packer;
mod pending;
mod rights;
mod slot_set;
mod subscriptions;
mod traffic;
mod view;
mod witnesses;

pub use crowd::Crowd;
pub use encoder::{Carrier, Encoder, Viewer, serving_key};
pub use ghosts::{GhostCandidates, Ghosts, describe};
pub use slot_set::SlotSet;
pub use traffic::{Part, Traffic};
pub use view::{Delivery, FirstView, View};
pub use witnesses::Subjects;
