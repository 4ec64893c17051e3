//! Proposals: changes that a client shows at once, until the world shows them or says no.
//!
//! They lie over the view and never change it, so rolling one back is only forgetting it.

use std::collections::BTreeMap;

use super::seen::Seen;
use super::view::View;
use crate::model::{ClassId, EntityId, Point, Tick, Value, value_mut};

#[derive(Debug)]
pub(super) struct Proposed {
    pub entity: EntityId,
    pub is_new: bool,
    pub class: ClassId,
    pub point: Option<Point>,
    pub fields: Vec<(usize, Value)>,
    /// The first frame that shows it, once it is accepted.
    pub frame: Option<Tick>,
}

#[derive(Debug, Default)]
pub(super) struct Proposals {
    /// By the number of each one's command.
    open: BTreeMap<u64, Proposed>,
    /// Each entity that they concern, as the game is to see it.
    shown: BTreeMap<EntityId, Seen>,
}

impl Proposals {
    pub fn shown(&self) -> &BTreeMap<EntityId, Seen> {
        &self.shown
    }

    pub fn insert(&mut self, number: u64, proposed: Proposed) {
        self.open.insert(number, proposed);
    }

    /// `frame` is `None` unless it was accepted.
    pub fn answered(&mut self, number: u64, frame: Option<Tick>) {
        match self.open.get_mut(&number) {
            Some(proposed) if frame.is_some() => proposed.frame = frame,
            _ => drop(self.open.remove(&number)),
        }
    }

    /// Lays the open proposals over the view. An accepted proposal that no frame carries has
    /// changed nothing or is out of view, and is dropped after `patience` frames.
    pub fn refresh(&mut self, view: &View, patience: u64) {
        self.open.retain(|_, proposed| {
            let carried = view.get(proposed.entity).map(|seen| seen.frame);
            proposed
                .frame
                .is_none_or(|frame| carried < Some(frame) && view.frame().since(frame) < patience)
        });
        self.shown.clear();
        for proposed in self.open.values() {
            let Proposed { entity, class, .. } = *proposed;
            let fresh = || proposed.is_new.then(|| Seen::proposed(entity, class));
            let base = self
                .shown
                .remove(&entity)
                .or_else(|| view.get(entity).cloned())
                .or_else(fresh);
            let Some(mut seen) = base.filter(|seen| seen.class == class) else {
                continue;
            };
            for (number, value) in &proposed.fields {
                *value_mut(&mut seen.values, *number) = value.clone();
            }
            proposed
                .point
                .into_iter()
                .for_each(|point| seen.place(point));
            self.shown.insert(entity, seen);
        }
    }
}
