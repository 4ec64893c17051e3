//! All that a node holds on one link, and how the daemon's messages change it.

#[cfg(test)]
mod tests;

use super::commit::Draft;
use super::ghosts::Ghosts;
use super::hooks::Hooks;
use super::ids::IdPool;
use super::islands::Islands;
use super::queue::EventQueue;
use super::suspects::Suspects;
use super::table::{Own, Role, Table};
use super::targets::Watches;
use super::terrain::TerrainRequests;
use super::timers::Timers;
use super::transfers::Transfers;
use super::{Batch, CommitSink, Error, Event, Options, Step};
use crate::model::limits::MAX_DUE_TICKS;
use crate::model::{Attachments, Catalog, EntityId, Grid, Mail, Rect, Rules, SpaceId, Tick};
use crate::wire::mesh::{Ack, Award, Frame, Full, ToNode};
use crate::wire::{Cursor, Malformed, UpdateReader, fields_in};

/// The most ticks in a step that takes over entities which are behind.
const FIRST_DUE_TICKS: u64 = 6;

#[derive(Debug)]
pub struct NodeState {
    pub(super) link: u64,
    pub(super) term: u64,
    pub(super) rules: Rules,
    pub(super) catalog: Catalog,
    pub(super) hooks: Hooks,
    pub(super) tick: Tick,
    /// The most ticks through which this step takes an entity.
    pub(super) max_due: u64,
    pub(super) suspects: Suspects,
    pub(super) table: Table,
    /// Among owned entities.
    pub(super) attachments: Attachments,
    pub(super) region: Vec<(SpaceId, Rect)>,
    pub(super) entity_ids: IdPool,
    pub(super) space_ids: IdPool,
    pub(super) terrain: TerrainRequests,
    pub(super) watches: Watches,
    pub(super) transfers: Transfers,
    pub(super) islands: Islands,
    pub(super) ghosts: Ghosts,
    pub(super) events: EventQueue,
    pub(super) draining: bool,
    pub(super) timers: Timers,
    pub(super) full: Full,
    pub(super) draft: Draft,
    pub(super) quiet_until: super::search::QuietUntil,
}

impl NodeState {
    pub fn new(options: &Options) -> Self {
        let bounds = Rect {
            min: [0; 2],
            max: [1; 2],
        };
        let grid = Grid {
            resolution: 1,
            bounds,
        };
        let rules = Rules {
            grid,
            tick_hz: 1,
            ghost_radius: 1,
            handoff_margin: 0,
        };
        let catalog = Catalog::new(options.registration.classes.clone());
        Self {
            hooks: options.hooks.clone(),
            ghosts: Ghosts::new(options.has_ghost_events),
            ..Self::empty(catalog, rules)
        }
    }

    fn empty(catalog: Catalog, rules: Rules) -> Self {
        Self {
            link: 0,
            term: 0,
            rules,
            catalog,
            hooks: Hooks::default(),
            tick: Tick::default(),
            max_due: MAX_DUE_TICKS,
            suspects: Suspects::default(),
            table: Table::new(rules.ghost_radius / 2),
            attachments: Attachments::default(),
            region: Vec::new(),
            entity_ids: IdPool::default(),
            space_ids: IdPool::default(),
            terrain: TerrainRequests::default(),
            watches: Watches::default(),
            transfers: Transfers::default(),
            islands: Islands::default(),
            ghosts: Ghosts::default(),
            events: EventQueue::default(),
            draining: false,
            timers: Timers::default(),
            full: Full::default(),
            draft: Draft::default(),
            quiet_until: Default::default(),
        }
    }

