//! Every change to an entity. Each keeps the table, the tiles, the keys and the counts in step.

use std::sync::Arc;

use super::{Entities, Slot};
use crate::model::{
    AttachError, ClassId, EntityId, Epoch, Focus, Handle, HandoffReason, NodeId, Spot, Tick, Timer,
    Value, Visibility,
};

impl Entities {
    /// It has no owner, and is at the current tick.
    pub(in crate::world) fn create(
        &mut self,
        id: EntityId,
        class: ClassId,
        spot: Option<Spot>,
        values: Vec<Value>,
    ) -> Slot {
        let slot = self.table.insert(id, class, spot, values, self.stamp());
        self.table.record_mut(slot).tick = self.tick;
        self.note_class(class);
        self.list(slot);
        slot
    }

    /// Removes an entity that has no owner and no attachments. Returns whose avatar it was.
    pub(in crate::world) fn remove(&mut self, slot: Slot) -> Option<Arc<str>> {
        match self.table.row(slot).parked {
            true => self.parked -= 1,
            false => self.unlist(slot),
        }
        self.set_timers(slot, Vec::new());
        let record = self.table.record_mut(slot);
        let player = record.player.take();
        if let Some(key) = &record.key {
            self.keys.remove(key);
        }
        self.table.remove(slot);
        player
    }

    /// Returns false, and changes nothing, if the key is taken.
    pub(in crate::world) fn give_key(&mut self, slot: Slot, key: Arc<str>) -> bool {
        let is_free = !self.keys.contains_key(&key);
        if is_free {
            self.keys.insert(key.clone(), self.id(slot));
            self.table.record_mut(slot).key = Some(key);
        }
        is_free
    }

    /// Gives a new entity to the node that spawned it.
    pub(in crate::world) fn give_to_spawner(&mut self, slot: Slot, node: NodeId) {
        self.set_owner(slot, Some(node));
        let record = self.table.record_mut(slot);
        (record.epoch, record.last_owner) = (Epoch(1), node);
    }

    pub(in crate::world) fn award(&mut self, slot: Slot, node: NodeId, stay_until: Tick) {
        let (row, stamp) = (self.table.row(slot), self.stamp());
        assert_eq!(row.owner(), None, "an entity has one owner");
        // Its steps on two nodes could add up to more than the displacement of one frame.
        if let Some(spot) = row.spot().filter(|_| row.changed == stamp) {
            self.motion.mark_discontinuity(spot, stamp);
        }
        self.set_owner(slot, Some(node));
        self.table.stamp_placement(slot, stamp);
        let record = self.table.record_mut(slot);
        record.epoch.0 += 1;
        (record.last_owner, record.arrival, record.stay_until) = (node, None, stay_until);
    }

    /// Its owner has acknowledged it under that handle, and steps it from now on.
    pub(in crate::world) fn set_handle(&mut self, slot: Slot, handle: Handle) {
        self.table.record_mut(slot).handle = Some(handle);
        self.follow_owners_tick(slot);
    }

    /// Returns its owner and its handle there, if it had both.
    pub(in crate::world) fn disown(&mut self, slot: Slot) -> Option<(NodeId, Handle)> {
        self.keep_own_tick(slot, self.tick_of(slot));
        let owner = self.table.row(slot).owner();
        self.set_owner(slot, None);
        let record = self.table.record_mut(slot);
        record.held_until = Tick::default();
        owner.zip(record.handle.take())
    }

    /// It stays at `tick`, whatever its owner commits.
    pub(in crate::world) fn keep_own_tick(&mut self, slot: Slot, tick: Tick) {
        self.table.row_mut(slot).keeps_own_tick = true;
        self.table.record_mut(slot).tick = tick;
    }

    pub(in crate::world) fn follow_owners_tick(&mut self, slot: Slot) {
        self.table.row_mut(slot).keeps_own_tick = false;
    }

    pub(in crate::world) fn set_epoch(&mut self, slot: Slot, epoch: Epoch) {
        self.table.record_mut(slot).epoch = epoch;
    }

    pub(in crate::world) fn set_arrival(&mut self, slot: Slot, reason: HandoffReason) {
        self.table.record_mut(slot).arrival = Some(reason);
    }

    /// Keeps a group on its node until `until`, if it was not held longer already.
    pub fn extend_hold(&mut self, entity: EntityId, until: Tick) {
        if let Some(slot) = self.table.find(entity) {
            self.set_hold(slot, until.max(self.table.record(slot).held_until));
        }
    }

    pub(in crate::world) fn set_hold(&mut self, slot: Slot, until: Tick) {
        self.table.record_mut(slot).held_until = until;
    }

    pub(in crate::world) fn set_timers(&mut self, slot: Slot, timers: Vec<Timer>) {
        let record = self.table.record_mut(slot);
        match std::mem::replace(&mut record.has_timers, !timers.is_empty()) {
            _ if record.has_timers => drop(self.timers.insert(record.id, timers)),
            true => drop(self.timers.remove(&record.id)),
            false => {}
        }
    }

    /// For an entity that is new in this frame, and so is sent whole anyway.
    pub(in crate::world) fn set_first_player(&mut self, slot: Slot, player: Option<Arc<str>>) {
        self.table.record_mut(slot).player = player;
        // An avatar is stored even if its class is transient.
        self.table.edit_whole(slot);
    }

