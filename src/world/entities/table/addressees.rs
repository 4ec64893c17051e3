//! Lends out the records of many entities at once, for several threads to change their mailboxes.

use super::{PAGE, Record, Row, RowIndex, Slot};
use crate::world::Entities;

/// An entity, with the items that are for it.
pub struct Addressee<'a, T> {
    pub row: &'a Row,
    pub record: &'a mut Record,
    pub items: &'a mut [(RowIndex, T)],
}

impl Entities {
    /// Sorts items by their entities' rows, and notes that those mailboxes change. The items of one
    /// entity keep their order.
    pub(in crate::world) fn by_row<T>(
        &mut self,
        items: impl Iterator<Item = (Slot, T)>,
    ) -> Vec<(RowIndex, T)> {
        let table = &mut self.table;
        let mut items = Vec::from_iter(items.map(|(slot, item)| {
            table.edits.note_mail(slot);
            (table.row_index(slot), item)
        }));
        (items.iter()).for_each(|(index, _)| table.unsaved[index.0 as usize / PAGE] = true);
        items.sort_by_key(|(index, _)| index.0);
        items
    }

    /// `items` are from [`Self::by_row`]. Only the mailboxes may be changed. It reads no record.
    pub(in crate::world) fn addressees<'a, T>(
        &'a mut self,
        items: &'a mut [(RowIndex, T)],
    ) -> Vec<Addressee<'a, T>> {
        let (rows, mut records, mut next) = (&self.table.rows, self.table.records.iter_mut(), 0);
        let mut addressees = Vec::with_capacity(items.len());
        for items in items.chunk_by_mut(|a, b| a.0.0 == b.0.0) {
            let index = items[0].0.0 as usize;
            let skipped = index - std::mem::replace(&mut next, index + 1);
            let (row, record) = (&rows[index], records.nth(skipped).expect("it has a row"));
            addressees.push(Addressee { row, record, items });
        }
        addressees
    }
}
