//! A cut of the world as JSON Lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::Dump;
use super::values::{Text, Typed};
use crate::daemon::Fetched;
use crate::model::{FieldSpec, NodeId, Value};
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
        let entity = Entity::of((&self.part, &self.nodes), &self.part.entities[self.next]);
        self.next += 1;
        Ok(serde_json::to_writer(out, &Line::Entity(entity)).is_ok())
    }
}

impl<'a> Entity<'a> {
    pub fn of(
        (cut, nodes): (&'a WorldDump, &'a BTreeMap<NodeId, String>),
        entity: &'a DumpedEntity,
    ) -> Self {
        let position = entity.spot.map(|spot| cut.grid.position(spot.point));
        let (class, node) = (
            cut.schema.class(entity.class),
            entity.owner.and_then(|node| nodes.get(&node)),
        );
        Self {
            id: Text(entity.id.0),
            class: class.map_or("", |class| &class.name),
            key: entity.key.as_deref(),
            space: entity.spot.map(|spot| spot.space.0),
            position: position.map(|at| [at.x, at.y, at.z]),
            node: node.map(String::as_str),
            epoch: entity.epoch.0,
            tick: entity.tick.0,
            player: entity.player.as_deref(),
            messages: entity.messages,
            parent: entity.parent.map(|parent| Text(parent.0)),
            parked: entity.parked && !entity.quarantined,
            quarantined: entity.quarantined,
            sleeping: entity.sleeping,
            fields: Fields::of(cut, entity),
        }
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