    /// Takes in a batch, and returns whether [`Self::step`] must follow.
    pub fn take_in(&mut self, batch: Batch, outlet: &mut dyn CommitSink) -> bool {
        self.table.step = self.table.step.wrapping_add(1);
        let mut messages = batch.messages.into_iter();
        let taken = messages.try_for_each(|message| self.receive(batch.link, message));
        let fault = match taken {
            Err(Malformed) => "the daemon sent what does not fit this node's entities",
            Ok(()) if self.events.is_over_limit() => "the game does not read its events",
            Ok(()) => {
                (self.max_due, self.suspects.current) = (batch.max_due, batch.current);
                self.ghosts.drop_faded(&mut self.table);
                self.ghosts.announce_all(&self.table, &mut self.events);
                self.shorten_step();
                self.run_hooks(outlet);
                return true;
            }
        };
        outlet.abandon(batch.link, fault);
        false
    }

    fn shorten_step(&mut self) {
        // What this node has measured says nothing of the entities that have just come.
        let mut new = self
            .draft
            .commit
            .acks
            .iter()
            .map(|it| self.table.row(it.handle));
        if new.any(|row| self.due(row) > FIRST_DUE_TICKS) {
            self.max_due = FIRST_DUE_TICKS;
        }
        // A slow node that loses most of its entities leaves the catching up to their next owners.
        if self.max_due < MAX_DUE_TICKS {
            let owned = self
                .table
                .used()
                .iter()
                .filter(|row| row.role == Role::Owned);
            if 2 * self.draft.asked.len() > owned.count() {
                self.max_due = 1;
            }
        }
    }

    /// Whether it has a cell or an entity.
    pub fn is_in_use(&self) -> bool {
        let mut entities = self
            .table
            .used()
            .iter()
            .filter(|row| row.id != EntityId::WORLD);
        !self.region.is_empty() || entities.any(|row| row.role == Role::Owned)
    }

    /// Starts the step to the last tick that was taken in.
    pub fn step<'a>(&'a mut self, outlet: &'a mut dyn CommitSink) -> Step<'a> {
        Step::new(self, outlet)
    }

    fn receive(&mut self, link: u64, message: ToNode) -> Result<(), Malformed> {
        match message {
            ToNode::Welcome { rules, .. } if !rules.are_sound() => return Err(Malformed),
            ToNode::Welcome {
                rules, tick, term, ..
            } => {
                let empty = Self::empty(std::mem::take(&mut self.catalog), rules);
                *self = Self {
                    link,
                    term,
                    tick,
                    hooks: std::mem::take(&mut self.hooks),
                    transfers: self.transfers.for_next_link(),
                    ghosts: self.ghosts.for_next_link(),
                    ..empty
                };
                self.events.push(Event::Reset);
            }
            _ if link != self.link => return Err(Malformed),
            ToNode::Schema(schema) => self.catalog.bind(schema),
            ToNode::Ids(range) => self.entity_ids.add(range),
            ToNode::SpaceIds(range) => self.space_ids.add(range),
            ToNode::Load(area) => {
                let terrain = self.terrain.load(area, &self.rules.grid);
                self.events.push(Event::LoadTerrain(terrain));
            }
            ToNode::Unload(number) => {
                if let Some(terrain) = self.terrain.unload(number) {
                    self.events.push(Event::UnloadTerrain(terrain));
                }
            }
            ToNode::Sightings(sightings) => {
                for (target, sighting) in sightings {
                    if let Some(event) = self.watches.update(target, sighting) {
                        self.events.push(event);
                    }
                }
            }
            ToNode::Region(region) => {
                self.region = region;
                self.events.push(Event::RegionChanged);
            }
            ToNode::Releases(releases) => {
                for release in releases {
                    match self.table.owned(release.entity) {
                        Some(_) => self.draft.asked.push(release),
                        None => self.draft.commit.kept.push(release.entity),
                    }
                }
            }
            ToNode::Frame(frame) => self.receive_frame(*frame)?,
            ToNode::Mail(bytes) => {
                let mut cursor = Cursor(&bytes);
                let letters = std::iter::from_fn(|| (!cursor.is_empty()).then(|| cursor.message()));
                let letters: Vec<(EntityId, Mail)> = letters.collect::<Result<_, _>>()?;
                let readers = letters
                    .iter()
                    .filter_map(|letter| self.table.find(letter.0));
                self.table.prefetch(readers);
                for (entity, mail) in letters {
                    if let Some(handle) = self.table.owned(entity) {
                        let epoch = self.table.row(handle).own.epoch;
                        self.events.push_mail(entity, epoch, mail);
                    }
                }
            }
            ToNode::Settled { number, outcome } => self.settle(number, outcome),
            ToNode::Drain(_) => self.draining = true,
            ToNode::CancelDrain => self.draining = false,
            ToNode::Tick(tick) => self.tick = tick,
            ToNode::Full(full) => self.full = full,
            ToNode::Wait(entities) => {
                for entity in entities.into_iter().filter(|it| *it != EntityId::WORLD) {
                    if let Some(handle) = self.table.owned(entity) {
                        self.table.row_mut(handle).own.is_waiting = true;
                        self.draft.waiting.push(handle);
                    }
                }
            }
            ToNode::Doubt(entities) => self.suspects.doubted.extend(entities),
            ToNode::Scrutinise(entities) => {
                self.suspects.scrutinised = entities.into_iter().collect();
            }
            ToNode::Offers(_) | ToNode::Saved { .. } | ToNode::Noted => {}
        }
        Ok(())
    }

