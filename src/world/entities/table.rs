//! The dense table of entities.
//!
//! What a commit or a snapshot touches for each entity each tick is one cache line, its [`Row`].
//! The rest is in its [`Record`], at the same slot. A slot is an entity's for life, while its
//! row and record move about in memory, to lie beside those of its neighbours.

mod addressees;
mod edits;
mod order;
mod prefetch;
mod row;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::stamps::SlotStamps;
use crate::model::{
    Audience, Change, ClassId, EntityId, Epoch, Handle, HandoffReason, NodeId, Spot, Tick, Value,
    Visibility,
};
use crate::world::mailboxes::Mailbox;

pub use addressees::Addressee;
pub use edits::{Edit, Edits};
pub use order::RowIndex;
use row::{NOWHERE, RESTRICTED};
pub use row::{Row, Stamped};

/// An entity's number in the table. A later entity may reuse it, with another generation.
pub type Slot = u32;

/// Rows in one page of a checkpoint.
pub const PAGE: usize = 1024;

/// What mail and checkpoints read comes first, in one cache line.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Record {
    pub id: EntityId,
    pub epoch: Epoch,
    pub player: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    pub visibility: Option<Box<Visibility>>,
    pub(in crate::world) mailbox: Option<Box<Mailbox>>,
    pub(in crate::world) tick: Tick,
    /// Its handle on its owner's link, from the ack on.
    pub handle: Option<Handle>,
    /// The frame in which its owner or parent last changed.
    pub placed: Tick,
    /// The frame after which clients must be sent it whole: its class or its hidden fields
    /// changed, or it left its deterministic course.
    pub reshaped: Tick,
    pub last_owner: NodeId,
    /// Why it has no owner, unless that is the loss of a node.
    pub arrival: Option<HandoffReason>,
    /// Counts its teleports, wrapping.
    pub teleports: u8,
    pub(super) has_timers: bool,
    /// The end of its minimum stay.
    pub stay_until: Tick,
    pub(super) held_until: Tick,
    slot_stamps: Option<Box<SlotStamps>>,
}

#[derive(Debug, Default)]
pub struct Table {
    rows: Vec<Row>,
    records: Vec<Record>,
    /// For each slot, the index of its row and record; and the other way round.
    indices: Vec<u32>,
    slots: Vec<Slot>,
    by_id: FxHashMap<EntityId, Slot>,
    /// The same in order, for searches. It is too slow for the lookups of a tick.
    in_id_order: BTreeMap<EntityId, Slot>,
    free: Vec<Slot>,
    /// For each page of rows, whether it may have changed since the last checkpoint.
    pub(super) unsaved: Vec<bool>,
    pub(super) edits: Edits,
    pub(super) sweep: order::Sweep,
}

impl Table {
    #[inline]
    fn index(&self, slot: Slot) -> usize {
        self.indices[slot as usize] as usize
    }

    /// The index of a slot that is about to change.
    #[inline]
    pub(super) fn edit(&mut self, slot: Slot) -> usize {
        let index = self.index(slot);
        self.unsaved[index / PAGE] = true;
        self.edits.note(slot, Edit::Header);
        index
    }

    /// What is stored of the entity's fields has changed, and not by an update.
    pub(super) fn edit_whole(&mut self, slot: Slot) {
        self.edit(slot);
        self.edits.note(slot, Edit::Whole);
    }

    #[inline]
    pub(super) fn mailbox_mut(&mut self, slot: Slot) -> &mut Option<Box<Mailbox>> {
        let index = self.index(slot);
        self.unsaved[index / PAGE] = true;
        self.edits.note_mail(slot);
        &mut self.records[index].mailbox
    }

    #[inline]
    pub(super) fn mailbox_untracked(&mut self, slot: Slot) -> &mut Option<Box<Mailbox>> {
        let index = self.index(slot);
        &mut self.records[index].mailbox
    }

    #[inline]
    pub fn row(&self, slot: Slot) -> &Row {
        &self.rows[self.index(slot)]
    }

    #[inline]
    pub(super) fn row_mut(&mut self, slot: Slot) -> &mut Row {
        let index = self.edit(slot);
        &mut self.rows[index]
    }

    #[inline]
    pub fn record(&self, slot: Slot) -> &Record {
        &self.records[self.index(slot)]
    }

