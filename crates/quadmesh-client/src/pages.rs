//! The pages by which a client holds the far entities of a crowd.

use super::roster::{Context, NOBODY, Roster, read_fields};
use super::seen::{Seen, Source};
use crate::model::limits::MAX_PAGES;
use crate::model::{EntityId, Point, Tick};
use crate::wire::snapshot::{
    Arrival, PLACES, PageNews, PageReader, PlaceStep, Placement, read_point,
};
use crate::wire::{Cursor, Malformed, fields_in};

/// How many moves take about as long as a miss.
const PLACES_AHEAD: usize = 12;

/// For each page, the number in the roster of the entity in each place.
#[derive(Debug, Default)]
pub(super) struct Pages(Vec<[u32; PLACES]>);

impl Pages {
    /// Applies what a snapshot says of one page, and returns how many entities that carried. `own`
    /// are the player's avatar and vehicle.
    pub fn apply(
        &mut self,
        (roster, own): (&mut Roster, [u32; 2]),
        bytes: &mut Cursor<'_>,
        context: &mut Context<'_>,
    ) -> Result<u64, Malformed> {
        let (page, news) = PageNews::read(bytes)?;
        let page = Some(usize::from(page)).filter(|page| *page < MAX_PAGES);
        let page = page.ok_or(Malformed)?;
        self.0.resize(self.0.len().max(page + 1), [NOBODY; PLACES]);
        let mut page = Page {
            places: &mut self.0[page],
            roster,
            own,
            context,
        };
        match news {
            PageNews::Steps => page.apply(bytes),
            PageNews::Dropped { lingers } => {
                (0..PLACES).for_each(|place| page.replace(place, NOBODY, lingers));
                Ok(0)
            }
        }
    }
}

struct Page<'a, 'b> {
    places: &'a mut [u32; PLACES],
    roster: &'a mut Roster,
    own: [u32; 2],
    context: &'a mut Context<'b>,
}

impl Page<'_, '_> {
    fn apply(&mut self, bytes: &mut Cursor<'_>) -> Result<u64, Malformed> {
        let (mut reader, mut carried) = (PageReader::new(bytes)?, 0);
        for number in &*self.places {
            self.roster.prefetch(Some(number), None);
        }
        while let Some((place, step)) = reader.step()? {
            self.roster
                .prefetch(None, self.places.get(place + PLACES_AHEAD));
            let (number, tick) = (self.places[place], reader.tick(self.context.frame));
            match step {
                PlaceStep::Move { to, detail } => {
                    self.update(number, (to, tick), detail.then_some(bytes))?;
                }
                PlaceStep::Rest => self.update(number, (read_point(bytes)?, tick), Some(bytes))?,
                PlaceStep::Enter => self.enter(place, tick, bytes)?,
                PlaceStep::Leave { lingers } => {
                    self.replace(place, NOBODY, lingers);
                    continue;
                }
                PlaceStep::Destroy => {
                    let known = self.roster.find(EntityId(bytes.varint()?));
                    let is_far = |it: &u32| {
                        self.roster
                            .get(*it)
                            .is_some_and(|it| it.source == Source::Pages)
                    };
                    if let Some(destroyed) = known.filter(is_far) {
                        self.roster.remove(destroyed, true, self.context);
                    }
                    self.replace(place, NOBODY, true);
                    continue;
                }
            }
            carried += 1;
        }
        Ok(carried)
    }

    fn replace(&mut self, place: usize, number: u32, lingers: bool) {
        let before = std::mem::replace(&mut self.places[place], number);
        if before != NOBODY {
            self.roster.unplace(before, lingers, self.context);
        }
    }

    #[inline(always)]
    fn update(
        &mut self,
        number: u32,
        (point, tick): (Point, Tick),
        detail: Option<&mut Cursor<'_>>,
    ) -> Result<(), Malformed> {
        let seen = self.roster.get_mut(number)?;
        if seen.source == Source::Pages {
            self.context.move_to(seen, point, tick);
            return detail.map_or(Ok(()), |bytes| self.context.read_detail(seen, bytes));
        }
        (seen.far_point, seen.far_frame) = (point, self.context.frame);
        let takes_fields = seen.source == Source::Seat && !self.own.contains(&number);
        detail.map_or(Ok(()), |bytes| overlay(takes_fields.then_some(seen), bytes))
    }

    fn enter(&mut self, place: usize, tick: Tick, bytes: &mut Cursor<'_>) -> Result<(), Malformed> {
        let arrival = Arrival::read(bytes)?;
        let known = self.roster.find(arrival.entity);
        let known = known.and_then(|number| Some((number, self.roster.get(number)?)));
        let number = match known.filter(|(_, seen)| seen.source == Source::Seat) {
            Some((number, seen)) if seen.class != arrival.class => {
                overlay(None, bytes).map(|()| number)?
            }
            Some((number, _)) => {
                self.update(number, (arrival.point, tick), Some(bytes))?;
                number
            }
            None => (self.roster).enter(arrival, (Source::Pages, tick), bytes, self.context)?,
        };
        self.roster.get_mut(number)?.places += 1;
        self.replace(place, number, true);
        Ok(())
    }
}

/// Reads a detail for an entity that a seat keeps. It takes the fields all the same, since the
/// seat may be given up before it has brought them.
fn overlay(seen: Option<&mut Seen>, bytes: &mut Cursor<'_>) -> Result<(), Malformed> {
    Placement::read(bytes)?;
    match seen {
        Some(seen) => read_fields(seen, bytes),
        None => fields_in(bytes.varint()?).try_for_each(|_| bytes.value().map(drop)),
    }
}
