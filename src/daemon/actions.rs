//! What operators do to a running world. Each action but a letter is recorded as an event.
//!
//! A crash undoes an action until it is saved, together with its event.

use bytes::Bytes;

use super::nodes::DrainOrigin;
use super::{Daemon, Fetched};
use crate::model::{EntityId, Target};
use crate::world::{
    EditError, EntityEdit, EventKind, Item, KicksFull, Particulars, PostError, Posted, WorldDump,
    sleep,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    Done,
    NotDraining,
    /// The node is stopping of its own accord.
    NodesOwn,
    NoSuchNode,
}

impl Daemon {
    /// Starts moving everything off a node. Returns whether one of that name is attached.
    pub fn drain(&mut self, name: &str) -> bool {
        let node = self.nodes.named(name);
        node.inspect(|it| (self.nodes).start_drain(&mut self.world, *it, DrainOrigin::Operator))
            .is_some()
    }

    pub fn cancel_drain(&mut self, name: &str) -> Cancellation {
        let Some(node) = self.nodes.named(name) else {
            return Cancellation::NoSuchNode;
        };
        (self.nodes).cancel_drain(&mut self.world, &mut self.mesh, node)
    }

    /// See [`crate::world::World::kick`].
    pub fn kick(&mut self, player: &str, reason: &str) -> Result<bool, KicksFull> {
        let had_session = self.world.kick(player, reason)?;
        self.record_for_player(EventKind::PlayerKicked, player, reason);
        Ok(had_session)
    }

    pub fn erase(&mut self, player: &str) -> Fetched<Result<bool, KicksFull>> {
        sleep::fetch(&mut self.world, &Target::player(player))?;
        let existed = self.world.erase(player);
        Ok(existed.inspect(|_| self.record_for_player(EventKind::PlayerErased, player, "")))
    }

    fn record_for_player(&mut self, kind: EventKind, player: &str, detail: &str) {
        let about = Particulars {
            player: Some(player.into()),
            detail: detail.into(),
            ..Particulars::default()
        };
        self.world.record_action(kind, about);
    }

    /// See [`crate::handoff::Coordinator::edit`].
    pub fn edit(
        &mut self,
        entity: EntityId,
        edit: &EntityEdit,
    ) -> Fetched<Result<WorldDump, EditError>> {
        sleep::fetch(&mut self.world, &entity.into())?;
        let quarantine = &self.world.quarantine;
        let item = (quarantine.item_of(entity)).filter(|_| *edit == EntityEdit::Delete);
        let item = item.map(|id| (id, quarantine.items()[&id].clone()));
        let mut handoffs = self.nodes.coordinate(&mut self.handoffs);
        let outcome = handoffs.edit(&mut self.world, entity, edit);
        if let Some((id, item)) = item.filter(|_| outcome.is_ok()) {
            self.note_resolved(id, Some(item), (EventKind::QuarantineDeleted, "deleted"));
        }
        Ok(outcome)
    }

    /// Lets the game try an item in quarantine again. Returns whether there is one with that ID.
    pub fn release(&mut self, id: u64) -> bool {
        let item = self.world.release(id);
        self.note_resolved(id, item, (EventKind::QuarantineReleased, "released"))
    }

    /// Destroys an entity in quarantine, or sends mail there back.
    pub fn discard(&mut self, id: u64) -> bool {
        let item = self.world.discard(id);
        self.note_resolved(id, item, (EventKind::QuarantineDeleted, "deleted"))
    }

    fn note_resolved(&mut self, id: u64, item: Option<Item>, how: (EventKind, &str)) -> bool {
        let Some(item) = item else { return false };
        self.poison.note_resolved(id, &item, how.1);
        self.world.record_action(how.0, item.particulars(id));
        true
    }

    pub fn post_letter(
        &mut self,
        key: &str,
        to: Target,
        body: Bytes,
    ) -> Fetched<Result<Posted, PostError>> {
        sleep::fetch(&mut self.world, &to)?;
        Ok(self.world.post_letter(key, to, body))
    }
}