    pub(in crate::world) fn change_player(&mut self, slot: Slot, player: Option<Arc<str>>) {
        self.set_first_player(slot, player);
        self.resend(slot);
        self.resave_riders(slot);
    }

    /// Takes an entity that has no owner out of its tile.
    pub(in crate::world) fn park(&mut self, slot: Slot) {
        assert_eq!(self.table.row(slot).owner(), None);
        self.unlist(slot);
        self.table.row_mut(slot).parked = true;
        self.parked += 1;
    }

    /// Returns false, and does nothing, unless it is parked. It keeps its tick.
    pub(in crate::world) fn unpark(&mut self, slot: Slot, arrival: HandoffReason) -> bool {
        let was_parked = std::mem::take(&mut self.table.row_mut(slot).parked);
        if was_parked {
            self.parked -= 1;
            self.set_arrival(slot, arrival);
            self.list(slot);
        }
        was_parked
    }

    /// Moves an entity with no interpolation. Clients and nodes are sent it whole.
    pub(in crate::world) fn teleport(&mut self, slot: Slot, to: Spot) {
        let is_listed = !self.table.row(slot).parked;
        if is_listed {
            self.unlist(slot);
        }
        self.table.teleport(slot, to, self.stamp());
        if is_listed {
            self.list(slot);
        }
    }

    /// Puts `top` at `to`, and all that it carries at the same distance from it as before.
    pub(in crate::world) fn teleport_group(&mut self, top: EntityId, to: Spot) {
        let Some(from) = self
            .table
            .find(top)
            .and_then(|it| self.table.row(it).spot())
        else {
            return;
        };
        let step = to.point.wrapping_sub(from.point);
        for slot in Vec::from_iter(self.group(top)) {
            let Some(spot) = self.table.row(slot).spot() else {
                continue;
            };
            let point = self.rules.grid.bounds.shift(spot.point, step);
            self.teleport(slot, Spot { point, ..to });
            let visibility = self.table.record_mut(slot).visibility.as_deref_mut();
            if let Some(Focus::Fixed(area)) = visibility.and_then(|it| it.focus.as_mut()) {
                *area = area.shifted(step);
            }
        }
    }

    /// For a change that is no commit's. Each value must fit the field of its number.
    pub(in crate::world) fn set_fields(&mut self, slot: Slot, fields: &[(usize, Value)]) {
        let (specs, stamp) = (self.schema.fields(self.table.row(slot).class), self.stamp());
        for (number, value) in fields {
            let audience = specs[*number].audience;
            (self.table).set_field((slot, *number), value.clone(), audience, stamp);
        }
        self.table.edit_whole(slot);
        // A client that steps the entity itself is sent nothing less.
        self.resend(slot);
    }

    pub(in crate::world) fn migrate(&mut self, slot: Slot, class: ClassId, values: Vec<Value>) {
        let row = self.table.row(slot);
        if let Some(spot) = row.spot() {
            self.occupancy.count(row.class, spot, false);
            self.occupancy.count(class, spot, true);
        }
        self.table.migrate(slot, class, values, self.stamp());
        self.note_class(class);
        self.resave_riders(slot);
    }

    /// Has clients sent the entity whole.
    pub(in crate::world) fn resend(&mut self, slot: Slot) {
        self.table.reshape(slot, self.stamp());
    }

    pub(in crate::world) fn set_visibility(&mut self, slot: Slot, new: Option<Box<Visibility>>) {
        self.table.set_visibility(slot, new, self.stamp());
    }

    /// Returns the parent before. Once the change is to stay, call [`Self::restamp_parent`].
    pub(in crate::world) fn set_parent(
        &mut self,
        child: EntityId,
        parent: Option<EntityId>,
    ) -> Result<Option<EntityId>, AttachError> {
        self.attachments.set_parent(child, parent)
    }

    pub(in crate::world) fn restamp_parent(&mut self, slot: Slot) {
        self.table.row_mut(slot).attached = self.attachments.parent(self.id(slot)).is_some();
        self.table.stamp_placement(slot, self.stamp());
        self.resave_riders(slot);
    }

    pub(in crate::world) fn detach(&mut self, slot: Slot) {
        let record = self.table.record_mut(slot);
        if let Some(visibility) = &mut record.visibility {
            visibility.drives = false;
        }
        self.attachments.detach(record.id);
        self.restamp_parent(slot);
    }

    /// Takes an entity that is about to be removed off its parent, and its children off it.
    pub(in crate::world) fn detach_from_all(&mut self, slot: Slot) {
        let id = self.id(slot);
        self.attachments.detach(id);
        for child in self.attachments.children(id).to_vec() {
            self.detach(self.table.find(child).expect("a child exists"));
        }
    }

    /// What an entity carries is stored with its nearest ancestor that is not transient. Call this
    /// when the entity gets another parent, or may have become transient or ceased to be.
    fn resave_riders(&mut self, slot: Slot) {
        for rider in self.group(self.id(slot)).skip(1).collect::<Vec<_>>() {
            self.table.edit(rider);
        }
    }
}
