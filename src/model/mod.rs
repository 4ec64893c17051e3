//! The words that every other module speaks: IDs, ticks, places, schema, values and limits.

mod grid;
mod ids;

pub use grid::{Grid, Point, Position, Rect, Spot};
pub use ids::{ClassId, EntityId, Epoch, NodeId, SessionId, SpaceId, Tick};