    #[inline]
    pub(super) fn record_mut(&mut self, slot: Slot) -> &mut Record {
        let index = self.edit(slot);
        &mut self.records[index]
    }

    #[inline]
    pub(in crate::world) fn row_index(&self, slot: Slot) -> RowIndex {
        RowIndex(self.indices[slot as usize])
    }

    /// The caller marks the pages that it changes.
    pub(super) fn rows_mut(&mut self) -> (&mut [Row], &mut [Record]) {
        (&mut self.rows, &mut self.records)
    }

    #[inline]
    pub(super) fn row_at_mut(&mut self, index: RowIndex) -> &mut Row {
        self.unsaved[index.0 as usize / PAGE] = true;
        &mut self.rows[index.0 as usize]
    }

    /// [`Self::row`], for one who keeps a `hint` of where it was. In a large table the map from
    /// slots to rows is read at random, and this mostly spares that.
    #[inline]
    pub fn row_near(&self, slot: Slot, hint: &mut u32) -> &Row {
        if self.slots.get(*hint as usize) != Some(&slot) {
            *hint = self.indices[slot as usize];
        }
        &self.rows[*hint as usize]
    }

    /// The record beside the row that [`Self::row_near`] has just given.
    #[inline]
    pub fn record_near(&self, hint: u32) -> &Record {
        &self.records[hint as usize]
    }

    /// Every row, and the slot of each, by the index that a hint is.
    #[inline]
    pub fn rows(&self) -> (&[Row], &[Slot]) {
        (&self.rows, &self.slots[..self.rows.len()])
    }

    /// The rows and records of a checkpoint's page, free ones too.
    pub(in crate::world) fn page(&self, page: usize) -> (&[Row], &[Record]) {
        let range = page * PAGE..self.span().min((page + 1) * PAGE);
        (&self.rows[range.clone()], &self.records[range])
    }

    #[inline]
    pub fn find(&self, id: EntityId) -> Option<Slot> {
        self.by_id.get(&id).copied()
    }

    /// Those with greater IDs, in that order.
    pub(in crate::world) fn after(&self, id: EntityId) -> impl Iterator<Item = (EntityId, Slot)> {
        let later = (self.in_id_order).range((Bound::Excluded(id), Bound::Unbounded));
        later.map(|(id, slot)| (*id, *slot))
    }

    pub(in crate::world) fn len(&self) -> usize {
        self.by_id.len()
    }

    /// One more than the highest slot.
    pub fn span(&self) -> usize {
        self.rows.len()
    }

    /// The rows and records that are in tiles, in the order of memory.
    pub fn listed(&self) -> impl Iterator<Item = (Spot, &Row, &Record)> {
        let all = self.rows.iter().zip(&self.records);
        let active = all.filter(|(row, _)| row.is_live() && !row.parked);
        active.filter_map(|(row, record)| Some((row.spot()?, row, record)))
    }

