//! The levels of detail of one crowded view, and which of its seats each frame looks at.
//!
//! A [census](super::census) lists the *close* seats twice a second. Of those that have changed,
//! the nearest are in every frame, and the rest in five frames a second. All other seats, and the
//! pages, take turns over a period. So what a client costs is bounded, however large the crowd.

use super::Viewer;
use super::crowd::{Crowd, half_second, is_resting};
use super::focus::Area;
use super::subscriptions::Subscriptions;
use super::view::{Phase, Seat};
use crate::model::{Point, Tick, prefetch};
use crate::wire::{fields_in, snapshot};
use crate::world::{Entities, Row, Slot};

/// A view is crowded with more entities than this changing in its focus.
pub(super) const CROWD: usize = 400;
/// It stays so down to this many.
const THINNED_OUT: usize = 280;
/// So many that rest count as one that changes.
const RESTING_PER_CHANGING: usize = 8;
/// Entities that are in every frame.
const NEAR: usize = 40;
/// Frames a second of the other close ones.
const MIDDLE_HZ: u32 = 5;
/// The period is doubled until the far level takes no more, and no more than half the budget.
const FAR_UPDATES_PER_SECOND: usize = 16_000;
/// An entity's baseline must not grow too old between its turns.
const MAX_PERIOD: u64 = 128;
/// In frames. A census costs several times what a frame does.
const LEAST_CENSUS_INTERVAL: u64 = 4;
/// What a far seat is reckoned to take.
const SEAT_BYTES: usize = 4;
/// Far seats take their turns in runs of so many.
const RUN: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Levels {
    pub is_crowded: bool,
    pub pages: Subscriptions,
    /// Rising.
    pub close: Vec<u16>,
    /// For those that change and those that rest: the rank beyond which none was close.
    pub reach: [f32; 2],
    /// What the last census went by. The area holds nothing before the first.
    pub covered: Area,
    pub relevant: Vec<Slot>,
    last_census: Tick,
    next_census: Tick,
    pub last_frame: Tick,
    /// As snapshots tell it. It is there until all that lingers at the client has been settled.
    pub told: Option<snapshot::Levels>,
    /// The censuses that begin the last round of acks and the one under way.
    rounds: [Tick; 2],
    /// It is told a frame after the census that found it, whose newcomers may still linger.
    settled: Tick,
    last_crowded: Tick,
}

/// Where distances are measured from: the avatar, unless the focus is elsewhere.
pub(super) fn eye(entities: &Entities, viewer: &Viewer<'_>) -> Point {
    let avatar = viewer.avatar.map(|it| entities.table().row(it).point);
    let avatar = avatar.unwrap_or_default();
    match viewer.focus.filter(|focus| !focus.contains(avatar)) {
        Some(focus) => {
            let [x, y] = [0, 1].map(|axis| focus.min[axis].midpoint(focus.max[axis]));
            Point::new(x, y, 0)
        }
        None => avatar,
    }
}

/// The lower, the more detail.
#[inline]
pub(super) fn rank(eye: Point, point: Point, remoteness: f32) -> f32 {
    let away = point.wrapping_sub(eye);
    let [x, y] = [away.x as f32, away.y as f32];
    (x * x + y * y) * remoteness
}

/// The first frame after `frame` that is a multiple of `period` once `offset` is added. An extra
/// gateway has its frames from the wire, so they may be any number.
pub(super) fn next_turn(frame: Tick, offset: u64, period: u64) -> Tick {
    frame + (period - (frame + offset).0 % period)
}

/// Whether more than `count` entities change in a focus.
fn has_more_than(entities: &Entities, focus: Area, count: usize) -> bool {
    let tiles = entities.tiles().overlapping(focus.space, focus.rect());
    let rows = tiles
        .flat_map(|tile| &tile.rows)
        .map(|slot| entities.table().row(*slot));
    let is_quiet =
        |row: &Row| is_resting(entities, row) || super::pending::is_deterministic(entities, row);
    let mut weight = 0;
    rows.filter(|row| focus.spans(row.point)).any(|row| {
        weight += if is_quiet(row) {
            1
        } else {
            RESTING_PER_CHANGING
        };
        weight > count * RESTING_PER_CHANGING
    })
}

