//! The chunks that are active: something is near them, or was a moment ago. Nothing falls asleep in
//! one, and all that slept there is loaded or on its way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::keys;
use crate::model::{Rect, SpaceId, Tick};
use crate::world::archive::KeyRange;
use crate::world::entities::{Chunk, Entities};

#[derive(Debug, Default)]
pub struct Chunks {
    /// With when each was last wanted.
    active: FxHashMap<Chunk, Tick>,
    /// Those that are not loaded yet, each with what is left to read of it.
    pub(super) loading: BTreeMap<Chunk, KeyRange>,
    /// The order in which to load. Some may be loaded by now.
    pub(super) queue: VecDeque<Chunk>,
    /// The areas that were wanted since `last_expiry`, which need no second look.
    recent: FxHashSet<[Chunk; 2]>,
    last_expiry: Tick,
    /// The active ones that could not be read whole.
    pub(super) damaged: BTreeSet<Chunk>,
}

fn corners(entities: &Entities, (space, area): (SpaceId, Rect)) -> Option<[Chunk; 2]> {
    let area = area.intersection(entities.rules().grid.bounds);
    entities.occupancy().corners(space, area)
}

fn between([first, last]: [Chunk; 2]) -> impl Iterator<Item = Chunk> {
    (first.y..=last.y).flat_map(move |y| (first.x..=last.x).map(move |x| Chunk { x, y, ..first }))
}

impl Chunks {
    pub fn is_active(&self, chunk: Chunk) -> bool {
        self.active.contains_key(&chunk)
    }

    /// In order.
    pub fn active(&self) -> Vec<Chunk> {
        let mut all = Vec::from_iter(self.active.keys().copied());
        all.sort_unstable();
        all
    }

    pub(super) fn are_loaded(&self, entities: &Entities, area: (SpaceId, Rect)) -> bool {
        let mut all = corners(entities, area).into_iter().flat_map(between);
        all.all(|chunk| self.is_active(chunk) && !self.loading.contains_key(&chunk))
    }

    /// Makes the chunks of an area active. Those of an urgent one are loaded before all others.
    pub(super) fn want(&mut self, entities: &Entities, area: (SpaceId, Rect), is_urgent: bool) {
        let corners = corners(entities, area).filter(|it| self.recent.insert(*it));
        for chunk in corners.into_iter().flat_map(between) {
            let is_new = self.active.insert(chunk, entities.tick()).is_none();
            if is_new {
                let range = keys::in_chunk(chunk.space, entities.occupancy().bounds(chunk));
                self.loading.insert(chunk, range);
            }
            match is_urgent {
                true if self.loading.contains_key(&chunk) => self.queue.push_front(chunk),
                false if is_new => self.queue.push_back(chunk),
                _ => {}
            }
        }
    }

    /// Lets go of those that were not wanted in the last `linger` ticks.
    pub(super) fn expire(&mut self, now: Tick, linger: u64) {
        if now.since(self.last_expiry) >= linger / 4 {
            self.last_expiry = now;
            self.recent.clear();
            self.active.retain(|_, wanted| now.since(*wanted) <= linger);
            self.loading
                .retain(|chunk, _| self.active.contains_key(chunk));
            self.damaged.retain(|chunk| self.active.contains_key(chunk));
            let mut unqueued = FxHashSet::from_iter(self.loading.keys());
            self.queue.retain(|chunk| unqueued.remove(chunk));
        }
    }
}
