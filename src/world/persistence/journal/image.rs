//! A checkpoint that records are replayed onto. A standby keeps one up to date.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::format::{Effect, effects};
use super::{JournalRecord, Place, Position};
use crate::model::{
    ClassId, EntityId, Grid, NodeId, Point, Rect, Schema, SessionId, SpaceId, Target, Tick,
};
use crate::wire::mirror::Pace;
use crate::wire::{self, Malformed, UpdateReader};
use crate::world::entities::PAGE;
use crate::world::mailboxes::{Action, Receipt};
use crate::world::paged_map::{Changes, PagedMap};
use crate::world::persistence::entity_pages::{Stored, StoredRow, read_rows};
use crate::world::persistence::load::{LoadError, damaged, page};
use crate::world::persistence::migration::upgrade;
use crate::world::persistence::{
    DEFERRED, ENTITIES, EVENTS, GROUPS, HEAD, Head, KICKS, POSITION, Pages, RECEIPTS, SCHEMA,
    SESSIONS, SQUARES, TOKENS,
};
use crate::world::players::{Kick, Sessions, UsedToken};
use crate::world::{Event, Session};

/// Changes to maps and notices are folded into their pages when they come to this much, which
/// drops the notices that have been read.
const MAX_LOOSE_BYTES: usize = 16 << 20;
/// What it takes to keep one such change, beside its bytes.
const LOOSE_OVERHEAD: usize = 96;

#[derive(Clone, Debug)]
pub struct Image {
    position: Position,
    /// A checkpoint is saved only after its own record. So the journal must have that record, which
    /// tells a journal that has been lost from one that has nothing to add.
    has_own_record: bool,
    /// All but those of the entities.
    pages: Pages,
    rows: Vec<StoredRow>,
    /// By the first page of each map.
    entries: BTreeMap<u64, Changes>,
    sessions: BTreeMap<SessionId, Option<Session>>,
    loose_bytes: usize,
    /// The node whose commit is being replayed.
    author: Option<String>,
    /// Rows name their owners by number. A node's name is learnt from its first update.
    node_names: BTreeMap<NodeId, String>,
}

/// An entity, as a playback shows it.
pub struct Dot<'a> {
    pub id: EntityId,
    pub class: ClassId,
    pub point: Point,
    pub player: Option<&'a Arc<str>>,
    pub node: Option<&'a str>,
}

impl Image {
    /// `position` is that of `pages`.
    pub fn new(pages: &Pages, position: Position) -> Result<Self, LoadError> {
        let (mut pages, mut rows, mut has_gap) = (upgrade(pages)?, Vec::new(), false);
        read_rows(&pages, |index, row| {
            has_gap |= index != rows.len();
            rows.push(row);
        })?;
        if has_gap {
            return Err(damaged("a page of entities is missing or cut short"));
        }
        pages.retain(|key, _| !(ENTITIES..SESSIONS).contains(key));
        Ok(Self {
            position,
            has_own_record: false,
            pages,
            rows,
            entries: BTreeMap::new(),
            sessions: BTreeMap::new(),
            loose_bytes: 0,
            author: None,
            node_names: BTreeMap::new(),
        })
    }

    /// That of the last record that it has.
    pub fn position(&self) -> Position {
        self.position
    }

    /// That of the record which it takes next.
    pub fn next_place(&self) -> Place {
        let (chain, number) = self.position.place();
        (chain, number.wrapping_add(self.has_own_record.into()))
    }

    /// Its tick, and the grid of its points.
    pub fn clock_and_grid(&self) -> Result<(Tick, Grid), LoadError> {
        page(&self.pages, HEAD).map(|head: Head| (head.tick, head.grid))
    }

    pub fn schema(&self) -> Result<Schema, LoadError> {
        page(&self.pages, SCHEMA)
    }

