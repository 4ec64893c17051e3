//! Making and destroying entities, avatars among them.

use super::commit::wire_size;
use super::entity::check_size;
use super::table::{Own, Role};
use super::{Error, Holdings, Join, Step};
use crate::model::limits::{MAX_HANDLES, MAX_SPAWNS, short_reason};
use crate::model::{Class, ClassId, EntityId, Epoch, Position, SpaceId, Spot, StateError, Value};
use crate::wire::{State, mesh};

impl Step<'_> {
    /// Makes an entity anywhere in the world. It starts on this node, at this tick.
    pub fn spawn<C: Class>(&mut self, state: &C, position: Position) -> Result<EntityId, Error> {
        self.create(self.fresh(state)?, Some(position), None)
    }

    /// Makes an entity that has no position, such as a guild or the weather.
    pub fn spawn_global<C: Class>(&mut self, state: &C) -> Result<EntityId, Error> {
        self.create(self.fresh(state)?, None, None)
    }

    /// Answers a first join with the player's avatar.
    pub fn admit<C: Class>(
        &mut self,
        join: Join,
        state: &C,
        at: Position,
    ) -> Result<EntityId, Error> {
        if !self.holdings.draft.open_joins.contains(&join.avatar) {
            return Err(Error::Stale);
        }
        let avatar = self.create(
            self.fresh(state)?,
            Some(at),
            Some((join.avatar, Some(join.player))),
        )?;
        self.holdings.draft.open_joins.remove(&avatar);
        Ok(avatar)
    }

    /// Turns a first join away. The player is shown `reason`.
    pub fn refuse(&mut self, join: Join, reason: &str) -> Result<(), Error> {
        let draft = &mut self.holdings.draft;
        if !draft.open_joins.remove(&join.avatar) {
            return Err(Error::Stale);
        }
        draft
            .commit
            .refused_joins
            .push((join.avatar, short_reason(reason)));
        Ok(())
    }

    fn fresh<C: Class>(&self, state: &C) -> Result<(ClassId, Vec<Value>), StateError> {
        let class = self.holdings.catalog.id_of::<C>()?;
        Ok((class, self.holdings.catalog.written(class, &[], state)?))
    }

    /// `named` is the ID that a join or a proposal gives it, with the player of a join.
    pub(super) fn create(
        &mut self,
        (class, values): (ClassId, Vec<Value>),
        position: Option<Position>,
        named: Option<(EntityId, Option<String>)>,
    ) -> Result<EntityId, Error> {
        let Holdings {
            rules,
            table,
            draft,
            ids,
            tick,
            ..
        } = &mut *self.holdings;
        check_size(values.iter())?;
        let point = position.map(|at| rules.grid.point(at).ok_or(StateError::NotFinite));
        let spot = point.transpose()?.map(|point| Spot {
            space: SpaceId::WORLD,
            point,
        });
        // Half of the handles are kept for awards and ghosts.
        if draft.spawned.len() == MAX_SPAWNS || table.len() >= MAX_HANDLES / 2 {
            return Err(Error::Limit("spawns"));
        }
        draft.reserve(64 + values.iter().map(wire_size).sum::<usize>())?;
        let (id, player) = match named {
            Some((id, player)) => (id, player.map(Into::into)),
            None => {
                ids.retain(|range| !range.is_empty());
                let id = ids.front_mut().and_then(Iterator::next);
                (EntityId(id.ok_or(Error::Limit("spawns"))?), None)
            }
        };
        let entity = mesh::Entity {
            id,
            class,
            spot,
            parent: None,
            player,
            state: State(values),
        };
        let own = Own {
            epoch: Epoch(1),
            tick: *tick,
            is_new: true,
            ..Own::default()
        };
        draft.spawned.push(table.put(entity, Role::Owned, own));
        Ok(id)
    }

    /// Destroys an entity. Its unread messages bounce, and what it carried stays where it is.
    pub fn despawn(&mut self, id: EntityId) -> Result<(), Error> {
        let holdings = &mut *self.holdings;
        let handle = holdings.owned(id)?;
        for member in holdings
            .attachments
            .children(id)
            .to_vec()
            .into_iter()
            .chain([id])
        {
            holdings.set_parent(member, None)?;
        }
        holdings.table.hide(handle);
        holdings.table.row_mut(handle).role = Role::Despawned;
        holdings.draft.commit.despawns.push(handle);
        Ok(())
    }
}
