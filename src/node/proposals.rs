//! Judging a change that a client proposes, and making it true.

use bytes::Bytes;

use super::commit::wire_size;
use super::entity_mut::check_size;
use super::{Error, Proposal, Step};
use crate::model::limits::short_reason;
use crate::model::{Class, EntityError, EntityId, Place, Position, Simulated, Value, value_mut};

impl Step<'_> {
    /// The fields that the entity would have if the proposal were accepted, or `None` if it is not
    /// a `C`. A client can propose any field that it sees, its own `Player` fields too.
    pub fn proposed<C: Class>(&self, proposal: &Proposal) -> Option<C> {
        self.holdings
            .catalog
            .read(proposal.class, &self.merged(proposal).ok()?)
    }

    /// The names of the fields that a proposal would set, to refuse all but those that may be.
    pub fn proposed_fields<'s>(&'s self, proposal: &'s Proposal) -> impl Iterator<Item = &'s str> {
        let specs = self.holdings.catalog.schema().fields(proposal.class);
        let numbers = proposal.fields.iter().map(|field| field.0);
        numbers.filter_map(|number| Some(specs.get(number)?.name.as_str()))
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

    /// Sets all the fields of a proposal as of this tick, and returns its entity. If that fails,
    /// nothing changes and the proposal counts as rejected.
    ///
    /// The entity goes to `position`: pass [`Proposal::position`] once you have checked it. With
    /// `None` it stays where it is, and a new one is made where the proposer's avatar is.
    pub fn accept_proposal(
        &mut self,
        proposal: Proposal,
        position: Option<Position>,
    ) -> Result<EntityId, Error> {
        if !self.holdings.draft.open_commands.contains(&proposal.key) {
            return Err(Error::Stale);
        }
        let (values, entity) = (self.merged(&proposal)?, proposal.entity);
        if proposal.is_new {
            let known = self.holdings.catalog.is_declared(proposal.class);
            known.then_some(()).ok_or(EntityError::WrongClass)?;
            let near = self.entity(proposal.avatar).map(|avatar| avatar.place());
            let at = near.map_or(Place::NOWHERE, |near| {
                near.at(position.unwrap_or(near.position()))
            });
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
            position.map_or(Ok(()), |position| entity.set_position(position))?;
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
