//! A commit's moves and field changes, which are most of the daemon's work.
//!
//! They come in the order of the node's handles. They are checked and applied in the order of the
//! rows, since memory gives up its lines several times faster to one who reads them in turn.

use std::hint::black_box;

use super::{Check, Outcome, ensure_size};
use crate::model::{Change, Point, Value};
use crate::wire::{UpdateReader, fields_in};
use crate::world::table::{RowIndex, RowOrder};
use crate::world::{CommitError, Row, Slot, Table, World};

/// The buffers serve one commit after another.
#[derive(Debug, Default)]
pub struct Checked {
    /// As they came: each update, and the new values of them all.
    updates: Vec<Decoded>,
    values: Vec<Value>,
    /// The updates by rising row. Only those that passed the check are ever applied.
    sorted: Vec<Sorted>,
    passed: usize,
    order: RowOrder,
}

#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Decoded {
    slot: Slot,
    step: Point,
    first_value: u32,
    fields: u64,
}

type Sorted = (RowIndex, Decoded);

impl Checked {
    pub fn clear(&mut self) {
        self.updates.clear();
        self.sorted.clear();
        self.values.drain(..).for_each(Value::discard);
        self.passed = 0;
    }
}

impl Check<'_> {
    pub(super) fn updates(&self, out: &mut Checked) -> Outcome {
        self.decode(out)?;
        let slots = out.updates.iter().map(|update| update.slot);
        out.order.sort(&self.world.table, slots, |index, turn| {
            out.sorted.push((index, out.updates[turn]));
        });
        for (at, (index, update)) in out.sorted.iter().enumerate() {
            fetch(&self.world.table, &out.values, &out.sorted, at);
            let values = &out.values[update.first_value as usize..];
            self.update(self.world.table.row_at(*index), update, values)?;
            out.passed += 1;
        }
        Ok(())
    }

    fn decode(&self, out: &mut Checked) -> Outcome {
        let mut reader = UpdateReader::new(&self.commit.updates);
        while let Some(update) = reader.read()? {
            let slot = self.slot(update.handle)?;
            out.updates.push(Decoded {
                slot,
                step: update.step,
                first_value: out.values.len() as u32,
                fields: update.fields,
            });
            for number in fields_in(update.fields) {
                out.values.push(match reader.cursor.change()? {
                    Change::Whole(value) => value,
                    patch => (patch.apply(self.world.table.row(slot).value(number)))
                        .ok_or_else(|| CommitError::State(self.id(slot)))?,
                });
            }
        }
        Ok(())
    }

    #[inline]
    fn update(&self, row: &Row, update: &Decoded, values: &[Value]) -> Outcome {
        if update.step != Point::default() {
            let point = row.point.wrapping_add(update.step);
            if row.spot().is_none() || self.world.rules.grid.bounds.clamp(point) != point {
                return Err(CommitError::Outside(self.id(update.slot)));
            }
        }
        let fields = self.world.schema.fields(row.class);
        let mut added = 0;
        for (number, value) in fields_in(update.fields).zip(values) {
            if !fields
                .get(number)
                .is_some_and(|field| field.kind.fits(value))
            {
                return Err(CommitError::State(self.id(update.slot)));
            }
            added += if value.is_scalar() { 0 } else { value.size() };
        }
        if added == 0 {
            return Ok(());
        }
        let kept = (row.fields.iter().enumerate()).filter(|(at, _)| update.fields >> at & 1 == 0);
        ensure_size(added + kept.map(|(_, field)| field.value.size()).sum::<usize>())
    }
}

/// At the start of each batch, brings its rows and new values into the cache, and returns it.
#[inline]
fn fetch<'a>(table: &Table, values: &[Value], sorted: &'a [Sorted], at: usize) -> &'a [Sorted] {
    const BATCH: usize = 64;
    if !at.is_multiple_of(BATCH) {
        return &[];
    }
    let batch = &sorted[at..sorted.len().min(at + BATCH)];
    black_box(batch.iter().fold(0, |all, (index, update)| {
        let value = values.get(update.first_value as usize);
        all ^ table.row_at(*index).odometer ^ u32::from(value.is_some_and(Value::is_scalar))
    }));
    batch
}

/// The same for the first field that each will write.
#[inline]
fn fetch_fields(table: &Table, batch: &[Sorted]) {
    let fields = batch.iter().filter_map(|(index, update)| {
        let number = update.fields.trailing_zeros() as usize;
        table.row_at(*index).fields.get(number)
    });
    black_box(fields.fold(0, |all, field| {
        all ^ field.changed.0 ^ u64::from(field.value.is_scalar())
    }));
}

impl World {
    pub(in crate::world) fn apply_updates(&mut self, checked: &mut Checked) {
        let stamp = self.stamp();
        for (at, &(index, update)) in checked.sorted[..checked.passed].iter().enumerate() {
            let batch = fetch(&self.table, &checked.values, &checked.sorted, at);
            fetch_fields(&self.table, batch);
            let row = self.table.row_at_mut(index);
            let (class, point) = (row.class, row.point.wrapping_add(update.step));
            if !self.tiles.same_tile(row.point, point) {
                self.move_to(update.slot, point);
            } else if update.step != Point::default() {
                row.move_to(point, stamp);
            }
            let values = &mut checked.values[update.first_value as usize..];
            for (number, value) in fields_in(update.fields).zip(values) {
                let audience = self.schema.fields(class)[number].audience;
                let value = std::mem::take(value);
                self.table
                    .set_field_at((index, number), value, audience, stamp);
            }
        }
    }
}
