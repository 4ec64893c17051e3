//! What a client should hold in a frame, and what of that it lacks.

use super::Viewer;
use super::ghosts::parent;
use super::sight::Sight;
use super::view::{Phase, Reading, Seat, View};
use crate::model::{Point, Tick, Value};
use crate::wire::snapshot::{Arrival, Mode, Placement, Step, Stride};
use crate::wire::{fields_in, put_change, put_value, put_varint};
use crate::world::{Row, World};

/// An entity whose baseline is this many frames old is sent whole. Odometers cannot wrap sooner.
const MAX_BASELINE_AGE: u64 = 256;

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

/// A want that is a flat move and no more. Nearly all are, so these take a short way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plain {
    pub stride: Stride,
    pub reading: Reading,
    /// Its seat is marked as sent beforehand. This is how many frames it had waited.
    waited: u32,
}

/// All that a client lacks. Each list is by rising seat.
#[derive(Debug, Default)]
pub(super) struct Wants {
    pub plain: Vec<Plain>,
    pub other: Vec<Want>,
}

impl Wants {
    /// Also seats what has come into focus.
    pub fn list(&mut self, world: &World, view: &mut View, viewer: &Viewer<'_>, sight: &mut Sight) {
        let (table, frame) = (world.table(), world.published());
        view.follow_standing(world, viewer);
        sight.look(world, view, viewer);
        self.plain.clear();
        self.other.clear();
        let next_snapshot = view.last_snapshot + 1;
        for &index in &sight.due {
            let seat = &mut view.seats[usize::from(index)];
            if seat.phase == Phase::Empty {
                continue;
            }
            let row = table.row_near(seat.slot, &mut seat.row_hint);
            let is_same = row.generation == seat.generation;
            if is_same {
                sight.seated.insert(seat.slot);
            }
            seat.far = sight.middle.is_some_and(|middle| !middle.holds(row));
            let is_kept = sight.kept.holds(row);
            if !(is_same && is_kept && self.take_plain(world, row, index, seat)) {
                let is_near = is_kept && viewer.may_see(world, row, seat.slot);
                let stays = is_near || seat.own || sight.relevant.contains(&seat.slot);
                review(world, row, seat, stays, next_snapshot);
                self.other.extend(want(world, row, index, seat));
            }
        }
        let known = self.other.len();
        sight.admit(world, viewer, |slot| {
            if let Some(index) = view.seat(slot, table.row(slot), frame) {
                let seat = &view.seats[usize::from(index)];
                self.other.extend(want(world, table.row(slot), index, seat));
            }
        });
        if self.other.len() > known {
            self.other.sort_unstable_by_key(|want| want.seat);
        }
    }

    /// Does what `review` and `want` would for an entity in focus that rests or only moves.
    /// Returns false, and changes nothing, for any other.
    #[inline]
    fn take_plain(&mut self, world: &World, row: &Row, index: u16, seat: &mut Seat) -> bool {
        let frame = world.published();
        if seat.phase != Phase::Present || row.is_restricted() {
            return false;
        } else if row.changed <= seat.baseline {
            (seat.baseline, seat.waiting_since) = (frame, frame);
            return true;
        }
        let travelled = row.odometer.wrapping_sub(seat.reading.odometer);
        let lag = frame.since(world.tick_of_row(row, seat.slot));
        let is_plain = (1..Row::JUMP).contains(&travelled)
            && row.climbs == seat.reading.climbs
            && !has_details(row, seat)
            && frame <= Tick(seat.baseline.0 + MAX_BASELINE_AGE)
            && lag <= u8::MAX.into()
            && !is_deterministic(world, row);
        if is_plain {
            self.plain.push(Plain {
                stride: Stride {
                    seat: index,
                    width: Mode::width_for(travelled) as u8,
                    lag: lag as u8,
                    to: [row.point.x, row.point.y],
                },
                reading: row.into(),
                waited: frame.since(std::mem::replace(&mut seat.waiting_since, frame)) as u32,
            });
        }
        is_plain
    }

    /// With bytes short, plain moves must compete with the rest.
    pub fn merge(&mut self, view: &mut View, frame: Tick) {
        self.other.extend(self.plain.drain(..).map(|plain| {
            let Stride { seat, to, .. } = plain.stride;
            view.seats[usize::from(seat)].waiting_since = Tick(frame.0 - u64::from(plain.waited));
            Want {
                seat,
                step: Step::Update {
                    moved: Some(Point::new(to[0], to[1], 0)),
                    detail: false,
                },
                mode: plain.stride.need(),
                reading: plain.reading,
                details: (0, 0),
                urgency: 0.0,
            }
        }));
    }
}

#[inline]
fn is_deterministic(world: &World, row: &Row) -> bool {
    let class = world.schema().class(row.class);
    class.is_some_and(|class| class.deterministic)
}

/// Whether anything but its position may have changed that the seat's client can see.
#[inline]
fn has_details(row: &Row, seat: &Seat) -> bool {
    row.detailed > seat.baseline && (seat.own || row.shown() > seat.baseline)
}

/// Moves a seat to the phase that the frame calls for.
#[inline(never)]
fn review(world: &World, row: &Row, seat: &mut Seat, stays: bool, next_snapshot: u64) {
    let frame = world.published();
    let record = || world.table().record(seat.slot);
    let on_course = || !seat.own && is_deterministic(world, row);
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

#[inline(never)]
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
