//! A cut of the world as JSON Lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::Dump;
use crate::daemon::Fetched;
use crate::model::{FieldSpec, FieldType, NodeId, Plain, Rotation, Type, Value};
use crate::world::{Cut, DumpedEntity, Parts, WorldDump};

pub struct JsonLines {
    /// With the term, until the header has been written.
    header: Option<(Arc<Cut>, u64)>,
    parts: Option<Parts>,
    /// The part that is being written, and the place in it.
    part: Arc<WorldDump>,
    next: usize,
    nodes: BTreeMap<NodeId, String>,
}

impl JsonLines {
    /// A header comes first.
    pub fn of_world(cut: Arc<Cut>, nodes: BTreeMap<NodeId, String>, term: u64) -> Self {
        let part = cut.in_memory.clone();
        let (next, header) = (part.entities.len(), Some((cut, term)));
        Self {
            header,
            parts: None,
            part,
            next,
            nodes,
        }
    }

    pub fn of_entities(part: WorldDump, nodes: BTreeMap<NodeId, String>) -> Self {
        Self {
            header: None,
            parts: None,
            part: Arc::new(part),
            next: 0,
            nodes,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Line<'a> {
    Header(Header),
    Entity(Entity<'a>),
}

#[derive(Serialize, ToSchema)]
#[schema(as = Cut)]
pub struct Header {
    term: u64,
    tick: u64,
    /// How many lines follow.
    entities: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Entity<'a> {
    #[schema(value_type = String)]
    id: Text<u64>,
    class: &'a str,
    key: Option<&'a str>,
    space: Option<u32>,
    #[schema(min_items = 3, max_items = 3)]
    position: Option<[f64; 3]>,
    node: Option<&'a str>,
    epoch: u64,
    /// The last tick that it was stepped to.
    tick: u64,
    player: Option<&'a str>,
    /// Messages from entities that wait for it, in its mailbox or in quarantine.
    messages: u32,
    /// The entity that it is attached to.
    #[schema(value_type = Option<String>)]
    parent: Option<Text<u64>>,
    /// It is stored and not simulated, as its player is away.
    parked: bool,
    /// It is stored and not simulated, until an operator releases it.
    quarantined: bool,
    /// It is stored and not simulated, until something needs it.
    sleeping: bool,
    #[schema(value_type = Object)]
    fields: Fields<'a>,
}

impl Dump for JsonLines {
    fn next_line(&mut self, out: &mut Vec<u8>) -> Fetched<bool> {
        if let Some((cut, term)) = self.header.take() {
            let header = Header {
                term,
                tick: cut.in_memory.tick.0,
                entities: self.parts.insert(cut.parts()?).entities,
            };
            return Ok(serde_json::to_writer(out, &Line::Header(header)).is_ok());
        }
        while self.next == self.part.entities.len() {
            match self.parts.as_mut().and_then(Iterator::next) {
                Some(part) => (self.part, self.next) = (part?, 0),
                None => return Ok(false),
            }
        }
        let (cut, entity) = (&self.part, &self.part.entities[self.next]);
        self.next += 1;
        let position = entity.spot.map(|spot| cut.grid.position(spot.point));
        let line = Entity {
            id: Text(entity.id.0),
            class: cut
                .schema
                .class(entity.class)
                .map_or("", |class| &class.name),
            key: entity.key.as_deref(),
            space: entity.spot.map(|spot| spot.space.0),
            position: position.map(|at| [at.x, at.y, at.z]),
            node: entity
                .owner
                .and_then(|node| self.nodes.get(&node))
                .map(String::as_str),
            epoch: entity.epoch.0,
            tick: entity.tick.0,
            player: entity.player.as_deref(),
            messages: entity.messages,
            parent: entity.parent.map(|parent| Text(parent.0)),
            parked: entity.parked && !entity.quarantined,
            quarantined: entity.quarantined,
            sleeping: entity.sleeping,
            fields: Fields::of(cut, entity),
        };
        Ok(serde_json::to_writer(out, &Line::Entity(line)).is_ok())
    }
}

/// Written as a JSON string.
struct Text<T>(T);

impl<T: std::fmt::Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

pub(super) struct Fields<'a>(&'a [FieldSpec], &'a [Value]);

impl<'a> Fields<'a> {
    pub fn of(cut: &'a WorldDump, entity: &DumpedEntity) -> Self {
        Self(cut.schema.fields(entity.class), cut.values(entity))
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.1.iter().chain(std::iter::repeat(&Value::Unset));
        let fields = self.0.iter().zip(values);
        serializer.collect_map(fields.map(|(spec, value)| (&spec.name, Typed(&spec.kind, value))))
    }
}

pub(super) struct Typed<'a>(pub &'a Type, pub &'a Value);

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(kind, value) = *self;
        match kind {
            _ if *value == Value::Unset => serializer.serialize_none(),
            Type::Plain(plain) => serialize_plain(*plain, value, serializer),
            Type::List(item) => {
                serializer.collect_seq(value.items().iter().map(|each| Typed(item, each)))
            }
            Type::Map(key, item) => {
                let entries = value.entries().iter();
                serializer
                    .collect_map(entries.map(|(k, v)| (key_text(&Typed(key, k)), Typed(item, v))))
            }
            Type::Struct(members) => {
                let members = members.iter();
                serializer.collect_map(
                    members.map(|(name, kind)| (name, Typed(kind, value.member(name)))),
                )
            }
        }
    }
}

fn serialize_plain<S: Serializer>(plain: Plain, value: &Value, to: S) -> Result<S::Ok, S::Error> {
    match (plain, value) {
        (Plain::Bool, _) => bool::from_value(value).serialize(to),
        (Plain::Entity, _) => Text(u64::from_value(value)).serialize(to),
        (Plain::Float { bits: 32 }, _) => f32::from_value(value).serialize(to),
        (Plain::Quantised { steps }, _) => {
            (i64::from_value(value) as f64 / f64::from(steps)).serialize(to)
        }
        (Plain::Vector, _) => crate::model::Vector::from_value(value).0.serialize(to),
        (Plain::Rotation, _) => Rotation::from_value(value).0.serialize(to),
        (_, Value::Uint(number)) => number.serialize(to),
        (_, Value::Int(number)) => number.serialize(to),
        (_, Value::Text(text)) => text.serialize(to),
        (_, Value::Bytes(bytes)) => BASE64_STANDARD.encode(&**bytes).serialize(to),
        _ => f64::from_value(value).serialize(to),
    }
}

/// JSON's keys are strings, so any other key is written as its own JSON.
fn key_text(key: &Typed<'_>) -> String {
    match serde_json::to_value(key).unwrap_or_default() {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Blob, EntityId, Quantised, Vector};

    crate::record! {
        struct Everything {
            flag: bool,
            ratio: f32,
            heat: Quantised<4>,
            way: Vector,
            turn: Rotation,
            raw: Blob,
            none: Option<u8>,
            friends: BTreeMap<u8, Vec<EntityId>>,
            debts: BTreeMap<String, i16>,
        }
    }

    #[test]
    fn every_type_reads_as_the_game_wrote_it() {
        let state = Everything {
            flag: true,
            ratio: 0.5,
            heat: Quantised(1.3),
            way: Vector([1.0, 2.0, 3.0]),
            turn: Rotation::default(),
            raw: Blob(b"abc".to_vec()),
            none: None,
            friends: [(7, vec![EntityId(u64::MAX)])].into(),
            debts: [("\"x\"".to_owned(), -3)].into(),
        };
        let written = serde_json::to_value(Typed(&Everything::kind(), &state.to_value())).unwrap();
        let expected = json!({
            "flag": true, "ratio": 0.5, "heat": 1.25, "way": [1.0, 2.0, 3.0],
            "turn": [0.0, 0.0, 0.0, 1.0], "raw": "YWJj", "none": null,
            "friends": {"7": ["18446744073709551615"]}, "debts": {"\"x\"": -3},
        });
        assert_eq!(written, expected);
    }
}
