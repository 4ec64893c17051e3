//! What is stored of the world: checkpoints, and the [journal] of what changed after them.
//!
//! A checkpoint is the world at one instant, as the pages that changed since the last one. An
//! entity that rests does not dirty its page, since its tick is written as "its owner's", and the
//! owners' ticks are in the head.

mod entity_pages;
mod game;
mod ids;
mod journal;
mod load;
mod migration;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::World;
use super::owners::LinkHistory;
use super::players::Kick;
use super::sleep::Counts;
use crate::model::{EntityId, Grid, NodeId, Rules, Tick};
use crate::wire;

pub(super) use entity_pages::{Stored, StoredRow, Ties, put_row};
pub use game::Game;
pub(super) use ids::{Counter, Ids};
pub use journal::{
    Dot, EntityChange, EntityState, EntityTrace, Image, JournalRecord, Place, Position, segment,
};
pub(super) use journal::{RecordWriter, Recorder, UpdateLog};
pub use load::{LoadError, identify, keep_erasures, reidentify, retain_replaced};
pub(super) use load::{is_sound_entity, restore_entity};

/// Raise it with any change to what a page or a record of the journal holds, and migrate the format
/// before it. A crash can leave records of that format, so they must stay readable too.
///
/// They hold `Mail`, `Notice`, `Visibility`, `Timer`, `KeyedSpawn`, `Schema`, `Grid` and updates as the wire does, so a new field
/// in one of those is such a change. A store's own note of the format only keeps older builds out:
/// `backup` passes pages on unread. So the pages name their format themselves, at [`FORMAT`]. A
/// term's first checkpoint is whole, so no store mixes two formats.
pub const STORE_FORMAT: u32 = 2;

/// No world counts this far, and one that began here would still never overflow.
pub(super) const MAX_COUNT: u64 = 1 << 62;

pub(super) const HEAD: u64 = 0;
pub(super) const SCHEMA: u64 = 1;
pub(super) const CELLS: u64 = 2;
pub(super) const LOST_SESSIONS: u64 = 3;
pub(super) const SPACES: u64 = 4;
/// Pages without this one are of format 1.
pub(super) const FORMAT: u64 = 5;
pub(super) const GAME: u64 = 6;
pub(super) const QUARANTINE: u64 = 7;
/// Where in the journal the checkpoint was cut. Pages without this one need no journal.
pub const POSITION: u64 = 8;
pub(super) const CLOSED_LINKS: u64 = 9;
// The archive has page 10, and those from 2^31 up to the entities'.
/// The first page of each paged map.
pub(super) const GROUPS: u64 = 1 << 16;
pub(super) const KICKS: u64 = 2 << 16;
pub(super) const RECEIPTS: u64 = 3 << 16;
pub(super) const TOKENS: u64 = 4 << 16;
pub(super) const DEFERRED: u64 = 5 << 16;
pub(super) const SQUARES: u64 = 6 << 16;
pub(super) const EVENTS: u64 = 7 << 16;
/// The pages of entities, of sessions and of notices count up from these.
pub(super) const ENTITIES: u64 = 1 << 32;
pub(super) const SESSIONS: u64 = 1 << 61;
pub(super) const NOTICES: u64 = 1 << 62;

/// A saved world.
pub type Pages = BTreeMap<u64, Bytes>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    /// Whether it replaces every page.
    pub whole: bool,
    /// Empty bytes delete a page.
    pub pages: Vec<(u64, Bytes)>,
}

