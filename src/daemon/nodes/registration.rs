//! Letting a node in: its name, capacity, game and classes.

use std::time::{Duration, Instant};

use super::{Node, NodeRegistry};
use crate::daemon::map::area_within;
use crate::handoff::{MAX_AREAS, Peer, Terrain};
use crate::model::limits::{MAX_NAME_BYTES, MAX_NODES, is_capacity, is_name};
use crate::model::{NodeId, Rect};
use crate::transport::{Endpoint, LinkId};
use crate::wire::mesh::{Registration, ToNode};
use crate::wire::{self, Refusal, RefusalKind};
use crate::world::{Entities, EventKind, Game, Particulars, World};

impl NodeRegistry {
    /// The link has shown a node's credential, and is to register next.
    pub fn note_greeting(&mut self, link: LinkId) {
        self.greeted.insert(link, Duration::ZERO);
    }

    pub fn take_greeting(&mut self, link: LinkId) -> bool {
        self.greeted.remove(&link).is_some()
    }

    pub fn register(
        &mut self,
        (now, world): (Instant, &mut World),
        link: LinkId,
        registration: Registration,
        max_nodes: usize,
    ) -> Result<NodeId, Refusal> {
        let area = (registration.area).map(|corners| area_within(&world.entities, corners));
        self.check(&registration, area, max_nodes.min(MAX_NODES))?;
        let terrain = registration.terrain.map(|side| {
            let detail = format!(
                "terrain squares must cut the world into 1 to {MAX_AREAS}, \
                 which a side of {side} does not"
            );
            let refusal = || Refusal::new(RefusalKind::Registration, detail);
            Terrain::new(&world.rules().grid, side).ok_or_else(refusal)
        });
        let terrain = terrain.transpose()?;
        let game = world.persistence.game.with(&Game::of(&registration));
        let game = game.map_err(|error| Refusal::new(RefusalKind::Registration, error))?;
        let id = world.attach_node(&registration.classes);
        let id = id.map_err(|error| Refusal::new(RefusalKind::Registration, error))?;
        world.persistence.game = game;
        if terrain.is_some() {
            world.entities.need_occupancy();
        }
        let Registration { name, capacity, .. } = registration;
        world.owners[id].name.clone_from(&name);
        tracing::info!(node = name, capacity, "a node has attached");
        let about = Particulars::of_node(&name, format!("capacity {capacity}"));
        world.record_event(EventKind::NodeJoined, about);
        let node = Node {
            peer: Peer::new(name, capacity, terrain),
            link,
            area,
            retiring_among: None,
            is_stopping: false,
            load: 0.0,
            placed_load: 0.0,
            health: Default::default(),
            earning: self.history.newcomer(now),
            evidence: Default::default(),
            ghosts: Default::default(),
            unacked: Default::default(),
            told: Default::default(),
            recalled: Vec::new(),
        };
        self.by_link.insert(link, id);
        self.nodes.insert(id, node);
        self.have_changed = true;
        Ok(id)
    }

    /// Tells the other nodes of the classes that `newcomer` has brought.
    pub fn send_schema(&self, entities: &Entities, mesh: &mut Endpoint, newcomer: NodeId) {
        let schema = ToNode::Schema(entities.schema().clone());
        let others = self.nodes.iter().filter(|(id, _)| **id != newcomer);
        others.for_each(|(_, other)| other.send(mesh, &schema));
    }

    pub fn welcome(&self, world: &World, mesh: &mut Endpoint, id: NodeId) {
        let welcome = ToNode::Welcome {
            protocol: wire::PROTOCOL_VERSION,
            rules: *world.rules(),
            tick: world.tick(),
            identity: world.persistence.identity(),
            term: world.persistence.term(),
            link: world.owners[id].link(),
        };
        for message in [welcome, ToNode::Schema(world.entities.schema().clone())] {
            self.nodes[&id].send(mesh, &message);
        }
    }

    fn check(
        &self,
        registration: &Registration,
        area: Option<Rect>,
        most: usize,
    ) -> Result<(), Refusal> {
        let Registration {
            name,
            capacity,
            game,
            ..
        } = registration;
        let (kind, detail) = if !is_name(name) || !(game.is_empty() || is_name(game)) {
            let rule = format!("1 to {MAX_NAME_BYTES} bytes and no control characters");
            (
                RefusalKind::Registration,
                format!("the names of a node and of its game must have {rule}"),
            )
        } else if !is_capacity(*capacity) {
            let rule = "0, or from 0.000001 to 1000000";
            (
                RefusalKind::Registration,
                format!("a node's capacity must be {rule}, not {capacity}"),
            )
        } else if area.is_some_and(Rect::is_empty) {
            (
                RefusalKind::Registration,
                "a node's area must hold a part of the world".into(),
            )
        } else if self.named(name).is_some() {
            (
                RefusalKind::NameTaken,
                format!("a node named {name:?} is already attached"),
            )
        } else if self.nodes.len() >= most {
            (
                RefusalKind::Full,
                format!("the daemon takes at most {most} nodes"),
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(kind, detail))
    }
}