    /// In the order of their rows, which changes.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let all = self.slots.iter().zip(&self.rows);
        all.filter_map(|(slot, row)| row.is_live().then_some(*slot))
    }

    pub(super) fn insert(
        &mut self,
        id: EntityId,
        class: ClassId,
        spot: Option<Spot>,
        values: Vec<Value>,
        stamp: Tick,
    ) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.indices.push(self.rows.len() as u32);
            self.slots.push(self.rows.len() as Slot);
            self.rows.push(Row::default());
            self.records.push(Record::default());
            self.unsaved.resize(self.rows.len().div_ceil(PAGE), true);
            self.rows.len() as Slot - 1
        });
        assert_eq!(self.by_id.insert(id, slot), None, "an ID is used once");
        self.in_id_order.insert(id, slot);
        let stamped = |value| Stamped::new(value, stamp);
        *self.row_mut(slot) = Row {
            point: spot.map(|spot| spot.point).unwrap_or_default(),
            space: spot.map_or(NOWHERE, |spot| spot.space),
            generation: self.row(slot).generation + 1,
            class,
            keeps_own_tick: true,
            fields: values.into_iter().map(stamped).collect(),
            ..Row::default()
        };
        self.record_mut(slot).id = id;
        self.edit_whole(slot);
        self.sweep.note_creation();
        self.stamp_placement(slot, stamp);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        let record = std::mem::take(self.record_mut(slot));
        self.by_id.remove(&record.id);
        self.in_id_order.remove(&record.id);
        self.edit_whole(slot);
        let row = self.row_mut(slot);
        let generation = row.generation.wrapping_add(1);
        *row = Row {
            generation,
            ..Row::default()
        };
        // A slot whose generations have run out is retired, so that none ever comes twice.
        if generation != 0 {
            self.free.push(slot);
        }
    }

    pub(super) fn reshape(&mut self, slot: Slot, stamp: Tick) {
        self.record_mut(slot).reshaped = stamp;
        self.row_mut(slot).stamp_detail(stamp);
    }

    /// It is out of its tile meanwhile.
    pub(super) fn teleport(&mut self, slot: Slot, to: Spot, stamp: Tick) {
        let row = self.row_mut(slot);
        row.space = to.space;
        row.move_to(to.point, stamp);
        let record = self.record_mut(slot);
        (record.teleports, record.stay_until) = (record.teleports.wrapping_add(1), Tick(0));
        self.reshape(slot, stamp);
    }

    pub(super) fn set_visibility(&mut self, slot: Slot, new: Option<Box<Visibility>>, stamp: Tick) {
        let open = Visibility::default();
        let old = self.record(slot).visibility.as_deref().unwrap_or(&open);
        if old.audience() != new.as_deref().unwrap_or(&open).audience() {
            self.reshape(slot, stamp);
        }
        let is_restricted = new.as_ref().is_some_and(|it| it.restricted_to.is_some());
        self.row_mut(slot).set_restricted(is_restricted);
        self.record_mut(slot).visibility = new;
    }

    pub(super) fn migrate(&mut self, slot: Slot, class: ClassId, values: Vec<Value>, stamp: Tick) {
        let stamped = |value| Stamped::new(value, stamp);
        let row = self.row_mut(slot);
        (row.class, row.fields) = (class, values.into_iter().map(stamped).collect());
        self.record_mut(slot).slot_stamps = None;
        self.edit_whole(slot);
        self.reshape(slot, stamp);
    }

    pub(super) fn stamp_placement(&mut self, slot: Slot, stamp: Tick) {
        self.record_mut(slot).placed = stamp;
        self.row_mut(slot).stamp_detail(stamp);
    }

    #[inline]
    pub(super) fn set_field(
        &mut self,
        (slot, number): (Slot, usize),
        value: Value,
        audience: Audience,
        stamp: Tick,
    ) {
        let index = self.index(slot);
        self.unsaved[index / PAGE] = true;
        let entity = (&mut self.rows[index], &mut self.records[index]);
        set_field(entity, number, value, audience, stamp);
    }

    /// What brings a field up to date for someone who has it as of the frame `since`, or later.
    pub fn change(&self, slot: Slot, number: usize, since: Tick) -> Change {
        let value = self.row(slot).value(number);
        let stamps = || self.record(slot).slot_stamps.as_ref();
        let patch = (!value.is_scalar()).then(stamps).flatten();
        match patch.and_then(|stamps| stamps.patch(number, value, since)) {
            Some(patch) => Change::Slots(Box::new(patch)),
            None => Change::Whole(value.clone()),
        }
    }
}

#[inline(always)]
pub(super) fn set_field(
    (row, record): (&mut Row, &mut Record),
    number: usize,
    value: Value,
    audience: Audience,
    stamp: Tick,
) {
    if number >= row.fields.len() {
        row.widen(number + 1);
    }
    if audience != Audience::Owner {
        let shown = row.shown();
        row.stamp_detail(stamp);
        if matches!(audience, Audience::Player | Audience::Nodes) {
            row.showing |= stamp.since(shown).min((!RESTRICTED).into()) as u8;
        }
        if !value.is_scalar() {
            let stamps = record.slot_stamps.get_or_insert_default();
            stamps.record(number, &row.fields[number], &value, stamp);
        }
        let field = &mut row.fields[number];
        (field.drift).record(&field.value, &value, stamp.since(field.changed));
    }
    let field = &mut row.fields[number];
    field.changed = stamp;
    std::mem::replace(&mut field.value, value).discard();
}
