//! Builds one client's snapshots for one frame: what it should hold, what it lacks, and what of
//! that fits its budget.

use super::Marks;
use super::ghosts::parent;
use super::view::{OWN_SEAT, Phase, Reading, Seat, View};
use crate::model::{Audience, EntityId, Rect, SpaceId, Tick, Value};
use crate::wire::snapshot::{
    Arrival, Header, Inputs, MAX_OVERHEAD, MAX_STEP_BYTES, Mode, Placement, Step, Writer,
};
use crate::wire::{fields_in, put_change, put_value, put_varint};
use crate::world::{Row, Slot, World};

/// An entity whose baseline is this many frames old is sent whole. Odometers cannot wrap sooner.
const MAX_BASELINE_AGE: u64 = 256;
/// Datagrams in one frame. More would outrun the acks that a pulse has room for.
const MAX_DATAGRAMS: usize = 16;
/// An entity leaves the view only this share of the focus's side beyond it, so none flickers.
const EDGE_SHARE: i32 = 32;

/// How long a client may go without acknowledging any more of its first view.
const FIRST_VIEW_SECONDS: u64 = 10;

/// A client, as of this frame.
#[derive(Clone, Copy, Debug)]
pub struct Viewer<'a> {
    pub avatar: Slot,
    /// In the avatar's space.
    pub focus: Option<Rect>,
    /// In view wherever they are.
    pub relevant: &'a [EntityId],
    pub inputs: Inputs,
    /// Bytes for this frame.
    pub budget: usize,
    /// Whether its reliable stream has room for an entity that no datagram can hold.
    pub can_stream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Datagram,
    Stream,
}

/// Something that the client lacks.
#[derive(Clone, Copy, Debug)]
struct Want {
    seat: u16,
    step: Step,
    mode: Mode,
    reading: Reading,
    /// Where its whole bytes are in [`Encoder::details`].
    details: (u32, u32),
    urgency: f32,
}

/// Scratch space that serves one client after another.
#[derive(Debug)]
pub struct Encoder {
    datagram_bytes: usize,
    seated: Marks,
    wants: Vec<Want>,
    details: Vec<u8>,
    writer: Writer,
    out: Vec<u8>,
}

impl Encoder {
    pub fn new(datagram_bytes: usize) -> Self {
        Self {
            datagram_bytes,
            seated: Marks::default(),
            wants: Vec::new(),
            details: Vec::new(),
            writer: Writer::default(),
            out: Vec::new(),
        }
    }

    /// Call it right after [`World::publish`]. Returns how many entities it carried.
    pub fn serve(
        &mut self,
        world: &World,
        view: &mut View,
        viewer: &Viewer<'_>,
        emit: impl FnMut(Carrier, &[u8]),
    ) -> usize {
        let frame = world.published();
        let second = u64::from(world.rules().tick_hz);
        let unheard = view
            .unheard_since
            .is_some_and(|since| frame.since(since) > 2 * second);
        let budget = viewer.budget.min(MAX_DATAGRAMS * self.datagram_bytes) as i64;
        // A client that acknowledges nothing gets only its avatar, until it does.
        let ceiling = if unheard { 0 } else { budget };
        view.credit = (view.credit + budget).min(ceiling);

        self.survey(world, view, viewer);
        if viewer.focus.is_some() {
            view.follow_first_view(frame, FIRST_VIEW_SECONDS * second);
        }
        if self.fill(world, view, viewer) < self.wants.len() {
            self.rank(world, view, viewer);
            let taken = self.fill(world, view, viewer);
            self.wants.truncate(taken);
        }
        if !self.wants.is_sorted_by_key(|want| want.seat) {
            self.wants.sort_unstable_by_key(|want| want.seat);
        }
        self.write(frame, view, viewer, emit)
    }