    /// Refuses a call whose outcome may have to wait in the world's mailbox, while that is full.
    pub(super) fn check_mail_room(&self) -> Result<(), Error> {
        match self.full.mail {
            true => Err(Error::Limit("mail")),
            false => Ok(()),
        }
    }

    fn receive_frame(&mut self, frame: Frame) -> Result<(), Malformed> {
        self.ghosts.set_reflected(frame.reflects);
        for ghost in frame.left {
            self.ghosts.leave(&mut self.table, ghost)?;
        }
        self.update_ghosts(&frame.updates)?;
        for (ghost, entity) in frame.entered {
            self.ghosts.enter(&mut self.table, ghost, entity)?;
        }
        (self.ghosts).set_ticks(&mut self.table, frame.paces, frame.owners)?;
        frame
            .awards
            .into_iter()
            .try_for_each(|award| self.take_award(award))
    }

    fn update_ghosts(&mut self, updates: &[u8]) -> Result<(), Malformed> {
        // It pays unless most ghosts rest.
        if updates.len() >= self.ghosts.len() {
            self.table.prefetch(self.ghosts.iter().flatten().copied());
        }
        let mut reader = UpdateReader::new(updates);
        while let Some(update) = reader.read()? {
            let handle = self.ghosts.row_of(update.handle).ok_or(Malformed)?;
            if let Some(spot) = self.table.edit(handle).spot {
                self.table
                    .move_to(handle, spot.point.wrapping_add(update.step));
            }
            for number in fields_in(update.fields) {
                let value = self.table.row_mut(handle).value_mut(number);
                *value = reader.cursor.change()?.apply(value).ok_or(Malformed)?;
            }
        }
        Ok(())
    }

    fn take_award(&mut self, award: Award) -> Result<(), Malformed> {
        let Award {
            entity,
            epoch,
            tick,
            reason,
            visibility,
            timers,
        } = award;
        let id = entity.id;
        self.attachments
            .set_parent(id, entity.parent)
            .map_err(|_| Malformed)?;
        let handle = self.table.put(
            entity,
            Role::Owned,
            Own {
                epoch,
                tick,
                ..Own::default()
            },
        );
        self.table.row_mut(handle).visibility = visibility;
        self.timers.take(id);
        self.timers.put(id, timers);
        self.draft.commit.acks.push(Ack {
            entity: id,
            epoch,
            handle,
        });
        self.ghosts.announce(&self.table, id, &mut self.events);
        if id != EntityId::WORLD {
            self.events.push(Event::Gained { entity: id, reason });
        }
        Ok(())
    }
}