impl Levels {
    /// Whether it is time to judge the view again, and if it is crowded to take its census.
    pub fn is_due(&self, frame: Tick) -> bool {
        frame >= self.next_census
    }

    pub fn expire(&mut self) {
        self.next_census = Tick::default();
    }

    /// The focus is moving out of what the last census covered.
    pub fn hurry(&mut self) {
        self.next_census = self
            .next_census
            .min(self.last_census + LEAST_CENSUS_INTERVAL);
    }

    pub fn has_jumped(&self, focus: Area) -> bool {
        !self.covered.touches(focus.space, focus.middle().rect())
    }

    /// Clients take turns by their avatars' slots.
    pub fn schedule(&mut self, entities: &Entities, viewer: &Viewer<'_>, slowdown: u32) {
        let (frame, interval) = (
            entities.published(),
            half_second(entities) * u64::from(slowdown),
        );
        let offset = viewer.avatar.unwrap_or_default().into();
        (self.last_census, self.next_census) = (frame, next_turn(frame, offset, interval));
    }

    /// Finds whether the view is crowded.
    pub fn judge(&mut self, entities: &Entities, focus: Option<Area>, kept: Area) {
        let count = if self.is_crowded { THINNED_OUT } else { CROWD };
        let is_crowded = focus.is_some_and(|focus| has_more_than(entities, focus, count));
        let frame = entities.published();
        if std::mem::replace(&mut self.is_crowded, is_crowded) == is_crowded {
            return;
        }
        (self.close, self.covered, self.last_crowded) = (Vec::new(), Area::default(), frame);
        self.pages.prune(None, kept, frame);
        (self.reach, self.rounds) = ([f32::INFINITY; 2], [Tick::default(); 2]);
        self.told.get_or_insert(snapshot::Levels {
            period: half_second(entities) as u32,
            settled: frame,
        });
    }

    /// Call it when a census, or a frame with no crowd, has found all that belongs in the view.
    ///
    /// What lingers at the client is gone once two rounds of that have been acknowledged. One would
    /// not do: an entity may leave the page that a census found it in before that page is sent.
    pub fn settle(&mut self, seats: &mut [Seat], frame: Tick) {
        let [passed, current] = self.rounds;
        let Some(told) = self.told else { return };
        if self.pages.behind(current) > 0 || seats.iter().any(Seat::is_awaited) {
            return;
        }
        (self.settled, self.rounds) = (told.settled.max(passed), [current, frame]);
        seats.iter_mut().for_each(Seat::await_if_entering);
        if !self.is_crowded && self.pages.is_empty() && self.settled > self.last_crowded {
            *self = Self::default();
        }
    }

    pub fn begin_frame(&mut self) {
        if let Some(told) = &mut self.told {
            told.settled = told.settled.max(self.settled);
        }
    }

    /// See [`View::work`](super::View::work).
    pub fn work(&self, seats: usize) -> usize {
        CROWD + seats / self.period() as usize
    }

    pub fn prefetch(&self) {
        prefetch(&self.close[..]);
        self.pages.prefetch();
    }

    pub fn period(&self) -> u64 {
        self.told.map_or(1, |told| told.period.into())
    }

    /// Chooses the period at which the far level fits its share of `budget`, a frame's bytes.
    pub fn pace(
        &mut self,
        entities: &Entities,
        far_seats: usize,
        (budget, slowdown): (usize, u32),
    ) {
        let [bytes, updates] = self.pages.cost();
        let (bytes, updates) = (bytes + SEAT_BYTES * far_seats, updates + far_seats);
        let (tick_hz, before) = (entities.rules().tick_hz as usize, self.period());
        let fits = |period: u64| {
            // Each change is seen as a pause or a hurry, so a shorter period must have room to spare.
            let quarters = period as usize * if period < before { 3 } else { 4 };
            8 * bytes <= budget * quarters
                && 4 * updates * tick_hz <= FAR_UPDATES_PER_SECOND * quarters
        };
        let mut period = (half_second(entities) * u64::from(slowdown)).min(MAX_PERIOD);
        while !fits(period) && 2 * period <= MAX_PERIOD {
            period *= 2;
        }
        self.told
            .iter_mut()
            .for_each(|it| it.period = period as u32);
    }
}

