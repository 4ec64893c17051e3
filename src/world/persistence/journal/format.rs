//! The bytes of a record: one effect after another, each behind a byte that names its kind.
//!
//! Entities are named by their rows in the table. A commit's updates come in the order of the rows,
//! so a walking entity takes three bytes, and a replay reads memory in order.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::limits::MAX_FIELDS;
use crate::model::{EntityId, Mail, SessionId, Tick, value_mut};
use crate::wire::{self, Cursor, Malformed, Update, fields_in, put_varint};
use crate::world::Session;
use crate::world::paged_map::PagedMap;
use crate::world::persistence::entity_pages::{Stored, StoredRow};
use crate::world::persistence::load::read_each;

const AUTHOR: u8 = 0;
const UPDATES: u8 = 1;
const WHOLE: u8 = 2;
const HEADER: u8 = 3;
const SWAP: u8 = 4;
const MAIL: u8 = 5;
const PAGE: u8 = 6;
const ENTRY: u8 = 7;
const SESSION: u8 = 8;
const ARCHIVED: u8 = 9;

pub enum Effect<'a> {
    /// The node and the tick of the commit that caused what follows; `None` for the daemon.
    Author(Option<(String, Tick)>),
    /// Moves and changes of fields, for an `UpdateReader`. Its handles are rows.
    Updates(&'a [u8]),
    Whole(usize, StoredRow),
    /// Replaces all of an entity but its fields and its mail.
    Header(usize, Stored),
    Swap(usize, usize),
    /// The mailbox keeps only its last `kept` pieces, and gets the `new` ones.
    Mail {
        row: usize,
        kept: usize,
        new: VecDeque<Mail>,
    },
    /// With no bytes it is gone.
    Page(u64, &'a [u8]),
    /// An entry of the paged map whose first page has that key. With no bytes it is gone.
    Entry(u64, Arc<str>, &'a [u8]),
    Session(SessionId, Option<Box<Session>>),
    /// The entity is about to enter the archive, or with `false` to leave it. So its history can
    /// tell that from its destruction and its spawn.
    Archived(EntityId, bool),
}

pub fn effects(record: &[u8]) -> impl Iterator<Item = Result<Effect<'_>, Malformed>> {
    let mut cursor = Cursor(record);
    std::iter::from_fn(move || (!cursor.is_empty()).then(|| read(&mut cursor)))
}

fn read<'a>(cursor: &mut Cursor<'a>) -> Result<Effect<'a>, Malformed> {
    let sized = |cursor: &mut Cursor<'a>| cursor.varint().and_then(|len| cursor.bytes(len));
    Ok(match cursor.byte()? {
        AUTHOR => Effect::Author(cursor.message()?),
        UPDATES => {
            let len = u32::from_le_bytes(cursor.array()?);
            Effect::Updates(cursor.bytes(len.into())?)
        }
        WHOLE => Effect::Whole(cursor.narrow()?, StoredRow::read(cursor)?),
        HEADER => match (cursor.narrow()?, StoredRow::read(cursor)?) {
            (row, StoredRow::Entity(header)) => Effect::Header(row, header),
            _ => return Err(Malformed),
        },
        SWAP => Effect::Swap(cursor.narrow()?, cursor.narrow()?),
        MAIL => Effect::Mail {
            row: cursor.narrow()?,
            kept: cursor.narrow()?,
            new: read_each(cursor)?,
        },
        PAGE => Effect::Page(cursor.varint()?, sized(cursor)?),
        ENTRY => Effect::Entry(cursor.varint()?, cursor.message()?, sized(cursor)?),
        SESSION => Effect::Session(cursor.message()?, cursor.message()?),
        ARCHIVED => Effect::Archived(cursor.message()?, cursor.message()?),
        _ => return Err(Malformed),
    })
}

#[derive(Debug, Default)]
pub struct RecordWriter(pub(super) Vec<u8>);

impl RecordWriter {
    fn begin(&mut self, kind: u8, number: u64) -> &mut Vec<u8> {
        self.0.push(kind);
        put_varint(&mut self.0, number);
        &mut self.0
    }

    fn put_sized(&mut self, bytes: &[u8]) {
        put_varint(&mut self.0, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    pub(super) fn put_author(&mut self, author: Option<(&str, Tick)>) {
        self.0.push(AUTHOR);
        wire::put_message(&mut self.0, &author);
    }

    /// Returns where the updates will start, for [`Self::end_updates`].
    pub(super) fn begin_updates(&mut self) -> usize {
        self.0.extend([UPDATES, 0, 0, 0, 0]);
        self.0.len()
    }

    pub(super) fn end_updates(&mut self, start: usize) {
        let len = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&len.to_le_bytes());
    }

    /// Returns where to put the row.
    pub(super) fn begin_row(&mut self, row: u32, is_whole: bool) -> &mut Vec<u8> {
        self.begin(if is_whole { WHOLE } else { HEADER }, row.into())
    }

    pub(super) fn put_swap(&mut self, [a, b]: [u32; 2]) {
        put_varint(self.begin(SWAP, a.into()), b.into());
    }

    pub(super) fn put_mail(&mut self, row: u32, kept: usize, waiting: &VecDeque<Mail>) {
        let (out, new) = (self.begin(MAIL, row.into()), waiting.range(kept..));
        put_varint(out, kept as u64);
        wire::put_message(out, &(new.len() as u64));
        new.for_each(|mail| wire::put_message(out, mail));
    }

    pub(super) fn put_archived(&mut self, entity: EntityId, is_entering: bool) {
        self.0.push(ARCHIVED);
        wire::put_message(&mut self.0, &(entity, is_entering));
    }

    pub fn put_page(&mut self, key: u64, page: &[u8]) {
        self.begin(PAGE, key);
        self.put_sized(page);
    }

    /// All that has changed in the map whose first page is `first`.
    pub fn put_entries<V: Serialize + DeserializeOwned>(
        &mut self,
        first: u64,
        map: &mut PagedMap<V>,
    ) {
        for (name, value) in map.take_changes() {
            wire::put_message(self.begin(ENTRY, first), &name);
            self.put_sized(&value);
        }
    }

    pub fn put_session(&mut self, id: SessionId, session: Option<&Session>) {
        self.0.push(SESSION);
        wire::put_message(&mut self.0, &(id, session));
    }
}

impl Stored {
    /// Makes an update, whose changes `cursor` is at.
    #[inline]
    pub(super) fn update(
        &mut self,
        update: Update,
        cursor: &mut Cursor<'_>,
    ) -> Result<(), Malformed> {
        if let Some(spot) = &mut self.spot {
            spot.point = spot.point.wrapping_add(update.step);
        }
        for number in fields_in(update.fields) {
            let value = (number < MAX_FIELDS).then(|| value_mut(&mut self.values, number));
            let value = value.ok_or(Malformed)?;
            let new = cursor.change()?.apply(value).ok_or(Malformed)?;
            std::mem::replace(value, new).discard();
        }
        Ok(())
    }

    pub(super) fn replace_header(&mut self, header: Self) -> Result<(), Malformed> {
        let before = std::mem::replace(self, header);
        (self.values, self.mail) = (before.values, before.mail);
        (self.id == before.id).then_some(()).ok_or(Malformed)
    }
}