impl Checkpoint {
    pub fn apply_to(&self, pages: &mut Pages) {
        if self.whole {
            pages.clear();
        }
        for (key, page) in &self.pages {
            if page.is_empty() {
                pages.remove(key);
            } else {
                pages.insert(*key, page.clone());
            }
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub identity: u128,
    pub term: u64,
    pub tick: Tick,
    pub grid: Grid,
    pub entities: u64,
    /// The entries in the maps of groups, kicks and receipts.
    pub map_lengths: [u64; 3],
    pub ids: Ids,
    pub owner_ticks: BTreeMap<NodeId, Tick>,
    pub open_links: LinkHistory,
    /// The entries in the map of used tokens.
    pub tokens: u64,
    pub restored: Option<Kick>,
    pub archived: Archived,
    /// The entries in the map of events.
    pub events: u64,
}

/// What the head holds for the entities that are not in the table.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Archived {
    pub counts: Counts,
    /// The entries in the maps of deferred actions and of squares.
    pub map_lengths: [u64; 2],
}

/// How many saves this term has cut, and up to which of them all is durable.
#[derive(Clone, Copy, Debug, Default)]
pub struct SaveCounts {
    pub cut: u64,
    pub saved: u64,
}

impl SaveCounts {
    /// The number of the save that will hold the world as it is now.
    pub fn next(self) -> u64 {
        self.cut + 1
    }
}

/// What [`Persistence::saved`] must be told when a save is durable.
#[derive(Clone, Copy, Debug)]
pub struct SavePoint {
    pub number: u64,
    ids: Ids,
}

/// Which world this is, and what must outlast a term.
#[derive(Debug)]
pub struct Persistence {
    identity: u128,
    term: u64,
    pub game: Game,
    ids: Ids,
    /// What the store is believed to hold of the pages that are encoded anew each time.
    written: Pages,
    saves: SaveCounts,
    /// For the next checkpoint. A world that was loaded has that of its pages.
    pub position: Option<Position>,
    pub(super) recorder: journal::Recorder,
}

impl Persistence {
    pub(super) fn new(first_id: u64) -> Self {
        Self {
            identity: 0,
            term: 1,
            game: Game::default(),
            ids: Ids::new(first_id),
            written: Pages::new(),
            saves: SaveCounts::default(),
            position: None,
            recorder: journal::Recorder::default(),
        }
    }

    /// Random, and new after a restore: terms and IDs compare only within one.
    pub fn identity(&self) -> u128 {
        self.identity
    }

    pub fn term(&self) -> u64 {
        self.term
    }

    pub fn saves(&self) -> SaveCounts {
        self.saves
    }

    /// Call it before cutting a save's record or checkpoint.
    pub fn begin_save(&mut self) -> SavePoint {
        self.saves.cut += 1;
        self.ids.ask();
        let (number, ids) = (self.saves.cut, self.ids);
        SavePoint { number, ids }
    }

    /// That save is durable, with all before it.
    pub fn saved(&mut self, point: SavePoint) {
        self.ids.saved(&point.ids);
        self.saves.saved = point.number;
    }

    pub(super) fn ids(&mut self) -> &mut Ids {
        &mut self.ids
    }

    /// Whether an entity can have that ID.
    pub(super) fn has_given(&self, id: EntityId) -> bool {
        id.is_proposed() || id.0 < self.ids.entities.next()
    }

    /// For when the last one may not be in the store.
    pub fn make_next_checkpoint_whole(&mut self) {
        self.written.clear();
    }

    /// Those of `fresh` that differ from the last, and an empty page for each that is gone.
    fn changes(&mut self, fresh: Pages) -> Vec<(u64, Bytes)> {
        let before = std::mem::replace(&mut self.written, fresh);
        let changed = self
            .written
            .iter()
            .filter(|it| before.get(it.0) != Some(it.1));
        let gone = before.keys().filter(|key| !self.written.contains_key(key));
        (changed.map(|(key, page)| (*key, page.clone())))
            .chain(gone.map(|key| (*key, Bytes::new())))
            .collect()
    }
}

impl World {
    /// Opens `pages` in a new term, or makes a world of that `identity` if there are none. Avatars
    /// are parked after `grace` ticks, unless their players come back.
    pub fn open(
        (rules, tile_side): (Rules, i32),
        pages: &Pages,
        identity: u128,
        grace: u64,
    ) -> Result<Self, LoadError> {
        if !pages.is_empty() {
            return load::load((rules, tile_side), pages, grace);
        }
        let mut world = Self::new(rules, tile_side, Default::default());
        world.persistence.identity = identity;
        Ok(world)
    }

