//! Checks a commit's moves and field changes, which are most of the daemon's work.
//!
//! They are checked as they come, in the order of the node's handles and mostly without a look at
//! their rows. The commit's seek points let several threads read them at once.

use super::CommitError;
use super::check::{Check, Outcome, ensure_size};
use super::row_updates::Buckets;
use crate::model::{Change, ClassId, Handle, Point, Type, Value, prefetch};
use crate::wire::{Cursor, UpdateRun, fields_in};
use crate::world::entities::RowIndex;
use crate::world::owners::EdgeDistance;
use crate::world::{Slot, Table};

/// The updates that one thread has checked. It shares no cache line with another's.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct Decoded {
    /// As they came: each update, its entity, and the new values of them all.
    updates: Vec<DecodedUpdate>,
    slots: Vec<Slot>,
    values: Vec<Value>,
    /// The row of each update and its place in `updates`, by bucket, and where each bucket starts.
    bucketed: Vec<(RowIndex, u32)>,
    starts: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
struct DecodedUpdate {
    step: Point,
    first_value: u32,
    fields: u64,
}

impl Decoded {
    pub fn clear(&mut self) {
        self.updates.clear();
        self.slots.clear();
        self.values.drain(..).for_each(Value::discard);
    }

    /// A counting sort.
    #[inline(never)]
    pub fn fill_buckets(&mut self, table: &Table, buckets: Buckets) {
        // In a loop of its own, where the misses overlap.
        (self.slots.iter_mut()).for_each(|slot| *slot = table.row_index(*slot).0);
        let rows = self.slots.iter().map(|index| RowIndex(*index));
        self.starts.clear();
        self.starts.resize(buckets.count + 2, 0);
        // Each count begins two places on. The sums move it one back, and the filling another.
        let starts = &mut self.starts[..];
        (rows.clone()).for_each(|index| starts[buckets.holding(index) + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        self.bucketed.resize(self.slots.len(), (RowIndex(0), 0));
        for (turn, index) in (0..).zip(rows) {
            let next = &mut starts[buckets.holding(index) + 1];
            self.bucketed[*next as usize] = (index, turn);
            *next += 1;
        }
    }

    #[inline]
    pub fn bucket(&self, bucket: usize) -> &[(RowIndex, u32)] {
        &self.bucketed[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }

    /// Its step, its fields, and values that begin with theirs.
    #[inline(always)]
    pub fn update(&self, turn: usize) -> (Point, u64, &[Value]) {
        let update = &self.updates[turn];
        let values = &self.values[update.first_value as usize..];
        (update.step, update.fields, values)
    }

    #[inline(always)]
    pub fn prefetch(&self, turn: usize) {
        prefetch(&self.updates[turn]);
    }
}

impl Check<'_> {
    #[inline(never)]
    pub(super) fn updates(&self, run: &UpdateRun<'_>, out: &mut Decoded) -> Outcome {
        let (schema, mut reader) = (self.entities.schema(), run.reader());
        while let Some(update) = reader.read()? {
            let Point { x, y, z } = update.step;
            let (slot, class) = match self.far_from_edge(update.handle, update.step.longest()) {
                Some(known) => known,
                None => self.look_at_move(update.handle, x, y, z)?,
            };
            let first_value = out.values.len();
            out.slots.push(slot);
            out.updates.push(DecodedUpdate {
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
        Ok(run.check_end(&reader)?)
    }

    /// The distance only shrinks here, so it stays true if the commit is refused.
    #[inline(always)]
    fn far_from_edge(&self, handle: Handle, length: u32) -> Option<(Slot, ClassId)> {
        let binding = self.owner.binding(handle)?;
        let EdgeDistance { steps, class } = binding.edge_distance();
        (length < steps.into()).then(|| {
            let steps = steps - length as u16;
            binding.set_edge_distance(EdgeDistance { steps, class });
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
            binding.set_edge_distance(EdgeDistance { steps, class });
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
