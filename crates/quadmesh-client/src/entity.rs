//! Reading an entity that a client has in view.

use std::fmt;

use super::seen::Seen;
use crate::model::{
    Catalog, Class, EntityId, Field, FieldType, Grid, Position, SpaceId, Tick, Value,
};

/// An entity in view, as the world last committed it, with this client's open proposals.
#[derive(Clone, Copy)]
pub struct Entity<'a> {
    pub(super) seen: &'a Seen,
    pub(super) catalog: &'a Catalog,
    pub(super) grid: &'a Grid,
}

impl<'a> Entity<'a> {
    /// Its ID.
    pub fn id(&self) -> EntityId {
        self.seen.id
    }

    /// Whether it is of class `C`.
    pub fn is<C: Class>(&self) -> bool {
        self.catalog.is::<C>(self.seen.class)
    }

    /// The name of its class.
    pub fn class(&self) -> &'a str {
        self.catalog.name(self.seen.class)
    }

    /// Where it is as of [`Self::frame`]. It is rounded while the entity moves far off in a crowd.
    pub fn position(&self) -> Position {
        self.grid.position(self.seen.point)
    }

    /// Where it was at a time from [`Connection::time`](super::Connection::time), between the
    /// positions that arrived. Draw others two or three ticks in the past. The far entities of a
    /// crowd are given later than that by themselves, as their positions come less often.
    pub fn position_at(&self, time: f64) -> Position {
        let then = (self.grid).position_along(self.seen.samples(), time, u64::MAX);
        then.unwrap_or_else(|| self.position())
    }

    /// The space that it is in, unless it is a global.
    pub fn space(&self) -> Option<SpaceId> {
        self.seen.placement.space
    }

    /// What it is attached to.
    pub fn parent(&self) -> Option<EntityId> {
        self.seen.placement.parent
    }

    /// A number for the node that simulates it, to tint it by.
    pub fn node(&self) -> u16 {
        self.seen.placement.node.0
    }

    /// The last frame that carried it. One that does not change is not carried.
    pub fn frame(&self) -> Tick {
        self.seen.frame
    }

    /// The tick that it had been stepped to in that frame.
    pub fn tick(&self) -> Tick {
        self.seen.tick
    }

    /// One field, or `None` if it is of another class. One that this player may not see reads as
    /// zero or empty.
    pub fn get<T: FieldType>(&self, field: Field<T>) -> Option<T> {
        self.catalog.get(self.seen.class, &self.seen.values, field)
    }

    /// All of its fields, or `None` if it is of another class.
    pub fn read<C: Class>(&self) -> Option<C> {
        self.catalog.read(self.seen.class, &self.seen.values)
    }

    /// As they came, in the world's numbering.
    #[doc(hidden)]
    pub fn values(&self) -> &'a [Value] {
        &self.seen.values
    }
}

impl fmt::Debug for Entity<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Entity")
            .field("id", &self.id())
            .field("class", &self.class())
            .field("position", &self.position())
            .finish_non_exhaustive()
    }
}
