//! What is known of a node's last moments, for finding what killed it.

use std::collections::VecDeque;

use super::{Ending, NodeRegistry};
use crate::model::{EntityId, NodeId, Tick};
use crate::transport::Endpoint;
use crate::wire::mesh::{Failure, Suspect, ToNode, Work};
use crate::world::Entities;

/// A recovered entity is under suspicion until its new owner has stepped it for so many ticks.
const PROVING_TICKS: u64 = 20;

#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// What it has named since its last commit.
    suspects: Option<Vec<Suspect>>,
    /// How many of its lists of suspects it has not yet proceeded with.
    unconfirmed: u64,
    /// The roots that it was lately given because they had no owner, and when.
    recovered: VecDeque<(Tick, Vec<EntityId>)>,
}

impl Evidence {
    pub fn note_recovered(&mut self, tick: Tick, roots: Vec<EntityId>) {
        self.recovered.push_back((tick, roots));
    }

    pub fn note_commit(&mut self, tick: Tick) {
        self.suspects = None;
        let is_proven = |given: &mut (Tick, _)| tick.since(given.0) > PROVING_TICKS;
        while self.recovered.pop_front_if(is_proven).is_some() {}
    }

    /// The tick in which it was last given such a root.
    pub fn last_recovery(&self) -> Tick {
        self.recovered.back().map(|it| it.0).unwrap_or_default()
    }

    pub fn into_death(self, ending: Ending, (node, steps, was_slow): (NodeId, u64, bool)) -> Death {
        let named = self.suspects.filter(|_| self.unconfirmed == 0);
        let was_in_step = matches!(ending, Ending::Failed(_)) || named.is_some();
        let named = named.unwrap_or_default();
        // A farewell can overtake commits, so it may count mail from an earlier one than the last.
        let is_same = |last: Suspect| matches!(named[..], [only] if only.entity == last.entity && only.work != Work::Unsure);
        let suspects = match ending {
            Ending::Failed(Failure(Some(last))) if !is_same(last) => vec![last],
            Ending::Failed(Failure(None)) => Vec::new(),
            _ => named,
        };
        Death {
            node,
            steps,
            was_in_step,
            was_slow,
            ending,
            suspects,
            recovered: self.recovered.into_iter().flat_map(|it| it.1).collect(),
        }
    }
}

/// The unplanned end of a node.
#[derive(Debug)]
pub struct Death {
    pub node: NodeId,
    /// How many it had committed with any entity in them.
    pub steps: u64,
    pub was_in_step: bool,
    /// Whether its steps before the last took more than a tick.
    pub was_slow: bool,
    pub ending: Ending,
    /// What its game was working on, as far as is known.
    pub suspects: Vec<Suspect>,
    /// The roots that it had taken over just before.
    pub recovered: Vec<EntityId>,
}

impl NodeRegistry {
    /// A node says what its game is about to work on, and waits for the answer.
    pub fn note_suspects(
        &mut self,
        entities: &Entities,
        mesh: &mut Endpoint,
        id: NodeId,
        suspects: Vec<Suspect>,
    ) {
        let node = self.node(id);
        node.send(mesh, &ToNode::Noted);
        let is_own = |suspect: &Suspect| entities.owner_of(suspect.entity) == Some(id);
        node.evidence.suspects = Some(suspects.into_iter().filter(is_own).collect());
        node.evidence.unconfirmed += 1;
    }

    pub fn note_proceeding(&mut self, id: NodeId) {
        let evidence = &mut self.node(id).evidence;
        evidence.unconfirmed = evidence.unconfirmed.saturating_sub(1);
    }

    /// Has a node name each of these entities before its game gets it, and no others.
    pub fn scrutinise(&self, mesh: &mut Endpoint, id: NodeId, entities: Vec<EntityId>) {
        self.nodes[&id].send(mesh, &ToNode::Scrutinise(entities));
    }

    /// Until that tick, each node names the recovered entities that it is about to step.
    pub fn doubt_recovered(&mut self, until: Tick) {
        self.doubt_until = until;
    }
}
