//! What the bindings to other languages need, beside the API that a Rust game has.

use super::suspects::Next;
use super::{CommitId, Entity, EntityMut, Error, Options, Proposal, Step, TransferId};
use crate::model::{DynamicClass, DynamicState, EntityError, EntityId, Position, Tick, Value};

#[doc(hidden)]
impl Options {
    #[must_use]
    pub fn dynamic_class(mut self, class: &DynamicClass) -> Self {
        self.declare(class.spec().clone());
        self
    }

    #[must_use]
    pub fn dynamic_deterministic(
        mut self,
        class: &DynamicClass,
        step: impl Fn(&mut EntityMut<'_>) -> Result<(), EntityError> + Send + Sync + 'static,
    ) -> Self {
        self.declare(class.spec().clone()).deterministic = true;
        self.hooks.add_step(class.key(), step);
        self
    }

    /// `migrate` gets an entity and its fields of `old`. If it gives `None`, the entity keeps its
    /// version.
    #[must_use]
    pub fn dynamic_migration(
        mut self,
        (old, new): (&DynamicClass, &DynamicClass),
        migrate: impl Fn(EntityId, Vec<Value>) -> Option<DynamicState> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.add_migration(old.key(), migrate);
        self.dynamic_class(old).dynamic_class(new)
    }
}

#[doc(hidden)]
impl Entity<'_> {
    pub fn is_dynamic(&self, class: &DynamicClass) -> bool {
        self.node_state
            .catalog
            .is_keyed(self.row.class, class.key())
    }

    /// In the order of declaration, or `None` if it is of another class.
    pub fn read_dynamic(&self, class: &DynamicClass) -> Option<Vec<Value>> {
        let catalog = &self.node_state.catalog;
        catalog.declared(self.row.class, &self.row.values, class.key())
    }
}

#[doc(hidden)]
impl Step<'_> {
    /// Blames an entity for a failure from now on, as [`Self::next_due`] does, for a game that goes
    /// through its entities in an order of its own. `None`, or one that is not owned, blames none.
    pub fn work_on(&mut self, id: Option<EntityId>) {
        match id.and_then(|id| self.node_state.owned(id).ok()) {
            Some(handle) => self.node_state.hand_over_row(handle, self.outlet),
            None => self.node_state.hand_over(None, Next::Unknown, self.outlet),
        }
    }

    pub fn proposed_dynamic(
        &self,
        proposal: &Proposal,
        class: &DynamicClass,
    ) -> Option<Vec<Value>> {
        let (catalog, values) = (
            &self.node_state.catalog,
            self.merged(proposal, &proposal.fields).ok()?,
        );
        catalog.declared(proposal.class, &values, class.key())
    }

    pub fn accept_dynamic(
        &mut self,
        proposal: &Proposal,
        class: &DynamicClass,
        fields: &[&str],
        position: Option<Position>,
    ) -> Result<EntityId, Error> {
        self.accept_fields(proposal, class.key(), fields, position)
    }
}

#[doc(hidden)]
impl TransferId {
    /// Never 0.
    pub fn number(self) -> u64 {
        self.0
    }
}

#[doc(hidden)]
impl CommitId {
    pub fn numbers(self) -> [u64; 2] {
        [self.link, self.tick.0]
    }

    pub fn from_numbers([link, tick]: [u64; 2]) -> Self {
        let tick = Tick(tick);
        Self { link, tick }
    }
}
