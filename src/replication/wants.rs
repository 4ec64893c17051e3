//! What a client should hold in a frame, and what of that it lacks.

use super::ghosts::parent;
use super::view::{Phase, Reading, Seat, View};
use super::{Marks, Viewer};
use crate::model::{EntityId, Rect, SpaceId, Value};
use crate::wire::snapshot::{Arrival, Mode, Placement, Step};
use crate::wire::{fields_in, put_change, put_value, put_varint};
use crate::world::{Row, Slot, World};

/// An entity whose baseline is this many frames old is sent whole. Odometers cannot wrap sooner.
const MAX_BASELINE_AGE: u64 = 256;
/// An entity leaves the view only this share of the focus's side beyond it, so none flickers.
const EDGE_SHARE: i32 = 32;

/// Something that the client lacks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Want {
    pub seat: u16,
    pub step: Step,
    pub mode: Mode,
    pub reading: Reading,
    /// Where its whole bytes are in the encoder's buffer.
    pub details: (u32, u32),
    pub urgency: f32,
}

/// Buffers that serve one client after another.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    seated: Marks,
    /// In a frame that leaves far entities out, those that are near or relevant.
    near: Marks,
    relevant: Vec<Slot>,
    /// What is in the tiles that are looked at.
    around: Vec<Slot>,
}

/// Replaces `wants` with what the client lacks, by rising seat, and seats what has come into focus.
pub(super) fn list_wants(
    world: &World,
    view: &mut View,
    viewer: &Viewer<'_>,
    scratch: &mut Scratch,
    wants: &mut Vec<Want>,
) {
    let (table, frame) = (world.table(), world.published());
    view.follow_standing(world, viewer);
    let space = viewer
        .avatar
        .and_then(|avatar| table.row(avatar).spot())
        .map(|spot| spot.space);
    let focus = space.zip(viewer.focus).filter(|(_, area)| !area.is_empty());
    let kept = focus.map(|(space, area)| {
        let side = area.max[0].saturating_sub(area.min[0]);
        (space, area.grown(side / EDGE_SHARE))
    });
    let middle = focus.filter(|_| view.far_interval > 1).map(middle_of);
    let only_near = !view.is_far_due(frame, viewer.avatar.unwrap_or(0)) && middle.is_some();
    let looked_at = if only_near { middle } else { focus };
    scratch.gather(world, (viewer, space), looked_at, only_near);

    let Scratch {
        seated,
        near,
        relevant,
        around,
    } = scratch;
    let is_passed = |seat: &Seat| match seat.phase {
        Phase::Present => only_near && seat.far && !seat.own && !near.contains(seat.slot),
        phase => phase == Phase::Empty,
    };
    // This loop is kept short, so that the rows' cache misses overlap.
    for seat in view.seats.iter().filter(|seat| !is_passed(seat)) {
        if table.row(seat.slot).generation == seat.generation {
            seated.insert(seat.slot);
        }
    }
    seated.strike_from(around);
    around.retain(|slot| {
        let row = table.row(*slot);
        is_within(row, looked_at) && viewer.may_see(world, row, *slot)
    });
    for &slot in relevant.iter().chain(&*around) {
        if !seated.contains(slot) && view.seat(slot, table.row(slot), frame).is_some() {
            seated.insert(slot);
        }
    }

    wants.clear();
    let next_snapshot = view.last_snapshot + 1;
    for (index, seat) in (0..).zip(&mut view.seats) {
        if is_passed(seat) {
            continue;
        }
        let row = table.row(seat.slot);
        let is_near = is_within(row, kept) && viewer.may_see(world, row, seat.slot);
        let stays = is_near || seat.own || relevant.contains(&seat.slot);
        seat.far = middle.is_some() && !is_within(row, middle);
        review(world, row, seat, stays, next_snapshot);
        wants.extend(want(world, row, index, seat));
    }
}

