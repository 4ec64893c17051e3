//! The words that every other module speaks: IDs, ticks, places, schema, values and limits.

mod allowance;
mod attachments;
mod catalog;
mod class;
mod collection;
mod dynamic;
mod field_type;
mod geometry;
mod grid;
mod ids;
pub mod limits;
mod log;
mod mail;
mod origin;
mod patch;
mod place;
mod prefetch;
mod rules;
mod schema;
mod spelling;
mod target;
mod tiles;
mod time_rate;
mod trail;
mod types;
mod value;
mod visibility;

pub use allowance::Allowance;
pub use attachments::{AttachError, Attachments};
pub use catalog::{Catalog, Lack};
pub use class::{
    Class, ClassOptions, Deterministic, EntityError, Field, Fields, Mark, Sealed, Simulated,
};
pub use collection::{Collection, ItemEdit};
pub use dynamic::{DynamicClass, DynamicError, DynamicState};
pub use field_type::{Blob, FieldType, Quantised};
pub use geometry::{Rotation, Vector};
pub use grid::{Grid, Point, Position, Rect, Spot};
pub use ids::{ClassId, EntityId, Epoch, Handle, NodeId, SessionId, SpaceId, Tick};
pub use log::{LogJob, log_later, report_refusal, set_log_runner};
pub use mail::{BounceReason, Mail, Presence, Proposal, Returned};
pub use origin::Origin;
pub use patch::{Change, Patch};
pub use place::{Place, check_box, check_radius};
pub use prefetch::{prefetch, prefetch_at, prefetch_line};
pub use rules::{HandoffReason, Rules, TransferRefusal};
pub use schema::{Audience, ClassSpec, FieldSpec, SAMPLE_GAME, Schema, SchemaError};
pub use spelling::{Misspelled, Spelled};
pub use target::{Sighting, Target};
pub use tiles::{Tile, TileKey, Tiles};
pub use time_rate::TimeRate;
pub use trail::{LONGEST_STRIDE, Trail};
pub use types::{Plain, Type, member_key};
pub use value::{Value, value_mut};
pub use visibility::{Focus, Visibility};
