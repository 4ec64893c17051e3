//! What a game can do about its players: events, what they see, and their proposals.

use bytes::Bytes;

use super::commit::wire_size;
use super::entity::check_size;
use super::{EntityMut, Error, Proposal, Step};
use crate::model::limits::{MAX_BODY_BYTES, MAX_RELEVANT};
use crate::model::{
    Class, EntityError, EntityId, Field, Focus, Place, Position, Rect, Simulated, Value, Visibility,
};
use crate::wire::mesh::Recipients;

impl super::Holdings {
    pub(super) fn event(&mut self, recipients: Recipients, body: &[u8]) -> Result<(), Error> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::BodyTooLarge);
        }
        self.draft.reserve(80 + body.len())?;
        self.draft
            .commit
            .events
            .push((recipients, Bytes::copy_from_slice(body)));
        Ok(())
    }
}

impl EntityMut<'_> {
    /// Sends a reliable event to every client that has this entity in view.
    pub fn notify_viewers(&mut self, body: &[u8]) -> Result<(), Error> {
        self.holdings.event(Recipients::Viewers(self.handle), body)
    }

    /// Hides a field of this one entity from all players but its own, or shows it again.
    pub fn hide<T>(&mut self, field: Field<T>, hidden: bool) -> Result<(), Error> {
        let class = self.holdings.table.row(self.handle).class;
        let bit = 1
            << self
                .holdings
                .catalog
                .number(class, field)
                .ok_or(EntityError::WrongClass)?;
        self.decide(|visibility| {
            visibility.hidden = visibility.hidden & !bit | if hidden { bit } else { 0 }
        })
    }

    /// Keeps entities in the view of this avatar's player wherever they are: a party, or a global.
    /// It replaces the list before.
    pub fn set_relevant(&mut self, entities: &[EntityId]) -> Result<(), Error> {
        if entities.len() > MAX_RELEVANT {
            return Err(Error::Limit("relevant entities"));
        }
        self.decide(|visibility| visibility.relevant = entities.to_vec())
    }

    /// Has this avatar's player see `radius` around it, whatever their client asks for.
    pub fn focus_around(&mut self, radius: f64) -> Result<(), Error> {
        let focus = Focus::Around(self.holdings.rules.grid.steps(radius));
        self.decide(|visibility| visibility.focus = Some(focus))
    }

    /// Has this avatar's player see the box between two corners, however far away it is.
    pub fn focus_between(&mut self, min: Position, max: Position) -> Result<(), Error> {
        let focus = Focus::Fixed(Rect::between(&self.holdings.rules.grid, min, max));
        self.decide(|visibility| visibility.focus = Some(focus))
    }

    /// Leaves the focus to the client again.
    pub fn clear_focus(&mut self) -> Result<(), Error> {
        self.decide(|visibility| visibility.focus = None)
    }

    /// Sends this avatar's player at most `hz` frames a second; with 0, all of them.
    pub fn set_rate(&mut self, hz: u32) -> Result<(), Error> {
        self.decide(|visibility| visibility.rate = hz)
    }

    pub(super) fn decide(&mut self, change: impl FnOnce(&mut Visibility)) -> Result<(), Error> {
        let row = self.holdings.table.row_mut(self.handle);
        let before = row.visibility.as_deref().cloned().unwrap_or_default();
        let mut visibility = before.clone();
        change(&mut visibility);
        if visibility != before {
            self.holdings
                .draft
                .reserve(192 + 10 * visibility.relevant.len())?;
            self.holdings.draft.visibility.insert(self.handle);
            row.visibility = Some(Box::new(visibility));
        }
        Ok(())
    }
}

impl Step<'_> {
    /// Sends a reliable event to the player of an avatar, on whichever node that is. It waits
    /// for a player who is away, and is dropped if they have no session.
    pub fn notify(&mut self, avatar: EntityId, body: &[u8]) -> Result<(), Error> {
        self.holdings.event(Recipients::Player(avatar), body)
    }

    /// The entity as it would be if the proposal were approved, or `None` if it is not a `C`.
    pub fn proposed<C: Class>(&self, proposal: &Proposal) -> Option<C> {
        self.holdings
            .catalog
            .read(proposal.class, &self.merged(proposal).ok()?)
    }

    pub(super) fn merged(&self, proposal: &Proposal) -> Result<Vec<Value>, Error> {
        let mut values = Vec::new();
        if !proposal.is_new {
            let row = self
                .holdings
                .table
                .row(self.holdings.owned(proposal.entity)?);
            (row.class == proposal.class)
                .then_some(())
                .ok_or(EntityError::WrongClass)?;
            values = row.values.to_vec();
        }
        for (number, value) in &proposal.fields {
            values.resize(values.len().max(number + 1), Value::Unset);
            values[*number] = value.clone();
        }
        Ok(values)
    }

    /// Makes a proposal true as of this tick, and returns its entity. If that fails, nothing
    /// changes and the proposal counts as declined.
    pub fn accept_proposal(&mut self, proposal: Proposal) -> Result<EntityId, Error> {
        if !self.holdings.draft.open_commands.contains(&proposal.key) {
            return Err(Error::Stale);
        }
        let (values, entity) = (self.merged(&proposal)?, proposal.entity);
        if proposal.is_new {
            let known = self.holdings.catalog.is_declared(proposal.class);
            known.then_some(()).ok_or(EntityError::WrongClass)?;
            let near = self.entity(proposal.avatar).map(|avatar| avatar.place());
            let at = near
                .zip(proposal.position)
                .map_or(Place::NOWHERE, |(near, at)| near.at(at));
            self.create((proposal.class, values), at, Some((entity, None)))?;
        } else {
            check_size(values.iter())?;
            self.holdings.draft.reserve(
                proposal
                    .fields
                    .iter()
                    .map(|field| wire_size(&field.1))
                    .sum(),
            )?;
            let mut entity = self.entity_mut(entity)?;
            proposal
                .position
                .map_or(Ok(()), |position| entity.set_position(position))?;
            proposal
                .fields
                .into_iter()
                .for_each(|(number, value)| entity.store(number, value));
        }
        self.answer(proposal.key, Ok(Bytes::new())).map(|()| entity)
    }

    /// Turns a proposal down. The client is told `reason`, and rolls back.
    pub fn reject_proposal(&mut self, proposal: Proposal, reason: &str) -> Result<(), Error> {
        self.answer(
            proposal.key,
            Err(crate::model::limits::short_reason(reason)),
        )
    }
}
