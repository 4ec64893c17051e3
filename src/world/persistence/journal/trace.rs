//! Follows one entity from a checkpoint through the records after it.

use std::sync::Arc;

use super::JournalRecord;
use super::format::{Effect, effects};
use crate::model::{ClassId, EntityId, Grid, Schema, Spot, Tick, Value};
use crate::wire::{self, Malformed, UpdateReader};
use crate::world::persistence::entity_pages::{Stored, StoredRow, read_rows};
use crate::world::persistence::load::{LoadError, damaged, page};
use crate::world::persistence::{HEAD, Head, Pages, SCHEMA};

/// What an entity's history tells of it. Its owner, its tick and its mail are left out.
#[derive(Clone, Debug, PartialEq)]
pub struct EntityState {
    pub class: ClassId,
    pub spot: Option<Spot>,
    pub parent: Option<EntityId>,
    pub player: Option<Arc<str>>,
    /// Parked or asleep.
    pub parked: bool,
    pub values: Vec<Value>,
}

/// What one commit, or the daemon between two commits, did to the entity.
#[derive(Clone, Debug, PartialEq)]
pub struct EntityChange {
    pub tick: Tick,
    /// `None` for the daemon.
    pub node: Option<String>,
    /// `None` while it does not exist.
    pub before: Option<EntityState>,
    pub after: Option<EntityState>,
}

pub struct EntityTrace {
    id: EntityId,
    /// With its row.
    entity: Option<(usize, Stored)>,
    /// Whether it is coming out of the archive, in a state that is not known yet.
    is_loading: bool,
    /// As of the last change that was reported.
    reported: Option<EntityState>,
    tick: Tick,
    /// Whether the entity has existed at any time so far.
    pub was_seen: bool,
    pub grid: Grid,
    /// As of the last record. Every earlier one is a part of it.
    pub schema: Schema,
}

impl EntityTrace {
    pub fn new(pages: &Pages, id: EntityId) -> Result<Self, LoadError> {
        let head: Head = page(pages, HEAD)?;
        let mut trace = Self {
            id,
            entity: None,
            is_loading: false,
            reported: None,
            tick: head.tick,
            was_seen: false,
            grid: head.grid,
            schema: page(pages, SCHEMA)?,
        };
        read_rows(pages, |index, row| trace.replace(index, row))?;
        trace.reported = trace.state();
        Ok(trace)
    }

    /// The changes in the next record, in order.
    pub fn follow(&mut self, record: &JournalRecord) -> Result<Vec<EntityChange>, LoadError> {
        let unfit = |_| {
            damaged(format!(
                "record {} of its journal does not fit it",
                record.number
            ))
        };
        let (mut changes, mut author) = (Vec::new(), None);
        for effect in effects(&record.effects) {
            match effect.map_err(unfit)? {
                Effect::Author(next) => {
                    changes.extend(self.change(std::mem::replace(&mut author, next)))
                }
                effect => self.apply(effect).map_err(unfit)?,
            }
        }
        changes.extend(self.change(author));
        // The daemon's changes are dated by the record's head, which comes last.
        let own = changes.iter_mut().filter(|change| change.node.is_none());
        own.for_each(|change| change.tick = self.tick);
        Ok(changes)
    }

    fn apply(&mut self, effect: Effect<'_>) -> Result<(), Malformed> {
        match (effect, &mut self.entity) {
            (Effect::Whole(index, row), _) => self.replace(index, row),
            (Effect::Archived(id, true), Some((row, entity))) if id == self.id => {
                (*row, entity.parked) = (usize::MAX, true);
            }
            (Effect::Archived(id, false), None) if id == self.id => self.is_loading = true,
            (Effect::Page(HEAD, head), _) => self.tick = wire::decode::<Head>(head)?.tick,
            (Effect::Page(SCHEMA, schema), _) => self.schema = wire::decode(schema)?,
            (Effect::Header(index, header), Some((row, entity))) if index == *row => {
                entity.replace_header(header)?
            }
            (Effect::Swap(a, b), Some((row, _))) if [a, b].contains(row) => {
                *row = if *row == a { b } else { a }
            }
            (Effect::Updates(updates), Some((row, entity))) => {
                let mut reader = UpdateReader::new(updates);
                while let Some(update) = reader.read()?.filter(|it| it.handle.index() <= *row) {
                    if update.handle.index() == *row {
                        return entity.update(update, &mut reader.cursor);
                    }
                    for _ in 0..update.fields.count_ones() {
                        reader.cursor.change()?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn replace(&mut self, index: usize, row: StoredRow) {
        let is_stored = |entity: &Stored| {
            let class = self.schema.class(entity.class);
            entity.ties.player.is_some() || !class.is_some_and(|class| class.transient)
        };
        match row {
            StoredRow::Entity(entity) if entity.id == self.id && is_stored(&entity) => {
                (self.entity, self.was_seen) = (Some((index, entity)), true)
            }
            _ => drop(self.entity.take_if(|(row, _)| *row == index)),
        }
    }

    fn state(&self) -> Option<EntityState> {
        let (_, entity) = self.entity.as_ref()?;
        Some(EntityState {
            class: entity.class,
            spot: entity.spot,
            parent: entity.ties.parent,
            player: entity.ties.player.clone(),
            parked: entity.parked,
            values: entity.values.clone(),
        })
    }

    fn change(&mut self, author: Option<(String, Tick)>) -> Option<EntityChange> {
        let after = self.state();
        let mut before = std::mem::replace(&mut self.reported, after.clone());
        if std::mem::take(&mut self.is_loading) {
            before = before.or(after.clone().map(|it| EntityState { parked: true, ..it }));
        }
        let (node, tick) = author.unzip();
        (before != after).then(|| EntityChange {
            tick: tick.unwrap_or(self.tick),
            node,
            before,
            after,
        })
    }
}
