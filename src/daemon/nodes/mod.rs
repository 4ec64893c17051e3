//! The attached nodes. All that the daemon knows of one is in its [`Node`], but for what the world
//! needs in order to check its commits.

mod draining;
mod evidence;
mod health;
mod held_back;
mod registration;
mod sending;
mod shares;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use super::report::{HeldBack, NodeReport, NodeStatus};
use super::unacked::UnackedFrames;
use crate::balancer::Member;
use crate::handoff::{Coordinator, Handoffs, Peer};
use crate::model::{NodeId, Rect, SpaceId, Tick};
use crate::node::MAX_RECALLED_LINKS;
use crate::replication::{Ghosts, SlotSet};
use crate::transport::{Endpoint, LinkId};
use crate::wire::mesh::{Drain, Failure, Full, LinkOutcome, ToNode};
use crate::wire::{self, Malformed};
use crate::world::{Entities, EventKind, Particulars, World};

pub(super) use draining::DrainOrigin;
pub(super) use evidence::Death;
pub(super) use health::{NodePace, SILENT};

#[derive(Debug, Default)]
pub(super) struct NodeRegistry {
    nodes: BTreeMap<NodeId, Node>,
    by_link: BTreeMap<LinkId, NodeId>,
    /// Links that have shown the credential and not yet registered, and for how long.
    greeted: BTreeMap<LinkId, Duration>,
    /// Whether a node has come, gone or begun to drain since the balancer last sampled the load.
    have_changed: bool,
    held_back: Vec<HeldBack>,
    history: shares::FleetHistory,
    doubt_until: Tick,
    /// One for each thread that has made ghosts' frames.
    scratch: Vec<SlotSet>,
}

#[derive(Debug)]
pub(super) struct Node {
    /// Its name, its capacity, whether it drains, and its part in handoffs.
    peer: Peer,
    link: LinkId,
    area: Option<Rect>,
    /// How many nodes were working when it asked to retire.
    retiring_among: Option<usize>,
    /// Whether its drain is its own wish.
    is_stopping: bool,
    /// As of the last balancing round.
    load: f64,
    /// The part of that which is in the world's own space.
    placed_load: f64,
    health: health::Health,
    earning: shares::Earning,
    evidence: evidence::Evidence,
    ghosts: Ghosts,
    unacked: UnackedFrames,
    told: Told,
    /// Its earlier links, whose outcome it has asked for and not yet been told.
    recalled: Vec<u64>,
}

/// What a node was last told, so that it is sent only changes.
#[derive(Debug, Default)]
struct Told {
    region: Vec<(SpaceId, Rect)>,
    drain: Option<Drain>,
    full: Full,
}

/// How a node's link has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    NodeLeaves,
    DaemonStops,
    /// Its farewell says that its game has failed in a step.
    Failed(Failure),
    /// It lives, and was dropped for owing too much.
    Overdue,
    /// It fell silent, or its link broke or was refused.
    Lost,
}

/// For the node on a link: what a checkpoint holds of the commits of that link or an earlier one.
pub(super) type CommitReport = (LinkId, u64, LinkOutcome);

impl Deref for Node {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Peer {
        &mut self.peer
    }
}

impl Node {
    fn send(&self, mesh: &mut Endpoint, message: &ToNode) {
        mesh.send(self.link, &wire::encode(message));
    }

    /// Whether the balancer may use it. One that it may not use loses the cells that it has.
    pub fn is_working(&self) -> bool {
        !self.draining && self.capacity > 0.0
    }

    /// How many steps it has committed.
    pub fn steps(&self) -> u64 {
        self.health.commits
    }

    /// The tick in which it was last given an entity that had no owner.
    pub fn last_recovery(&self) -> Tick {
        self.evidence.last_recovery()
    }

    fn status(&self) -> NodeStatus {
        match self.told.drain {
            Some(Drain::Done) => NodeStatus::Drained,
            _ if self.draining => NodeStatus::Draining,
            _ => NodeStatus::Active,
        }
    }
}

impl NodeRegistry {
    pub fn all(&self) -> &BTreeMap<NodeId, Node> {
        &self.nodes
    }

    fn node(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(&id).expect("the node is attached")
    }

    pub fn coordinate<'a>(&'a mut self, handoffs: &'a mut Handoffs) -> Coordinator<'a, Node> {
        handoffs.among(&mut self.nodes)
    }

    pub fn on_link(&self, link: LinkId) -> Option<NodeId> {
        self.by_link.get(&link).copied()
    }

    /// The links of all nodes, registered or not.
    pub fn links(&self) -> impl Iterator<Item = LinkId> {
        self.by_link.keys().chain(self.greeted.keys()).copied()
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        let mut nodes = self.nodes.iter();
        nodes.find_map(|(id, node)| (node.name == name).then_some(*id))
    }

    pub fn name_of(&self, node: Option<NodeId>) -> Option<String> {
        Some(self.nodes.get(&node?)?.name.clone())
    }

    fn working(&self) -> impl Iterator<Item = NodeId> {
        let nodes = self.nodes.iter();
        nodes.filter_map(|(id, node)| node.is_working().then_some(*id))
    }

    /// Whether a balancing round cannot wait.
    pub fn have_changed(&self) -> bool {
        self.have_changed
    }

    pub fn have_committed(&self, entities: &Entities) -> bool {
        let mut nodes = self.nodes.keys();
        nodes.all(|node| entities.node_tick(*node) == entities.tick())
    }