    /// All that changed since the last one; or everything, for a term's first and after a failure.
    pub fn checkpoint(&mut self) -> Checkpoint {
        let (whole, mut tracked) = (self.persistence.written.is_empty(), Vec::new());
        self.persistence.ids.ask();
        let sessions = self.players.save(whole, &mut tracked);
        self.mailboxes
            .receipts()
            .save(RECEIPTS, whole, &mut tracked);
        (self.mailboxes.deferred.stored()).save(DEFERRED, whole, &mut tracked);
        self.sleep.tally.squares.save(SQUARES, whole, &mut tracked);
        self.events.stored().save(EVENTS, whole, &mut tracked);
        entity_pages::save(&mut self.entities, &self.pool, whole, &mut tracked);
        let small = [
            HEAD,
            SCHEMA,
            CELLS,
            SPACES,
            FORMAT,
            GAME,
            QUARANTINE,
            POSITION,
            CLOSED_LINKS,
        ];
        let small = small.map(|key| Some((key, self.small_page(key)?)));
        let sessions = sessions.map(|(key, page)| (key, Bytes::from(page)));
        let fresh = small.into_iter().flatten().chain(sessions);
        let mut pages =
            (self.persistence).changes(fresh.chain(self.sleep.archive.pages()).collect());
        pages.append(&mut tracked);
        Checkpoint { whole, pages }
    }

    /// All that changed since the last call; no bytes if nothing did. What the first call gives is
    /// of no use, since nothing was recorded before it.
    pub fn cut_record(&mut self) -> Bytes {
        let mut recorder = std::mem::take(&mut self.persistence.recorder);
        let effects = recorder.cut(self);
        self.persistence.recorder = recorder;
        effects
    }

    /// The whole world as it is now, for a backup. No store is involved.
    pub fn pages(&mut self) -> Pages {
        let mut pages = Pages::new();
        self.persistence.make_next_checkpoint_whole();
        self.checkpoint().apply_to(&mut pages);
        // The store gets none of this one, which has used up the notes of what changed.
        self.persistence.make_next_checkpoint_whole();
        pages.remove(&POSITION);
        pages
    }

    /// One of the pages that are encoded in one piece.
    fn small_page(&mut self, key: u64) -> Option<Bytes> {
        let (tree, spaces) = self.regions.stored();
        let page = match key {
            HEAD => wire::encode(&self.head()),
            SCHEMA => wire::encode(self.entities.schema()),
            CELLS => wire::encode(&tree.shape()),
            SPACES => wire::encode(&(spaces, self.players.erased())),
            FORMAT => wire::encode(&STORE_FORMAT),
            GAME => wire::encode(&self.persistence.game),
            QUARANTINE => return self.quarantine.page(),
            POSITION => wire::encode(&self.persistence.position?),
            CLOSED_LINKS => wire::encode(self.owners.closed_links()),
            _ => return None,
        };
        Some(page.into())
    }

    fn head(&mut self) -> Head {
        let [groups, kicks, tokens] = self.players.stored_counts();
        Head {
            identity: self.persistence.identity,
            term: self.persistence.term,
            tick: self.tick(),
            grid: self.rules().grid,
            entities: self.table().len() as u64,
            map_lengths: [groups, kicks, self.mailboxes.receipts().len() as u64],
            ids: self.persistence.ids,
            owner_ticks: self.owners.ticks(&self.entities),
            open_links: self.owners.open_links(&self.entities),
            tokens,
            restored: self.players.restored(),
            archived: Archived {
                counts: self.sleep.tally.counts.clone(),
                map_lengths: [
                    self.mailboxes.deferred.len(),
                    self.sleep.tally.squares.len(),
                ]
                .map(|it| it as u64),
            },
            events: self.events.stored().len() as u64,
        }
    }
}
