//! The links on the mesh's port: passing each message to the part that it is for, and closing them.

use std::time::{Duration, Instant};

use super::Daemon;
use super::nodes::{DrainOrigin, Ending, SILENT};
use crate::gateway::Now;
use crate::model::NodeId;
use crate::transport::{Close, Dialer, Event, LinkId};
use crate::wire::mesh::{Commit, FromNode, Registration};
use crate::wire::{self, Hello, Malformed, Refusal, RefusalKind, Role};
use crate::world::Cause;

impl Daemon {
    pub(super) fn receive_from_mesh(&mut self, now: Instant) {
        self.mesh.handle_timeout(now);
        while let Some(event) = self.mesh.poll_event() {
            match event {
                Event::Message(link, message) => {
                    if let Err(refusal) = self.receive(now, link, &message) {
                        self.close_link(now, link, &refusal);
                    }
                }
                Event::Closed(link, close) => {
                    let said = Dialer::refusal(&close);
                    let stops = matches!(&said, Some(it) if it.kind == RefusalKind::Stopping);
                    let reason = said.map_or_else(|| close.to_string(), |said| said.detail);
                    (self.frontend).lose_gateway(&mut self.world, link, &reason, stops);
                    self.lose_node(now, link, reason, ending(&close));
                }
                Event::Connected(_) | Event::Datagram(..) => {}
            }
        }
    }

    fn receive(&mut self, now: Instant, link: LinkId, message: &[u8]) -> Result<(), Refusal> {
        if self.frontend.has_gateway(link) {
            return (self.frontend).receive_from_gateway(&mut self.world, link, message);
        }
        let node = self.nodes.on_link(link);
        if node.is_none() && !self.nodes.take_greeting(link) {
            return self.greet(link, message);
        }
        match (node, wire::decode(message)?) {
            (None, FromNode::Register(registration)) => self.register(now, link, registration)?,
            (Some(node), FromNode::Commit(commit)) => self.commit(now, node, *commit)?,
            (Some(node), FromNode::Intent { entities, willing }) => {
                let mut handoffs = self.nodes.coordinate(&mut self.handoffs);
                handoffs.intent(&mut self.world, node, &entities, willing);
            }
            (Some(node), FromNode::Heard(tick)) => self.nodes.heard(node, tick),
            (Some(node), FromNode::Drain) => {
                (self.nodes).start_drain(&mut self.world, node, DrainOrigin::Node);
            }
            (Some(node), FromNode::ResumeDrain) => {
                (self.nodes).resume_drain(&mut self.world, &mut self.mesh, node);
            }
            (Some(node), FromNode::Retire) => self.nodes.retire(node),
            (Some(node), FromNode::Recall(links)) => self.nodes.recall(node, links)?,
            (Some(node), FromNode::Behind(ticks)) => self.nodes.note_behind(now, node, ticks),
            (Some(node), FromNode::Suspects(suspects)) => {
                (self.nodes).note_suspects(&self.world.entities, &mut self.mesh, node, suspects);
            }
            (Some(node), FromNode::Proceeding) => self.nodes.note_proceeding(node),
            (None, _) | (_, FromNode::Register(_)) => Err(Malformed)?,
        }
        Ok(())
    }

    fn greet(&mut self, link: LinkId, hello: &[u8]) -> Result<(), Refusal> {
        let (hello, _) = Hello::decode(hello)?;
        let detail = match hello.role {
            Role::Node if self.secret.admits_node(&hello.credential) => {
                self.settings.clients.versions.check(&hello.game_version)?;
                self.mesh.trust(link);
                self.nodes.note_greeting(link);
                return Ok(());
            }
            Role::Gateway if self.secret.admits_gateway(&hello.credential) => {
                return (self.frontend).attach_gateway(&self.world, &mut self.mesh, link);
            }
            Role::Node => "that is not a node's credential",
            Role::Gateway => "that is not a gateway's credential",
            Role::Player | Role::Admin => "this is the mesh's port; clients use their own",
        };
        Err(Refusal::new(RefusalKind::Credential, detail))
    }

    fn register(
        &mut self,
        now: Instant,
        link: LinkId,
        registration: Registration,
    ) -> Result<(), Refusal> {
        let (world, mesh) = (&mut self.world, &mut self.mesh);
        let before = world.entities.schema().clone();
        let node =
            (self.nodes).register((now, world), link, registration, self.settings.max_nodes)?;
        if *world.entities.schema() != before {
            self.nodes.send_schema(&world.entities, mesh, node);
            self.frontend.send_schema(&world.entities, mesh);
        }
        self.nodes.welcome(world, mesh, node);
        Ok(())
    }

