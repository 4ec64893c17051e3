//! What goes with an update beside its step: an arrival, a placement, and the fields that the client
//! lacks and may see.

use super::Viewer;
use super::pending::PendingUpdate;
use super::view::Seat;
use crate::model::{Tick, Value};
use crate::wire::snapshot::{Arrival, Nudges, Placement, Step};
use crate::wire::{fields_in, put_change, put_value, put_varint};
use crate::world::{Entities, Record, Row, Slot};

/// The fields that a client may see, and that have changed after `since` or else are set.
#[inline]
pub(super) fn lacking(
    entities: &Entities,
    (row, record): (&Row, &Record),
    (seat, viewer): (&Seat, &Viewer<'_>),
    since: Option<Tick>,
) -> u64 {
    let visibility = record.visibility.as_deref();
    let is_member = visibility.is_some_and(|it| viewer.is_in(&it.shared_with));
    let (specs, mut fields) = (entities.schema().fields(row.class), 0);
    for (number, (field, spec)) in row.fields.iter().zip(specs).enumerate() {
        let lacks = since.map_or_else(|| field.value != Value::Unset, |it| field.changed > it);
        fields |= u64::from(lacks && spec.audience.admits(seat.own, is_member)) << number;
    }
    fields & !visibility.filter(|_| !seat.own).map_or(0, |it| it.hidden)
}

/// Takes out of `fields` the vectors and rotations that have changed little since `baseline`.
#[inline]
pub(super) fn take_nudges(row: &Row, fields: &mut u64, baseline: Tick) -> Nudges {
    let mut nudges = Nudges::default();
    for number in fields_in(*fields) {
        let field = &row.fields[number];
        let is_geometry = matches!(field.value, Value::Vector(_) | Value::Rotation(_));
        let drift = || field.drift.over(field.changed.since(baseline));
        *fields ^= u64::from(is_geometry && nudges.add(number, &field.value, drift())) << number;
    }
    nudges
}

/// Writes the whole bytes of an update.
#[inline]
pub(super) fn put_details(
    entities: &Entities,
    seat: &Seat,
    viewer: &Viewer<'_>,
    update: &PendingUpdate,
    out: &mut Vec<u8>,
) {
    let table = entities.table();
    let (row, record) = (table.row(seat.slot), table.record(seat.slot));
    let Some((since, fields)) = update.detailed_fields(entities, seat, viewer) else {
        return;
    };
    if since.is_none() {
        let arrival = Arrival {
            entity: record.id,
            class: row.class,
            point: row.point,
        };
        arrival.put(out);
    }
    let is_placed = since.is_none_or(|since| record.placed > since);
    Placement::put(is_placed.then(|| placement_of(entities, seat.slot)), out);
    put_varint(out, fields);
    fields_in(fields).for_each(|number| put_field(entities, (seat.slot, number), since, out));
}

/// For a client that has the field as of `since`, or not at all.
#[inline(always)]
pub(super) fn put_field(
    entities: &Entities,
    (slot, number): (Slot, usize),
    since: Option<Tick>,
    out: &mut Vec<u8>,
) {
    match since {
        Some(since) => put_change(out, &entities.table().change(slot, number, since)),
        None => put_value(out, entities.table().row(slot).value(number)),
    }
}

impl PendingUpdate {
    /// If it has details: the frame as of which the client has the entity, and the fields to send.
    #[inline(always)]
    pub(super) fn detailed_fields(
        &self,
        entities: &Entities,
        seat: &Seat,
        viewer: &Viewer<'_>,
    ) -> Option<(Option<Tick>, u64)> {
        match self.step {
            Step::Update { detail: true, .. } => Some((Some(seat.baseline), self.fields)),
            Step::Enter => {
                let table = entities.table();
                let entity = (table.row(seat.slot), table.record(seat.slot));
                Some((None, lacking(entities, entity, (seat, viewer), None)))
            }
            _ => None,
        }
    }
}

pub(super) fn placement_of(entities: &Entities, slot: Slot) -> Placement {
    let (row, record) = (entities.table().row(slot), entities.table().record(slot));
    Placement {
        node: record.last_owner,
        space: row.spot().map(|spot| spot.space),
        parent: entities.parent(slot),
        teleports: record.teleports,
    }
}
