//! What became of a node's commits.

use std::collections::BTreeMap;

use crate::model::Tick;
use crate::wire::mesh::{FromNode, LinkOutcome};

/// Links whose commits can be asked about; older ones are unknown.
pub(crate) const MAX_RECALLED_LINKS: usize = 64;

/// Names one commit, to ask later whether it is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CommitId {
    pub(super) link: u64,
    pub(super) tick: Tick,
}

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// A crash of the daemon could still undo it, or its outcome has not been heard yet.
    Pending,
    /// It is saved, so no crash can undo it.
    Durable,
    /// It never took effect, or a crash undid it.
    Lost,
    /// It is too many links ago, or the world has been replaced or restored since.
    Unknown,
}

#[derive(Debug, Default)]
pub(super) struct CommitOutcomes {
    identity: u128,
    /// By the node's own count of its links: the daemon's name for each, and its outcome.
    links: BTreeMap<u64, (u64, LinkOutcome)>,
}

impl CommitOutcomes {
    /// A new link. Returns the question to ask about those before it.
    pub fn welcome(&mut self, identity: u128, (own, name): (u64, u64)) -> Option<FromNode> {
        if std::mem::replace(&mut self.identity, identity) != identity {
            self.links.clear();
        }
        if self.links.len() == MAX_RECALLED_LINKS {
            self.links.pop_first();
        }
        let open = self
            .links
            .values()
            .filter(|(_, outcome)| matches!(outcome, LinkOutcome::Open(_)));
        let links: Vec<_> = open.map(|(name, _)| *name).collect();
        self.links
            .insert(own, (name, LinkOutcome::Open(Tick::default())));
        (!links.is_empty()).then_some(FromNode::Recall(links))
    }

    pub fn hear(&mut self, name: u64, outcome: LinkOutcome) {
        let known = self.links.values_mut().find(|known| known.0 == name);
        match (known, outcome) {
            (Some((_, LinkOutcome::Open(saved))), LinkOutcome::Open(tick)) => {
                *saved = tick.max(*saved)
            }
            (Some(known), _) => known.1 = outcome,
            (None, _) => {}
        }
    }

    pub fn of(&self, commit: CommitId) -> Durability {
        match self.links.get(&commit.link).map(|known| known.1) {
            Some(LinkOutcome::Open(saved) | LinkOutcome::Closed(saved)) if commit.tick <= saved => {
                Durability::Durable
            }
            Some(LinkOutcome::Open(_)) => Durability::Pending,
            Some(LinkOutcome::Closed(_)) => Durability::Lost,
            Some(LinkOutcome::Forgotten) | None => Durability::Unknown,
        }
    }
}
