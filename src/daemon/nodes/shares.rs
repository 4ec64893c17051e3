//! How much of its capacity each node has earned.
//!
//! While others have room, a new node starts with little and doubles it. After recent deaths in
//! the fleet it takes longer, so a node that keeps crashing never gets much. A node that is far
//! slower than the rest is cut down at once, and earns its load back in the same way.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::{Node, NodePace, NodeRegistry};
use crate::daemon::push_latest;
use crate::model::{NodeId, SpaceId};
use crate::world::World;

/// A share is two to the power of its level, and none below this level.
const LOWEST: f64 = -6.0;
/// The level to which a node can be cut, and at which it starts after two deaths.
const BENCHED: f64 = -8.0;
/// How long a new node takes to earn all. Each recent death doubles that, up to `MAX_DEATHS`.
const PROBATION: Duration = Duration::from_secs(2);
const MAX_DEATHS: usize = 5;
/// How long a death, or a node's being cut, is held against a node.
const MEMORY: Duration = Duration::from_secs(300);
/// Nodes that start within this time of each other are equals, as in a cold start.
const SENIORITY: Duration = Duration::from_secs(3);
/// The time in which a node that was cut doubles its share. While it has none, each relapse
/// doubles that time.
const REGROWTH: Duration = Duration::from_secs(2);
const MAX_RELAPSES: u32 = 3;
/// After a cut, its load must move and be timed again before the next. Where that has not helped
/// the fleet, it is tried only seldom.
const COMMITS_TO_RETIME: u64 = 3;
const CUT_INTERVALS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// No node is cut for this long after an overload of all has ended.
const EASING: Duration = Duration::from_secs(3);
/// With this share of its load outside its cells, a node has more than strays at its borders.
const BACKLOG: f64 = 0.2;

// Times are shares of a tick.
/// A node has room while it takes less than this, and is within this much of `node_load`.
const ROOMY: [f64; 2] = [0.7, 0.8];
/// A node that cannot keep up loses all if, with the load spread by speed, each would take less
/// than the first. Its steps are long, so a series of smaller cuts would take too long. It loses
/// a part if each would take less than the second.
const ROOM: [f64; 2] = [0.45, 0.8];
/// With no room, moving load is itself more load. A node must then take this many times as long.
const FAR_SLOWER: f64 = 4.0;
/// A node that was cut grows while it takes less than this. Its time is measured late, and its
/// share has grown further by then.
const COMFORTABLE: f64 = 0.4;

#[derive(Debug)]
pub(super) struct Earning {
    level: f64,
    /// How long it takes to gain one level, until it is cut.
    first_doubling: Duration,
    attached: Instant,
    /// When it was last cut, and its count of commits then.
    cut: Option<(Instant, u64)>,
    relapses: u32,
    is_growing: bool,
}

/// What is remembered of the whole fleet.
#[derive(Debug, Default)]
pub(super) struct FleetHistory {
    deaths: VecDeque<Instant>,
    last_round: Option<Instant>,
    last_cut: Option<Instant>,
    /// When the nodes of some area last had no room.
    last_crowded: Option<Instant>,
}

impl FleetHistory {
    pub fn note_death(&mut self, now: Instant) {
        push_latest(&mut self.deaths, now, MAX_DEATHS);
    }

    pub fn newcomer(&self, now: Instant) -> Earning {
        let deaths = self.deaths.iter().filter(|died| now - **died < MEMORY);
        let deaths = deaths.count();
        let level = match deaths {
            0..2 => LOWEST,
            2 => BENCHED,
            _ => BENCHED - 1.0,
        };
        Earning {
            level,
            first_doubling: (PROBATION * (1 << deaths)).div_f64(-level),
            attached: now,
            cut: None,
            relapses: 0,
            is_growing: true,
        }
    }
}

impl Earning {
    fn share(&self) -> f64 {
        match self.level < LOWEST {
            true => 0.0,
            false => self.level.exp2(),
        }
    }

