//! The timers of the entities that this node owns.

use std::collections::BTreeSet;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::{Error, Event, NodeState, Step};
use crate::model::limits::{MAX_NAME_BYTES, MAX_TIMER_BYTES, MAX_TIMERS};
use crate::model::{EntityId, Handle, Tick, Timer};

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// Each list is in the order of firing, and none is empty.
    by_entity: FxHashMap<EntityId, Vec<Timer>>,
    /// The first of each list.
    queue: BTreeSet<(Tick, EntityId)>,
}

impl Timers {
    pub fn of(&self, entity: EntityId) -> &[Timer] {
        self.by_entity.get(&entity).map_or(&[], Vec::as_slice)
    }

    pub fn take(&mut self, entity: EntityId) -> Vec<Timer> {
        let timers = self.by_entity.remove(&entity).unwrap_or_default();
        (timers.first()).inspect(|first| _ = self.queue.remove(&(first.at, entity)));
        timers
    }

    /// The entity must have none.
    pub fn put(&mut self, entity: EntityId, timers: Vec<Timer>) {
        if let Some(first) = timers.first() {
            self.queue.insert((first.at, entity));
            self.by_entity.insert(entity, timers);
        }
    }
}

impl Step<'_> {
    /// Has an owned entity get an [`Event::Timer`] at the tick `at`, or in the next step if that
    /// has passed. It replaces the entity's timer of the same name.
    ///
    /// The timer goes wherever the entity goes, wakes it if it sleeps, and fires exactly once. That
    /// of a parked avatar fires when its player is back.
    pub fn set_timer(
        &mut self,
        entity: EntityId,
        name: &str,
        at: Tick,
        body: &[u8],
    ) -> Result<(), Error> {
        let node_state = &mut *self.node_state;
        let (handle, name) = (node_state.owned(entity)?, super::name(name)?);
        let others = node_state.timers.of(entity).iter();
        if body.len() > MAX_TIMER_BYTES {
            return Err(Error::TimerTooLarge);
        } else if others.filter(|other| other.name != name).count() >= MAX_TIMERS {
            return Err(Error::Limit("timers: an entity may have 32"));
        }
        let (at, body) = (at.max(node_state.tick + 1), Bytes::copy_from_slice(body));
        (node_state.draft).reserve(MAX_NAME_BYTES + 16 + body.len())?;
        node_state.change_timers(handle, |timers| {
            timers.retain(|other| other.name != name);
            let place = timers.partition_point(|other| other.at <= at);
            timers.insert(place, Timer { name, at, body });
        })
    }

    /// Returns whether an owned entity had a timer of that name. If so, it never fires.
    pub fn cancel_timer(&mut self, entity: EntityId, name: &str) -> Result<bool, Error> {
        if self.timer(entity, name)?.is_none() {
            return Ok(false);
        }
        let handle = self.node_state.owned(entity)?;
        let remove = |timers: &mut Vec<Timer>| timers.retain(|timer| *timer.name != *name);
        self.node_state.change_timers(handle, remove).map(|()| true)
    }

    /// The tick at which an owned entity's timer of that name fires, if it has one.
    pub fn timer(&self, entity: EntityId, name: &str) -> Result<Option<Tick>, Error> {
        self.node_state.owned(entity)?;
        let mut timers = self.node_state.timers.of(entity).iter();
        Ok(timers.find(|it| *it.name == *name).map(|it| it.at))
    }
}

impl NodeState {
    fn change_timers<T>(
        &mut self,
        handle: Handle,
        change: impl FnOnce(&mut Vec<Timer>) -> T,
    ) -> Result<T, Error> {
        let entity = self.table.row(handle).id;
        // The commit carries all of the entity's timers.
        if !self.draft.timers.contains(&handle) {
            let sizes = self.timers.of(entity).iter();
            (self.draft).reserve(sizes.map(|it| it.name.len() + 16 + it.body.len()).sum())?;
            self.draft.timers.insert(handle);
        }
        let mut timers = self.timers.take(entity);
        let outcome = change(&mut timers);
        self.timers.put(entity, timers);
        Ok(outcome)
    }

    /// Removes the earliest timer that is due. If the commit is full, it waits for the next step.
    pub(super) fn fire_timer(&mut self) -> Option<(EntityId, Event)> {
        let due = self.timers.queue.iter().take_while(|it| it.0 <= self.tick);
        let mut owners = due.filter_map(|it| self.table.owned(it.1));
        let handle = owners.find(|handle| !self.table.row(*handle).own.is_waiting)?;
        let first = self.change_timers(handle, |timers| timers.remove(0));
        let (entity, Timer { name, body, .. }) = (self.table.row(handle).id, first.ok()?);
        Some((entity, Event::Timer { entity, name, body }))
    }
}
