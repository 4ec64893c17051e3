//! The short way for an entity that rests or only moves, as nearly all in a view do.

use super::sight::Area;
use super::view::{Phase, ROWS_AHEAD, Seat};
use super::wants::{MAX_BASELINE_AGE, Plain, Wants, has_details, is_deterministic};
use crate::model::{ClassId, NodeId, Tick};
use crate::wire::snapshot::{Mode, Stride};
use crate::world::{Row, Slot, World};

impl Wants {
    /// Does what `review` and `want` would for each entity in focus that rests or only moves, and
    /// lists the others.
    #[inline(never)]
    pub(super) fn take_usual(
        &mut self,
        world: &World,
        kept: Area,
        due: impl ExactSizeIterator<Item = usize> + Clone,
        seats: &mut [Seat],
    ) {
        let (table, frame) = (world.table(), world.published());
        let ((rows, slots), mut lags) = (table.rows(), Lags::default());
        // Filled through a slice, whose place and length can stay in registers.
        self.plain.resize(due.len(), Plain::default());
        let (mut places, mut ahead) = (self.plain.iter_mut(), due.clone());
        for index in ahead.by_ref().take(ROWS_AHEAD) {
            table.prefetch_near(seats[index].row_hint);
        }
        for index in due {
            if let Some(seat) = ahead.next().and_then(|ahead| seats.get(ahead)) {
                table.prefetch_near(seat.row_hint);
            }
            let seat = &mut seats[index];
            if seat.phase != Phase::Present {
                self.unusual
                    .extend((seat.phase != Phase::Empty).then_some(index as u16));
                continue;
            }
            let row = match rows.get(seat.row_hint as usize) {
                Some(row) if slots[seat.row_hint as usize] == seat.slot => row,
                _ => table.row_near(seat.slot, &mut seat.row_hint),
            };
            let stays = row.generation == seat.generation && kept.holds(row);
            if !stays || row.is_restricted() {
                self.unusual.push(index as u16);
            } else if row.changed <= seat.baseline {
                (seat.baseline, seat.waiting_since) = (frame, frame);
            } else if let Some(travelled) = flat_move(row, seat, frame)
                && let Some(lag) = lags.of(world, row, seat.slot)
                && let Some(place) = places.next()
            {
                *place = Plain {
                    stride: Stride {
                        seat: index as u16,
                        width: Mode::width_for(travelled) as u8,
                        lag,
                        to: [row.point.x, row.point.y],
                    },
                    reading: row.into(),
                    waited: (frame.0 - std::mem::replace(&mut seat.waiting_since, frame).0) as u32,
                };
            } else {
                self.unusual.push(index as u16);
            }
        }
        let unused = places.len();
        self.plain.truncate(self.plain.len() - unused);
    }
}

/// How far an entity has gone since its seat's baseline, if that is all and it kept its height.
#[inline(always)]
fn flat_move(row: &Row, seat: &Seat, frame: Tick) -> Option<u32> {
    let travelled = row.odometer.wrapping_sub(seat.reading.odometer);
    let is_flat = (1..Row::JUMP).contains(&travelled)
        && row.climbs == seat.reading.climbs
        && !has_details(row, seat)
        && frame.0 <= seat.baseline.0 + MAX_BASELINE_AGE;
    is_flat.then_some(travelled)
}

/// How many ticks entities are behind the frame. Neighbours mostly have the same answer.
#[derive(Default)]
struct Lags {
    /// The owner and the class that the last one holds for.
    like: (NodeId, ClassId),
    last: Option<u8>,
}

impl Lags {
    /// `None` for an entity whose moves are not plain: it is far behind, or deterministic.
    #[inline(always)]
    fn of(&mut self, world: &World, row: &Row, slot: Slot) -> Option<u8> {
        let like = (row.pacer().unwrap_or_default(), row.class);
        if like != self.like || row.pacer().is_none() {
            let lag = world.published().since(world.tick_of_row(row, slot));
            let lag = u8::try_from(lag)
                .ok()
                .filter(|_| !is_deterministic(world, row));
            (self.like, self.last) = (like, lag);
        }
        self.last
    }
}