    /// Whether it is still new, and has not earned all.
    fn is_on_probation(&self) -> bool {
        self.level < 0.0 && self.cut.is_none()
    }

    /// Whether it can take the place of a node that retires.
    pub fn is_proven(&self) -> bool {
        !self.is_on_probation() && self.share() >= 0.5
    }

    fn cut_by(&mut self, factor: f64, now: Instant, commits: u64) {
        if std::mem::take(&mut self.is_growing) {
            let is_relapse = self.cut.is_some_and(|cut| now - cut.0 < MEMORY);
            self.relapses = MAX_RELAPSES.min((self.relapses + 1) * u32::from(is_relapse));
        }
        self.level = (self.level + factor.log2()).max(BENCHED);
        self.cut = Some((now, commits));
    }

    fn doubling(&self) -> Duration {
        match self.cut {
            None => self.first_doubling,
            Some(_) if self.level < LOWEST => REGROWTH * (1 << self.relapses),
            Some(_) => REGROWTH,
        }
    }
}

impl Node {
    /// Whether it would keep up once it has handed over what lies outside its cells, which hold
    /// `assigned`. A node that has just spawned a whole map is slow for that, and not for its speed.
    fn is_being_relieved(&self, pace: &NodePace, assigned: f64) -> bool {
        let leaving = (self.placed_load - assigned) / self.load.max(f64::MIN_POSITIVE);
        leaving >= BACKLOG && pace.tick_cost.max(pace.last_tick_cost) * (1.0 - leaving) < 1.0
    }
}

impl NodeRegistry {
    /// Call it before each balancing round. `is_unrelieved` is whether cuts have failed to help.
    pub fn update_shares(
        &mut self,
        now: Instant,
        world: &World,
        (node_load, is_unrelieved): (f64, bool),
    ) {
        let (entities, assigned) = (&world.entities, assigned_loads(world));
        let since = self.history.last_round.replace(now).unwrap_or(now);
        let is_recent = |cut: Instant| now - cut < CUT_INTERVALS[1];
        let may_cut = !(is_unrelieved && self.history.last_cut.is_some_and(is_recent));
        let mut working = Vec::from_iter(self.working());
        // Nodes share load only with those that asked for the same area.
        while let Some(area) = working.first().map(|first| self.nodes[first].area) {
            let zone = working.extract_if(.., |id| self.nodes[id].area == area);
            let zone =
                Vec::from_iter(zone.map(|id| (id, self.nodes[&id].health.pace(entities, id))));
            let (has_room, level) = (self.has_room(&zone, now, node_load), even_cost(&zone));
            // When all get well together, one of them is the last to show it.
            let is_crowded = level >= ROOM[1];
            let is_easing = (self.history.last_crowded).is_some_and(|it| now - it < EASING);
            // One slow node beside idle ones is no overload of all.
            if is_crowded && zone.iter().filter(|it| it.1.timed_entities > 0).count() > 1 {
                self.history.last_crowded = Some(now);
            }
            let may_cut = may_cut && (is_crowded || !is_easing);
            for (id, pace) in &zone {
                let assigned = assigned.get(id).copied().unwrap_or(0.0);
                let may_cut = may_cut && !self.nodes[id].is_being_relieved(pace, assigned);
                if self.earn(*id, pace, (since, now), (level, has_room, may_cut)) {
                    self.history.last_cut = Some(now);
                }
            }
            self.normalise(&zone);
        }
    }

    /// When any node was last cut.
    pub fn last_cut(&self) -> Option<Instant> {
        self.history.last_cut
    }

