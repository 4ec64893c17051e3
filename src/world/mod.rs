//! The committed copy of every entity, with its mail and the players' sessions.
//!
//! The state is in nine parts. Each is private to its module, and is given the other parts that it
//! needs as arguments. `World` itself has only the operations that span several parts.
//!
//! An entity has at most one owner. It gains one only by [`World::award`], and loses it only by
//! that owner's commit or by [`World::lose_node`].

pub mod archive;
mod clients;
mod clocks;
mod commit;
pub mod editing;
mod entities;
mod events;
mod lifecycle;
mod mailboxes;
mod owners;
mod paged_map;
mod persistence;
mod players;
mod quarantine;
mod regions;
pub mod sleep;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::model::{ClassId, ClassSpec, EntityId, Mail, NodeId, Rules, SchemaError, Target, Tick};
use crate::pool::Pool;
use crate::wire::mesh::Full;

pub use commit::{Applied, CommitError};
pub use editing::{EditError, EntityEdit, FieldEdit, Revision};
pub use entities::{
    DumpedEntity, Entities, Mirror, Record, Row, Slot, Table, UnsettledTile, WorldDump,
};
pub use events::{Event, EventKind, Particulars};
pub use mailboxes::{MailCounters, PostError, Posted};
pub use persistence::{
    Checkpoint, Dot, EntityChange, EntityState, EntityTrace, Game, Image, JournalRecord, LoadError,
    POSITION, Pages, Place, Position, STORE_FORMAT, SavePoint, identify, keep_erasures, reidentify,
    retain_replaced, segment,
};
pub use players::{Announcement, Claim, KicksFull, Login, Players, Session};
pub use quarantine::{Cause, Item};
pub use sleep::{Cut, Parts, SleepSettings};

use clocks::Clocks;
use events::Events;
use mailboxes::{Mailboxes, Mailer};
use owners::Owners;
use persistence::Persistence;
use quarantine::Quarantine;
use regions::Regions;
use sleep::Sleep;

#[derive(Debug)]
pub struct World {
    pub entities: Entities,
    pub regions: Regions,
    pub owners: Owners,
    pub mailboxes: Mailboxes,
    pub players: Players,
    pub quarantine: Quarantine,
    pub sleep: Sleep,
    pub events: Events,
    pub persistence: Persistence,
    pub clocks: Clocks,
    pub pool: Pool,
    /// Buffers that one commit after another reuses.
    checked: commit::Checked,
}

/// Where a new world's counters begin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    pub tick: Tick,
    pub first_id: u64,
}

impl World {
    /// A new world, whose first mail is the world-created event.
    pub fn new(rules: Rules, tile_side: i32, start: Start) -> Self {
        let mut world = Self::empty(rules, tile_side, start);
        let entities = &mut world.entities;
        let slot = entities.create(EntityId::WORLD, ClassId::WORLD, None, Vec::new());
        world.mailer().enqueue(slot, Mail::Created);
        world
    }

    fn empty(rules: Rules, tile_side: i32, start: Start) -> Self {
        Self {
            entities: Entities::new(rules, tile_side, start.tick),
            regions: Regions::new(rules.grid.bounds),
            owners: Owners::default(),
            mailboxes: Mailboxes::default(),
            players: Players::default(),
            quarantine: Quarantine::default(),
            sleep: Sleep::default(),
            events: Events::default(),
            persistence: Persistence::new(start.first_id.max(EntityId::WORLD.0 + 1)),
            clocks: Clocks::default(),
            pool: Pool::default(),
            checked: commit::Checked::default(),
        }
    }

    pub fn rules(&self) -> &Rules {
        self.entities.rules()
    }

    pub fn table(&self) -> &Table {
        self.entities.table()
    }

    /// The tick that nodes are stepping.
    pub fn tick(&self) -> Tick {
        self.entities.tick()
    }

    /// The last frame.
    pub fn published(&self) -> Tick {
        self.entities.published()
    }

    /// Only among the entities in memory. See [`sleep::fetch`].
    #[inline]
    pub fn find(&self, target: &Target) -> Option<Slot> {
        self.players.find(&self.entities, target)
    }

    /// Every entity, or only the one if it is in memory. For simulations: it waits for the store,
    /// and panics if that fails.
    pub fn dump(&self, only: Option<EntityId>) -> WorldDump {
        match only {
            None => sleep::cut(self)
                .whole()
                .unwrap_or_else(|error| panic!("{error}")),
            Some(entity) => self.dump_slots(self.table().find(entity).into_iter(), 1),
        }
    }