    /// Lists what the client lacks, and seats what has come into focus.
    fn survey(&mut self, world: &World, view: &mut View, viewer: &Viewer<'_>) {
        let (table, frame) = (world.table(), world.published());
        self.wants.clear();
        self.seated.reset(table.span());
        if view.seats.is_empty() {
            view.seat(viewer.avatar, table.row(viewer.avatar), frame);
        }
        let space = table.row(viewer.avatar).spot().map(|spot| spot.space);
        let focus = space
            .zip(viewer.focus)
            .filter(|(_, focus)| !focus.is_empty());
        let kept = focus.map(|(space, focus)| {
            let side = focus.max[0].saturating_sub(focus.min[0]);
            (space, focus.grown(side / EDGE_SHARE))
        });
        let relevant = viewer.relevant.iter().filter(|id| **id != EntityId::WORLD);
        let relevant = relevant.filter_map(|id| table.find(*id));
        let relevant: Vec<Slot> = relevant.filter(|slot| !table.row(*slot).parked).collect();
        let next_snapshot = view.last_snapshot + 1;
        for (index, seat) in (0..).zip(&mut view.seats) {
            if seat.phase != Phase::Empty {
                let row = table.row(seat.slot);
                if row.generation == seat.generation {
                    self.seated.insert(seat.slot);
                }
                let stays =
                    index == OWN_SEAT || is_within(row, kept) || relevant.contains(&seat.slot);
                review(world, (index, seat), stays, next_snapshot);
                self.wants.extend(want(world, index, seat));
            }
        }
        let tiles = focus
            .iter()
            .flat_map(|(space, focus)| world.tiles().overlapping(*space, *focus));
        let area = focus.map(|(_, area)| area);
        for slot in relevant {
            self.admit(world, view, slot);
        }
        for tile in tiles {
            for &slot in &tile.rows {
                if !self.seated.contains(slot)
                    && area.is_some_and(|area| area.contains(table.row(slot).point))
                {
                    self.admit(world, view, slot);
                }
            }
        }
    }

    fn admit(&mut self, world: &World, view: &mut View, slot: Slot) {
        if !self.seated.contains(slot)
            && let Some(index) = view.seat(slot, world.table().row(slot), world.published())
        {
            self.seated.insert(slot);
            self.wants
                .extend(want(world, index, &view.seats[usize::from(index)]));
        }
    }

    /// Encodes the details of the wants in their order, and returns how many the credit covers.
    fn fill(&mut self, world: &World, view: &View, viewer: &Viewer<'_>) -> usize {
        self.details.clear();
        let mut bits = 8 * MAX_OVERHEAD;
        for (taken, want) in self.wants.iter_mut().enumerate() {
            let seat = &view.seats[usize::from(want.seat)];
            let start = self.details.len();
            put_details(
                world,
                seat,
                seat.slot == viewer.avatar,
                want,
                &mut self.details,
            );
            want.details = (start as u32, self.details.len() as u32);
            let size = self.details.len() - start;
            // Each costs about this much, with its share of skips and of the datagrams' headers.
            bits += 8 + 3 * want.mode.width as usize + 8 * size + size / 3;
            // The first may overdraw, or an entity above the budget would never arrive.
            let first = taken <= 1 && view.credit > 0;
            if want.seat != OWN_SEAT && !first && (bits / 8) as i64 > view.credit {
                return taken;
            }
        }
        self.wants.len()
    }

    /// Puts first what is near, has waited long, and is of an important class.
    fn rank(&mut self, world: &World, view: &View, viewer: &Viewer<'_>) {
        let (table, frame) = (world.table(), world.published());
        let eye = table.row(viewer.avatar).point;
        let side = viewer
            .focus
            .map_or(1, |focus| focus.max[0].saturating_sub(focus.min[0]));
        let near = (side as f32 / 16.0).max(1.0);
        self.wants.retain_mut(|want| {
            let seat = &view.seats[usize::from(want.seat)];
            let (row, waited) = (table.row(seat.slot), frame.since(seat.waiting_since));
            let away = row.point.wrapping_sub(eye);
            let distance = away.x.unsigned_abs().max(away.y.unsigned_abs()) as f32;
            let class = world
                .schema()
                .class(row.class)
                .map_or(1.0, |class| class.priority);
            want.urgency = match want.step {
                _ if want.seat == OWN_SEAT => f32::INFINITY,
                Step::Leave | Step::Destroy => f32::MAX,
                _ => (waited + 1) as f32 * class.max(1e-3) / (1.0 + distance / near),
            };
            // With bytes short, what is on its way is not sent again before its ack is due.
            let repeated = seat.sent && seat.phase != Phase::Present && waited <= view.round_trip;
            want.seat == OWN_SEAT || !repeated
        });
        let by_urgency =
            |a: &Want, b: &Want| b.urgency.total_cmp(&a.urgency).then(a.seat.cmp(&b.seat));
        // Each takes a byte at least.
        let most = view.credit.max(1) as usize;
        if most < self.wants.len() {
            self.wants.select_nth_unstable_by(most, by_urgency);
            self.wants.truncate(most);
        }
        self.wants.sort_unstable_by(by_urgency);
    }

