//! What a client has in view, and how snapshots change that.

use super::event::{Event, Events};
use super::pages::Pages;
use super::roster::{Context, NOBODY, Roster};
use super::seen::{Seen, Source};
use crate::model::limits::MAX_VIEW;
use crate::model::{EntityId, Grid, Point, Position, Tick, Value};
use crate::wire::Malformed;
use crate::wire::snapshot::{Arrival, OwnSeats, Reader, Step};

/// How many moves take about as long as a miss.
const SEATS_AHEAD: usize = 16;

#[derive(Debug, Default)]
pub(super) struct View {
    roster: Roster,
    /// For each seat, the number in the roster of its entity.
    seats: Vec<u32>,
    pages: Pages,
    /// The newest frame that was applied.
    frame: Tick,
    /// As the last snapshot with inputs named them.
    own_seats: Option<OwnSeats>,
    /// The frame of that snapshot.
    own_frame: Tick,
}

impl View {
    pub fn frame(&self) -> Tick {
        self.frame
    }

    /// Takes the seats that a snapshot with inputs names. Returns false if a later one has come.
    pub fn set_own_seats(&mut self, seats: Option<OwnSeats>, frame: Tick) -> bool {
        let is_newest = frame >= self.own_frame;
        if is_newest {
            (self.own_seats, self.own_frame) = (seats, frame);
        }
        is_newest
    }

    /// The numbers in the roster of the avatar, and of what it drives.
    fn own_numbers(&self) -> [u32; 2] {
        let number = |seat: u16| self.seats.get(usize::from(seat)).copied().unwrap_or(NOBODY);
        (self.own_seats).map_or([NOBODY; 2], |own| [own.avatar, own.driven].map(number))
    }

    pub fn own(&self) -> Option<&Seen> {
        self.roster.get(self.own_numbers()[0])
    }

    /// What the player's inputs move.
    pub fn driven(&self) -> Option<&Seen> {
        self.roster.get(self.own_numbers()[1])
    }

