//! What the game fails on, when the simulator says so.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::model::EntityId;
use crate::node::{Error, Event};
use crate::sim::Demise;
use crate::world::World;

/// What of an entity is deadly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dose {
    Step,
    Letter,
    /// Each one, with the coin in it.
    Message,
}

/// All nodes share it, as they would a bug.
#[derive(Debug, Default)]
pub struct Poison {
    active: Cell<Option<(EntityId, Dose, Demise)>>,
    /// Every entity that it has ever been in.
    victims: RefCell<BTreeSet<EntityId>>,
}

impl Poison {
    /// Returns false, and does nothing, while there is other poison.
    pub fn plant(&self, entity: EntityId, dose: Dose, demise: Demise) -> bool {
        let is_free = self.active.get().is_none();
        if is_free {
            self.active.set(Some((entity, dose, demise)));
            self.victims.borrow_mut().insert(entity);
        }
        is_free
    }

    pub fn cure(&self) {
        self.active.set(None);
    }

    pub(super) fn check(&self, entity: EntityId, dose: Dose) -> Result<(), Error> {
        let hit = self
            .active
            .get()
            .filter(|it| (it.0, it.1) == (entity, dose));
        hit.map_or(Ok(()), |(.., demise)| Err(demise.error()))
    }

    pub(super) fn check_event(&self, event: &Event) -> Result<(), Error> {
        match *event {
            Event::Letter { entity, .. } => self.check(entity, Dose::Letter),
            Event::Message { entity, .. } => self.check(entity, Dose::Message),
            _ => Ok(()),
        }
    }

    pub fn audit(&self, world: &World) {
        for item in world.quarantine.items().values() {
            let (entity, kind) = (item.entity, item.kind());
            let is_guilty = self.victims.borrow().contains(&entity);
            assert!(is_guilty, "an innocent {kind} of {entity} is in quarantine");
        }
    }
}
