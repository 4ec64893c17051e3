//! Nodes that leave: at once by a drain, or by retiring when the others can carry the load.
//!
//! A fleet update asks all old nodes to retire at once. Each is drained only when a new one has
//! taken its place, so the first new node is not handed the whole world, and a build that cannot
//! start costs nothing.

use super::NodeRegistry;
use crate::daemon::Cancellation;
use crate::handoff::Ledger;
use crate::model::{EntityId, NodeId};
use crate::transport::Endpoint;
use crate::wire::mesh::{Drain, ToNode};
use crate::world::{Entities, EventKind, Particulars, World};

/// Who has asked for a drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainOrigin {
    Operator,
    /// An operator did, on the node's last link.
    Resumed,
    Node,
}

impl NodeRegistry {
    pub fn start_drain(&mut self, world: &mut World, id: NodeId, origin: DrainOrigin) {
        let node = self.node(id);
        node.is_stopping |= origin == DrainOrigin::Node;
        if std::mem::replace(&mut node.draining, true) {
            return;
        }
        tracing::info!(node = node.name, "draining a node");
        let (kind, about) = (EventKind::DrainStarted, |why| {
            Particulars::of_node(&node.name, why)
        });
        match origin {
            DrainOrigin::Operator => world.record_action(kind, about("an operator asked")),
            DrainOrigin::Resumed => {
                world.record_event(kind, about("it goes on from its last link"))
            }
            DrainOrigin::Node => world.record_event(kind, about("the node is stopping")),
        }
        self.have_changed = true;
    }

    /// A node says that it was draining. It may have lost its link before it heard of a cancel.
    pub fn resume_drain(&mut self, world: &mut World, mesh: &mut Endpoint, id: NodeId) {
        let (node, mut events) = (&self.nodes[&id], world.events.before(u64::MAX));
        let last = events.find(|event| {
            matches!(
                event.kind,
                EventKind::DrainStarted | EventKind::DrainCancelled
            ) && event.about.node.as_ref() == Some(&node.name)
        });
        match last.map(|event| event.kind) {
            Some(EventKind::DrainCancelled) => node.send(mesh, &ToNode::CancelDrain),
            _ => {
                drop(events);
                self.start_drain(world, id, DrainOrigin::Resumed);
            }
        }
    }

    pub fn cancel_drain(
        &mut self,
        world: &mut World,
        mesh: &mut Endpoint,
        id: NodeId,
    ) -> Cancellation {
        let node = self.node(id);
        if node.is_stopping {
            return Cancellation::NodesOwn;
        } else if !std::mem::take(&mut node.draining) {
            return Cancellation::NotDraining;
        }
        tracing::info!(node = node.name, "a drain is cancelled");
        let about = Particulars::of_node(&node.name, "");
        world.record_action(EventKind::DrainCancelled, about);
        node.told.drain = None;
        node.send(mesh, &ToNode::CancelDrain);
        self.have_changed = true;
        Cancellation::Done
    }

    pub fn retire(&mut self, id: NodeId) {
        let working = self.working().count();
        tracing::info!(node = self.nodes[&id].name, "a node is retiring");
        self.node(id).retiring_among.get_or_insert(working);
    }

    /// Drains a retiring node that can be spared. `wanted_nodes` must be fresh.
    pub fn drain_a_retiring_node(&mut self, world: &mut World, wanted_nodes: usize) {
        let entities = &world.entities;
        // One at a time, so that each is judged by the load that the last one left behind.
        if (self.nodes.iter()).any(|(id, node)| node.draining && entities.owned_by(*id) > 0) {
            return;
        }
        let spared = self.nodes.iter().find(|(id, node)| {
            let Some(among) = node.retiring_among.filter(|_| !node.draining) else {
                return false;
            };
            let counts = |other: &NodeId| self.nodes[other].earning.is_proven();
            let others = self.working().filter(|other| other != *id && counts(other));
            let others = others.count();
            // A fleet that is held below the wanted number is still replaced one for one.
            others >= wanted_nodes.min(among).max(1) || node.capacity == 0.0
        });
        if let Some((&id, _)) = spared {
            self.start_drain(world, id, DrainOrigin::Node);
        }
    }

    /// How far a node's drain is; `None` if it is not draining.
    pub(super) fn drain_state(
        &self,
        entities: &Entities,
        ledger: &Ledger,
        id: NodeId,
    ) -> Option<Drain> {
        let has_work = || entities.owner_of(EntityId::WORLD) == Some(id) || ledger.is_bound_for(id);
        let state = || match (entities.owned_by(id), self.working().next().is_some()) {
            (0, false) => Drain::Done,
            (0, true) if !has_work() => Drain::Done,
            (owned, true) if !self.is_held_back(id, owned) => Drain::Underway,
            _ => Drain::Stuck,
        };
        self.nodes[&id].draining.then(state)
    }
}