/// The seats that a frame of a crowded view looks at. It serves one client after another.
#[derive(Debug, Default)]
pub(super) struct DueSeats {
    /// A bit for each seat.
    words: Vec<u64>,
    /// The rank of each close seat that has changed, above the seat.
    ranked: Vec<u64>,
}

impl DueSeats {
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(word, bits)| fields_in(*bits).map(move |bit| 64 * word + bit))
    }

    pub fn choose_all(&mut self, seats: usize) {
        self.words.clear();
        self.words.resize(seats.div_ceil(64), u64::MAX);
    }

    /// What a census has seated does not wait for its turn, or it would appear deep in the focus.
    pub fn add_newcomers(&mut self, seats: &[Seat]) {
        for (index, seat) in (0..).zip(seats) {
            if seat.phase == Phase::Entering && !seat.sent {
                self.add(index);
            }
        }
    }

    #[inline]
    fn add(&mut self, seat: u16) {
        self.words[usize::from(seat / 64)] |= 1 << (seat % 64);
    }

    pub fn choose(
        &mut self,
        (entities, crowd): (&Entities, &Crowd),
        (levels, seats): (&Levels, &mut [Seat]),
        (eye, slowdown): (Point, u32),
    ) {
        let (table, frame) = (entities.table(), entities.published());
        // A client that was not sent some frames takes their turns too.
        let turns = |period: u64| {
            let passed = frame.since(levels.last_frame).min(period);
            (0..passed).map(move |back| ((frame.0 - back) % period) as usize)
        };
        self.words.clear();
        self.words.resize(seats.len().div_ceil(64), 0);
        let period = levels.period();
        for turn in turns(period) {
            for run in (turn..seats.len().div_ceil(RUN)).step_by(period as usize) {
                self.words[run * RUN / 64] |= ((1 << RUN) - 1) << (run * RUN % 64);
            }
        }
        for seat in &levels.close {
            self.words[usize::from(seat / 64)] &= !(1 << (seat % 64));
        }
        let parts = (entities.rules().tick_hz / MIDDLE_HZ).max(1) * slowdown;
        let size = levels.close.len().div_ceil(parts as usize).max(1);
        for part in turns(parts.into()).filter_map(|turn| levels.close.chunks(size).nth(turn)) {
            part.iter().for_each(|seat| self.add(*seat));
        }
        self.ranked.clear();
        for &index in &levels.close {
            let seat = &mut seats[usize::from(index)];
            if seat.phase == Phase::Empty || (seat.phase == Phase::Yielding && seat.sent) {
                continue;
            }
            let row = table.row_near(seat.slot, &mut seat.row_hint);
            // Once it has been sent, it is sent again only as often as its level says.
            let is_usual =
                seat.phase == Phase::Present || (seat.phase == Phase::Entering && seat.sent);
            let is_gone = row.generation != seat.generation || row.parked;
            if !is_usual || seat.own || seat.is_relevant || is_gone {
                self.add(index);
            } else if row.changed > seat.baseline || seat.phase == Phase::Entering {
                let rank = rank(eye, row.point, crowd.classes.get(row.class).remoteness);
                // One that has leapt away was near until now.
                let has_leapt = row.odometer.wrapping_sub(seat.reading.odometer) as f32;
                let rank =
                    if seat.phase == Phase::Present && has_leapt * has_leapt > levels.reach[0] {
                        0.0
                    } else {
                        rank
                    };
                self.ranked
                    .push(u64::from(rank.to_bits()) << 16 | u64::from(index));
            }
        }
        if self.ranked.len() > NEAR {
            self.ranked.select_nth_unstable(NEAR);
        }
        for at in 0..self.ranked.len().min(NEAR) {
            self.add(self.ranked[at] as u16);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_round_and_stop_at_the_last_frame() {
        let turns = [6, 7, u64::MAX].map(|frame| next_turn(Tick(frame), 3, 10));
        assert_eq!(turns, [7, 17, u64::MAX].map(Tick));
    }
}
