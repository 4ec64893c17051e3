//! Who is told of which entities, and the deltas that tell them.
//!
//! Nothing is queued for a subscriber. Each change carries the frame that published it, and a
//! subscriber is sent whatever is newer than what it has, so one that lags is simply coalesced.

mod details;
mod encoder;
mod fringe;
mod ghosts;
mod marks;
mod near;
mod packer;
mod sight;
mod standing;
mod usual;
mod view;
mod wants;

pub use encoder::{Carrier, Encoder, Viewer, serving_key};
pub use ghosts::{Ghosts, GuestTiles, describe};
pub use marks::Marks;
pub use view::{FirstView, View};
