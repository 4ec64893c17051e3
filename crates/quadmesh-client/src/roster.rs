//! Every entity that a client holds, whether by a seat or by pages, and their coming and going.
//!
//! One that passes between those has a moment with neither. It *lingers* then, so that the game
//! sees no leave and no enter.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::event::{Event, Events};
use super::seen::{Seen, Source};
use crate::model::limits::MAX_VIEW;
use crate::model::{EntityId, Grid, Point, Tick, prefetch_line, value_mut};
use crate::wire::snapshot::{Arrival, Placement};
use crate::wire::{Cursor, Malformed, fields_in};

/// Past so many, the one that has lingered longest leaves.
const MAX_LINGERING: usize = 4 * MAX_VIEW;

/// An entity's number in the roster. None has this one.
pub(super) const NOBODY: u32 = u32::MAX;

/// What one snapshot is applied with.
pub(super) struct Context<'a> {
    pub frame: Tick,
    /// In a crowd, the frames from one update of a far entity to the next.
    pub period: Option<u32>,
    pub grid: &'a Grid,
    pub events: &'a mut Events,
}

impl Context<'_> {
    #[inline(always)]
    pub fn move_to(&self, seen: &mut Seen, point: Point, tick: Tick) {
        match self.period {
            None => seen.move_to(point, self.frame, tick),
            Some(period) => seen.glide_to(point, [self.frame, tick], period),
        }
    }

    pub fn read_detail(
        &mut self,
        seen: &mut Seen,
        bytes: &mut Cursor<'_>,
    ) -> Result<(), Malformed> {
        if let Some(placement) = Placement::read(bytes)? {
            let before = std::mem::replace(&mut seen.placement, placement);
            if placement.teleports != before.teleports {
                seen.place(seen.point);
                self.events.push(Event::Teleported(seen.id));
            }
            if placement.node != before.node {
                self.events.push(Event::OwnerChanged(seen.id));
            }
        }
        read_fields(seen, bytes)
    }
}

pub(super) fn read_fields(seen: &mut Seen, bytes: &mut Cursor<'_>) -> Result<(), Malformed> {
    for number in fields_in(bytes.varint()?) {
        let value = value_mut(&mut seen.values, number);
        *value = bytes.change()?.apply(value).ok_or(Malformed)?;
    }
    Ok(())
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    entities: Vec<Seen>,
    free: Vec<u32>,
    by_id: FxHashMap<EntityId, u32>,
    /// Oldest first, with some that have found a source since.
    lingering: VecDeque<(Tick, u32)>,
}

impl Roster {
    pub fn find(&self, id: EntityId) -> Option<u32> {
        self.by_id.get(&id).copied()
    }

    #[inline]
    pub fn get(&self, number: u32) -> Option<&Seen> {
        self.entities.get(number as usize)
    }

    #[inline]
    pub fn get_mut(&mut self, number: u32) -> Result<&mut Seen, Malformed> {
        self.entities.get_mut(number as usize).ok_or(Malformed)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Seen> {
        self.entities.iter().filter(|it| it.source != Source::None)
    }

    /// Asks for what a move touches of two entities, of which the second was asked for before.
    #[inline(always)]
    pub fn prefetch(&self, later: Option<&u32>, sooner: Option<&u32>) {
        let [later, sooner] = [later, sooner].map(|it| self.get(*it?));
        later.into_iter().for_each(prefetch_line);
        sooner.into_iter().for_each(Seen::prefetch_trail);
    }

    /// Takes an entity whole, and returns its number. It may be here already.
    pub fn enter(
        &mut self,
        Arrival {
            entity,
            class,
            point,
        }: Arrival,
        (source, tick): (Source, Tick),
        bytes: &mut Cursor<'_>,
        context: &mut Context<'_>,
    ) -> Result<u32, Malformed> {
        if let Some(number) = self.find(entity) {
            let seen = self.get_mut(number)?;
            (seen.class, seen.source) = (class, source);
            seen.values.clear();
            context.move_to(seen, point, tick);
            return context.read_detail(seen, bytes).map(|()| number);
        }
        let mut seen = Seen::new(entity, class, point, [context.frame, tick]);
        (seen.placement, seen.source) = (Placement::read(bytes)?.unwrap_or_default(), source);
        read_fields(&mut seen, bytes)?;
        let number = self.free.pop().unwrap_or(self.entities.len() as u32);
        match self.entities.get_mut(number as usize) {
            Some(vacant) => *vacant = seen,
            None => self.entities.push(seen),
        }
        self.by_id.insert(entity, number);
        context.events.push(Event::Entered(entity));
        Ok(number)
    }

    /// Takes an entity out of view, whatever names it.
    pub fn remove(&mut self, number: u32, is_destroyed: bool, context: &mut Context<'_>) {
        let seen = &mut self.entities[number as usize];
        if std::mem::take(&mut seen.source) == Source::None {
            return;
        }
        seen.values = Vec::new();
        self.by_id.remove(&seen.id);
        let (entity, position) = (seen.id, context.grid.position(seen.point));
        context.events.push(match is_destroyed {
            true => Event::Despawned { entity, position },
            false => Event::Left { entity, position },
        });
        if seen.places == 0 {
            self.free.push(number);
        }
    }

    /// Its seat is given up, and pages keep it from now on.
    pub fn unseat(&mut self, number: u32, context: &mut Context<'_>) {
        let seen = &mut self.entities[number as usize];
        seen.source = Source::Pages;
        // No page sends that again if the entity rests there.
        if seen.far_frame > seen.frame {
            context.move_to(seen, seen.far_point, context.frame);
            seen.frame = seen.far_frame;
        }
        if seen.places == 0 {
            self.linger(number, context);
        }
    }

    /// One place fewer names it.
    pub fn unplace(&mut self, number: u32, lingers: bool, context: &mut Context<'_>) {
        let seen = &mut self.entities[number as usize];
        seen.places -= 1;
        match seen.source {
            _ if seen.places > 0 => {}
            Source::Seat => {}
            Source::None => self.free.push(number),
            Source::Pages if lingers => self.linger(number, context),
            Source::Pages => self.remove(number, false, context),
        }
    }

    fn linger(&mut self, number: u32, context: &mut Context<'_>) {
        self.entities[number as usize].lingers_since = context.frame;
        self.lingering.push_back((context.frame, number));
        if self.lingering.len() > MAX_LINGERING {
            self.settle(self.lingering[0].0, context);
        }
    }

    /// What has lingered since `settled` or before would have found its source by now.
    #[inline]
    pub fn settle(&mut self, settled: Tick, context: &mut Context<'_>) {
        while let Some((since, number)) = self.lingering.pop_front_if(|it| it.0 <= settled) {
            let seen = &self.entities[number as usize];
            if (seen.source, seen.places, seen.lingers_since) == (Source::Pages, 0, since) {
                self.remove(number, false, context);
            }
        }
    }
}
