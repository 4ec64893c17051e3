//! The committed world, as a game's own audit reads it.

use std::sync::Arc;

use crate::model::{Catalog, Class, EntityId, Place, Tick};
use crate::world::WorldDump;

/// Every entity of one frame, parked and sleeping ones too, with all of its fields.
#[derive(Debug)]
pub struct Committed(pub(super) WorldDump);

/// One entity of a [`Committed`] world.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Audited<C> {
    /// Its ID.
    pub id: EntityId,
    /// Its fields.
    pub fields: C,
    /// Where it is.
    pub place: Place,
    /// What it is attached to.
    pub parent: Option<EntityId>,
    /// The player whose avatar it is.
    pub player: Option<Arc<str>>,
    /// The key that it was spawned with.
    pub key: Option<Arc<str>>,
    /// Whether it is stored and not simulated, as its player is away or it is in quarantine.
    pub is_parked: bool,
    /// Whether it is stored and not simulated, as nothing needs it.
    pub is_asleep: bool,
    /// The last tick that it was stepped to.
    pub tick: Tick,
    /// How many messages from entities wait for it, bounced ones included.
    pub messages: u32,
}

impl Committed {
    /// The world's tick.
    pub fn tick(&self) -> Tick {
        self.0.tick
    }

    /// Every entity of a class.
    pub fn all<C: Class>(&self) -> Vec<Audited<C>> {
        let (cut, mut catalog) = (&self.0, Catalog::new(vec![C::spec()]));
        catalog.bind(cut.schema.clone());
        let audited = cut.entities.iter().filter_map(|entity| {
            Some(Audited {
                fields: catalog.read(entity.class, cut.values(entity))?,
                id: entity.id,
                place: cut.grid.place(entity.spot),
                parent: entity.parent,
                player: entity.player.clone(),
                key: entity.key.clone(),
                is_parked: entity.parked,
                is_asleep: entity.sleeping,
                tick: entity.tick,
                messages: entity.messages,
            })
        });
        audited.collect()
    }
}
