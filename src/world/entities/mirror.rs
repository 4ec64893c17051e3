//! An extra gateway's copy of the entities that its clients see.
//!
//! They have no owners or mail. An entity that goes out of sight stays a while, parked, so that a
//! view which still holds it tells its client that it left, and not that it was destroyed.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::{Entities, Slot};
use crate::model::limits::MAX_ENTITIES;
use crate::model::{Audience, EntityId, Handle, NodeId, Rules, Schema, Tick};
use crate::wire::mirror::{Changes, Pace, Placement, Whole};
use crate::wire::{Malformed, UpdateReader, fields_in};

/// Longer than a client that acknowledges nothing keeps its link.
const LINGER_SECONDS: u64 = 15;

#[derive(Debug)]
pub struct Mirror {
    entities: Entities,
    handles: Vec<Option<(Slot, Pace)>>,
    /// When each parked one went out of sight.
    parked: FxHashMap<Slot, Tick>,
    /// The same in order, with some that have come back since.
    departures: VecDeque<(Tick, Slot)>,
    /// Made once all the frame's old attachments are undone, so that no loop is ever seen.
    parents: Vec<(EntityId, EntityId)>,
    /// Each entity's teleports in earlier terms, if it had any. A daemon counts from 0 in each
    /// term, and a client takes any change of the count for a teleport.
    earlier_teleports: FxHashMap<Slot, u8>,
}

impl Mirror {
    pub fn new(rules: Rules, tile_side: i32) -> Self {
        Self {
            entities: Entities::new(rules, tile_side, Tick::default()),
            handles: Vec::new(),
            parked: FxHashMap::default(),
            departures: VecDeque::new(),
            parents: Vec::new(),
            earlier_teleports: FxHashMap::default(),
        }
    }

    pub fn entities(&self) -> &Entities {
        &self.entities
    }

    /// Those in sight.
    pub fn in_sight(&self) -> usize {
        self.entities.table.len() - self.parked.len()
    }

    pub fn set_schema(&mut self, schema: Schema) {
        self.entities.schema = schema;
    }

    /// Parks every entity, for a new feed that sends them whole under handles of its own. Each
    /// then comes back in its slot, so views go on holding it.
    pub fn begin_feed(&mut self) {
        for (slot, _) in std::mem::take(&mut self.handles).into_iter().flatten() {
            self.take_out(slot);
            self.park(slot);
        }
    }

    /// The next frame is of another term than the last.
    pub fn begin_term(&mut self) {
        let table = &self.entities.table;
        let counts = table.slots().map(|it| (it, table.record(it).teleports));
        self.earlier_teleports = counts.filter(|(_, count)| *count != 0).collect();
    }

    /// Makes the mirror that of `frame`. After an error it is of no more use.
    pub fn publish(
        &mut self,
        frame: Tick,
        parts: impl Iterator<Item = Changes>,
        owners: &BTreeMap<NodeId, Tick>,
    ) -> Result<(), Malformed> {
        if frame <= self.entities.published {
            return Err(Malformed);
        }
        (self.entities.published, self.entities.tick) = (Tick(frame.0 - 1), frame);
        for changes in parts {
            self.apply(changes)?;
        }
        for (child, parent) in self.parents.drain(..) {
            let attached = self.entities.attachments.set_parent(child, Some(parent));
            attached.map_err(|_| Malformed)?;
        }
        for &(slot, pace) in self.handles.iter().flatten() {
            self.entities.table.record_mut(slot).tick = match pace {
                Pace::With(node) => *owners.get(&node).ok_or(Malformed)?,
                Pace::At(tick) => tick,
            };
        }
        self.forget_departed(frame);
        // No node watches its tiles.
        self.entities.stale_tiles = Default::default();
        self.entities.publish();
        Ok(())
    }

    fn apply(&mut self, changes: Changes) -> Result<(), Malformed> {
        for handle in changes.left {
            let slot = self.unbind(handle)?;
            self.park(slot);
        }
        for handle in changes.destroyed {
            let slot = self.unbind(handle)?;
            self.remove(slot);
        }
        self.update(&changes.updates)?;
        for (handle, placement) in changes.placed {
            let slot = self.entity(handle)?.0;
            self.place(slot, placement);
        }
        for (handle, pace) in changes.paces {
            self.entity(handle)?.1 = pace;
        }
        let mut whole = changes.whole.into_iter();
        whole.try_for_each(|(handle, whole)| self.replace(handle, whole))
    }