impl Scratch {
    fn gather(
        &mut self,
        world: &World,
        (viewer, space): (&Viewer<'_>, Option<SpaceId>),
        area: Option<(SpaceId, Rect)>,
        only_near: bool,
    ) {
        let table = world.table();
        self.seated.reset(table.span());
        let relevant = viewer.relevant.iter().filter(|id| **id != EntityId::WORLD);
        let relevant = relevant.filter_map(|id| table.find(*id));
        self.relevant.clear();
        self.relevant.extend(relevant.filter(|slot| {
            let row = table.row(*slot);
            let is_here = row.spot().is_none_or(|spot| Some(spot.space) == space);
            is_here && !row.parked && viewer.may_see(world, row, *slot)
        }));
        self.around.clear();
        if let Some((space, area)) = area {
            let tiles = world.tiles().overlapping(space, area);
            tiles.for_each(|tile| self.around.extend_from_slice(&tile.rows));
        }
        if only_near {
            self.near.reset(table.span());
            self.around.retain(|slot| is_within(table.row(*slot), area));
            let near = self.around.iter().chain(&self.relevant);
            near.for_each(|slot| self.near.insert(*slot));
        }
    }
}

/// The part of a focus that counts as near.
fn middle_of((space, Rect { min, max }): (SpaceId, Rect)) -> (SpaceId, Rect) {
    let quarter = |axis: usize| (max[axis].abs_diff(min[axis]) / 4) as i32;
    let middle = Rect {
        min: [0, 1].map(|axis| min[axis] + quarter(axis)),
        max: [0, 1].map(|axis| max[axis] - quarter(axis)),
    };
    (space, middle)
}

/// Whether anything but its position may have changed that the seat's client can see.
#[inline]
fn has_details(row: &Row, seat: &Seat) -> bool {
    row.detailed > seat.baseline && (seat.own || row.shown() > seat.baseline)
}

#[inline]
fn is_within(row: &Row, area: Option<(SpaceId, Rect)>) -> bool {
    let inside = |(spot, (space, area)): (crate::model::Spot, (SpaceId, Rect))| {
        spot.space == space && area.contains(spot.point)
    };
    !row.parked && row.spot().zip(area).is_some_and(inside)
}

/// Moves a seat to the phase that the frame calls for.
#[inline]
fn review(world: &World, row: &Row, seat: &mut Seat, stays: bool, next_snapshot: u64) {
    let frame = world.published();
    let record = || world.table().record(seat.slot);
    let on_course = || {
        !seat.own
            && world
                .schema()
                .class(row.class)
                .is_some_and(|c| c.deterministic)
    };
    let detailed = has_details(row, seat);
    let phase = match seat.phase {
        Phase::Empty | Phase::Destroyed => return,
        Phase::Streaming => return seat.strayed = !stays,
        _ if row.generation != seat.generation => Phase::Destroyed,
        _ if !stays => Phase::Leaving,
        Phase::Leaving => Phase::Entering,
        Phase::Present if detailed && record().reshaped > seat.baseline => Phase::Entering,
        Phase::Present if detailed && on_course() && record().placed > seat.baseline => {
            Phase::Entering
        }
        Phase::Present if row.changed <= seat.baseline || on_course() => {
            // What the client holds is as good as this frame's, so resting never ages a baseline.
            (seat.baseline, seat.waiting_since) = (frame, frame);
            return;
        }
        Phase::Present if frame.since(seat.baseline) > MAX_BASELINE_AGE => Phase::Entering,
        Phase::Present | Phase::Entering => return,
    };
    if phase != seat.phase {
        seat.turn(phase, next_snapshot);
    }
}

#[inline]
fn want(world: &World, row: &Row, index: u16, seat: &Seat) -> Option<Want> {
    let mut mode = Mode::default();
    let step = match seat.phase {
        Phase::Present if row.changed > seat.baseline => {
            let travelled = row.odometer.wrapping_sub(seat.reading.odometer);
            mode.width = if travelled < Row::JUMP {
                Mode::width_for(travelled)
            } else {
                32
            };
            mode.with_height = row.climbs != seat.reading.climbs;
            let moved = (travelled > 0).then_some(row.point);
            Step::Update {
                moved,
                detail: has_details(row, seat),
            }
        }
        Phase::Entering => Step::Enter,
        Phase::Leaving => Step::Leave,
        Phase::Destroyed => Step::Destroy,
        Phase::Present | Phase::Empty | Phase::Streaming => return None,
    };
    if seat.phase != Phase::Destroyed {
        let lag = world.published().since(world.tick_of_row(row, seat.slot));
        mode.lag = lag.min(u64::from(u32::MAX - 1)) as u32;
    }
    Some(Want {
        seat: index,
        step,
        mode,
        reading: row.into(),
        details: (0, 0),
        urgency: 0.0,
    })
}

/// Writes the whole bytes of a want. One whose details this client may not see loses its flag.
#[inline]
pub(super) fn put_details(
    world: &World,
    seat: &Seat,
    viewer: &Viewer<'_>,
    want: &mut Want,
    out: &mut Vec<u8>,
) {
    let since = match want.step {
        Step::Enter => None,
        Step::Update { detail: true, .. } => Some(seat.baseline),
        _ => return,
    };
    let (row, record) = (
        world.table().row(seat.slot),
        world.table().record(seat.slot),
    );
    let mut fields = 0;
    let is_member = record
        .visibility
        .as_ref()
        .is_some_and(|it| viewer.is_in(&it.shared_with));
    let specs = world.schema().fields(row.class);
    for (number, (field, spec)) in row.fields.iter().zip(specs).enumerate() {
        let allowed = spec.audience.admits(seat.own, is_member);
        let lacking = since.map_or(field.value != Value::Unset, |since| field.changed > since);
        fields |= u64::from(allowed && lacking) << number;
    }
    if let (false, Some(visibility)) = (seat.own, &record.visibility) {
        fields &= !visibility.hidden;
    }
    let placement = since
        .is_none_or(|since| record.placed > since)
        .then(|| Placement {
            node: record.last_owner,
            space: row.spot().map(|spot| spot.space),
            parent: parent(world, seat.slot),
            teleports: record.teleports,
        });
    match &mut want.step {
        Step::Update { detail, .. } if fields == 0 && placement.is_none() => {
            *detail = false;
            return;
        }
        Step::Update { .. } => {}
        _ => Arrival {
            entity: record.id,
            class: row.class,
            point: row.point,
        }
        .put(out),
    }
    Placement::put(placement, out);
    put_varint(out, fields);
    for number in fields_in(fields) {
        match since {
            Some(since) => put_change(out, &world.table().change(seat.slot, number, since)),
            None => put_value(out, row.value(number)),
        }
    }
}
