//! The daemon's side towards clients: the built-in gateway, the extra ones, and the router that
//! joins them all to the world's sessions.
//!
//! All that they are sent of the world passes through [`Held`], but for its schema and its rate.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::MESSAGE_BYTES;
use super::held::{GatewayMessage, Held};
use super::unacked::UnackedFrames;
use crate::gateway::GatewayId::{BuiltIn, Extra};
use crate::gateway::protocol::{Frame, FromGateway, ToGateway};
use crate::gateway::requests::GatewayEvent;
use crate::gateway::{
    ClientLinks, Feed, Gateway, Now, Overload, SessionRouter, Settings, SilenceTimer, Term,
};
use crate::model::{Tick, TimeRate};
use crate::pool::Pool;
use crate::replication::SlotSet;
use crate::transport::{Endpoint, LinkId, Secret};
use crate::wire::{self, Refusal, RefusalKind};
use crate::world::{Entities, World};

pub const MAX_GATEWAYS: usize = 256;
/// Events for viewers that wait for one gateway's witnesses; past it, its link is closed.
const MAX_ANNOUNCED: usize = 1 << 20;
/// The least clients of extra gateways for a thread that feeds those.
const FEED_GRAIN: usize = 100;

pub(super) struct ClientFrontend {
    built_in: Gateway,
    extras: BTreeMap<LinkId, ExtraLink>,
    router: SessionRouter,
    /// Whether everything waits until it is durable, and not only the news that it is.
    confirms: bool,
    held: Held,
    /// The last frame that was sent.
    released: Tick,
    /// The entity updates that extra gateways have sent their clients.
    relayed_updates: u64,
    /// One for each thread that has fed a gateway.
    scratch: Vec<SlotSet>,
}

#[derive(Debug, Default)]
struct ExtraLink {
    feed: Feed,
    unacked: UnackedFrames,
    silence: SilenceTimer,
}

impl ClientFrontend {
    pub fn new(
        world: &World,
        (settings, confirms): (&Settings, bool),
        secret: &Secret,
        seed: Option<[u8; 32]>,
    ) -> Self {
        let mut built_in = Gateway::new(settings.clone(), ("", secret), seed);
        built_in.term = Term {
            identity: world.persistence.identity(),
            number: world.persistence.term(),
            opened: world.published(),
        };
        Self {
            built_in,
            extras: BTreeMap::new(),
            router: SessionRouter::new(settings.clone()),
            confirms,
            held: Held::default(),
            released: world.published(),
            relayed_updates: 0,
            scratch: Vec::new(),
        }
    }

    pub fn built_in(&self) -> &Gateway {
        &self.built_in
    }

    pub fn set_pool(&mut self, pool: Pool) {
        self.built_in.pool = pool;
    }

    pub fn links(&mut self) -> &mut ClientLinks {
        &mut self.built_in.links
    }

    /// At all gateways.
    pub fn clients(&self) -> usize {
        self.router.clients()
    }

    /// By all gateways.
    pub fn updates_sent(&self) -> u64 {
        (self.relayed_updates).saturating_add(self.built_in.updates_sent)
    }

    pub fn has_gateway(&self, link: LinkId) -> bool {
        self.extras.contains_key(&link)
    }

    pub fn gateway_links(&self) -> impl Iterator<Item = LinkId> {
        self.extras.keys().copied()
    }

    pub fn reconfigure(&mut self, mesh: &mut Endpoint, settings: &Settings) {
        (self.built_in.settings, self.router.settings) = (settings.clone(), settings.clone());
        self.tell_gateways(mesh, &ToGateway::Settings(settings.clone()));
    }

    pub fn send_schema(&mut self, entities: &Entities, mesh: &mut Endpoint) {
        self.built_in.schema_changed(entities);
        self.tell_gateways(mesh, &ToGateway::Schema(entities.schema().clone()));
    }

