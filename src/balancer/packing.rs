//! How many nodes the load calls for, and under [`Policy::Pack`], which ones.
//!
//! A node is added when those in use are 80% full, and given up only when the rest would be
//! under 70% full, so a load near a threshold does not start and stop one. A node is full at
//! `node_load`, or sooner if a tick then takes all its time.

use super::fleet::{Fleet, NodeIndex};
use super::reshape::LoadCounts;
use super::settings::{Policy, Settings};
use crate::model::NodeId;
use crate::quadtree::Quadtree;

const ADD_ABOVE: f64 = 0.8;
const DROP_BELOW: f64 = 0.7;
/// The same for a node's time, which is a noisier measure than its load.
const DROP_BELOW_TIME: f64 = 0.5;

/// No more are asked for than there are node IDs.
const MAX_WANTED: usize = u16::MAX as usize;

#[derive(Clone, Debug, Default)]
pub struct Packing {
    /// For each zone, at the last round.
    wanted: Vec<usize>,
    /// In order.
    in_use: Vec<NodeId>,
}

impl Packing {
    /// Returns the number of nodes wanted. When packing, it also marks the others inactive.
    pub fn choose(
        &mut self,
        fleet: &mut Fleet,
        tree: &Quadtree,
        counts: &LoadCounts,
        settings: &Settings,
    ) -> usize {
        let mut loads = vec![0.0; fleet.areas.len() + 1];
        let mut areas_cover_all = true;
        for cell in tree.cells() {
            let zone = fleet.zone_of_cell(cell.bounds);
            loads[zone] += f64::from(cell.load);
            areas_cover_all &= zone != 0;
        }
        // What a draining node carries outside the tree must still go somewhere.
        let draining = fleet.members.iter().filter(|member| member.capacity <= 0.0);
        loads[0] += draining.map(|member| member.other_load).sum::<f64>();
        self.wanted.resize(loads.len(), 1);
        for (zone, load) in loads.into_iter().enumerate() {
            let zone_nodes = self.ranked(fleet, zone, &counts.owned);
            let members = || zone_nodes.iter().map(|&node| &fleet.members[node]);
            let load = load + members().map(|member| member.other_load).sum::<f64>();
            let capacities: Vec<_> = members().map(|member| member.capacity).collect();
            let in_a_tick = load_in_a_tick(fleet, &zone_nodes, &counts.owned);
            let at = |of_load: f64, of_time: f64| {
                let each = (of_load * settings.node_load).min(of_time * in_a_tick);
                match zone == 0 && areas_cover_all && load == 0.0 {
                    true => 0,
                    false => nodes_for(load / each, &capacities),
                }
            };
            let (least, most) = (at(ADD_ABOVE, ADD_ABOVE), at(DROP_BELOW, DROP_BELOW_TIME));
            self.wanted[zone] = self.wanted[zone].min(most).max(least);
            if settings.policy == Policy::Pack {
                for &node in zone_nodes.iter().skip(self.wanted[zone]) {
                    fleet.active[node] = false;
                }
            }
        }
        let active = (0..fleet.members.len()).filter(|&node| fleet.active[node]);
        self.in_use = active.filter_map(|node| fleet.id_of(node)).collect();
        self.wanted.iter().sum()
    }

    /// A zone's nodes, those to keep first: in use, then large, then busy.
    fn ranked(&self, fleet: &Fleet, zone: usize, owned: &[f64]) -> Vec<NodeIndex> {
        let mut zone_nodes = fleet.active_in(zone);
        zone_nodes.sort_by_key(|&node| {
            let member = &fleet.members[node];
            let in_use = self.in_use.binary_search(&member.id).is_ok();
            let busy = (owned[node] + member.other_load) as u64;
            std::cmp::Reverse((in_use, member.capacity.to_bits(), busy))
        });
        zone_nodes
    }
}

/// The load that takes a node of capacity 1 a whole tick, going by the node that carries the
/// median unit of load. So neither one slow node counts, nor the overhead of an empty one.
fn load_in_a_tick(fleet: &Fleet, zone_nodes: &[NodeIndex], owned: &[f64]) -> f64 {
    let speeds = zone_nodes.iter().filter_map(|&node| {
        let member = &fleet.members[node];
        let (load, cost) = (owned[node] + member.other_load, member.tick_cost?);
        (load > 0.0 && cost > 0.0).then(|| (load / member.capacity / cost, load))
    });
    let mut speeds: Vec<_> = speeds.collect();
    speeds.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut rest = speeds.iter().map(|speed| speed.1).sum::<f64>() / 2.0;
    let median = speeds.into_iter().find(|speed| {
        rest -= speed.1;
        rest <= 0.0
    });
    median.map_or(f64::INFINITY, |speed| speed.0)
}

/// How many of `capacities` add up to `needed`. Nodes yet to come are taken to be average.
fn nodes_for(needed: f64, capacities: &[f64]) -> usize {
    let mut sum = 0.0;
    for (capacity, count) in capacities.iter().zip(1..) {
        sum += capacity;
        if sum >= needed {
            return count;
        }
    }
    let known = capacities.len();
    let average = if known == 0 { 1.0 } else { sum / known as f64 };
    let more = ((needed - sum) / average).ceil() as usize;
    known.saturating_add(more).clamp(1, MAX_WANTED)
}