    #[inline]
    fn entity(&mut self, handle: Handle) -> Result<&mut (Slot, Pace), Malformed> {
        let entity = self.handles.get_mut(handle.index());
        entity.and_then(Option::as_mut).ok_or(Malformed)
    }

    fn unbind(&mut self, handle: Handle) -> Result<Slot, Malformed> {
        let slot = self.entity(handle)?.0;
        self.handles[handle.index()] = None;
        self.take_out(slot);
        Ok(slot)
    }

    /// Takes an entity out of its tile, and off its parent.
    fn take_out(&mut self, slot: Slot) {
        self.entities.unlist(slot);
        let id = self.entities.table.record(slot).id;
        self.entities.attachments.detach(id);
    }

    fn park(&mut self, slot: Slot) {
        self.entities.table.row_mut(slot).parked = true;
        self.parked.insert(slot, self.entities.tick);
        self.departures.push_back((self.entities.tick, slot));
    }

    fn remove(&mut self, slot: Slot) {
        self.earlier_teleports.remove(&slot);
        self.entities.table.remove(slot);
    }

    fn update(&mut self, updates: &[u8]) -> Result<(), Malformed> {
        let (mut reader, stamp) = (UpdateReader::new(updates), self.entities.stamp());
        let mut longest = 0;
        while let Some(update) = reader.read()? {
            let slot = self.entity(update.handle)?.0;
            if update.step != Default::default() {
                self.entities.table.row(slot).spot().ok_or(Malformed)?;
                longest = longest.max(self.entities.step(slot, update.step));
            }
            for number in fields_in(update.fields) {
                let table = &mut self.entities.table;
                let value = reader.cursor.change()?.apply(table.row(slot).value(number));
                // The audience matters here only in that it is not the owner's alone.
                let value = value.ok_or(Malformed)?;
                table.set_field((slot, number), value, Audience::Everyone, stamp);
            }
        }
        self.entities
            .motion
            .add_displacement(NodeId::default(), longest);
        Ok(())
    }

    fn place(&mut self, slot: Slot, placement: Placement) {
        let (stamp, table) = (self.entities.stamp(), &mut self.entities.table);
        let id = table.record(slot).id;
        // A new term names no node until it has awarded the entity, and that is no change of owner.
        if placement.last_owner != NodeId::default() {
            table.record_mut(slot).last_owner = placement.last_owner;
        }
        table.row_mut(slot).attached = placement.parent.is_some();
        table.stamp_placement(slot, stamp);
        self.entities.attachments.detach(id);
        self.parents
            .extend(placement.parent.map(|parent| (id, parent)));
    }

    fn replace(&mut self, handle: Handle, whole: Whole) -> Result<(), Malformed> {
        if handle.index() > self.handles.len().min(MAX_ENTITIES) {
            return Err(Malformed);
        }
        self.handles
            .resize(self.handles.len().max(handle.index() + 1), None);
        let bound = self.handles[handle.index()].map(|entity| entity.0);
        let (known, entities) = (self.entities.table.find(whole.id), &mut self.entities);
        let stamp = entities.stamp();
        let slot = match known {
            None if bound.is_none() => {
                entities.create(whole.id, whole.class, whole.spot, whole.state.0)
            }
            Some(slot)
                if bound == known || (bound.is_none() && entities.table.row(slot).parked) =>
            {
                if self.parked.remove(&slot).is_none() {
                    entities.unlist(slot);
                }
                entities.table.row_mut(slot).parked = false;
                if let Some(spot) = whole.spot {
                    entities.table.teleport(slot, spot, stamp);
                }
                entities
                    .table
                    .migrate(slot, whole.class, whole.state.0, stamp);
                entities.list(slot);
                slot
            }
            _ => return Err(Malformed),
        };
        entities.table.set_visibility(slot, whole.visibility, stamp);
        let earlier = self.earlier_teleports.get(&slot).copied().unwrap_or(0);
        entities.table.record_mut(slot).teleports = whole.teleports.wrapping_add(earlier);
        self.handles[handle.index()] = Some((slot, whole.pace));
        self.place(slot, whole.placement);
        Ok(())
    }

    fn forget_departed(&mut self, frame: Tick) {
        let linger = LINGER_SECONDS * u64::from(self.entities.rules.tick_hz);
        let is_old = |(since, _): &mut (Tick, Slot)| frame.since(*since) > linger;
        while let Some((since, slot)) = self.departures.pop_front_if(is_old) {
            if self.parked.get(&slot) == Some(&since) {
                self.parked.remove(&slot);
                self.remove(slot);
            }
        }
    }
}
