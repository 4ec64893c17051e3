//! How an entity is written into a page, and read back.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::load::{LoadError, damaged, read_each};
use super::{ENTITIES, Pages, SESSIONS};
use crate::model::{
    ClassId, EntityId, Epoch, Mail, NodeId, Point, SpaceId, Spot, Tick, Timer, Value, Visibility,
    prefetch,
};
use crate::pool::Pool;
use crate::wire::mirror::Pace;
use crate::wire::{self, Cursor, Malformed, put_value, put_varint};
use crate::world::entities::{Edit, PAGE};
use crate::world::{Entities, Record, Row};

// The bits of an entity's first byte.
const PLACED: u8 = 1;
const PARKED: u8 = 2;
const OWN_TICK: u8 = 4;
/// Its parent, player, key and visibility follow its fields.
const TIES: u8 = 8;
const MAIL: u8 = 16;
/// The one byte that stands for a transient entity, so that the pages still add up.
const TRANSIENT: u8 = 32;
/// The same for a row that holds none, so that each entity's place in its page is that of its row.
const FREE: u8 = 64;
/// Its timers come last.
const TIMERS: u8 = 128;

/// The least pages for a thread.
const GRAIN: usize = 8;

/// Appends the pages that changed, or all of them.
pub fn save(entities: &mut Entities, pool: &Pool, whole: bool, out: &mut Vec<(u64, Bytes)>) {
    let (mut pages, entities) = (entities.take_unsaved_pages(whole), &*entities);
    let parts = pool.map_runs(&mut pages, GRAIN, |pages| {
        let mut scratch = Vec::new();
        Vec::from_iter(pages.iter().map(|&page| {
            scratch.clear();
            let (rows, records) = entities.table().page(page);
            for (at, (row, record)) in rows.iter().zip(records).enumerate() {
                look_ahead(rows, records, at);
                put_row(entities, (row, record), Edit::Whole, &mut scratch);
            }
            (ENTITIES + page as u64, Bytes::copy_from_slice(&scratch))
        }))
    });
    out.extend(parts.into_iter().flatten());
}

/// Writes what [`StoredRow::read`] reads. With [`Edit::Header`], it has no fields and no mail.
#[inline(always)]
pub fn put_row(entities: &Entities, (row, record): (&Row, &Record), part: Edit, out: &mut Vec<u8>) {
    if !row.is_live() {
        return out.push(FREE);
    }
    // One that has mail is written after all, so that its messages can bounce. Its position and
    // its fields are not, since the journal leaves out their changes.
    let is_transient = entities.is_transient_row(row, record);
    if is_transient && record.mailbox.is_none() {
        return out.push(TRANSIENT);
    }
    let (fields, mailbox) = match part {
        Edit::Whole if is_transient => (&[][..], record.mailbox.as_ref()),
        Edit::Whole => (&row.fields[..], record.mailbox.as_ref()),
        Edit::Header | Edit::Nothing => (&[][..], None),
    };
    let (spot, owner) = (row.spot().filter(|_| !is_transient), row.pacer());
    let tied = row.attached
        || record.player.is_some()
        || record.key.is_some()
        || record.visibility.is_some();
    let timers = entities.timers(record);
    let flags = flags([
        spot.is_some(),
        row.parked,
        owner.is_none(),
        tied,
        mailbox.is_some(),
        !timers.is_empty(),
    ]);
    let time = owner.map_or_else(|| record.tick.0, |node| node.0.into());
    let numbers = [row.class.0.into(), record.epoch.0, time];
    put_start(out, (flags, record.id), numbers, spot, fields.len() as u8);
    fields.iter().for_each(|field| put_value(out, &field.value));
    if tied {
        let parent = |id: &EntityId| entities.attachments().parent(*id);
        let mut ancestors = std::iter::successors(parent(&record.id), parent);
        let parent = ancestors.find(|id| {
            entities
                .table()
                .find(*id)
                .is_some_and(|slot| !entities.is_transient(slot))
        });
        wire::put_message(
            out,
            &(parent, &record.player, &record.key, &record.visibility),
        );
    }
    if let Some(mailbox) = mailbox {
        wire::put_message(out, mailbox.waiting());
    }
    if !timers.is_empty() {
        wire::put_message(out, &timers);
    }
}

#[inline(always)]
fn flags([placed, parked, own_tick, ties, mail, timers]: [bool; 6]) -> u8 {
    let flag = |set: bool, bit: u8| if set { bit } else { 0 };
    flag(placed, PLACED)
        | flag(parked, PARKED)
        | flag(own_tick, OWN_TICK)
        | flag(ties, TIES)
        | flag(mail, MAIL)
        | flag(timers, TIMERS)
}

/// Asks for the entities after `at`, each a step further along its pointers as its turn nears.
#[inline(always)]
fn look_ahead(rows: &[Row], records: &[Record], at: usize) {
    const STEP: usize = 8;
    let ahead = |steps: usize| {
        rows.get(at + steps * STEP)
            .zip(records.get(at + steps * STEP))
    };
    if let Some((row, record)) = ahead(3) {
        prefetch(row);
        prefetch(&record.id);
    }
    if let Some((row, record)) = ahead(2) {
        prefetch(&*row.fields);
        record.mailbox.as_deref().into_iter().for_each(prefetch);
    }
    let mailbox = ahead(1).and_then(|(_, record)| record.mailbox.as_ref());
    let letter = mailbox.and_then(|mailbox| mailbox.waiting().front());
    letter.into_iter().for_each(prefetch);
}