    /// The nodes for a balancing round. `loads` gives one's load in the world's own space, and
    /// elsewhere.
    pub fn members(
        &mut self,
        entities: &Entities,
        loads: impl Fn(NodeId) -> [f64; 2],
    ) -> Vec<Member> {
        self.have_changed = false;
        let members = self.nodes.iter_mut().map(|(&id, node)| {
            let ([placed, other_load], pace) = (loads(id), node.health.pace(entities, id));
            (node.load, node.placed_load) = (placed + other_load, placed);
            // Its time is from before it lost load, and must not be held against what is left.
            let kept = (pace.entities as f64 / pace.timed_entities.max(1) as f64).min(1.0);
            Member {
                id,
                capacity: if node.is_working() {
                    node.capacity * node.share
                } else {
                    0.0
                },
                other_load,
                tick_cost: Some(pace.tick_cost * kept),
                area: node.area,
            }
        });
        members.collect()
    }

    /// The busiest working node's load for its capacity, over the fleet's.
    pub fn imbalance(&self, entities: &Entities) -> f64 {
        let loads = self
            .working()
            .map(|id| (self.load(entities, id), self.nodes[&id].capacity));
        let (load, capacity, busiest) = loads.fold((0.0, 0.0, 0.0), |sums, (load, capacity)| {
            (
                sums.0 + load,
                sums.1 + capacity,
                f64::max(sums.2, load / capacity),
            )
        });
        if load > 0.0 {
            busiest * capacity / load
        } else {
            1.0
        }
    }

    fn load(&self, entities: &Entities, id: NodeId) -> f64 {
        match entities.owned_by(id) {
            0 => 0.0,
            _ => self.nodes[&id].load,
        }
    }

    /// A node's commit has been applied. Its game was busy for so long, with so many ticks.
    pub fn note_commit(
        &mut self,
        now: Instant,
        entities: &Entities,
        id: NodeId,
        work: (Duration, f32),
    ) {
        let node = self.node(id);
        node.health.time_step(now, work, entities.owned_by(id));
        node.evidence.note_commit(entities.node_tick(id));
    }

    /// A node has all that was sent before `tick`.
    pub fn heard(&mut self, id: NodeId, tick: Tick) {
        self.node(id).unacked.acknowledge(tick);
        self.node(id).health.heard = tick;
    }

    /// A node asks what became of the commits on its earlier links.
    pub fn recall(&mut self, id: NodeId, links: Vec<u64>) -> Result<(), Malformed> {
        let fits = links.len() <= MAX_RECALLED_LINKS;
        fits.then(|| self.node(id).recalled = links)
            .ok_or(Malformed)
    }

    /// What the nodes are to be told once the world as it is now is saved.
    pub fn commit_reports(&self, world: &World) -> Vec<CommitReport> {
        let mut reports = Vec::new();
        for (&id, node) in &self.nodes {
            let open = LinkOutcome::Open(world.entities.node_tick(id));
            reports.push((node.link, world.owners[id].link(), open));
            let recalled = node.recalled.iter();
            reports.extend(recalled.map(|old| (node.link, *old, world.owners.outcome(*old))));
        }
        reports
    }

    pub fn report_saved(&mut self, mesh: &mut Endpoint, reports: Vec<CommitReport>) {
        for (to, link, outcome) in reports {
            mesh.send(to, &wire::encode(&ToNode::Saved { link, outcome }));
            let is_final = !matches!(outcome, LinkOutcome::Open(_));
            if let Some(id) = self.on_link(to).filter(|_| is_final) {
                self.node(id).recalled.retain(|recalled| *recalled != link);
            }
        }
    }

    /// Forgets the node on `link`, if there is one. The world must lose it next.
    pub fn remove(
        &mut self,
        (now, world): (Instant, &mut World),
        link: LinkId,
        (reason, ending): (&str, Ending),
    ) -> Option<(NodeId, String, Option<Death>)> {
        self.greeted.remove(&link);
        let (id, node) = self.nodes.remove_entry(&self.by_link.remove(&link)?)?;
        let (kind, detail) = match (world.entities.owned_by(id), ending) {
            (_, Ending::DaemonStops) | (0, Ending::NodeLeaves) => {
                tracing::info!(node = node.name, reason, "a node has left");
                (EventKind::NodeLeft, reason.to_owned())
            }
            (entities, _) => {
                tracing::warn!(node = node.name, entities, reason, "lost a node");
                let detail = format!("{reason}; entities that it owned: {entities}");
                (EventKind::NodeLost, detail)
            }
        };
        // The daemon's last save is cut by now.
        if ending != Ending::DaemonStops {
            world.record_event(kind, Particulars::of_node(&node.name, detail));
        }
        let entities = &world.entities;
        self.have_changed = true;
        let death = match ending {
            Ending::NodeLeaves | Ending::DaemonStops => None,
            _ => {
                self.history.note_death(now);
                let is_slow = node.health.pace(entities, id).sustainable_rate() < 1.0;
                Some(
                    node.evidence
                        .into_death(ending, (id, node.health.loaded_commits, is_slow)),
                )
            }
        };
        Some((id, node.peer.name, death))
    }

    /// By name.
    pub fn reports(&self, entities: &Entities, mesh: &Endpoint) -> Vec<NodeReport> {
        let reports = self.nodes.iter().map(|(&id, node)| {
            let (owned, link) = (entities.owned_by(id), mesh.link_stats(node.link));
            NodeReport {
                name: node.name.clone(),
                state: node.status(),
                retiring: node.retiring_among.is_some(),
                capacity: node.capacity,
                share: node.share,
                load: self.load(entities, id),
                entities: owned,
                cells: node.told.region.len(),
                ghosts: node.ghosts.count(),
                tick_seconds: node.health.tick_seconds(),
                lag_ticks: entities.published().since(entities.node_tick(id)),
                rtt_seconds: link.unwrap_or_default().rtt.as_secs_f64(),
                loss: node.health.loss,
            }
        });
        let mut reports: Vec<_> = reports.collect();
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        reports
    }
}
