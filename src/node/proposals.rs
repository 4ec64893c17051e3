//! Judging a change that a client proposes, and making it true.

use bytes::Bytes;

use super::commit::wire_size;
use super::entity_mut::check_size;
use super::{Error, Proposal, Step};
use crate::model::limits::short_reason;
use crate::model::{Class, EntityError, EntityId, Place, Simulated, Value, value_mut};

impl Step<'_> {
    /// The entity as it would be if the proposal were accepted, or `None` if it is not a `C`.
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
            *value_mut(&mut values, *number) = value.clone();
        }
        Ok(values)
    }

    /// Makes a proposal true as of this tick, and returns its entity. If that fails, nothing
    /// changes and the proposal counts as rejected.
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
        self.answer(proposal.key, Err(short_reason(reason)))
    }
}
