//! Nodes that want to leave, and go on working until the others can carry the load.
//!
//! A fleet update asks all old nodes at once. Each is drained only when a new one has taken its
//! place, so the first new node is not handed the whole world, and a build that cannot start
//! costs nothing.

use super::Daemon;
use crate::model::NodeId;

impl Daemon {
    pub(super) fn retire(&mut self, id: NodeId) {
        let working = self.working_nodes().count();
        if let Some(node) = self.fleet.nodes.get_mut(&id) {
            tracing::info!(node = self.handoffs.peers[&id].name, "a node is retiring");
            node.retiring_among.get_or_insert(working);
        }
    }

    /// Drains each retiring node that can be spared. Call it with a fresh wanted number.
    pub(super) fn drain_the_spared(&mut self) {
        let nodes = self.fleet.nodes.iter();
        let retiring: Vec<_> = nodes
            .filter_map(|(id, node)| Some((*id, node.retiring_among?)))
            .collect();
        for (id, among) in retiring {
            let others = self.working_nodes().filter(|other| *other != id).count();
            // A fleet that is held below the wanted number is still replaced one for one.
            let needed = self.balance.wanted_nodes.min(among).max(1);
            if others >= needed || self.handoffs.peers[&id].capacity == 0.0 {
                self.start_drain(id);
            }
        }
    }

    fn working_nodes(&self) -> impl Iterator<Item = NodeId> {
        let peers = self.handoffs.peers.iter();
        let working = peers.filter(|(_, peer)| !peer.draining && peer.capacity > 0.0);
        working.map(|(id, _)| *id)
    }
}
