//! What must come to hold once every fault is healed.

use std::time::Duration;

use super::Trial;
use crate::client::State;
use crate::sim::Peer;

/// How long the healed world has to settle.
const PATIENCE: Duration = Duration::from_secs(30);
const CHECK_INTERVAL: Duration = Duration::from_millis(130);

impl Trial {
    pub(super) fn settle(&mut self) {
        let players = self.players.iter().flatten();
        players.for_each(|(_, dials)| dials.calm.set(true));
        let end = self.stage.time() + PATIENCE;
        loop {
            // A node that poison has killed may be replaced only now.
            let nodes = self.nodes.iter().flatten();
            nodes.for_each(|(_, dials)| dials.calm.set(true));
            for id in Vec::from_iter(self.stage.world().quarantine.items().keys().copied()) {
                self.stage.daemon_mut().release(id);
            }
            self.run_to(self.stage.time() + CHECK_INTERVAL);
            let Some(why) = self.unsettled() else { return };
            assert!(self.stage.time() < end, "the world does not settle: {why}");
        }
    }

    fn unsettled(&self) -> Option<String> {
        let clients: Vec<_> = self.players.iter().flatten().map(|it| it.0).collect();
        let checks = [
            Self::unsettled_servers,
            Self::unsettled_nodes,
            Self::unsettled_players,
        ];
        let why = checks.into_iter().find_map(|check| check(self));
        why.map(String::from)
            .or_else(|| self.script.unsettled(&self.stage, &clients))
    }

    fn unsettled_servers(&self) -> Option<&'static str> {
        let (stage, status) = (&self.stage, self.stage.daemon().report().status);
        let is_in_its_role = |daemon| stage.has_world(daemon) == (daemon == stage.leader());
        let gateways = stage.gateways().into_iter();
        let gateways: Vec<_> = gateways.map(|peer| stage.gateway(peer).report()).collect();
        let at_gateways: usize = gateways.iter().map(|gateway| gateway.clients).sum();
        let linked = at_gateways + stage.daemon().built_in_clients();
        if !stage.daemons().into_iter().all(is_in_its_role) {
            Some("no daemon serves, or one that was replaced still holds its world")
        } else if status.gateways != gateways.len()
            || gateways.iter().any(|gateway| gateway.term != status.term)
        {
            Some("a gateway is not attached, or a dead one is")
        } else if status.clients != self.players.len() || status.clients != linked {
            Some("a player has no link, or more than one")
        } else if status.time_rate < 1.0 {
            Some("the clock is slowed")
        } else {
            None
        }
    }

    fn unsettled_nodes(&self) -> Option<&'static str> {
        let (stage, cut) = (&self.stage, self.stage.world().dump(None));
        let nodes = || self.nodes.iter().flatten();
        let simulated = || cut.entities.iter().filter(|entity| entity.is_simulated());
        if !nodes().all(|(node, _)| stage.node(*node).link.is_attached())
            || stage.daemon().node_names().len() != self.nodes.len()
        {
            Some("a node is not attached, or a dead one is")
        } else if simulated().any(|entity| entity.owner.is_none()) {
            Some("an entity has no owner")
        } else if simulated().any(|entity| cut.tick.since(entity.tick) > 1) {
            Some("an entity is behind the clock")
        } else if nodes().any(|(_, dials)| dials.open_transfers.get() > 0) {
            Some("a transfer is neither granted nor refused")
        } else {
            None
        }
    }

    fn unsettled_players(&self) -> Option<&'static str> {
        let (stage, tick) = (&self.stage, self.stage.world().tick());
        let players = || self.players.iter().flatten();
        let is_playing = |(client, _): &(Peer, _)| {
            let connection = stage.connection(*client);
            matches!(connection.state(), State::Embarked | State::Spectating)
                && tick.since(connection.frame()) <= 1
        };
        if !players().all(is_playing) {
            Some("a player is not playing")
        } else if players().any(|(client, _)| stage.client(*client).view_lag() > 0) {
            Some("a view is not up to date")
        } else if players().any(|(_, dials)| dials.unsettled.get() > 0) {
            Some("a command has no answer, or is not durable")
        } else {
            None
        }
    }
}