    /// Returns whether it has cut the node.
    fn earn(
        &mut self,
        id: NodeId,
        pace: &NodePace,
        (since, now): (Instant, Instant),
        (even_cost, has_room, may_cut): (f64, bool, bool),
    ) -> bool {
        let node = self.node(id);
        let (earning, commits) = (&mut node.earning, node.health.commits);
        let is_fresh = |(at, before): (Instant, u64)| {
            now - at < CUT_INTERVALS[0] || commits < before + COMMITS_TO_RETIME
        };
        if earning.cut.is_some_and(is_fresh) {
            return false;
        }
        let cost = match pace.is_stalling && even_cost < ROOM[0] {
            true => Some(pace.last_tick_cost).filter(|cost| *cost > 1.0),
            false => (pace.sustainable_rate() < 1.0).then_some(pace.tick_cost),
        };
        let is_slow = cost.is_some_and(|cost| even_cost < ROOM[1] || cost > FAR_SLOWER * even_cost);
        if is_slow && may_cut && earning.level > BENCHED {
            let is_first = earning.is_growing;
            let kept = if even_cost < ROOM[0] {
                0.0
            } else {
                even_cost / pace.tick_cost
            };
            earning.cut_by(kept, now, commits);
            if is_first {
                let times_over_budget = cost.map(f64::round);
                tracing::warn!(
                    node = node.name,
                    times_over_budget,
                    "a node is slow, and loses load"
                );
            }
            return true;
        }
        if earning.is_on_probation() && !has_room {
            earning.level = 0.0;
        } else if earning.cut.is_none() || pace.tick_cost < even_cost.max(COMFORTABLE) {
            let gained = (now - since.max(earning.attached)).div_duration_f64(earning.doubling());
            (earning.level, earning.is_growing) = ((earning.level + gained).min(0.0), true);
        }
        false
    }

    /// Whether the zone's older nodes could carry all of its load.
    fn has_room(&self, zone: &[(NodeId, NodePace)], now: Instant, node_load: f64) -> bool {
        let (mut load, mut capacity, mut senior_load, mut cost) = (0.0, 0.0, 0.0, 0.0f64);
        for (id, pace) in zone {
            let node = &self.nodes[id];
            load += node.load;
            if node.earning.level == 0.0 && now - node.earning.attached >= SENIORITY {
                (capacity, senior_load) = (capacity + node.capacity, senior_load + node.load);
                cost = cost.max(pace.tick_cost);
            }
        }
        capacity > 0.0
            && load <= ROOMY[1] * node_load * capacity
            && cost * load <= ROOMY[0] * senior_load.max(load / 2.0)
    }

    /// Shares count only against each other, so the largest is always whole.
    fn normalise(&mut self, zone: &[(NodeId, NodePace)]) {
        let levels = zone.iter().map(|(id, _)| self.nodes[id].earning.level);
        let highest = levels.fold(f64::MIN, f64::max);
        for (id, _) in zone {
            let node = self.node(*id);
            node.earning.level -= highest;
            node.share = node.earning.share();
        }
    }
}

/// The load in each node's cells of the world's own space, as of the last round.
fn assigned_loads(world: &World) -> BTreeMap<NodeId, f64> {
    let mut loads = BTreeMap::new();
    let tree = world.regions.tree(SpaceId::WORLD);
    for cell in tree.iter().flat_map(|tree| tree.cells()) {
        if let Some(node) = cell.node {
            *loads.entry(node).or_default() += f64::from(cell.load);
        }
    }
    loads
}

/// The time that a tick would take each node, if the load were spread by their speeds.
fn even_cost(zone: &[(NodeId, NodePace)]) -> f64 {
    let paces = zone.iter().map(|node| node.1);
    // When all slow down together, their medians do not show it at the same time.
    let cost = |pace: NodePace| {
        let least = if pace.behind > 0 { 1.0 } else { 1e-3 };
        pace.tick_cost.max(pace.last_tick_cost).max(least)
    };
    let speeds = paces
        .clone()
        .map(|pace| pace.timed_entities as f64 / cost(pace));
    let entities = paces.map(|pace| pace.entities).sum::<usize>() as f64;
    entities / speeds.sum::<f64>().max(f64::MIN_POSITIVE)
}