/// All of an entity that comes before its values.
#[inline]
fn put_start(
    out: &mut Vec<u8>,
    (flags, id): (u8, EntityId),
    numbers: [u64; 3],
    spot: Option<Spot>,
    fields: u8,
) {
    let axes = |Spot { point, .. }| [point.x, point.y, point.z].map(i32::to_le_bytes);
    // Where each varint is one byte, as for most, the same bytes can go in one piece.
    if let Some(spot) = spot
        && numbers[0] | numbers[1] | numbers[2] | u64::from(spot.space.0) < 0x80
    {
        let at = out.len();
        out.extend_from_slice(&[flags; 26]);
        let start = &mut out[at..at + 26];
        start[1..9].copy_from_slice(&id.0.to_le_bytes());
        (start[9], start[10], start[11]) = (numbers[0] as u8, numbers[1] as u8, numbers[2] as u8);
        start[12] = spot.space.0 as u8;
        start[13..17].copy_from_slice(&spot.point.x.to_le_bytes());
        start[17..21].copy_from_slice(&spot.point.y.to_le_bytes());
        start[21..25].copy_from_slice(&spot.point.z.to_le_bytes());
        start[25] = fields;
        return;
    }
    out.push(flags);
    out.extend_from_slice(&id.0.to_le_bytes());
    numbers.iter().for_each(|number| put_varint(out, *number));
    if let Some(spot) = spot {
        put_varint(out, spot.space.0.into());
        out.extend_from_slice(axes(spot).as_flattened());
    }
    out.push(fields);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ties {
    pub parent: Option<EntityId>,
    pub player: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    pub visibility: Option<Box<Visibility>>,
}

/// One row of the table, as pages and the journal hold it.
#[derive(Clone, Debug, Default)]
pub enum StoredRow {
    #[default]
    Free,
    Transient,
    Entity(Stored),
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub id: EntityId,
    pub class: ClassId,
    pub epoch: Epoch,
    pub pace: Pace,
    pub spot: Option<Spot>,
    pub parked: bool,
    pub values: Vec<Value>,
    pub ties: Ties,
    pub mail: VecDeque<Mail>,
    pub timers: Vec<Timer>,
}

/// Calls `take` with each stored row and its index, in order.
pub fn read_rows(pages: &Pages, mut take: impl FnMut(usize, StoredRow)) -> Result<(), LoadError> {
    for (key, page) in pages.range(ENTITIES..SESSIONS) {
        let unreadable = || damaged(format!("page {key} cannot be read"));
        let number = usize::try_from(key - ENTITIES).ok();
        let first = number.and_then(|number| number.checked_mul(PAGE));
        let (mut cursor, mut index) = (Cursor(page), first.ok_or_else(unreadable)?);
        while !cursor.is_empty() {
            take(
                index,
                StoredRow::read(&mut cursor).map_err(|_| unreadable())?,
            );
            index = index.saturating_add(1);
        }
    }
    Ok(())
}

impl StoredRow {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        match cursor.byte()? {
            FREE => Ok(Self::Free),
            TRANSIENT => Ok(Self::Transient),
            flags => Stored::read(cursor, flags).map(Self::Entity),
        }
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Free => out.push(FREE),
            Self::Transient => out.push(TRANSIENT),
            Self::Entity(entity) => entity.put(out),
        }
    }
}

impl Stored {
    /// Unless its tick is its owner's.
    pub fn own_tick(&self) -> Option<Tick> {
        match self.pace {
            Pace::At(tick) => Some(tick),
            Pace::With(_) => None,
        }
    }

    fn read(cursor: &mut Cursor<'_>, flags: u8) -> Result<Self, Malformed> {
        let has = |bit: u8| flags & bit != 0;
        let id = EntityId(u64::from_le_bytes(cursor.array()?));
        let (class, epoch) = (ClassId(cursor.narrow()?), Epoch(cursor.varint()?));
        let pace = match has(OWN_TICK) {
            true => Pace::At(Tick(cursor.varint()?)),
            false => Pace::With(NodeId(cursor.narrow()?)),
        };
        let mut spot = None;
        if has(PLACED) {
            let space = SpaceId(cursor.narrow()?);
            let mut axis = || cursor.array().map(i32::from_le_bytes);
            spot = Some(Spot {
                space,
                point: Point::new(axis()?, axis()?, axis()?),
            });
        }
        let values = (0..cursor.byte()?)
            .map(|_| cursor.value())
            .collect::<Result<_, _>>()?;
        let ties = has(TIES).then(|| cursor.message()).transpose()?;
        let mail = has(MAIL).then(|| read_each(cursor)).transpose()?;
        let timers = has(TIMERS).then(|| cursor.message()).transpose()?;
        Ok(Self {
            id,
            class,
            epoch,
            pace,
            spot,
            parked: has(PARKED),
            values,
            ties: ties.unwrap_or_default(),
            mail: mail.unwrap_or_default(),
            timers: timers.unwrap_or_default(),
        })
    }

    fn put(&self, out: &mut Vec<u8>) {
        let (own_tick, time) = match self.pace {
            Pace::At(tick) => (true, tick.0),
            Pace::With(node) => (false, node.0.into()),
        };
        let (tied, has_mail) = (self.ties != Ties::default(), !self.mail.is_empty());
        let (placed, has_timers) = (self.spot.is_some(), !self.timers.is_empty());
        let flags = flags([placed, self.parked, own_tick, tied, has_mail, has_timers]);
        let (numbers, count) = ([self.class.0.into(), self.epoch.0, time], self.values.len());
        put_start(out, (flags, self.id), numbers, self.spot, count as u8);
        self.values.iter().for_each(|value| put_value(out, value));
        if tied {
            wire::put_message(out, &self.ties);
        }
        if has_mail {
            wire::put_message(out, &self.mail);
        }
        if has_timers {
            wire::put_message(out, &self.timers);
        }
    }
}
