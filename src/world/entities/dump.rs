//! A copy of the entities at one instant, which another thread can read at leisure.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Entities, Slot};
use crate::model::{ClassId, EntityId, Epoch, Grid, NodeId, Schema, Spot, Tick, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct WorldDump {
    pub tick: Tick,
    pub grid: Grid,
    pub schema: Schema,
    pub entities: Vec<DumpedEntity>,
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
    /// From entities, bounced ones and those in quarantine included.
    pub messages: u32,
    values: Range<u32>,
}

impl WorldDump {
    /// In the schema's order. Fields that were added to the class later may be missing.
    pub fn values(&self, entity: &DumpedEntity) -> &[Value] {
        &self.values[entity.values.start as usize..entity.values.end as usize]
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
    pub(in crate::world) fn dump(&self, only: Option<EntityId>) -> WorldDump {
        match only {
            None => self.dump_slots(self.table.slots(), self.count()),
            Some(entity) => self.dump_slots(self.table.find(entity).into_iter(), 1),
        }
    }

    fn dump_slots(&self, slots: impl Iterator<Item = Slot>, count: usize) -> WorldDump {
        let mut entities = Vec::with_capacity(count);
        let mut values = Vec::with_capacity(4 * count);
        for slot in slots {
            let (row, record) = (self.table.row(slot), self.table.record(slot));
            if record.id == EntityId::WORLD {
                continue;
            }
            let first = values.len() as u32;
            values.extend(row.fields.iter().map(|field| field.value.clone()));
            entities.push(DumpedEntity {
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
                messages: record
                    .mailbox
                    .as_ref()
                    .map_or(0, |mailbox| mailbox.messages() as u32),
                values: first..values.len() as u32,
            });
        }
        WorldDump {
            tick: self.tick,
            grid: self.rules.grid,
            schema: self.schema.clone(),
            entities,
            values,
        }
    }
}
