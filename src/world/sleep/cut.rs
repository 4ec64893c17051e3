//! The whole world at one instant, with the archive, for another thread to read a part at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::group::{Group, damaged};
use super::keys;
use crate::model::{EntityId, Mail, Target};
use crate::wire::mirror::Pace;
use crate::world::archive::{ArchiveError, Blocking, KeyRange, Layers, Packs};
use crate::world::mailboxes::Action;
use crate::world::persistence::{Stored, Ties};
use crate::world::{World, WorldDump};

/// Entities in one part.
const PART: usize = 4096;

#[derive(Debug)]
pub struct Cut {
    pub in_memory: Arc<WorldDump>,
    layers: Layers,
    archived: usize,
    deferred: Vec<(Target, Action)>,
    packs: Arc<dyn Packs>,
}

pub fn cut(world: &World) -> Cut {
    Cut {
        in_memory: Arc::new(world.dump_slots(world.table().slots(), world.entities.count())),
        layers: world.sleep.archive.snapshot(),
        archived: world.sleep.tally.entities(),
        deferred: world.mailboxes.deferred.all().cloned().collect(),
        packs: world.sleep.archive.packs.clone(),
    }
}

/// First the archive's entities, and last those in memory.
pub struct Parts {
    /// In all parts together.
    pub entities: usize,
    in_memory: Option<Arc<WorldDump>>,
    /// Keeps the archive's packs from being deleted.
    layers: Layers,
    range: KeyRange,
    source: Blocking,
    /// How many of the archive's entities are still to come.
    left: usize,
    /// Deferred messages, by the entity whose mailbox they will come to.
    messages: BTreeMap<EntityId, u32>,
}

impl Cut {
    /// It waits for the store. What is deferred is shown as it will be done.
    pub fn parts(&self) -> Result<Parts, ArchiveError> {
        let (mut in_memory, mut source) =
            (self.in_memory.clone(), Blocking::new(self.packs.clone()));
        let mut messages = BTreeMap::new();
        for actions in self.deferred.chunk_by(|a, b| a.0 == b.0) {
            let target = &actions[0].0;
            let group = Group::find(&self.layers, target, &mut source)?;
            let mut found = group.and_then(|it| Some(it.targets().find(|it| it.0 == *target)?.1));
            for (_, action) in actions {
                let reader = match action {
                    Action::Mail(Mail::Message { from, .. }) => found.unwrap_or(*from),
                    Action::Mail(Mail::Bounce { .. }) => found.unwrap_or(EntityId::NONE),
                    Action::Spawn(spawn, tick, _) if found.is_none() => {
                        let entity = Stored {
                            id: *found.insert(spawn.entity),
                            class: spawn.class,
                            epoch: Default::default(),
                            pace: Pace::At(*tick),
                            spot: spawn.spot,
                            parked: false,
                            values: spawn.state.0.clone(),
                            ties: Ties {
                                key: Some(spawn.key.clone()),
                                ..Ties::default()
                            },
                            mail: Default::default(),
                            timers: Vec::new(),
                        };
                        Arc::make_mut(&mut in_memory).add(entity, false);
                        continue;
                    }
                    _ => continue,
                };
                *messages.entry(reader).or_default() += 1;
            }
        }
        Ok(Parts {
            entities: in_memory.entities.len() + self.archived,
            in_memory: Some(in_memory),
            layers: self.layers.clone(),
            range: keys::groups(),
            left: self.archived,
            source,
            messages,
        })
    }

    /// All parts in one, with those in memory first.
    pub fn whole(self) -> Result<WorldDump, ArchiveError> {
        let parts = self.parts()?;
        drop(self);
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        let mut whole = Arc::unwrap_or_clone(parts.pop().expect("one part is always there"));
        parts.iter().for_each(|part| whole.append(part));
        Ok(whole)
    }
}

impl Parts {
    fn read_archive(&mut self, mut part: WorldDump) -> Result<Arc<WorldDump>, ArchiveError> {
        while part.entities.len() < PART && !self.range.is_empty() {
            for entry in self.layers.scan(&mut self.range, &mut self.source)? {
                let group = Group::open(entry)?;
                let sleeping = !group.is_avatar();
                group.0.into_iter().for_each(|it| part.add(it, sleeping));
            }
        }
        let left = self.left.checked_sub(part.entities.len());
        let left = left.filter(|left| *left == 0 || !self.range.is_empty());
        self.left =
            left.ok_or_else(|| damaged("it does not hold as many entities as it should"))?;
        Ok(Arc::new(part))
    }
}

impl Iterator for Parts {
    type Item = Result<Arc<WorldDump>, ArchiveError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut part = match self.range.is_empty() {
            true => self.in_memory.take()?,
            false => match self.read_archive(self.in_memory.as_ref()?.emptied()) {
                Ok(part) => part,
                Err(error) => return self.in_memory.take().map(|_| Err(error)),
            },
        };
        if !self.messages.is_empty() {
            let part = Arc::make_mut(&mut part);
            for entity in &mut part.entities {
                entity.messages += self.messages.remove(&entity.id).unwrap_or(0);
            }
            part.undeliverable = self.messages.values().sum::<u32>() as usize;
        }
        Some(Ok(part))
    }
}
