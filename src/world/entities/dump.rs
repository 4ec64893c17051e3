//! A copy of the entities at one instant, which another thread can read at leisure.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Entities, Slot};
use crate::model::{ClassId, EntityId, Epoch, Grid, NodeId, Schema, Spot, Tick, Value};
use crate::world::persistence::Stored;

#[derive(Clone, Debug, PartialEq)]
pub struct WorldDump {
    pub tick: Tick,
    pub grid: Grid,
    pub schema: Schema,
    pub entities: Vec<DumpedEntity>,
    /// Messages whose targets and senders are both gone, and that are no dead letters yet.
    pub undeliverable: usize,
    /// Every entity's, end to end, so that taking a dump allocates twice and not for each one.
    values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DumpedEntity {
    pub id: EntityId,
    pub class: ClassId,
    pub spot: Option<Spot>,
    pub parent: Option<EntityId>,
    pub owner: Option<NodeId>,
    pub epoch: Epoch,
    pub tick: Tick,
    pub player: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    /// No node simulates it: its player is away, or it is in quarantine.
    pub parked: bool,
    pub quarantined: bool,
    /// No node simulates it, as nothing needs it.
    pub sleeping: bool,
    /// From entities, bounced ones and those in quarantine included.
    pub messages: u32,
    values: Range<u32>,
}

impl DumpedEntity {
    /// Whether it has an owner, or waits for one.
    pub fn is_simulated(&self) -> bool {
        !self.parked && !self.sleeping
    }
}

impl WorldDump {
    /// In the schema's order. Fields that were added to the class later may be missing.
    pub fn values(&self, entity: &DumpedEntity) -> &[Value] {
        &self.values[entity.values.start as usize..entity.values.end as usize]
    }

    /// Of the same instant, with no entities.
    pub(in crate::world) fn emptied(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            entities: Vec::new(),
            values: Vec::new(),
            ..*self
        }
    }

    /// Adds an entity that is not in the table.
    pub(in crate::world) fn add(&mut self, stored: Stored, sleeping: bool) {
        let (first, tick) = (
            self.values.len() as u32,
            stored.own_tick().unwrap_or(self.tick),
        );
        self.values.extend(stored.values);
        self.entities.push(DumpedEntity {
            id: stored.id,
            class: stored.class,
            spot: stored.spot,
            parent: stored.ties.parent,
            owner: None,
            epoch: stored.epoch,
            tick,
            player: stored.ties.player,
            key: stored.ties.key,
            parked: stored.parked,
            quarantined: false,
            sleeping,
            messages: stored.mail.iter().filter(|it| it.is_message()).count() as u32,
            values: first..self.values.len() as u32,
        });
    }

    pub(in crate::world) fn append(&mut self, other: &Self) {
        let first = self.values.len() as u32;
        self.values.extend_from_slice(&other.values);
        self.entities
            .extend(other.entities.iter().map(|entity| DumpedEntity {
                values: first + entity.values.start..first + entity.values.end,
                ..entity.clone()
            }));
    }

    /// `readers` has the entity of each message that is in quarantine.
    pub(in crate::world) fn note_quarantine(
        &mut self,
        entities: impl Iterator<Item = EntityId>,
        readers: impl Iterator<Item = EntityId>,
    ) {
        let mut noted = FxHashMap::<_, (bool, u32)>::default();
        entities.for_each(|id| noted.entry(id).or_default().0 = true);
        readers.for_each(|id| noted.entry(id).or_default().1 += 1);
        if noted.is_empty() {
            return;
        }
        for entity in &mut self.entities {
            let (quarantined, messages) = noted.get(&entity.id).copied().unwrap_or_default();
            (entity.quarantined, entity.messages) = (quarantined, entity.messages + messages);
        }
    }
}

impl Entities {
    /// Its values begin at `first` in a dump.
    pub fn describe(&self, slot: Slot, first: u32) -> DumpedEntity {
        let (row, record) = (self.table.row(slot), self.table.record(slot));
        let messages = record.mailbox.as_ref().map(|mailbox| mailbox.messages());
        DumpedEntity {
            id: record.id,
            class: row.class,
            spot: row.spot(),
            parent: self.parent(slot),
            owner: row.owner(),
            epoch: record.epoch,
            tick: self.tick_of(slot),
            player: record.player.clone(),
            key: record.key.clone(),
            parked: row.parked,
            quarantined: false,
            sleeping: false,
            messages: messages.unwrap_or(0) as u32,
            values: first..first + row.fields.len() as u32,
        }
    }

    pub(in crate::world) fn dump(
        &self,
        slots: impl Iterator<Item = Slot>,
        count: usize,
    ) -> WorldDump {
        let mut entities = Vec::with_capacity(count);
        let mut values = Vec::with_capacity(4 * count);
        for slot in slots.filter(|slot| self.id(*slot) != EntityId::WORLD) {
            entities.push(self.describe(slot, values.len() as u32));
            let fields = self.table.row(slot).fields.iter();
            values.extend(fields.map(|field| field.value.clone()));
        }
        WorldDump {
            tick: self.tick,
            grid: self.rules.grid,
            schema: self.schema.clone(),
            entities,
            undeliverable: 0,
            values,
        }
    }
}