    pub fn get(&self, id: EntityId) -> Option<&Seen> {
        self.roster.get(self.roster.find(id)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Seen> {
        self.roster.iter()
    }

    /// All that have seats, but the avatar and its vehicle.
    pub fn for_other_seats(&mut self, mut visit: impl FnMut(&mut Seen)) {
        let own = self.own_numbers();
        for number in self.seats.iter().filter(|it| !own.contains(it)) {
            self.roster
                .get_mut(*number)
                .into_iter()
                .for_each(&mut visit);
        }
    }

    /// A new link starts from nothing.
    pub fn clear(&mut self, grid: &Grid, events: &mut Events) {
        for seen in std::mem::take(self).iter() {
            events.push(Event::Left {
                entity: seen.id,
                position: grid.position(seen.point),
            });
        }
    }

    /// Asks for what the start of a snapshot will touch.
    pub fn prefetch(&self) {
        let first = self.seats.iter().take(2 * SEATS_AHEAD);
        first.for_each(|number| self.roster.prefetch(Some(number), None));
    }

    /// Returns how many entities the snapshot carried.
    pub fn apply(
        &mut self,
        reader: &mut Reader<'_>,
        grid: &Grid,
        events: &mut Events,
    ) -> Result<u64, Malformed> {
        let (frame, levels) = (reader.header.frame, reader.header.levels);
        let context = &mut Context {
            frame,
            period: levels.map(|levels| levels.period),
            grid,
            events,
        };
        self.frame = self.frame.max(frame);
        self.prefetch();
        let mut carried = 0;
        while let Some((seat, step)) = reader.step()? {
            let seat = seat as usize;
            let ahead = |steps: usize| self.seats.get(seat.saturating_add(steps * SEATS_AHEAD));
            self.roster.prefetch(ahead(2), ahead(1));
            match step {
                Step::Update { moved, detail } => {
                    let seen = self.roster.get_mut(*ahead(0).ok_or(Malformed)?)?;
                    let point = moved.map_or(seen.point, |low| reader.resolve(low, seen.point));
                    context.move_to(seen, point, reader.tick());
                    if let Some(nudges) = moved.and(reader.nudges()) {
                        nudges.apply(&mut seen.values)?;
                    }
                    if detail {
                        context.read_detail(seen, &mut reader.bytes)?;
                    }
                }
                Step::Enter => self.enter(seat, reader, context)?,
                Step::Leave | Step::Yield | Step::Destroy => {
                    match self.vacate(seat) {
                        Some(number) if step == Step::Yield => self.roster.unseat(number, context),
                        Some(number) => self.roster.remove(number, step == Step::Destroy, context),
                        None => {}
                    }
                    continue;
                }
            }
            carried += 1;
        }
        while !reader.bytes.is_empty() {
            let own = self.own_numbers();
            carried += (self.pages).apply((&mut self.roster, own), &mut reader.bytes, context)?;
        }
        let settled = levels.map_or(frame, |levels| levels.settled);
        self.roster.settle(settled, context);
        Ok(carried)
    }

    /// Returns who had the seat.
    fn vacate(&mut self, seat: usize) -> Option<u32> {
        let number = self.seats.get_mut(seat).filter(|it| **it != NOBODY)?;
        // Another may take the seat before a snapshot names the new ones.
        self.own_seats
            .take_if(|own| usize::from(own.avatar) == seat);
        if let Some(own) = &mut self.own_seats
            && usize::from(own.driven) == seat
        {
            own.driven = own.avatar;
        }
        Some(std::mem::replace(number, NOBODY))
    }

    /// An entity is sent whole until that is acknowledged, so it may have the seat already.
    fn enter(
        &mut self,
        seat: usize,
        reader: &mut Reader<'_>,
        context: &mut Context<'_>,
    ) -> Result<(), Malformed> {
        let arrival = Arrival::read(&mut reader.bytes)?;
        let is_seated = |it: &u32| {
            self.roster
                .get(*it)
                .is_some_and(|it| it.source == Source::Seat)
        };
        let seated = self.roster.find(arrival.entity).filter(is_seated);
        if seat >= MAX_VIEW || seated.unwrap_or(NOBODY) != *self.seats.get(seat).unwrap_or(&NOBODY)
        {
            return Err(Malformed);
        }
        self.seats.resize(self.seats.len().max(seat + 1), NOBODY);
        let source = (Source::Seat, reader.tick());
        self.seats[seat] = (self.roster).enter(arrival, source, &mut reader.bytes, context)?;
        Ok(())
    }
}

/// A client's view without a link, for benchmarks and tests of the encoder.
#[derive(Debug, Default)]
pub struct Replica {
    view: View,
    events: Events,
}

impl Replica {
    /// Applies a snapshot, and returns its number.
    pub fn apply(&mut self, snapshot: &[u8], grid: &Grid) -> Result<u64, Malformed> {
        let mut reader = Reader::new(snapshot)?;
        self.view.apply(&mut reader, grid, &mut self.events)?;
        Ok(reader.header.number)
    }

    /// The next thing that the game would be told.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop()
    }

    /// The position and values of an entity that it holds, and the last frame that carried it.
    pub fn entity(&self, id: EntityId) -> Option<(Point, &[Value], Tick)> {
        let seen = self.view.get(id)?;
        Some((seen.point, &seen.values[..], seen.frame))
    }

    /// Where an entity is drawn at a time.
    pub fn position_at(&self, id: EntityId, grid: &Grid, time: f64) -> Option<Position> {
        grid.position_along(self.view.get(id)?.samples(), time, u64::MAX)
    }

    /// The ID, position and values of each entity that it holds.
    pub fn entities(&self) -> impl Iterator<Item = (EntityId, Point, &[Value])> {
        let all = self.view.iter();
        all.map(|seen| (seen.id, seen.point, &seen.values[..]))
    }
}
