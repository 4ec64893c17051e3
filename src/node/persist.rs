//! Save and Load: a game's own objects, which outlive a handoff, a crash or a restart.
//!
//! An object lives only on the node that owns its entity. It is loaded when the entity comes, and
//! saved into every commit that follows a change to it, since a node can die at any tick.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entity, Error, Event, Step};
use crate::model::{Class, EntityId, Tick};

/// An object of the game's that is kept in an entity's fields.
pub trait Persist: Sized {
    /// The class that holds all that must last.
    type Saved: Class;

    /// All that must last. Only the fields that differ from the last save are sent.
    fn save(&self) -> Self::Saved;

    /// Builds the object again, with whatever can be derived: indexes, bodies, caches.
    fn load(saved: Self::Saved, entity: Entity<'_>) -> Self;
}

/// One `T` for each entity of its class that this node owns.
///
/// Show it every event, change the class's fields only through it, and save before each commit.
///
/// ```
/// use std::collections::BTreeSet;
/// use quadmesh::node::{Entity, Error, Event, Objects, Persist, Step};
///
/// quadmesh::class! { struct SavedChest as "chest" { items: Vec<String> => Owner } }
///
/// struct Chest { items: BTreeSet<String> }
///
/// impl Persist for Chest {
///     type Saved = SavedChest;
///     fn save(&self) -> SavedChest {
///         SavedChest { items: self.items.iter().cloned().collect() }
///     }
///     fn load(saved: SavedChest, _: Entity<'_>) -> Self {
///         Self { items: saved.items.into_iter().collect() }
///     }
/// }
///
/// fn tick(chests: &mut Objects<Chest>, mut step: Step<'_>) -> Result<(), Error> {
///     while let Some(event) = step.next_event() {
///         chests.follow(&step, &event);
///         if let Event::Message { entity, body, .. } = event
///             && let Some(chest) = chests.get_mut(&step, entity)
///         {
///             chest.items.insert(String::from_utf8_lossy(&body).into());
///         }
///     }
///     chests.save(&mut step)?;
///     step.commit();
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct Objects<T> {
    objects: BTreeMap<EntityId, T>,
    changed: BTreeSet<EntityId>,
    /// When the objects of despawned entities were last dropped.
    swept: Tick,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self {
            objects: BTreeMap::new(),
            changed: BTreeSet::new(),
            swept: Tick::default(),
        }
    }
}

impl<T: Persist> Objects<T> {
    /// Loads the object of an entity that came, and drops those of entities that left.
    pub fn follow(&mut self, step: &Step<'_>, event: &Event) {
        match event {
            Event::Reset => *self = Self::default(),
            Event::Gained { entity, .. } => self.reload(step, *entity),
            Event::Lost { entity, .. } => drop(self.objects.remove(entity)),
            _ => {}
        }
    }

    /// Keeps `object` for an entity that this step spawned or admitted, and saves it at the next
    /// [`Self::save`]. Without this, the entity's object is loaded when it is first asked for.
    pub fn insert(&mut self, id: EntityId, object: T) {
        self.objects.insert(id, object);
        self.changed.insert(id);
    }

    /// The object of an owned entity of its class.
    pub fn get(&mut self, step: &Step<'_>, id: EntityId) -> Option<&T> {
        owned(step, id)?;
        if !self.objects.contains_key(&id) {
            self.reload(step, id);
        }
        self.objects.get(&id)
    }

    /// The same, to change. The next [`Self::save`] saves it.
    pub fn get_mut(&mut self, step: &Step<'_>, id: EntityId) -> Option<&mut T> {
        self.get(step, id)?;
        self.changed.insert(id);
        self.objects.get_mut(&id)
    }

    /// The objects that are loaded, in the order of their IDs.
    pub fn iter<'a>(&'a self, step: &'a Step<'_>) -> impl Iterator<Item = (EntityId, &'a T)> {
        let all = self.objects.iter().map(|(id, object)| (*id, object));
        all.filter(move |(id, _)| owned(step, *id).is_some())
    }

    /// Writes each changed object into its entity. Call it before every commit, and right after a
    /// change that may be too large, while the rest of the step can still allow for that.
    ///
    /// # Errors
    /// The first refusal. Each object that was refused is loaded again from its last good state,
    /// and all others are saved.
    pub fn save(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        if std::mem::replace(&mut self.swept, step.tick()) != step.tick() {
            self.objects.retain(|id, _| owned(step, *id).is_some());
        }
        let mut outcome = Ok(());
        while let Some(id) = self.changed.pop_first() {
            let (Some(object), Ok(mut entity)) = (self.objects.get(&id), step.entity_mut(id))
            else {
                continue;
            };
            if let Err(refusal) = entity.write(&object.save()) {
                outcome = outcome.and(Err(refusal.into()));
                self.reload(step, id);
            }
        }
        outcome
    }

    fn reload(&mut self, step: &Step<'_>, id: EntityId) {
        self.objects.remove(&id);
        let loaded = owned(step, id).and_then(|entity| Some(T::load(entity.read()?, entity)));
        self.objects.extend(loaded.map(|object| (id, object)));
    }
}

fn owned<'a>(step: &'a Step<'_>, id: EntityId) -> Option<Entity<'a>> {
    step.entity(id).filter(|entity| !entity.is_ghost())
}
