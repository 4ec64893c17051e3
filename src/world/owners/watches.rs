//! The entities that each node has asked to see, wherever they are.

use super::Owners;
use crate::model::limits::MAX_WATCHES;
use crate::model::{NodeId, Sighting, Target};
use crate::world::players::Players;
use crate::world::{Entities, Slot};

#[derive(Debug, Default)]
pub(super) struct Watch {
    /// Whether the archive has been searched for its target.
    is_sought: bool,
    /// The last that the node was sent.
    told: Option<Sighting>,
}

impl Owners {
    /// Each with whether the archive has been searched for it.
    pub(in crate::world) fn watches(&self) -> Vec<(NodeId, Target, bool)> {
        let all = self.iter().flat_map(|(node, owner)| {
            let watches = owner.watches.iter();
            watches.map(move |(target, watch)| (node, target.clone(), watch.is_sought))
        });
        all.collect()
    }

    pub(in crate::world) fn note_sought(&mut self, node: NodeId, target: &Target) {
        if let Some(watch) = self[node].watches.get_mut(target) {
            watch.is_sought = true;
        }
    }

    pub(in crate::world) fn watch(&mut self, node: NodeId, target: Target, is_on: bool) {
        let watches = &mut self[node].watches;
        watches.remove(&target);
        if is_on && watches.len() < MAX_WATCHES {
            watches.insert(target, Watch::default());
        }
    }

    /// What each node watches, but for what is parked, which has no ghost.
    pub fn watched(
        &self,
        entities: &Entities,
        players: &Players,
    ) -> impl Iterator<Item = (NodeId, Vec<Slot>)> {
        let has_ghost =
            |slot: &Slot| !entities.table().row(*slot).parked && *slot != entities.world_slot();
        self.iter().map(move |(node, owner)| {
            let targets = owner.watches.keys();
            let slots = targets.filter_map(|target| players.find(entities, target));
            (node, slots.filter(has_ghost).collect())
        })
    }

    /// The watches of `node` that find something else than it was last told.
    pub fn take_sightings(
        &mut self,
        entities: &Entities,
        players: &Players,
        node: NodeId,
    ) -> Vec<(Target, Sighting)> {
        let watches = self[node].watches.iter_mut().filter(|it| it.1.is_sought);
        let changed = watches.filter_map(|(target, Watch { told, .. })| {
            let slot = players.find(entities, target);
            let record = slot.map(|slot| entities.table().record(slot));
            let player = match target {
                Target::Player(name) => Some(name),
                _ => record.and_then(|record| record.player.as_ref()),
            };
            let sighting = Sighting {
                entity: record.map(|record| record.id),
                online: player.is_some_and(|name| players.is_online(name)),
            };
            (told.replace(sighting) != Some(sighting)).then(|| (target.clone(), sighting))
        });
        changed.collect()
    }
}
