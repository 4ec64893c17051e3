//! The entities as they were last committed, and the world's ticks.
//!
//! This is all that building a snapshot reads, so a gateway holds one too. Every change is stamped
//! with the frame that will publish it.

mod changes;
mod drift;
mod dump;
mod mirror;
mod motion;
mod occupancy;
mod row_range;
mod stamps;
mod table;
mod tiles;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mailboxes::Mailbox;
use crate::model::{Attachments, EntityId, NodeId, Rules, Schema, SpaceId, Tick, Tiles, Timer};
use crate::wire::mirror::Pace;

pub use dump::{DumpedEntity, WorldDump};
pub use mirror::Mirror;
pub use occupancy::{Chunk, Occupancy};
pub(super) use row_range::RowRange;
pub(super) use table::{Addressee, Edit, Edits, PAGE, RowIndex};
pub use table::{Record, Row, Slot, Table};
pub use tiles::UnsettledTile;

use motion::MotionBounds;
use tiles::{Stale, TileOwners};

#[derive(Debug)]
pub struct Entities {
    rules: Rules,
    schema: Schema,
    table: Table,
    tiles: Tiles<TileOwners>,
    stale_tiles: Stale,
    motion: MotionBounds,
    occupancy: Occupancy,
    /// The entities that have no position, the world's own mailbox among them.
    globals: BTreeSet<Slot>,
    attachments: Attachments,
    /// No two entities have one key.
    keys: BTreeMap<Arc<str>, EntityId>,
    /// Few entities have any, and a record has no room for them.
    timers: FxHashMap<EntityId, Vec<Timer>>,
    /// By node ID.
    nodes: Vec<NodeTally>,
    parked: usize,
    tick: Tick,
    published: Tick,
}

#[derive(Clone, Copy, Debug, Default)]
struct NodeTally {
    /// That of its last commit.
    tick: Tick,
    entities: usize,
}

/// Many threads may build snapshots from one frame.
const _: fn(&Entities) -> &dyn Sync = |entities| entities;

#[inline]
fn is_transient(schema: &Schema, row: &Row, record: &Record) -> bool {
    let class = schema.class(row.class);
    class.is_some_and(|class| class.transient) && record.player.is_none()
}

