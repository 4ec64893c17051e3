//! Tells the game, once for each class, of entities in a version that it cannot read.

use std::collections::BTreeSet;

use super::Event;
use super::event::Events;
use super::view::View;
use crate::model::{Catalog, ClassId, log_later};

#[derive(Debug, Default)]
pub(super) struct Outdated {
    /// Classes that the build cannot read, and of which no entity has been in view; with why.
    unseen: Vec<(ClassId, String)>,
    told: BTreeSet<ClassId>,
}

impl Outdated {
    pub fn learn(&mut self, catalog: &Catalog) {
        let untold = catalog.outdated().filter(|it| !self.told.contains(&it.0));
        self.unseen = untold.map(|(id, why)| (id, why.to_string())).collect();
    }

    /// The schema alone proves nothing: it keeps a version that was rolled back.
    pub fn look(&mut self, view: &View, events: &mut Events) {
        self.unseen.retain(|(class, reason)| {
            let Some(seen) = view.iter().find(|seen| seen.class == *class) else {
                return true;
            };
            let why = reason.clone();
            log_later(move || tracing::warn!(reason = why, "an entity in view cannot be read"));
            let (entity, reason) = (seen.id, reason.clone());
            events.push(Event::Outdated { entity, reason });
            self.told.insert(*class);
            false
        });
    }
}
