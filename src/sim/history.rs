//! What must hold from one term of the daemon to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::Predecessor;
use crate::model::{EntityId, Mail};
use crate::world::{DumpedEntity, World, WorldDump};

#[derive(Debug, Default)]
pub struct History {
    /// Every entity so far, but for those of joins and proposals, which may rightly be taken again.
    seen: BTreeSet<EntityId>,
    joined: BTreeSet<EntityId>,
    /// Those of them that the last restart did not bring back.
    ended: BTreeSet<EntityId>,
}

impl History {
    pub fn watch(&mut self, world: &World) {
        let joins = world
            .mailboxes
            .waiting(&world.entities, EntityId::WORLD)
            .filter_map(|mail| match mail {
                Mail::Join { avatar, .. } => Some(*avatar),
                _ => None,
            });
        self.joined.extend(joins);
        for record in world.table().slots().map(|slot| world.table().record(slot)) {
            self.joined
                .extend(record.player.as_ref().map(|_| record.id));
            if self.joined.contains(&record.id) || record.id.is_proposed() {
                continue;
            }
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
        let (after, durable) = (world.dump(None), before.durable_tick);
        assert!(
            after.tick.0 >= durable,
            "the world is at {}, but {durable} was saved",
            after.tick
        );
        assert!(
            !before.stopped_cleanly
                || touches_transients(&before.world)
                || contents(&before.world) == contents(&after),
            "a clean stop changed the world"
        );
        let is_same = |saved| touches_transients(saved) || contents(saved) == contents(&after);
        assert!(
            before.saved.as_ref().is_none_or(is_same),
            "the world that opens is not the one that was saved"
        );
        self.ended.clone_from(&self.seen);
        (after.entities.iter()).for_each(|entity| _ = self.ended.remove(&entity.id));
        self.ended.remove(&EntityId::WORLD);
    }
}

fn is_transient(cut: &WorldDump, entity: &DumpedEntity) -> bool {
    entity.player.is_none()
        && cut
            .schema
            .class(entity.class)
            .is_some_and(|it| it.transient)
}

/// Whether the end of its transient entities changes others: by a bounce, or by letting one off.
fn touches_transients(cut: &WorldDump) -> bool {
    let mut transients = cut.entities.iter().filter(|it| is_transient(cut, it));
    transients.any(|it| it.messages > 0 || cut.entities.iter().any(|e| e.parent == Some(it.id)))
}

/// All that is stored, but for who owns what.
fn contents(cut: &WorldDump) -> BTreeMap<EntityId, impl PartialEq> {
    let stored = cut.entities.iter().filter(|it| !is_transient(cut, it));
    let contents = stored.map(|entity| {
        let place = (entity.spot, entity.parent, entity.parked, entity.sleeping);
        let state = (entity.class, cut.values(entity).to_vec(), entity.messages);
        (
            entity.id,
            (
                place,
                state,
                entity.epoch,
                entity.tick,
                entity.player.clone(),
                entity.key.clone(),
            ),
        )
    });
    contents.collect()
}
