//! What befell the nodes, and what operators did. It is stored with the world.
//!
//! The two sorts have a limit each, so that nodes in a crash loop cannot push out an operator's
//! actions.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::paged_map::PagedMap;
use super::persistence::MAX_COUNT;
use super::{Pages, World};
use crate::model::{EntityId, Tick};
use crate::wire::Malformed;

/// Of each sort. Past it, the oldest of that sort is dropped.
const MAX_EVENTS: usize = 4096;
const MAX_DETAIL_BYTES: usize = 512;

/// The store holds it as it is, so variants are only ever appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    DaemonStarted,
    NodeJoined,
    NodeSlow,
    NodeLost,
    NodeLeft,
    DrainStarted,
    DrainCancelled,
    Quarantined,
    QuarantineReleased,
    QuarantineDeleted,
    EntityEdited,
    EntityDeleted,
    PlayerKicked,
    PlayerErased,
}

/// Whom an event is about, and what more there is to say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Particulars {
    pub node: Option<String>,
    pub entity: Option<EntityId>,
    pub player: Option<Arc<str>>,
    pub detail: String,
}

/// The store holds it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Rises by one with each event.
    pub id: u64,
    pub kind: EventKind,
    pub by_operator: bool,
    pub term: u64,
    pub tick: Tick,
    pub unix_seconds: u64,
    pub about: Particulars,
}

#[derive(Debug, Default)]
pub struct Events {
    /// By ID.
    stored: PagedMap<Arc<Event>>,
    /// The same, oldest first.
    ordered: VecDeque<Arc<Event>>,
    by_operators: usize,
}

impl Particulars {
    pub fn of_node(name: &str, detail: impl Into<String>) -> Self {
        Self {
            node: Some(name.to_owned()),
            detail: detail.into(),
            ..Self::default()
        }
    }
}

impl Events {
    /// Those whose IDs are below `before`, newest first.
    pub fn before(&self, before: u64) -> impl Iterator<Item = &Arc<Event>> {
        let end = self.ordered.partition_point(|event| event.id < before);
        self.ordered.range(..end).rev()
    }

    fn add(&mut self, event: Event) {
        let by_operator = event.by_operator;
        self.by_operators += usize::from(by_operator);
        let event = Arc::new(event);
        (self.stored).insert(event.id.to_string().into(), event.clone());
        self.ordered.push_back(event);
        let of_its_sort = match by_operator {
            true => self.by_operators,
            false => self.ordered.len() - self.by_operators,
        };
        if of_its_sort > MAX_EVENTS
            && let Some(at) = (self.ordered.iter()).position(|it| it.by_operator == by_operator)
            && let Some(oldest) = self.ordered.remove(at)
        {
            self.stored.remove(&oldest.id.to_string());
            self.by_operators -= usize::from(by_operator);
        }
    }

    /// A detail may quote an erased player's fields.
    pub(super) fn forget_details_of(&mut self, player: &str) {
        let is_theirs = |event: &&mut Arc<Event>| event.about.player.as_deref() == Some(player);
        for event in self.ordered.iter_mut().filter(is_theirs) {
            Arc::make_mut(event).about.detail.clear();
            (self.stored).insert(event.id.to_string().into(), event.clone());
        }
    }

    pub(super) fn stored(&mut self) -> &mut PagedMap<Arc<Event>> {
        &mut self.stored
    }

    pub(super) fn load(pages: &Pages, first: u64, len: u64) -> Result<Self, Malformed> {
        let stored = PagedMap::<Arc<Event>>::load(pages, first, len)?;
        let is_sound = |(name, event): (&Arc<str>, &Arc<Event>)| {
            event.id < MAX_COUNT && **name == event.id.to_string()
        };
        stored.iter().all(is_sound).then_some(()).ok_or(Malformed)?;
        let mut ordered = Vec::from_iter(stored.iter().map(|it| it.1.clone()));
        ordered.sort_by_key(|event| event.id);
        Ok(Self {
            by_operators: ordered.iter().filter(|it| it.by_operator).count(),
            ordered: ordered.into(),
            stored,
        })
    }
}

pub(super) fn record(
    world: &mut World,
    kind: EventKind,
    mut about: Particulars,
    by_operator: bool,
) {
    let detail = &mut about.detail;
    if detail.len() > MAX_DETAIL_BYTES {
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES - '…'.len_utf8()));
        detail.push('…');
        detail.shrink_to_fit();
    }
    world.events.add(Event {
        id: world.events.ordered.back().map_or(1, |last| last.id + 1),
        kind,
        by_operator,
        term: world.persistence.term(),
        tick: world.tick(),
        unix_seconds: world.clocks.unix_seconds,
        about,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_loop_pushes_out_no_action_and_what_is_kept_is_stored() {
        let (mut world, mut pages) = (World::for_tests(), Pages::new());
        let wordy = Particulars::of_node("a", "é".repeat(MAX_DETAIL_BYTES));
        world.record_action(EventKind::DrainStarted, wordy);
        for _ in 0..MAX_EVENTS + 10 {
            world.record_event(EventKind::NodeLost, Particulars::default());
        }
        world.checkpoint().apply_to(&mut pages);
        let opened = World::open((*world.rules(), 8), &pages, 0, 0).unwrap();
        let events = Vec::from_iter(opened.events.before(u64::MAX));
        let ids = (12..=MAX_EVENTS as u64 + 11).rev().chain([1]);
        assert!(events.iter().map(|it| it.id).eq(ids));
        assert_eq!(events[MAX_EVENTS].about.detail, "é".repeat(254) + "…");
    }
}
