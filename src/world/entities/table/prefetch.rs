//! Prefetching the table's rows, records and mail.

use super::{Slot, Table};
use crate::model::{EntityId, prefetch, prefetch_at};

impl Table {
    /// The slots of those that exist. In so short a loop the misses overlap.
    pub(in crate::world) fn find_all(&self, ids: Vec<EntityId>) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(ids.len());
        for id in ids {
            if let Some(slot) = self.find(id) {
                slots.push(slot);
            }
        }
        slots
    }

    /// Asks for what [`Self::row_near`] will read.
    #[inline(always)]
    pub fn prefetch_near(&self, hint: u32) {
        prefetch_at(self.rows.as_ptr().wrapping_add(hint as usize));
        prefetch_at(self.slots.as_ptr().wrapping_add(hint as usize));
    }

    /// Asks for the record and the first fields of a row that has been read.
    #[inline(always)]
    pub fn prefetch_details(&self, hint: u32) {
        if let Some(row) = self.rows.get(hint as usize) {
            prefetch(&self.records[hint as usize]);
            prefetch(&row.fields[..row.fields.len().min(8)]);
        }
    }

    pub fn prefetch_rows(&self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| prefetch(self.row(slot)));
    }

    /// Asks for the first half of each record.
    pub fn prefetch_records(&self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| prefetch(&self.record(slot).id));
    }

    /// Asks for those, their mailboxes, and the first letter in each.
    pub(in crate::world) fn prefetch_mail(&self, slots: impl Iterator<Item = Slot> + Clone) {
        self.prefetch_records(slots.clone());
        let mailboxes = slots.filter_map(|slot| self.record(slot).mailbox.as_deref());
        mailboxes.clone().for_each(prefetch);
        let letters = mailboxes.filter_map(|mailbox| mailbox.waiting().front());
        letters.for_each(prefetch);
    }
}
