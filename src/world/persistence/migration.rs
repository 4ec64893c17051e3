//! Brings the pages of an earlier store format to the current one, in memory.
//!
//! The store changes only with the term's first checkpoint, which replaces every page in one
//! transaction. A crash before that leaves the old format, whole.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::entity_pages::StoredRow;
use super::load::{LoadError, damaged, page, read_each};
use super::{
    Archived, CLOSED_LINKS, ENTITIES, FORMAT, GAME, Game, HEAD, Head, KICKS, LOST_SESSIONS, Pages,
    SCHEMA, SESSIONS, STORE_FORMAT,
};
use crate::model::{
    Audience, ClassSpec, EntityId, FieldSpec, SAMPLE_GAME, Schema, SessionId, Tick, Type,
};
use crate::wire::client::Notice;
use crate::wire::snapshot::Inputs;
use crate::wire::{self, Cursor, Malformed};
use crate::world::owners::LinkHistory;
use crate::world::paged_map::PagedMap;
use crate::world::players::{Entry, Kick, Readers, Session, Sessions};

pub(super) fn upgrade(pages: &Pages) -> Result<Pages, LoadError> {
    let format = match pages.contains_key(&FORMAT) {
        true => page(pages, FORMAT)?,
        false => 1,
    };
    match format {
        STORE_FORMAT => Ok(pages.clone()),
        1 => from_format_1(pages.clone()).map_err(|_| damaged("a page cannot be read")),
        _ => Err(LoadError::Newer(format)),
    }
}

fn from_format_1(mut pages: Pages) -> Result<Pages, Malformed> {
    let stored = |key| pages.get(&key).cloned().ok_or(Malformed);
    let (head, schema, sessions) = (stored(HEAD)?, stored(SCHEMA)?, stored(LOST_SESSIONS)?);
    // The head lacks its last fields: it has no used token, restore, sleeper or event.
    let head = [
        &head[..],
        &wire::encode(&(0u64, None::<Kick>, Archived::default(), 0u64)),
    ]
    .concat();
    let [_, kick_count, _] = wire::decode::<Head>(&head)?.map_lengths;
    pages.insert(HEAD, head.into());
    pages.insert(FORMAT, wire::encode(&STORE_FORMAT).into());
    // The head has the closed links among the open ones, which comes to the same.
    pages.insert(CLOSED_LINKS, wire::encode(&LinkHistory::default()).into());
    let schema = schema_of(&schema)?;
    pages.insert(SCHEMA, wire::encode(&schema).into());
    pages.insert(GAME, wire::encode(&game_of(&schema)).into());
    for (_, page) in pages.range_mut(ENTITIES..SESSIONS) {
        *page = with_inline_geometry(page, &schema)?;
    }

    // Receipts were dated by the wall clock, so the uptime goes on from that.
    let (mut kicks, mut kick_pages) = (PagedMap::default(), Vec::new());
    let old_kicks = PagedMap::<(u64, String)>::load(&pages, KICKS, kick_count)?;
    for (name, (unix_seconds, reason)) in old_kicks.iter() {
        let kick = Kick {
            unix_seconds: *unix_seconds,
            uptime: *unix_seconds,
            reason: reason.clone(),
            erased: None,
        };
        kicks.insert(name.clone(), kick);
    }
    kicks.save(KICKS, true, &mut kick_pages);
    pages.extend(kick_pages);

    sessions_of(&sessions)?.replace_in(&mut pages);
    Ok(pages)
}

/// A class of format 1, whose fields have no marks.
#[derive(Deserialize)]
struct OldClass {
    name: String,
    version: u32,
    weight: f32,
    priority: f32,
    deterministic: bool,
    transient: bool,
    ghost_radius: f32,
    fields: Vec<(String, Type, Audience)>,
}

fn schema_of(page: &[u8]) -> Result<Schema, Malformed> {
    let field = |(name, kind, audience)| FieldSpec {
        name,
        kind,
        audience,
        far: false,
    };
    let class = |old: OldClass| ClassSpec {
        name: old.name,
        version: old.version,
        weight: old.weight,
        priority: old.priority,
        deterministic: old.deterministic,
        transient: old.transient,
        sleeps: false,
        ghost_radius: old.ghost_radius,
        fields: old.fields.into_iter().map(field).collect(),
    };
    let classes: Vec<OldClass> = wire::decode(page)?;
    // A schema is stored as the list of its classes.
    wire::decode(&wire::encode(&Vec::from_iter(
        classes.into_iter().map(class),
    )))
}

/// Format 1 has each vector and rotation as a list.
fn with_inline_geometry(page: &[u8], schema: &Schema) -> Result<Bytes, Malformed> {
    let (mut cursor, mut out) = (Cursor(page), Vec::new());
    while !cursor.is_empty() {
        let mut row = StoredRow::read(&mut cursor)?;
        if let StoredRow::Entity(entity) = &mut row {
            for (value, field) in entity.values.iter_mut().zip(schema.fields(entity.class)) {
                *value = field.kind.with_inline_geometry(value);
            }
        }
        row.put(&mut out);
    }
    Ok(out.into())
}

fn game_of(schema: &Schema) -> Game {
    let classes = schema.classes().iter().skip(1);
    let classes: BTreeSet<_> = classes.map(|class| class.name.clone()).collect();
    let is_sample = classes.iter().eq(["player", "wanderer"]);
    let name = if is_sample { SAMPLE_GAME } else { "" }.into();
    Game { name, classes }
}

/// A session of format 1, where one page held them all, each with its notices.
#[derive(Deserialize)]
struct OldSession {
    player: Option<Arc<str>>,
    avatar: EntityId,
    last_command: u64,
    open_commands: u64,
    inputs: Inputs,
    waiting_inputs: u64,
    inputs_paid_to: Tick,
    outbox: VecDeque<Notice>,
    _outbox_bytes: usize,
    notices_read: u64,
    _notices_kept: Option<u64>,
    away_since: Option<Tick>,
}

fn sessions_of(page: &[u8]) -> Result<Sessions, Malformed> {
    let (mut cursor, mut sessions) = (Cursor(page), Sessions::default());
    let open: Vec<(SessionId, OldSession)> = read_each(&mut cursor)?;
    (sessions.lost, sessions.revived) = wire::decode(cursor.0)?;
    // Format 1 does not mark a broadcast, but every outbox that it went to has a copy of it.
    let mut readers_of = BTreeMap::<Bytes, Option<SessionId>>::new();
    for (id, old) in &open {
        for notice in &old.outbox {
            if let Notice::Event { about: None, body } = notice {
                let only_reader = readers_of.entry(body.clone()).or_insert(Some(*id));
                only_reader.take_if(|reader| reader != id);
            }
        }
    }
    for (id, old) in open {
        let session = Session {
            player: old.player,
            avatar: Some(old.avatar).filter(|it| *it != EntityId::NONE),
            last_command: old.last_command,
            open_commands: old.open_commands,
            inputs: old.inputs,
            waiting_inputs: old.waiting_inputs,
            inputs_paid_to: old.inputs_paid_to,
            notices_read: old.notices_read,
            away_since: old.away_since,
            ..Session::default()
        };
        sessions.open.insert(id, session);
        for notice in old.outbox {
            let readers = match &notice {
                Notice::Event { about: None, body } if readers_of[body].is_some() => {
                    Readers::Addressee(id, old.avatar)
                }
                _ => Readers::One(id),
            };
            sessions.deliver(sessions.log.last_serial() + 1, Entry::new(notice, readers));
        }
    }
    Ok(sessions)
}