    fn tell_gateways(&self, mesh: &mut Endpoint, message: &ToGateway) {
        let message = wire::encode(message);
        self.gateway_links().for_each(|it| mesh.send(it, &message));
    }

    /// That of the daemon.
    pub fn overload(&mut self) -> &mut Overload {
        &mut self.built_in.overload
    }

    pub fn set_time_rate(&mut self, mesh: &mut Endpoint, rate: TimeRate) {
        self.built_in.set_time_rate(rate);
        self.tell_gateways(mesh, &ToGateway::TimeRate(rate));
    }

    /// The last save that a login or a confirmed output waits for. Word that a command is durable
    /// hurries none: without a journal, each command would cost a checkpoint.
    pub fn awaited_save(&self, world: &World) -> u64 {
        match self.router.has_waiting_logins() {
            true => world.persistence.saves().next(),
            false if self.confirms => self.held.awaited(),
            false => 0,
        }
    }

    /// Has the logins that wait for the archive tried again.
    pub fn retry_logins(&mut self) {
        self.router.retry_logins();
    }

    /// Call it before each frame is published.
    pub fn keep_views_awake(&self, world: &mut World) {
        self.router.keep_views_awake(world);
    }

    /// Acts on all that the built-in gateway's clients have sent.
    pub fn receive(&mut self, now: Now, world: &mut World, mesh: &mut Endpoint) {
        self.router.admit_waiting(world, &self.built_in.overload);
        // A link that is let in may have more to say at once.
        loop {
            self.release(now, world, mesh);
            self.built_in.receive(now, &world.entities);
            let has_requests = !self.built_in.batch.requests.is_empty();
            self.take_batch(world);
            self.hold_events(world);
            if !has_requests {
                return self.release(now, world, mesh);
            }
        }
    }

    fn take_batch(&mut self, world: &mut World) {
        let batch = (BuiltIn, std::mem::take(&mut self.built_in.batch));
        let taken = self.router.take(world, batch, &self.built_in.overload);
        taken.expect("the built-in gateway makes no mistake");
    }

    /// What to wait for before showing that which `save` holds.
    fn confirming(&self, save: u64) -> u64 {
        if self.confirms { save } else { 0 }
    }

    fn hold_events(&mut self, world: &mut World) {
        self.router.close_ended(world);
        self.hold_events_until(world.persistence.saves().next());
    }

    fn hold_events_until(&mut self, save: u64) {
        let gateways = Vec::from_iter(self.gateway_links().map(Extra));
        for gateway in gateways.into_iter().chain([BuiltIn]) {
            let mut events = self.router.take_events(gateway);
            let waits =
                |(_, event): &mut _| self.confirms || matches!(event, GatewayEvent::Durable(_));
            let held = Vec::from_iter(events.extract_if(.., waits));
            for (save, events) in [(0, events), (save, held)] {
                match gateway {
                    _ if events.is_empty() => {}
                    BuiltIn => self.held.until(save).events.extend(events),
                    Extra(link) => self.held.until(save).messages.push(GatewayMessage {
                        link,
                        bytes: wire::encode(&ToGateway::Events(events)),
                        frame: None,
                    }),
                }
            }
        }
    }

    /// Sends all that no crash can undo any more.
    pub fn release(&mut self, now: Now, world: &World, mesh: &mut Endpoint) {
        while let Some(mut output) = self.held.pop(world.persistence.saves().saved) {
            (self.built_in).handle_events(now, &world.entities, output.events);
            (self.built_in).send(now.instant, output.frame, &mut output.snapshots);
            self.held.recycle(output.snapshots);
            for GatewayMessage { link, bytes, frame } in output.messages {
                if let Some((extra, frame)) = self.extras.get_mut(&link).zip(frame) {
                    extra.unacked.sent(frame, bytes.len());
                }
                mesh.send(link, &bytes);
            }
            self.released = output.frame.unwrap_or(self.released);
        }
    }

