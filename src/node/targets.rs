//! Keys and watches: finding an entity that may be anywhere.

use std::collections::BTreeMap;

use super::{Entity, Error, Event, NodeState, Step};
use crate::model::limits::MAX_WATCHES;
use crate::model::{EntityId, Fields, Place, Sighting, Target};
use crate::wire::State;
use crate::wire::mesh::{KeyedSpawn, WorldOp};

/// Each watched target, with what was found once the daemon has answered.
#[derive(Debug, Default)]
pub(super) struct Watches(BTreeMap<Target, Option<Sighting>>);

impl Watches {
    /// Returns the event for the game, if the target is still watched and the sighting is new.
    pub fn update(&mut self, target: Target, sighting: Sighting) -> Option<Event> {
        let before = self.0.get_mut(&target)?.replace(sighting);
        (before != Some(sighting)).then_some(Event::Watched {
            target,
            entity: sighting.entity,
            is_online: sighting.online,
        })
    }

    fn sighting(&self, target: &Target) -> Option<Sighting> {
        *self.0.get(target)?
    }
}

impl Step<'_> {
    /// Makes an entity with a unique, stored key, unless one has that key already. However many
    /// nodes try, there is one. It goes to the node of its place, with an [`Event::Gained`].
    ///
    /// `asker` is an owned entity that then gets an [`Event::Keyed`], as mail: so what it paid in
    /// this step can be given back, exactly once, if it came second.
    pub fn spawn_keyed(
        &mut self,
        key: &str,
        fields: &impl Fields,
        at: impl Into<Place>,
        asker: Option<EntityId>,
    ) -> Result<(), Error> {
        let (key, (class, values)) = (super::name(key)?, self.node_state.catalog.fresh(fields)?);
        let node_state = &mut *self.node_state;
        let asker = asker.map(|id| node_state.owned(id)).transpose()?;
        let spot = node_state.rules.grid.spot(at.into())?;
        asker.map_or(Ok(()), |_| node_state.check_mail_room())?;
        node_state.check_memory()?;
        node_state.make_room(class, &values)?;
        let spawn = KeyedSpawn {
            key,
            entity: node_state.next_id()?,
            class,
            spot,
            state: State(values),
        };
        let act = WorldOp::SpawnKeyed(Box::new(spawn), asker);
        node_state.draft.commit.ops.push(act);
        node_state.draft.keyed += 1;
        Ok(())
    }

    /// Keeps a ghost of an entity on this node, at any distance and in any space, globals too.
    /// An [`Event::Watched`] tells what is found, and each change of that. It lasts until
    /// [`Self::unwatch`] or [`Event::Reset`].
    pub fn watch(&mut self, target: impl Into<Target>) -> Result<(), Error> {
        let (target, node_state) = (target.into(), &mut *self.node_state);
        if !target.is_sound() {
            return Err(Error::Name);
        } else if node_state.watches.0.contains_key(&target) {
            return Ok(());
        } else if node_state.watches.0.len() == MAX_WATCHES {
            return Err(Error::Limit("watches"));
        }
        node_state.act(WorldOp::Watch(target.clone(), true))?;
        node_state.watches.0.insert(target, None);
        Ok(())
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, target: impl Into<Target>) {
        let (target, node_state) = (target.into(), &mut *self.node_state);
        if node_state.watches.0.remove(&target).is_some() {
            node_state
                .draft
                .commit
                .ops
                .push(WorldOp::Watch(target, false));
        }
    }

    /// What a watch has found, unless that is parked.
    pub fn watched(&self, target: impl Into<Target>) -> Option<Entity<'_>> {
        self.entity(self.node_state.watches.sighting(&target.into())?.entity?)
    }

    /// Whether a watched player is connected. `None` until the watch has been answered.
    pub fn is_online(&self, player: &str) -> Option<bool> {
        let sighting = self.node_state.watches.sighting(&Target::player(player));
        sighting.map(|sighting| sighting.online)
    }
}

impl NodeState {
    pub(super) fn act(&mut self, act: WorldOp) -> Result<(), Error> {
        /// More than any act takes on the wire, a spawn's state apart.
        const ACT_BYTES: usize = 384;
        if let WorldOp::Kick { .. }
        | WorldOp::Enrol {
            is_member: true, ..
        } = act
        {
            self.check_mail_room()?;
        }
        self.draft.reserve(ACT_BYTES)?;
        self.draft.commit.ops.push(act);
        Ok(())
    }
}