    /// The entities in an area, but for those that are parked, asleep or transient.
    pub fn dots(&self, space: SpaceId, area: Rect) -> impl Iterator<Item = Dot<'_>> {
        self.rows.iter().filter_map(move |row| {
            let StoredRow::Entity(entity) = row else {
                return None;
            };
            let spot = entity.spot.filter(|_| !entity.parked)?;
            (spot.space == space && area.contains(spot.point)).then(|| Dot {
                id: entity.id,
                class: entity.class,
                point: spot.point,
                player: entity.ties.player.as_ref(),
                node: match entity.pace {
                    Pace::With(node) => self.node_names.get(&node).map(String::as_str),
                    Pace::At(_) => None,
                },
            })
        })
    }

    fn lacks_next(&self) -> LoadError {
        let (chain, number) = self.next_place();
        damaged(format!(
            "its journal lacks record {number} of chain {chain:016x}"
        ))
    }

    /// After an error the image is of no more use.
    pub fn apply(&mut self, record: &JournalRecord) -> Result<(), LoadError> {
        let (_, next) = self.next_place();
        if record.number != next {
            return Err(self.lacks_next());
        } else if !std::mem::replace(&mut self.has_own_record, true) {
            return Ok(());
        }
        // Each row that the table gains is written in the same record.
        let max_rows = self.rows.len() + record.effects.len();
        effects(&record.effects)
            .try_for_each(|effect| self.apply_effect(effect?, max_rows))
            .map_err(|_| damaged(format!("record {next} of its journal does not fit it")))?;
        self.position = Position {
            number: next,
            unix_millis: record.unix_millis,
            bytes: (self.position.bytes).saturating_add(record.effects.len() as u64),
            ..self.position
        };
        match self.loose_bytes > MAX_LOOSE_BYTES {
            true => self.fold(),
            false => Ok(()),
        }
    }

    fn apply_effect(&mut self, effect: Effect<'_>, max_rows: usize) -> Result<(), Malformed> {
        match effect {
            Effect::Archived(..) => {}
            Effect::Author(author) => self.author = author.map(|it| it.0),
            Effect::Updates(updates) => {
                if let Some(first) = UpdateReader::new(updates).read()?
                    && let Pace::With(node) = self.entity(first.handle.index())?.pace
                {
                    self.node_names
                        .extend(self.author.take().map(|it| (node, it)));
                }
                let mut reader = UpdateReader::new(updates);
                while let Some(update) = reader.read()? {
                    (self.entity(update.handle.index())?).update(update, &mut reader.cursor)?;
                }
            }
            Effect::Whole(index, row) => *self.row(index, max_rows)? = row,
            Effect::Header(index, header) => self.entity(index)?.replace_header(header)?,
            Effect::Swap(a, b) => {
                self.row(a.max(b), max_rows)?;
                self.rows.swap(a, b);
            }
            Effect::Mail { row, kept, new } => {
                let mail = &mut self.entity(row)?.mail;
                mail.drain(..mail.len().checked_sub(kept).ok_or(Malformed)?);
                mail.extend(new);
            }
            Effect::Page(key, []) => drop(self.pages.remove(&key)),
            Effect::Page(key, page) => {
                self.pages.insert(key, Bytes::copy_from_slice(page));
                self.loose_bytes += usize::from(key >= SESSIONS) * (LOOSE_OVERHEAD + page.len());
            }
            Effect::Entry(first, name, value) => {
                self.loose_bytes += LOOSE_OVERHEAD + name.len() + value.len();
                let changes = self.entries.entry(first).or_default();
                changes.insert(name, value.to_vec());
            }
            Effect::Session(id, session) => {
                let is_new = self.sessions.insert(id, session.map(|it| *it)).is_none();
                self.loose_bytes += usize::from(is_new) * LOOSE_OVERHEAD;
            }
        }
        Ok(())
    }

    fn row(&mut self, index: usize, max_rows: usize) -> Result<&mut StoredRow, Malformed> {
        if (self.rows.len()..max_rows).contains(&index) {
            self.rows.resize(index + 1, StoredRow::Free);
        }
        self.rows.get_mut(index).ok_or(Malformed)
    }

    #[inline]
    fn entity(&mut self, index: usize) -> Result<&mut Stored, Malformed> {
        match self.rows.get_mut(index) {
            Some(StoredRow::Entity(entity)) => Ok(entity),
            _ => Err(Malformed),
        }
    }

    fn fold(&mut self) -> Result<(), LoadError> {
        let unfit = |_| damaged("its journal does not fit its maps or its sessions");
        let pages = &mut self.pages;
        for (first, changes) in std::mem::take(&mut self.entries) {
            let patched = match first {
                GROUPS => PagedMap::<Vec<Arc<str>>>::patch(pages, first, changes),
                KICKS => PagedMap::<Kick>::patch(pages, first, changes),
                RECEIPTS => PagedMap::<Receipt>::patch(pages, first, changes),
                TOKENS => PagedMap::<UsedToken>::patch(pages, first, changes),
                DEFERRED => PagedMap::<(Target, Action)>::patch(pages, first, changes),
                SQUARES => PagedMap::<u64>::patch(pages, first, changes),
                EVENTS => PagedMap::<Event>::patch(pages, first, changes),
                _ => Err(Malformed),
            };
            patched.map_err(unfit)?;
        }
        let sessions = Sessions::load_with(pages, std::mem::take(&mut self.sessions));
        sessions.map_err(unfit)?.replace_in(pages);
        self.loose_bytes = 0;
        Ok(())
    }

    /// Fails unless it was given its checkpoint's own record, without which the journal is lost.
    pub fn check_begun(&self) -> Result<(), LoadError> {
        match self.has_own_record {
            true => Ok(()),
            false => Err(self.lacks_next()),
        }
    }

    /// What a whole checkpoint would have held after the last record.
    pub fn into_pages(mut self) -> Result<Pages, LoadError> {
        self.check_begun()?;
        self.fold()?;
        for (key, rows) in (ENTITIES..).zip(self.rows.chunks(PAGE)) {
            let mut page = Vec::new();
            rows.iter().for_each(|row| row.put(&mut page));
            self.pages.insert(key, page.into());
        }
        let position = wire::encode(&self.position);
        self.pages.insert(POSITION, position.into());
        Ok(self.pages)
    }
}
