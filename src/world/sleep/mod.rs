//! Entities that leave memory while nothing needs them: sleepers, and parked avatars.
//!
//! An entity is either in the table or in the [archive](super::archive), and changes between the
//! two with its whole group, in one record of the journal. Whatever names an entity that is not in
//! the table must first [fetch](fetch) it, or be [deferred](super::mailboxes::Deferred).

mod chunks;
mod cut;
mod falling;
mod fetching;
mod group;
mod keys;
mod reading;
mod search;
mod tally;
mod waking;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Entities;
use super::archive::{Archive, ArchiveError, KeyRange, Limits};
use super::entities::Chunk;
use crate::model::{EntityId, Rect, SpaceId, Tick};

pub use cut::{Cut, Parts, cut};
pub use falling::{drowsy, has_too_many_awake, may_sleep, put_to_sleep};
pub use fetching::fetch;
pub(super) use fetching::must_defer;
pub use reading::{MailboxDump, dump_avatars, dump_mailbox, dump_target};
pub use search::{Filter, search};
pub(super) use tally::{Counts, Tally};
pub(super) use waking::tend_sleepers;
pub use waking::{keep_relevant, unsighted, wake_sleepers};

use chunks::Chunks;

/// With more parked avatars than this in memory, the next leave it as soon as they may.
const MAX_PARKED: usize = 4096;
/// Damage that the status lists.
const MAX_DAMAGE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SleepSettings {
    /// How long a sleeper stays awake after it was last needed.
    pub linger: Duration,
    /// How long a parked avatar stays in memory.
    pub parked: Duration,
    pub archive: Limits,
}

impl Default for SleepSettings {
    fn default() -> Self {
        Self {
            linger: Duration::from_secs(3),
            parked: Duration::from_secs(30),
            archive: Limits::default(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Sleep {
    settings: SleepSettings,
    pub archive: Archive,
    pub tally: Tally,
    pub chunks: Chunks,
    /// The chunks that were not loaded in the last frame, and so are missing from its ghosts.
    unseen: Vec<Chunk>,
    /// Entities that stay in memory until a tick.
    pins: FxHashMap<EntityId, Tick>,
    /// Parked avatars, and when each may leave memory. Some may have woken since.
    parked: BTreeSet<(Tick, EntityId)>,
    /// The alarms before this key have been seen to.
    next_alarm: Vec<u8>,
    /// What that was when damage first hid an alarm, to go back to.
    missed_alarm: Option<Vec<u8>>,
    /// For each destroyed space, what is left to read of it.
    closed: BTreeMap<SpaceId, [KeyRange; 2]>,
    /// Whether the last survey left some awake that could sleep.
    pub is_behind: bool,
    damage: Vec<String>,
}

impl Sleep {
    pub fn configure(&mut self, settings: SleepSettings) {
        (self.settings, self.archive.limits) = (settings, settings.archive);
    }

    /// What this term could not read, and why.
    pub fn damage(&self) -> &[String] {
        &self.damage
    }

    fn note_damage(&mut self, what: impl std::fmt::Display, error: &ArchiveError) {
        let damage = format!("{what} cannot be read: {error}");
        if self.damage.len() < MAX_DAMAGE && !self.damage.contains(&damage) {
            tracing::error!("{damage}");
            self.damage.push(damage);
        }
    }

    fn note_missed_alarm(&mut self, what: &str, error: &ArchiveError) {
        self.note_damage(what, error);
        self.missed_alarm.get_or_insert(self.next_alarm.clone());
    }

    /// In ticks.
    fn linger(&self, entities: &Entities) -> u64 {
        entities.rules().ticks(self.settings.linger).max(4)
    }

    /// How many ticks ahead of its alarm a group is loaded.
    fn lead(&self, entities: &Entities) -> u64 {
        self.linger(entities) / 3
    }

    pub(super) fn note_parked(&mut self, entities: &Entities, avatar: EntityId) {
        let stay = match self.parked.len() {
            ..MAX_PARKED => entities.rules().ticks(self.settings.parked),
            _ => 0,
        };
        self.parked.insert((entities.tick() + stay, avatar));
    }

    /// Keeps an avatar that was just parked in memory until its viewers have seen it leave. They
    /// would take a slot that is freed sooner for a despawn.
    pub(super) fn pin_parked(&mut self, entities: &Entities, avatar: EntityId) {
        let stay = self.settings.parked.min(self.settings.linger);
        let until = self.pins.entry(avatar).or_default();
        *until = (*until).max(entities.tick() + entities.rules().ticks(stay));
    }

    /// Keeps what a player looks at awake, and a chunk more on each side.
    pub fn want_focus(&mut self, entities: &Entities, (space, focus): (SpaceId, Rect)) {
        let area = focus.grown(entities.occupancy().side());
        self.chunks.want(entities, (space, area), true);
    }

    /// Whether every entity in an area is in memory.
    pub fn is_loaded(&self, entities: &Entities, area: (SpaceId, Rect)) -> bool {
        self.tally.sleeping() == 0 || self.chunks.are_loaded(entities, area)
    }

    /// Whether the archive has nothing in a destroyed space.
    pub(super) fn has_emptied(&self, space: SpaceId) -> bool {
        let left = self.closed.get(&space);
        self.tally.entities() == 0
            || left.is_some_and(|ranges| ranges.iter().all(KeyRange::is_empty))
    }

    pub(super) fn begin_tick(&mut self, entities: &Entities, before: Tick) {
        let now = entities.tick();
        self.chunks.expire(now, self.linger(entities));
        if entities.is_due(1, before) {
            self.pins.retain(|_, until| *until > now);
            if let Some(missed) = self.missed_alarm.take() {
                self.next_alarm = missed;
            }
        }
    }
}
