//! Writes the world's changes into the next record.
//!
//! Changes to entities are written in the order in which they happen, behind the node that made
//! them. Everything else is written when the record is cut, so mail that comes and goes within one
//! frame is never written.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;

use super::RecordWriter;
use crate::model::{Change, EntityId, Tick, Value};
use crate::pool::Pool;
use crate::wire::{Update, UpdateWriter, fields_in, put_change, put_value};
use crate::world::entities::Edit;
use crate::world::mailboxes::{Mailbox, PREFETCHED_MAILBOXES};
use crate::world::persistence::entity_pages::put_row;
use crate::world::persistence::{
    CLOSED_LINKS, DEFERRED, EVENTS, GAME, HEAD, Pages, QUARANTINE, RECEIPTS, SCHEMA, SPACES,
    SQUARES,
};
use crate::world::{Entities, Row, Slot, World};

/// It does nothing until the first record is cut.
#[derive(Debug, Default)]
pub struct Recorder {
    record: Option<RecordWriter>,
    /// The small pages, and the erased avatars, as the journal has them.
    pages: Pages,
    erased: BTreeSet<EntityId>,
}

/// The least changed mailboxes for a thread.
const GRAIN: usize = 1000;

/// The updates that one thread has applied, for the record.
#[derive(Debug, Default)]
pub struct UpdateLog(UpdateWriter);

impl Recorder {
    /// Names the commit that causes the changes from now on, or with `None` the daemon.
    pub fn set_author(&mut self, entities: &mut Entities, author: Option<(&str, Tick)>) {
        if let Some(record) = &mut self.record {
            put_edits(record, entities);
            record.put_author(author);
        }
    }

    /// Call it before an entity enters the archive, or leaves it.
    pub fn note_archived(&mut self, entity: EntityId, is_entering: bool) {
        (self.record.iter_mut()).for_each(|record| record.put_archived(entity, is_entering));
    }

    /// Returns whether updates are to be logged. Nothing else may be recorded until
    /// [`Self::end_updates`].
    pub fn begin_updates(&mut self, entities: &mut Entities) -> bool {
        let record = self.record.as_mut();
        record.map(|record| put_edits(record, entities)).is_some()
    }

    /// Empties the logs, which are in the order of their rows.
    pub fn end_updates<'a>(&mut self, logs: impl Iterator<Item = &'a mut UpdateLog>) {
        if let Some(record) = &mut self.record {
            let start = record.begin_updates();
            let mut writer = UpdateWriter::appending(std::mem::take(&mut record.0));
            logs.for_each(|log| writer.append(&mut log.0));
            record.0 = writer.into_vec();
            record.end_updates(start);
        }
    }

    pub fn cut(&mut self, world: &mut World) -> Bytes {
        world.persistence.ids.ask();
        let mut record = self.record.take().unwrap_or_default();
        world.entities.edits().start();
        put_edits(&mut record, &mut world.entities);
        put_mailboxes(&mut record, &mut world.entities, &world.pool);
        record.put_entries(RECEIPTS, world.mailboxes.receipts());
        record.put_entries(DEFERRED, world.mailboxes.deferred.stored());
        record.put_entries(SQUARES, &mut world.sleep.tally.squares);
        record.put_entries(EVENTS, world.events.stored());
        (world.sleep.archive.take_changed_pages()).for_each(|it| record.put_page(it.0, &it.1));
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
    /// Call it before the update is applied, and in the order of the rows, which are its handles.
    #[inline(always)]
    pub fn put(&mut self, row: &Row, update: Update, values: &[Value]) {
        let out = self.0.put(update);
        for (number, value) in fields_in(update.fields).zip(values) {
            if value.is_scalar() {
                put_value(out, value);
            } else {
                put_change(out, &Change::between(row.value(number), value));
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

fn put_entity(record: &mut RecordWriter, entities: &Entities, slot: Slot, mut edit: Edit) {
    let table = entities.table();
    // A transient entity's row changes its kind with its mailbox.
    if edit == Edit::Whole || entities.is_transient(slot) {
        let mailbox = table.record(slot).mailbox.as_deref();
        mailbox.map(Mailbox::note_logged);
        edit = Edit::Whole;
    }
    let out = record.begin_row(table.row_index(slot).0, edit == Edit::Whole);
    put_row(entities, (table.row(slot), table.record(slot)), edit, out);
}

fn put_mailboxes(record: &mut RecordWriter, entities: &mut Entities, pool: &Pool) {
    let mut slots = entities.edits().take_mailboxes();
    let (entities, table) = (&*entities, entities.table());
    let parts = pool.map_runs(&mut slots, GRAIN, |slots| {
        let mut part = RecordWriter(Vec::with_capacity(16 * slots.len()));
        for slots in slots.chunks(PREFETCHED_MAILBOXES) {
            table.prefetch_rows(slots.iter().copied());
            table.prefetch_mail(slots.iter().copied());
            (slots.iter()).for_each(|slot| put_mailbox(&mut part, entities, *slot));
        }
        part
    });
    (parts.iter()).for_each(|part| record.0.extend_from_slice(&part.0));
}

fn put_mailbox(record: &mut RecordWriter, entities: &Entities, slot: Slot) {
    let table = entities.table();
    if entities.is_transient(slot) {
        put_entity(record, entities, slot, Edit::Whole);
    } else if table.row(slot).is_live() {
        let (mailbox, empty) = (table.record(slot).mailbox.as_deref(), VecDeque::new());
        let (kept, waiting) = mailbox.map_or((0, &empty), |it| (it.note_logged(), it.waiting()));
        record.put_mail(table.row_index(slot).0, kept, waiting);
    }
}