    /// Call it when the world has published a frame. Gives the save that will hold it.
    pub fn prepare(&mut self, now: Now, world: &mut World, mesh: &mut Endpoint) -> u64 {
        self.take_batch(world);
        self.hold_events(world);
        self.release(now, world, mesh);
        self.router.gather_announcements(world);
        world.persistence.saves().next()
    }

    /// Encodes that frame for each client, and then its notices. The world must be as
    /// [`Self::prepare`] left it, but `save` may have been cut.
    pub fn serve(&mut self, now: Now, (world, save): (&mut World, u64), mesh: &mut Endpoint) {
        let has_room = !self.held.is_full();
        if has_room {
            self.serve_gateways((world, save), mesh);
            self.built_in
                .apply_deltas(self.router.deltas(world, BuiltIn));
            let output = self.held.until(self.confirming(save));
            output.frame = Some(world.published());
            (self.built_in).serve(now.instant, &world.entities, &mut output.snapshots);
        }
        let has_changed = self.announce(world);
        self.queue_notices(world, mesh);
        match has_changed {
            true => self.hold_events(world),
            false => self.hold_events_until(save),
        }
        self.release(now, world, mesh);
    }

    fn serve_gateways(&mut self, (world, save): (&World, u64), mesh: &Endpoint) {
        let (output, frame) = (self.held.until(self.confirming(save)), world.published());
        let mut due = Vec::new();
        for (&link, ExtraLink { feed, unacked, .. }) in &mut self.extras {
            if !unacked.is_congested(self.released + 1, mesh.backlog(link)) {
                due.push((
                    link,
                    feed,
                    self.router.deltas(world, Extra(link)),
                    Vec::new(),
                ));
            }
        }
        let (router, settings) = (&self.router, &self.built_in.settings);
        let runs = (world.pool).split(&mut due, FEED_GRAIN, |it| router.clients_at(Extra(it.0)));
        (self.scratch).resize_with(runs.len().max(self.scratch.len()), SlotSet::default);
        world
            .pool
            .map(runs.into_iter().zip(&mut self.scratch), |(run, scratch)| {
                for (link, feed, _, messages) in run {
                    let interests = router.interests(Extra(*link));
                    feed.frame((&world.entities, settings), interests, scratch, |changes| {
                        messages.push(wire::encode(&ToGateway::Changes(changes)));
                    });
                }
            });
        for (link, _, deltas, mut messages) in due {
            let events = self.router.ask(Extra(link));
            messages.push(wire::encode(&ToGateway::Frame(Frame {
                number: frame,
                owners: world.owners.ticks(&world.entities),
                deltas,
                announced: events.map(|event| event.entity).collect(),
            })));
            let (frame, messages) = (Some(frame), messages.into_iter());
            (output.messages).extend(messages.map(|bytes| GatewayMessage { link, bytes, frame }));
        }
    }

    /// Puts each event for an entity's viewers into their outboxes. Returns whether the world may
    /// have changed.
    fn announce(&mut self, world: &mut World) -> bool {
        let events = self.router.ask(BuiltIn);
        let subjects = events.map(|event| Some((event.slot, event.generation)));
        self.built_in.witness(&world.entities, subjects);
        let has_requests = !self.built_in.batch.requests.is_empty();
        self.take_batch(world);
        has_requests
    }

    /// Whether an extra gateway has yet to say who saw an event.
    pub fn awaits_witnesses(&self) -> bool {
        (self.gateway_links()).any(|link| self.router.announced(Extra(link)) > 0)
    }

    /// Has clients told of their answers and events.
    fn queue_notices(&mut self, world: &World, mesh: &Endpoint) {
        let (router, players) = (&mut self.router, &world.players);
        router.queue_notices(players, BuiltIn, usize::MAX);
        for (&link, extra) in &self.extras {
            if !extra
                .unacked
                .is_congested(self.released + 1, mesh.backlog(link))
            {
                router.queue_notices(players, Extra(link), MESSAGE_BYTES);
            }
        }
    }