    /// `count` is about how many they are.
    fn dump_slots(&self, slots: impl Iterator<Item = Slot>, count: usize) -> WorldDump {
        let mut dump = self.entities.dump(slots, count);
        let messages = self.quarantine.mail().filter(|it| it.1.is_message());
        dump.note_quarantine(self.quarantine.entities(), messages.map(|it| it.0));
        dump
    }

    pub fn mailer(&mut self) -> Mailer<'_> {
        self.mailboxes.with(&mut self.entities)
    }

    /// The players, with the means to send the mail that a change to them causes.
    fn players_and_mailer(&mut self) -> (&mut Players, Mailer<'_>) {
        (&mut self.players, self.mailboxes.with(&mut self.entities))
    }

    pub fn begin_tick(&mut self, tick: Tick) {
        let (before, clocks) = (self.entities.begin_tick(tick), self.clocks);
        let (players, mut mailer) = self.players_and_mailer();
        mailer.expire(before, clocks);
        players.expire(&mut mailer, before, clocks);
        (self.regions).expire(&self.entities, before, |space| {
            self.sleep.has_emptied(space)
        });
        self.sleep.begin_tick(&self.entities, before);
    }

    /// Makes all that was committed so far the frame of the current tick.
    pub fn publish(&mut self) {
        sleep::tend_sleepers(self);
        self.entities.publish();
        self.refresh_tiles();
    }

    /// Brings each tile's home node and watchers up to date.
    pub fn refresh_tiles(&mut self) {
        let regions = &self.regions;
        self.entities.refresh_tiles(|space| regions.tree(space));
    }

    /// Learns a new node's classes. It owns nothing, and is up to date.
    pub fn attach_node(&mut self, declared: &[ClassSpec]) -> Result<NodeId, SchemaError> {
        let (links, archived) = (&mut self.persistence.ids().links, &self.sleep.tally);
        let node = (self.owners).attach((&mut self.entities, archived), declared, links)?;
        self.entities.recount(archived.sleeping() > 0);
        Ok(node)
    }

    /// What the nodes must cause no more of.
    pub fn full(&mut self) -> Full {
        Full {
            mail: self.mailer().is_full(),
            memory: self.mailboxes.deferred.is_full(),
            sleepers: sleep::has_too_many_awake(self),
        }
    }

    /// Work for the archive's threads. Answer each job with [`Self::finish_job`].
    pub fn poll_job(&mut self) -> Option<archive::Job> {
        self.sleep.archive.poll_job(self.archive_context())
    }

    pub fn finish_job(&mut self, done: archive::Done) {
        self.sleep.archive.finish(done, self.archive_context());
    }

    fn archive_context(&self) -> archive::Context {
        archive::Context {
            identity: self.persistence.identity(),
            term: self.persistence.term(),
            uptime: self.clocks.uptime,
            next_save: self.persistence.saves().next(),
        }
    }

    /// More entity IDs for a node, if it is running low.
    pub fn grant_ids(&mut self, node: NodeId) -> Option<Range<u64>> {
        self.owners
            .grant_ids(node, &mut self.persistence.ids().entities)
    }

    /// More space IDs for a node, if it is running low and the world has room.
    pub fn grant_spaces(&mut self, node: NodeId) -> Option<Range<u64>> {
        let spaces = self
            .regions
            .has_room()
            .then(|| &mut self.persistence.ids().spaces)?;
        self.owners.grant_spaces(node, spaces)
    }

    #[cfg(test)]
    pub(crate) fn for_tests() -> Self {
        let rules = Rules {
            grid: crate::model::Grid::new([0.0; 2], [100.0; 2], 1).unwrap(),
            tick_hz: 20,
            ghost_radius: 8,
            handoff_margin: 1,
        };
        Self::new(rules, 8, Start::default())
    }

    #[cfg(test)]
    fn log_in_for_tests(&mut self, name: &str) -> crate::model::SessionId {
        let login = Login::Player {
            name,
            data: &[],
            valid: 0..1,
            resumes: None,
        };
        self.login(login).unwrap()
    }

    /// Records what has happened by itself.
    pub fn record_event(&mut self, kind: EventKind, about: Particulars) {
        events::record(self, kind, about, false);
    }

    /// Records what an operator has done.
    pub fn record_action(&mut self, kind: EventKind, about: Particulars) {
        events::record(self, kind, about, true);
    }
}
