//! Writes the world's changes into the next record.
//!
//! Changes to entities are written in the order in which they happen, behind the node that made
//! them. Everything else is written when the record is cut, so mail that comes and goes within one
//! frame is never written.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;

use super::RecordWriter;
use crate::model::{Change, EntityId, Handle, Point, Tick, Value};
use crate::wire::{Update, UpdateWriter, fields_in, put_change, put_value};
use crate::world::entities::{Edit, RowIndex};
use crate::world::persistence::entity_pages::put_row;
use crate::world::persistence::{
    CLOSED_LINKS, GAME, HEAD, Pages, QUARANTINE, RECEIPTS, SCHEMA, SPACES,
};
use crate::world::{Entities, Slot, World};

/// It does nothing until the first record is cut.
#[derive(Debug, Default)]
pub struct Recorder {
    record: Option<RecordWriter>,
    /// The small pages, and the erased avatars, as the journal has them.
    pages: Pages,
    erased: BTreeSet<EntityId>,
}

/// Has the record's bytes while a commit's updates are applied.
pub struct UpdateLog {
    writer: UpdateWriter,
    start: usize,
    has_transients: bool,
}

impl Recorder {
    /// Names the commit that causes the changes from now on, or with `None` the daemon.
    pub fn set_author(&mut self, entities: &mut Entities, author: Option<(&str, Tick)>) {
        if let Some(record) = &mut self.record {
            put_edits(record, entities);
            record.put_author(author);
        }
    }

    /// Nothing else may be recorded until [`Self::end_updates`].
    pub fn begin_updates(&mut self, entities: &mut Entities) -> Option<UpdateLog> {
        let record = self.record.as_mut()?;
        put_edits(record, entities);
        Some(UpdateLog {
            start: record.begin_updates(),
            writer: UpdateWriter::appending(std::mem::take(&mut record.0)),
            has_transients: entities.schema().classes().iter().any(|it| it.transient),
        })
    }

    pub fn end_updates(&mut self, log: Option<UpdateLog>) {
        if let Some((record, log)) = self.record.as_mut().zip(log) {
            record.0 = log.writer.into_vec();
            record.end_updates(log.start);
        }
    }

    pub fn cut(&mut self, world: &mut World) -> Bytes {
        world.persistence.ids.ask();
        let mut record = self.record.take().unwrap_or_default();
        world.entities.edits().start();
        put_edits(&mut record, &mut world.entities);
        put_mailboxes(&mut record, &mut world.entities);
        record.put_entries(RECEIPTS, world.mailboxes.receipts());
        world.players.log(&mut record);
        self.put_small_pages(world, &mut record);
        // A record may wait long for a slow disk, and so has no room to spare.
        let effects = Bytes::copy_from_slice(&record.0);
        record.0.clear();
        record.0.shrink_to(4 * effects.len().max(1 << 20));
        self.record = Some(record);
        effects
    }

    /// The cells are left out, as a new term deals them anew.
    fn put_small_pages(&mut self, world: &mut World, record: &mut RecordWriter) {
        let mut keys = vec![HEAD, QUARANTINE];
        if world.owners.take_changed() {
            keys.extend([SCHEMA, GAME, CLOSED_LINKS]);
        }
        let (erased, logged) = (world.players.erased(), &mut self.erased);
        if world.regions.take_changed() || erased != logged {
            logged.clone_from(erased);
            keys.push(SPACES);
        }
        for key in keys {
            let Some(page) = world.small_page(key) else {
                continue;
            };
            let before = self.pages.insert(key, page.clone());
            // The quarantine's page may be large, and is the same buffer until it changes.
            if !before.is_some_and(|before| before.as_ptr() == page.as_ptr() || before == page) {
                record.put_page(key, &page);
            }
        }
    }
}

impl UpdateLog {
    /// Call it before the update is applied, and in the order of the rows.
    #[inline(always)]
    pub fn put(
        &mut self,
        entities: &Entities,
        (slot, index): (Slot, RowIndex),
        step: Point,
        (fields, values): (u64, &[Value]),
    ) {
        if self.has_transients && entities.is_transient(slot) {
            return;
        }
        let handle = Handle(index.0);
        let out = self.writer.put(Update {
            handle,
            step,
            fields,
        });
        for (number, value) in fields_in(fields).zip(values) {
            if value.is_scalar() {
                put_value(out, value);
            } else {
                let old = entities.table().row_at(index).value(number);
                put_change(out, &Change::between(old, value));
            }
        }
    }
}

fn put_edits(record: &mut RecordWriter, entities: &mut Entities) {
    (entities.edits().take_swaps()).for_each(|rows| record.put_swap(rows));
    for (slot, edit) in entities.edits().take_edited() {
        put_entity(record, entities, slot, edit);
    }
}

fn put_entity(record: &mut RecordWriter, entities: &mut Entities, slot: Slot, mut edit: Edit) {
    // A transient entity's row changes its kind with its mailbox.
    if edit == Edit::Whole || entities.is_transient(slot) {
        entities.take_logged_mail(slot);
        edit = Edit::Whole;
    }
    let table = entities.table();
    let out = record.begin_row(table.row_index(slot).0, edit == Edit::Whole);
    put_row(entities, (table.row(slot), table.record(slot)), edit, out);
}

fn put_mailboxes(record: &mut RecordWriter, entities: &mut Entities) {
    let slots = entities.edits().take_mailboxes();
    entities.table().prefetch_rows(slots.iter().copied());
    entities.table().prefetch_mail(slots.iter().copied());
    for slot in slots {
        if entities.is_transient(slot) {
            put_entity(record, entities, slot, Edit::Whole);
        } else if entities.table().row(slot).is_live() {
            let (kept, table) = (entities.take_logged_mail(slot), entities.table());
            let (mailbox, empty) = (table.record(slot).mailbox.as_ref(), VecDeque::new());
            let waiting = mailbox.map_or(&empty, |mailbox| mailbox.waiting());
            record.put_mail(table.row_index(slot).0, kept, waiting);
        }
    }
}