    /// In place of a frame, while the clock stands still.
    pub fn send_notices(&mut self, world: &mut World, mesh: &Endpoint) {
        self.queue_notices(world, mesh);
        self.hold_events(world);
    }

    pub fn sweep_clients(&mut self, now: Now, listened: Duration) {
        self.built_in.sweep(now, listened);
    }

    /// For events that wait for a frame which will not come, and are not yet in any outbox.
    pub fn announce_now(&mut self, world: &mut World) {
        self.router.gather_announcements(world);
        self.announce(world);
    }

    pub fn close_clients(&mut self, now: Instant, world: &mut World, refusal: &Refusal) {
        self.announce_now(world);
        self.built_in.close_all(now, refusal);
        self.take_batch(world);
    }

    pub fn turn_away(&mut self, now: Instant, refusal: &Refusal) {
        self.built_in.turn_away(now, refusal);
    }

    pub fn attach_gateway(
        &mut self,
        world: &World,
        mesh: &mut Endpoint,
        link: LinkId,
    ) -> Result<(), Refusal> {
        if self.extras.len() >= MAX_GATEWAYS {
            let detail = format!("the daemon takes at most {MAX_GATEWAYS} gateways");
            return Err(Refusal::new(RefusalKind::Full, detail));
        }
        let address = mesh.peer_address(link).map(tracing::field::display);
        tracing::info!(address, "a gateway has attached");
        mesh.trust(link);
        self.extras.insert(link, ExtraLink::default());
        let welcome = ToGateway::Welcome {
            protocol: wire::PROTOCOL_VERSION,
            rules: *world.rules(),
            tile_side: world.entities.tiles().side(),
            identity: self.built_in.term.identity,
            term: self.built_in.term.number,
            opened: self.built_in.term.opened,
            settings: self.built_in.settings.clone(),
            schema: world.entities.schema().clone(),
        };
        for message in [welcome, ToGateway::TimeRate(self.built_in.time_rate())] {
            mesh.send(link, &wire::encode(&message));
        }
        Ok(())
    }

    pub fn receive_from_gateway(
        &mut self,
        world: &mut World,
        link: LinkId,
        message: &[u8],
    ) -> Result<(), Refusal> {
        let message: FromGateway = wire::decode(message)?;
        if let Some(extra) = self.extras.get_mut(&link) {
            let next = Tick(message.heard.0.saturating_add(1));
            extra.unacked.acknowledge(next);
        }
        self.relayed_updates = self.relayed_updates.saturating_add(message.updates_sent);
        self.built_in.traffic.absorb(message.traffic);
        let (batch, overload) = ((Extra(link), message.batch), &self.built_in.overload);
        Ok(self.router.take(world, batch, overload)?)
    }

    /// The gateways' links to close, each with the reason. The clients' silence timeout applies.
    pub fn find_dead_gateways(
        &mut self,
        mesh: &Endpoint,
        (now, listened): (Instant, Duration),
    ) -> Vec<(LinkId, &'static str)> {
        let mut dead = Vec::new();
        for (&link, extra) in &mut self.extras {
            let silence = extra.silence.sweep(listened, mesh.silence(now, link));
            if silence > self.built_in.settings.silence_timeout {
                dead.push((link, "the gateway was silent"));
            } else if self.router.announced(Extra(link)) > MAX_ANNOUNCED {
                dead.push((link, "the gateway is too far behind"));
            }
        }
        dead
    }

    /// Does nothing unless a gateway is on that link.
    pub fn lose_gateway(
        &mut self,
        world: &mut World,
        link: LinkId,
        reason: &str,
        is_planned: bool,
    ) {
        if self.extras.remove(&link).is_none() {
            return;
        }
        let clients = self.router.clients_at(Extra(link));
        if clients == 0 || is_planned {
            tracing::info!(clients, reason, "a gateway has left");
        } else {
            tracing::warn!(clients, reason, "lost a gateway");
        }
        self.router.lose_gateway(world, Extra(link));
    }
}
