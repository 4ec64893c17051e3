//! The words that every other module speaks: IDs, ticks, places, schema, values and limits.

mod allowance;
mod attachments;
mod catalog;
mod class;
mod field_type;
mod grid;
mod ids;
pub mod limits;
mod mail;
mod patch;
mod rules;
mod schema;
mod tiles;
mod types;
mod value;
mod visibility;

pub use allowance::Allowance;
pub use attachments::{AttachError, Attachments};
pub use catalog::Catalog;
pub use class::{Class, ClassOptions, Deterministic, Field, Simulated, StateError};
pub use field_type::{Blob, FieldType, Quantised, Rotation, Vector};
pub use grid::{Grid, Point, Position, Rect, Spot};
pub use ids::{ClassId, EntityId, Epoch, Handle, NodeId, SessionId, SpaceId, Tick};
pub use mail::{BounceReason, Mail, Presence, Proposal};
pub use patch::{Change, Patch};
pub use rules::{HandoffReason, Rules, TransferRefusal};
pub use schema::{Audience, ClassSpec, FieldSpec, Schema, SchemaError};
pub use tiles::{Tile, TileKey, Tiles};
pub use types::{Plain, Type, member_key};
pub use value::Value;
pub use visibility::{Focus, Visibility};
