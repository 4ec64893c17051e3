//! A commit's moves and field changes, which are most of the daemon's work.
//!
//! They are checked as they come, in the order of the node's handles and mostly without a look at
//! their rows. They are applied in the order of the rows, since memory is read several times
//! faster in order.

use super::CommitError;
use super::check::{Check, Outcome, ensure_size};
use crate::model::{Change, ClassId, Handle, NodeId, Point, Type, Value, prefetch};
use crate::wire::{Cursor, UpdateReader, fields_in};
use crate::world::entities::{RowIndex, RowOrder};
use crate::world::owners::EdgeDistance;
use crate::world::persistence::UpdateLog;
use crate::world::{Entities, Slot, Table};

/// How many updates take about as long as a miss.
const AHEAD: usize = 16;

/// The buffers serve one commit after another.
#[derive(Debug, Default)]
pub struct Checked {
    /// As they came: each update, and the new values of them all.
    updates: Vec<Decoded>,
    values: Vec<Value>,
    /// The row of each update and its place in `updates`, by rising row.
    sorted: Vec<(RowIndex, u32)>,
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

impl Checked {
    pub fn clear(&mut self) {
        self.updates.clear();
        self.sorted.clear();
        self.values.drain(..).for_each(Value::discard);
    }

    #[inline(never)]
    pub(super) fn apply(
        &mut self,
        entities: &mut Entities,
        node: NodeId,
        mut log: Option<&mut UpdateLog>,
    ) {
        let mut longest = 0;
        for at in 0..self.sorted.len() {
            self.look_ahead(entities.table(), at);
            let (index, turn) = self.sorted[at];
            let update = self.updates[turn as usize];
            let values = (
                update.fields,
                &mut self.values[update.first_value as usize..],
            );
            if let Some(log) = &mut log {
                log.put(
                    entities,
                    (update.slot, index),
                    update.step,
                    (values.0, values.1),
                );
            }
            longest = longest.max(entities.update((update.slot, index), update.step, values));
        }
        entities.add_displacement(node, longest);
    }

    /// Asks for the row and the update that come well after `at`, and for the values and the first
    /// field of one that comes sooner.
    #[inline(always)]
    fn look_ahead(&self, table: &Table, at: usize) {
        if let Some(&(index, turn)) = self.sorted.get(at + 2 * AHEAD) {
            prefetch(table.row_at(index));
            prefetch(&self.updates[turn as usize]);
        }
        if let Some(&(index, turn)) = self.sorted.get(at + AHEAD)
            && let update = self.updates[turn as usize]
            && let Some(value) = self.values.get(update.first_value as usize)
        {
            prefetch(value);
            let first = update.fields.trailing_zeros() as usize;
            let field = table.row_at(index).fields.get(first);
            field.into_iter().for_each(prefetch);
        }
    }
}

impl Check<'_> {
    #[inline(never)]
    pub(super) fn updates(&self, out: &mut Checked) -> Outcome {
        let (table, schema) = (self.entities.table(), self.entities.schema());
        let mut reader = UpdateReader::new(&self.commit.updates);
        while let Some(update) = reader.read()? {
            let Point { x, y, z } = update.step;
            let (slot, class) = match self.far_from_edge(update.handle, update.step.longest()) {
                Some(known) => known,
                None => self.look_at_move(update.handle, x, y, z)?,
            };
            let first_value = out.values.len();
            out.updates.push(Decoded {
                slot,
                step: Point::new(x, y, z),
                first_value: first_value as u32,
                fields: update.fields,
            });
            let (specs, mut may_grow) = (schema.fields(class), false);
            for number in fields_in(update.fields) {
                let misfit = || CommitError::State(self.entities.id(slot));
                let kind = &specs.get(number).ok_or_else(misfit)?.kind;
                if !reader.cursor.push_common(&mut out.values)? {
                    let mut cursor = reader.cursor.clone();
                    may_grow |=
                        self.push_change(&mut cursor, (slot, number), kind, &mut out.values)?;
                    reader.cursor = cursor;
                } else if !out.values.last().is_some_and(|value| kind.fits(value)) {
                    return Err(misfit());
                }
            }
            if may_grow {
                self.size_after(slot, update.fields, &out.values[first_value..])?;
            }
        }
        let slots = out.updates.iter().map(|update| update.slot);
        out.order.sort(table, slots, &mut out.sorted);
        Ok(())
    }

    /// The distance only shrinks here, so it stays true if the commit is refused.
    #[inline(always)]
    fn far_from_edge(&self, handle: Handle, length: u32) -> Option<(Slot, ClassId)> {
        let binding = self.owner.binding(handle)?;
        let EdgeDistance { steps, class } = binding.edge_distance.get();
        (length < steps.into()).then(|| {
            let steps = steps - length as u16;
            binding.edge_distance.set(EdgeDistance { steps, class });
            (binding.slot, class)
        })
    }

    /// It takes the step in parts, or its caller would put each together in memory.
    #[inline(never)]
    fn look_at_move(&self, handle: Handle, x: i32, y: i32, z: i32) -> Outcome<(Slot, ClassId)> {
        let (slot, step) = (self.slot(handle)?, Point::new(x, y, z));
        let (row, bounds) = (
            self.entities.table().row(slot),
            self.entities.rules().grid.bounds,
        );
        let (point, class) = (row.point.wrapping_add(step), row.class);
        let is_inside = row.spot().is_some() && bounds.clamp(point) == point;
        if step != Point::default() && !is_inside {
            return Err(CommitError::Outside(self.entities.id(slot)));
        }
        if let Some(binding) = self.owner.binding(handle).filter(|_| is_inside) {
            let room = bounds.clearance(point).min(bounds.clearance(row.point));
            let steps = room.saturating_add(1).try_into().unwrap_or(u16::MAX);
            binding.edge_distance.set(EdgeDistance { steps, class });
        }
        Ok((slot, class))
    }

    /// Returns whether the entity's size may grow by it.
    #[inline(never)]
    fn push_change(
        &self,
        cursor: &mut Cursor<'_>,
        (slot, number): (Slot, usize),
        kind: &Type,
        values: &mut Vec<Value>,
    ) -> Outcome<bool> {
        let (change, misfit) = (cursor.change()?, || {
            CommitError::State(self.entities.id(slot))
        });
        let (base, fits, may_grow) = match &change {
            Change::Whole(value) => (&Value::Unset, kind.fits(value), !value.is_scalar()),
            Change::Slots(patch) => {
                let base = self.entities.table().row(slot).value(number);
                (base, kind.fits_patch(patch), patch.may_grow(base))
            }
        };
        values.push(change.apply(base).filter(|_| fits).ok_or_else(misfit)?);
        Ok(may_grow)
    }

    #[inline(never)]
    fn size_after(&self, slot: Slot, changed: u64, values: &[Value]) -> Outcome {
        let fields = self.entities.table().row(slot).fields.iter().enumerate();
        let kept = fields.filter(|(at, _)| changed >> at & 1 == 0);
        let all = kept.map(|(_, field)| &field.value).chain(values);
        ensure_size(all.map(Value::size).sum())
    }
}