    fn write(
        &mut self,
        frame: Tick,
        view: &mut View,
        viewer: &Viewer<'_>,
        mut emit: impl FnMut(Carrier, &[u8]),
    ) -> usize {
        let room = self.datagram_bytes - MAX_OVERHEAD - MAX_STEP_BYTES;
        let size = |want: &Want| (want.details.1 - want.details.0) as usize;
        let own_is_large = self
            .wants
            .first()
            .is_some_and(|w| w.seat == OWN_SEAT && size(w) > room);
        let own_is_current = !own_is_large && view.seats[0].phase != Phase::Streaming;
        let mut inputs = own_is_current.then_some(viewer.inputs);
        let mut sent = view.begin_snapshot(frame);
        let mut finish = |writer: &mut Writer, view: &mut View, sent, inputs, carrier| {
            let number = view.record(sent, carrier == Carrier::Stream);
            writer.finish(
                Header {
                    number,
                    frame,
                    inputs,
                },
                &mut self.out,
            );
            view.credit -= self.out.len() as i64;
            emit(carrier, &self.out);
        };
        let mut carried = 0;
        for want in &self.wants {
            let details = &self.details[want.details.0 as usize..want.details.1 as usize];
            let large = details.len() > room;
            let idle = want.step
                == Step::Update {
                    moved: None,
                    detail: false,
                };
            if idle || (large && !viewer.can_stream) {
                if idle {
                    view.seats[usize::from(want.seat)].baseline = frame;
                }
                continue;
            }
            carried += usize::from(!matches!(want.step, Step::Leave | Step::Destroy));
            let seat = &mut view.seats[usize::from(want.seat)];
            if large {
                seat.turn(Phase::Streaming, view.last_snapshot + 1);
            }
            (seat.sent, seat.waiting_since) = (true, frame);
            if large {
                let (mut alone, mut writer) = (view.begin_snapshot(frame), Writer::default());
                alone.seats.push((want.seat, want.reading));
                writer.put(want.seat.into(), want.step, want.mode, details);
                let inputs = (want.seat == OWN_SEAT).then_some(viewer.inputs);
                finish(&mut writer, view, alone, inputs, Carrier::Stream);
                continue;
            }
            if self.writer.byte_len() + details.len() > room {
                let full = std::mem::replace(&mut sent, view.begin_snapshot(frame));
                finish(
                    &mut self.writer,
                    view,
                    full,
                    inputs.take(),
                    Carrier::Datagram,
                );
            }
            self.writer
                .put(want.seat.into(), want.step, want.mode, details);
            sent.seats.push((want.seat, want.reading));
        }
        finish(&mut self.writer, view, sent, inputs, Carrier::Datagram);
        carried
    }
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
fn review(world: &World, (index, seat): (u16, &mut Seat), stays: bool, next_snapshot: u64) {
    let (row, frame) = (world.table().row(seat.slot), world.published());
    let record = || world.table().record(seat.slot);
    let on_course = || {
        index != OWN_SEAT
            && world
                .schema()
                .class(row.class)
                .is_some_and(|c| c.deterministic)
    };
    let detailed = row.detailed > seat.baseline;
    let phase = match seat.phase {
        Phase::Empty | Phase::Streaming | Phase::Destroyed => return,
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
fn want(world: &World, index: u16, seat: &Seat) -> Option<Want> {
    let row = world.table().row(seat.slot);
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
                detail: row.detailed > seat.baseline,
            }
        }
        Phase::Entering => Step::Enter,
        Phase::Leaving => Step::Leave,
        Phase::Destroyed => Step::Destroy,
        Phase::Present | Phase::Empty | Phase::Streaming => return None,
    };
    if seat.phase != Phase::Destroyed {
        let lag = world.published().since(world.tick_of(seat.slot));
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
fn put_details(world: &World, seat: &Seat, own: bool, want: &mut Want, out: &mut Vec<u8>) {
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
    let specs = world.schema().fields(row.class);
    for (number, (field, spec)) in row.fields.iter().zip(specs).enumerate() {
        let allowed =
            spec.audience == Audience::Everyone || (own && spec.audience == Audience::Player);
        let lacking = since.map_or(field.value != Value::Unset, |since| field.changed > since);
        fields |= u64::from(allowed && lacking) << number;
    }
    if let (false, Some(visibility)) = (own, &record.visibility) {
        fields &= !visibility.hidden;
    }
    let placement = since
        .is_none_or(|since| record.placed > since)
        .then(|| Placement {
            node: record.last_owner,
            space: row.spot().map(|spot| spot.space),
            parent: parent(world, seat.slot),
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