impl Entities {
    pub(super) fn new(rules: Rules, tile_side: i32, tick: Tick) -> Self {
        let tiles = Tiles::new(tile_side.max(rules.ghost_radius));
        Self {
            rules,
            schema: Schema::default(),
            table: Table::default(),
            motion: MotionBounds::new(tiles.side()),
            tiles,
            stale_tiles: Stale::default(),
            occupancy: Occupancy::default(),
            globals: BTreeSet::new(),
            attachments: Attachments::default(),
            keys: BTreeMap::new(),
            timers: FxHashMap::default(),
            nodes: Vec::new(),
            parked: 0,
            tick,
            published: tick,
        }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn tiles(&self) -> &Tiles<TileOwners> {
        &self.tiles
    }

    pub fn motion(&self) -> &MotionBounds {
        &self.motion
    }

    pub fn attachments(&self) -> &Attachments {
        &self.attachments
    }

    pub fn globals(&self) -> impl Iterator<Item = Slot> {
        self.globals.iter().copied()
    }

    /// The tick that nodes are stepping.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The last frame.
    pub fn published(&self) -> Tick {
        self.published
    }

    /// What a change is stamped with now. It is above every frame that has been published.
    pub(super) fn stamp(&self) -> Tick {
        self.published + 1
    }

    /// Whether work that runs once in so many seconds is due, if it was last asked at `before`.
    pub fn is_due(&self, seconds: u64, before: Tick) -> bool {
        let period = seconds * u64::from(self.rules.tick_hz);
        // A late daemon passes several ticks at once, and may never be at a multiple.
        self.tick.0 / period != before.0 / period
    }

    /// Those in memory, parked ones included, and the world's own mailbox not.
    pub fn count(&self) -> usize {
        self.table.len() - 1
    }

    pub fn parked(&self) -> usize {
        self.parked
    }

    /// How many an attached node owns.
    pub fn owned_by(&self, node: NodeId) -> usize {
        self.nodes[usize::from(node.0)].entities
    }

    /// Those that any node owns.
    pub fn owned(&self) -> usize {
        self.nodes.iter().map(|node| node.entities).sum()
    }

    /// Those that wait for an owner.
    pub fn unowned(&self) -> usize {
        self.count() - self.parked() - self.owned()
    }

    /// The tick of an attached node's last commit.
    #[inline]
    pub fn node_tick(&self, node: NodeId) -> Tick {
        self.nodes[usize::from(node.0)].tick
    }

    /// The last tick that an entity was stepped to.
    #[inline]
    pub fn tick_of(&self, slot: Slot) -> Tick {
        self.tick_of_row(self.table.row(slot), slot)
    }

    /// [`Self::tick_of`], for a caller that already has the row.
    #[inline(always)]
    pub fn tick_of_row(&self, row: &Row, slot: Slot) -> Tick {
        match row.pacer() {
            Some(node) => self.node_tick(node),
            None => self.table.record(slot).tick,
        }
    }

    /// The same for one who has the record too.
    #[inline]
    pub fn tick_with(&self, row: &Row, record: &Record) -> Tick {
        row.pacer()
            .map_or_else(|| record.tick, |node| self.node_tick(node))
    }

    /// How an entity's tick advances, as a gateway's mirror is told.
    #[inline]
    pub fn pace_of(&self, slot: Slot) -> Pace {
        let pacer = self.table.row(slot).pacer();
        pacer.map_or_else(|| Pace::At(self.tick_of(slot)), Pace::With)
    }

    #[inline]
    pub fn id(&self, slot: Slot) -> EntityId {
        self.table.record(slot).id
    }

    pub fn with_key(&self, key: &str) -> Option<EntityId> {
        self.keys.get(key).copied()
    }

    pub fn owner_of(&self, entity: EntityId) -> Option<NodeId> {
        self.table.row(self.table.find(entity)?).owner()
    }

    pub fn player_of(&self, avatar: EntityId) -> Option<Arc<str>> {
        self.table.record(self.table.find(avatar)?).player.clone()
    }

    pub fn space_of(&self, entity: EntityId) -> Option<SpaceId> {
        Some(self.table.row(self.table.find(entity)?).spot()?.space)
    }

    /// An entity and all that it carries, each after its parent.
    pub fn group(&self, top: EntityId) -> impl Iterator<Item = Slot> {
        let members = self.attachments.group(top).into_iter();
        members.filter_map(|member| self.table.find(member))
    }

    pub fn parent(&self, slot: Slot) -> Option<EntityId> {
        let is_attached = self.table.row(slot).attached;
        is_attached.then(|| self.attachments.parent(self.id(slot)))?
    }

    /// What an avatar drives.
    pub fn vehicle(&self, avatar: Slot) -> Option<EntityId> {
        let record = self.table.record(avatar);
        let drives = record.visibility.as_ref().is_some_and(|v| v.drives);
        drives.then(|| self.attachments.parent(record.id))?
    }

    /// In the order of firing.
    #[inline]
    pub fn timers(&self, record: &Record) -> &[Timer] {
        match record.has_timers {
            true => &self.timers[&record.id],
            false => &[],
        }
    }

    pub fn is_held(&self, root: EntityId) -> bool {
        let mut members = self.group(root);
        members.any(|slot| self.table.record(slot).held_until > self.tick)
    }

    /// Whether an entity is left out of checkpoints. An avatar never is.
    #[inline]
    pub fn is_transient(&self, slot: Slot) -> bool {
        self.is_transient_row(self.table.row(slot), self.table.record(slot))
    }

    #[inline]
    pub(super) fn is_transient_row(&self, row: &Row, record: &Record) -> bool {
        is_transient(&self.schema, row, record)
    }

    /// The slot of the world's own mailbox.
    pub(super) fn world_slot(&self) -> Slot {
        let slot = self.table.find(EntityId::WORLD);
        slot.expect("it is never despawned")
    }

    /// A mailbox lies in its entity's record, so that both are in one page of a checkpoint.
    #[inline]
    pub(super) fn mailbox_mut(&mut self, slot: Slot) -> &mut Option<Box<Mailbox>> {
        self.table.mailbox_mut(slot)
    }

    pub(super) fn edits(&mut self) -> &mut Edits {
        &mut self.table.edits
    }

    /// The same, for a change to nothing that is stored.
    #[inline]
    pub(super) fn mailbox_untracked(&mut self, slot: Slot) -> &mut Option<Box<Mailbox>> {
        self.table.mailbox_untracked(slot)
    }

    /// The numbers of the table's pages that changed since the last call, or of all of them.
    pub(super) fn take_unsaved_pages(&mut self, all: bool) -> Vec<usize> {
        let pages = self.table.unsaved.iter_mut().enumerate();
        let taken = pages.filter_map(|(page, flag)| (std::mem::take(flag) || all).then_some(page));
        taken.collect()
    }

    /// Returns the tick before.
    pub(super) fn begin_tick(&mut self, tick: Tick) -> Tick {
        assert!(tick > self.tick, "the clock only goes forward");
        std::mem::replace(&mut self.tick, tick)
    }

    pub(super) fn publish(&mut self) {
        self.published = self.tick;
        self.motion.publish();
    }

    pub(super) fn set_schema(&mut self, schema: Schema) {
        let mut classes = self.schema.classes().iter().zip(schema.classes());
        if classes.any(|(old, new)| old.transient != new.transient) {
            for slot in Vec::from_iter(self.table.slots()) {
                self.table.edit_whole(slot);
            }
        }
        self.schema = schema;
    }

    /// Every entity of `node` that does not keep its own tick is now at `tick`.
    pub(super) fn set_node_tick(&mut self, node: NodeId, tick: Tick) {
        let index = usize::from(node.0);
        let len = self.nodes.len().max(index + 1);
        self.nodes.resize(len, NodeTally::default());
        self.nodes[index].tick = tick;
    }

    #[cfg(test)]
    pub(super) fn edit_for_tests(&mut self, slot: Slot, edit: fn(&mut Row, &mut Record)) {
        let mut record = std::mem::take(self.table.record_mut(slot));
        edit(self.table.row_mut(slot), &mut record);
        *self.table.record_mut(slot) = record;
    }
}
