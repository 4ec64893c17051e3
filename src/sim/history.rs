//! What must hold from one term of the daemon to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::Predecessor;
use crate::model::EntityId;
use crate::world::{Cut, World};

#[derive(Debug, Default)]
pub struct History {
    /// Every entity so far but the avatars, whose saved join may rightly be taken again.
    seen: BTreeSet<EntityId>,
    /// Those of them that the last restart did not bring back.
    ended: BTreeSet<EntityId>,
}

impl History {
    pub fn watch(&mut self, world: &World) {
        let records = world.table().slots().map(|slot| world.table().record(slot));
        for record in records.filter(|record| record.player.is_none()) {
            assert!(
                !self.ended.contains(&record.id),
                "the ID {} was used again",
                record.id
            );
            self.seen.insert(record.id);
        }
    }

    /// `world` has just been loaded.
    pub fn restarted(&mut self, before: &Predecessor, world: &World) {
        let (after, durable) = (world.cut(), before.durable_tick);
        assert!(
            after.tick.0 >= durable,
            "the world is at {}, but {durable} was saved",
            after.tick
        );
        assert!(
            !before.stopped_cleanly || contents(&before.world) == contents(&after),
            "a clean stop changed the world"
        );
        self.ended.clone_from(&self.seen);
        self.ended.retain(|id| world.table().find(*id).is_none());
    }
}

/// All but who owns what.
fn contents(cut: &Cut) -> BTreeMap<EntityId, impl PartialEq> {
    let contents = cut.entities.iter().map(|entity| {
        let place = (entity.spot, entity.parent, entity.parked);
        let state = (entity.class, cut.values(entity).to_vec(), entity.messages);
        (
            entity.id,
            (
                place,
                state,
                entity.epoch,
                entity.tick,
                entity.player.clone(),
            ),
        )
    });
    contents.collect()
}
