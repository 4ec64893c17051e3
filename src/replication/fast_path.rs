//! The short way for an entity that rests or only moves, as nearly all in a view do.

use super::focus::Area;
use super::pending::{MAX_BASELINE_AGE, has_details, is_deterministic};
use super::view::{Phase, ROWS_AHEAD, Reading, Seat};
use crate::model::Tick;
use crate::wire::snapshot::Stride;
use crate::world::{Entities, Row, Slot};

/// An update that is a flat move and no more.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MoveOnly {
    pub stride: Stride,
    /// As a snapshot that carries it notes it.
    pub carried: (u16, Reading),
}

/// Its buffers serve one client after another.
#[derive(Debug, Default)]
pub(super) struct FastPath {
    /// The first `count` are in use. It is filled as a slice, which can stay in registers.
    moves: Vec<MoveOnly>,
    count: usize,
    /// The seats that need a closer look. With each that is present and stays, as one that turns or
    /// climbs does, comes how many ticks it is behind the frame.
    pub others: Vec<(u16, Option<u8>)>,
}

impl FastPath {
    /// By rising seat.
    pub fn moves(&self) -> &[MoveOnly] {
        &self.moves[..self.count]
    }

    pub fn clear_moves(&mut self) {
        self.count = 0;
    }

    /// Does what `review` and `update` would for each entity in focus that rests or only moves, and
    /// lists the others.
    #[inline(never)]
    pub fn take<const PREFETCHES: bool>(
        &mut self,
        entities: &Entities,
        kept: Area,
        due: impl Iterator<Item = usize>,
        seats: &mut [Seat],
    ) {
        let (table, frame) = (entities.table(), entities.published());
        let ((rows, slots), mut like) = (table.rows(), LastKind::NONE);
        let oldest = Tick(frame.0.saturating_sub(MAX_BASELINE_AGE));
        self.others.clear();
        self.moves
            .resize(self.moves.len().max(seats.len()), MoveOnly::default());
        let mut places = self.moves.iter_mut();
        for index in due {
            if PREFETCHES && let Some(ahead) = seats.get(index + ROWS_AHEAD) {
                table.prefetch_near(ahead.row_hint);
            }
            let Some(seat) = seats.get_mut(index).filter(|it| it.phase != Phase::Empty) else {
                continue;
            };
            // `row_near` alone would load the table's slices again for each seat.
            let row = match rows.get(seat.row_hint as usize) {
                Some(row) if slots[seat.row_hint as usize] == seat.slot => row,
                _ => table.row_near(seat.slot, &mut seat.row_hint),
            };
            let stays = seat.phase == Phase::Present
                && row.generation == seat.generation
                && kept.spans(row.point);
            let mut lag = None;
            if stays && (row.kind() == like.kind || like.learn(entities, kept, row, seat.slot)) {
                if row.changed <= seat.baseline {
                    seat.baseline = frame;
                    continue;
                }
                let travelled = row.odometer.wrapping_sub(seat.reading.odometer);
                if (1..Row::JUMP).contains(&travelled)
                    && row.climbs == seat.reading.climbs
                    && !has_details(row, seat)
                    && seat.baseline >= oldest
                    && let Some(place) = places.next()
                {
                    let (seat, lag, to) = (index as u16, like.lag, [row.point.x, row.point.y]);
                    place.stride = Stride {
                        seat,
                        lag,
                        travelled,
                        to,
                    };
                    place.carried = (seat, row.into());
                    continue;
                }
                lag = (seat.baseline >= oldest).then_some(like.lag);
            }
            note(&mut self.others, (index as u16, lag));
        }
        let unused = places.len();
        self.count = self.moves.len() - unused;
    }
}

#[inline(never)]
fn note(others: &mut Vec<(u16, Option<u8>)>, other: (u16, Option<u8>)) {
    others.push(other);
}

/// The last kind of row that may take the short way. Neighbours are mostly of one.
struct LastKind {
    kind: (u64, u32),
    /// How many ticks those are behind the frame.
    lag: u8,
}

impl LastKind {
    /// No row is of this kind.
    const NONE: Self = Self {
        kind: (u64::MAX, 0),
        lag: 0,
    };

    /// Returns whether `row` may take the short way.
    #[inline(always)]
    fn learn(&mut self, entities: &Entities, kept: Area, row: &Row, slot: Slot) -> bool {
        let lag = lag_of(entities, row, slot).filter(|_| kept.holds(row));
        // One that keeps its own tick says nothing of the next.
        let kind = row.pacer().and(lag).map_or(Self::NONE.kind, |_| row.kind());
        (self.kind, self.lag) = (kind, lag.unwrap_or(0));
        lag.is_some()
    }
}

#[inline(never)]
fn lag_of(entities: &Entities, row: &Row, slot: Slot) -> Option<u8> {
    let lag = entities.published().since(entities.tick_of_row(row, slot));
    let is_open = !row.is_restricted() && !is_deterministic(entities, row);
    lag.try_into().ok().filter(|_| is_open)
}
