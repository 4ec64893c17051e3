//! Balances the game's own spaces, each over the hosts that the balancer chooses for it.

use std::collections::{BTreeMap, BTreeSet};

use super::Daemon;
use crate::balancer::{self, Balancer, Instance, Member, Policy, Round, Sample, choose_hosts};
use crate::model::SpaceId;

#[derive(Debug, Default)]
pub(super) struct Instances {
    /// Of this round.
    pub samples: BTreeMap<SpaceId, Vec<Sample>>,
    /// For those that have several hosts.
    balancers: BTreeMap<SpaceId, Balancer>,
}

impl Daemon {
    pub(super) fn balance_instances(&mut self, fleet: &[Member]) -> Vec<(SpaceId, Round)> {
        let Instances { samples, balancers } = &mut self.balance.instances;
        let (samples, mut before) = (std::mem::take(samples), std::mem::take(balancers));
        let samples_of = |space| samples.get(&space).map_or(&[][..], Vec::as_slice);
        let mut trees = self.world.trees().map(|(space, tree)| {
            let hosts: BTreeSet<_> = tree.cells().filter_map(|cell| cell.node).collect();
            let load = samples_of(space).iter().map(|it| f64::from(it.load)).sum();
            let hosts = hosts.into_iter().collect();
            (space, Instance { load, hosts })
        });
        let (_, world) = trees.next().unwrap_or_default();
        let (spaces, mut instances): (Vec<_>, Vec<_>) = trees.unzip();
        let policy = &self.settings.balancing.policy;
        choose_hosts(
            &mut instances,
            fleet,
            |id| world.hosts.contains(&id),
            policy,
        );

        let settings = balancer::Settings {
            policy: Policy::Spread,
            ..policy.clone()
        };
        let rounds = spaces.into_iter().zip(instances).filter_map(|(space, it)| {
            let (tree, samples) = (self.world.instance_tree_mut(space)?, samples_of(space));
            if it.hosts.len() < 2 {
                let host = it.hosts.first().copied();
                return Some((space, Round::keep_whole(tree, samples, host, fleet)));
            }
            let members = fleet.iter().map(|member| {
                let is_host = it.hosts.contains(&member.id);
                Member::new(member.id, if is_host { member.capacity } else { 0.0 })
            });
            let balancer = before.remove(&space).unwrap_or_default();
            let balancer = balancers.entry(space).or_insert(balancer);
            let members: Vec<_> = members.collect();
            Some((space, balancer.round(tree, samples, &members, &settings)))
        });
        rounds.collect()
    }
}