    fn commit(&mut self, now: Instant, node: NodeId, commit: Commit) -> Result<(), Refusal> {
        let work = (
            Duration::from_micros(commit.busy_micros.into()),
            commit.ticks_stepped,
        );
        let applied = self.world.commit(node, commit).map_err(|error| {
            Refusal::new(
                RefusalKind::Commit,
                format!("a commit was refused: {error}"),
            )
        })?;
        self.telemetry.counters.commits += 1;
        self.nodes
            .note_commit(now, &self.world.entities, node, work);
        let (name, mut earlier) = (self.nodes.all()[&node].name.clone(), 0);
        let mut handoffs = self.nodes.coordinate(&mut self.handoffs);
        handoffs.committed(&mut self.world, node, applied, |world, entity, transfer| {
            let took = self.clock.age(transfer.began, world.tick(), now);
            let handoff = (entity, transfer.reason, took);
            (self.telemetry).record_handoff(&world.entities, handoff, &name, &mut earlier);
        });
        Ok(())
    }

    /// Drops the peers that are dead. `listened` is the time since the last sweep that counts
    /// against them.
    pub(super) fn sweep(&mut self, now: Now, listened: Duration) {
        let timeout = self.settings.commit_timeout;
        let recent = self.clock.ticks_in_last(timeout);
        // A daemon that has slowed the clock for its own sake still serves its links once a tick.
        let patience = match self.frontend.overload().max_rate() < 1.0 {
            true => (recent.passed.max(self.world.rules().ticks(timeout)), true),
            false => (recent.passed, recent.missed > 0),
        };
        let (time, limits) = ((now.instant, listened), (patience, &self.settings));
        let dead = (self.nodes).find_dead(&self.world, &self.handoffs, &self.mesh, time, limits);
        self.close_overdue(now.instant, dead);
        let dead = self.frontend.find_dead_gateways(&self.mesh, time);
        self.close_overdue(now.instant, dead);
        self.frontend.sweep_clients(now, listened);
    }

    fn close_overdue(&mut self, now: Instant, dead: Vec<(LinkId, &str)>) {
        for (link, fault) in dead {
            self.close_link(now, link, &Refusal::new(RefusalKind::Overdue, fault));
        }
    }

    fn close_link(&mut self, now: Instant, link: LinkId, refusal: &Refusal) {
        let refusals = &mut self.telemetry.counters.refusals;
        *refusals.entry(refusal.kind.name()).or_default() += 1;
        self.mesh.close(now, link, &wire::encode(refusal));
        if self.nodes.on_link(link).is_none() && !self.frontend.has_gateway(link) {
            tracing::warn!(reason = refusal.detail, "turned a node or a gateway away");
        }
        let (reason, stops) = (&refusal.detail, refusal.kind == RefusalKind::Stopping);
        (self.frontend).lose_gateway(&mut self.world, link, reason, stops);
        let ending = match refusal.kind {
            RefusalKind::Stopping => Ending::DaemonStops,
            RefusalKind::Overdue if reason != SILENT => Ending::Overdue,
            _ => Ending::Lost,
        };
        self.lose_node(now, link, reason.clone(), ending);
    }

    /// Leaves all that the node on `link` owned without an owner, if there is such a node.
    fn lose_node(&mut self, now: Instant, link: LinkId, reason: String, ending: Ending) {
        let (world, nodes, handoffs) = (&mut self.world, &mut self.nodes, &mut self.handoffs);
        match nodes.remove((now, world), link, (&reason, ending)) {
            Some((_, node, Some(mut death))) => {
                // A node that is new, or has just taken load over, has not been timed with it.
                death.was_slow |= self.dilation.is_slowed();
                let (cause, counters) = (Cause { node, reason }, &mut self.telemetry.counters);
                counters.node_deaths += 1;
                if let Some(kind) =
                    (self.poison).handle_death((world, nodes, handoffs), death, cause)
                {
                    *counters.quarantined.entry(kind).or_default() += 1;
                }
            }
            Some((id, ..)) => handoffs.lose_node(world, id),
            None => {}
        }
    }

    /// Closes every link, telling each peer why. Call it in each turn until they have heard.
    pub fn stop(&mut self, now: Instant) {
        let refusal = Refusal::new(RefusalKind::Stopping, "the daemon is stopping");
        self.frontend.close_clients(now, &mut self.world, &refusal);
        for link in Vec::from_iter(self.frontend.gateway_links().chain(self.nodes.links())) {
            self.close_link(now, link, &refusal);
        }
        // The timers repeat the farewells, and whoever dials meanwhile is told too.
        self.frontend.turn_away(now, &refusal);
        self.mesh.handle_timeout(now);
        while let Some(event) = self.mesh.poll_event() {
            self.mesh.close(now, event.link(), &wire::encode(&refusal));
        }
    }
}

/// A node that stops says only that. One that gives up its link also says whether its game failed.
fn ending(close: &Close) -> Ending {
    let Close::ByPeer(reason) = close else {
        return Ending::Lost;
    };
    match (
        wire::decode::<(Refusal, _)>(reason),
        Refusal::decode(reason),
    ) {
        (Ok((_, failure)), _) => Option::map_or(failure, Ending::Lost, Ending::Failed),
        (_, Ok(said)) if said.kind == RefusalKind::Left => Ending::NodeLeaves,
        _ => Ending::Lost,
    }
}
