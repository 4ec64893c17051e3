//! Finds which of a frame's events each view is a witness of.

use rustc_hash::FxHashMap;

use super::crowd::PageId;
use super::{Crowd, SlotSet, View};
use crate::world::{Entities, Slot};

/// The entities that events are about, with the numbers of those events.
#[derive(Debug, Default)]
pub struct Subjects {
    /// Nearly every seat is ruled out by this alone.
    slots: SlotSet,
    by_entity: FxHashMap<(Slot, u16), Vec<u32>>,
    by_page: FxHashMap<PageId, Vec<u32>>,
}

impl Subjects {
    /// Takes each event's slot and generation, if it has any. Returns how many events there are.
    pub fn reset(
        &mut self,
        (entities, crowd): (&Entities, &Crowd),
        subjects: impl Iterator<Item = Option<(Slot, u16)>>,
    ) -> usize {
        self.slots.reset(entities.table().span());
        self.by_entity.clear();
        self.by_page.clear();
        let noted = subjects.zip(0..).inspect(|&(subject, event)| {
            let Some(subject) = subject else { return };
            self.slots.insert(subject.0);
            self.by_entity.entry(subject).or_default().push(event);
            if let Some(page) = crowd.page_of(subject) {
                self.by_page.entry(page).or_default().push(event);
            }
        });
        noted.count()
    }

    /// The numbers of the events about what a view holds, rising.
    pub fn seen_by(&self, (entities, crowd): (&Entities, &Crowd), view: &View) -> Vec<u32> {
        let seated = view.held().filter(|held| self.slots.contains(held.0));
        let seated = seated.filter(|held| view.may_know(entities, *held));
        let seated = seated.filter_map(|held| self.by_entity.get(&held));
        let paged = view.pages(crowd).filter_map(|page| self.by_page.get(&page));
        let mut seen = Vec::from_iter(seated.chain(paged).flatten().copied());
        seen.sort_unstable();
        seen.dedup();
        seen
    }
}
