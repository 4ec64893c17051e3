//! The daemon's side of every gateway: which session is at which, and what each must be told.
//!
//! A session has at most one link among all gateways. A request about a link that it no longer has
//! changes nothing.

mod logins;

use std::collections::{BTreeMap, VecDeque};

use super::binding::SessionBinding;
use super::requests::{
    Batch, ConnectionId, GatewayEvent, GatewayRequest, LoginRequest, SessionDeltas,
};
use super::{InterestSpec, Overload, Settings};
use crate::model::{SessionId, prefetch};
use crate::transport::LinkId;
use crate::wire::{Cursor, Malformed, Refusal};
use crate::world::{Announcement, Players, World, sleep};

/// The least sessions for a thread that looks for what has changed in them.
const GRAIN: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GatewayId {
    BuiltIn,
    /// The one on this link to the mesh's port.
    Extra(LinkId),
}

/// What is kept for one gateway.
#[derive(Debug, Default)]
struct GatewayState {
    bindings: BTreeMap<ConnectionId, SessionBinding>,
    /// Logins whose tokens are not yet saved as used, or whose avatars are being read from the store.
    /// Each holds one of the gateway's few places for untrusted links.
    waiting: BTreeMap<ConnectionId, LoginRequest>,
    events: Vec<(ConnectionId, GatewayEvent)>,
    /// Events for viewers, until the gateway has said who saw them.
    announced: VecDeque<Announcement>,
    /// How many of them it has been asked about.
    asked: usize,
}

#[derive(Debug)]
pub struct SessionRouter {
    pub settings: Settings,
    gateways: BTreeMap<GatewayId, GatewayState>,
    links: BTreeMap<SessionId, (GatewayId, ConnectionId)>,
    /// The save after which the waiting logins were last tried.
    last_saved: u64,
}

impl SessionRouter {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            gateways: BTreeMap::new(),
            links: BTreeMap::new(),
            last_saved: 0,
        }
    }

    /// At all gateways.
    pub fn clients(&self) -> usize {
        self.links.len()
    }

    pub fn clients_at(&self, gateway: GatewayId) -> usize {
        self.gateways
            .get(&gateway)
            .map_or(0, |it| it.bindings.len())
    }

    fn state_of(&mut self, gateway: GatewayId) -> &mut GatewayState {
        self.gateways.entry(gateway).or_default()
    }

    /// Acts on what a gateway has gathered. An error is the gateway's own fault.
    pub fn take(
        &mut self,
        world: &mut World,
        (gateway, batch): (GatewayId, Batch),
        overload: &Overload,
    ) -> Result<(), Malformed> {
        let (mut cursor, mut input_packets) = (Cursor(&batch.input_packets), Vec::new());
        while !cursor.is_empty() {
            let (connection, length) = (cursor.varint()?, cursor.varint()?);
            input_packets.push((connection, cursor.bytes(length)?));
        }
        let bindings = &self.state_of(gateway).bindings;
        let bindings = input_packets
            .iter()
            .filter_map(|(connection, _)| bindings.get(connection));
        let bindings: Vec<_> = bindings.inspect(|binding| prefetch(*binding)).collect();
        let avatars = world.players.prefetch(
            world.table(),
            bindings.iter().map(|binding| binding.session),
        );
        world.mailboxes.prefetch(world.table(), &avatars);
        for (connection, datagram) in input_packets {
            let binding = self.state_of(gateway).bindings.get_mut(&connection);
            if let Some(Err(malformed)) =
                binding.map(|binding| binding.input_packet(world, datagram))
            {
                self.close(world, (gateway, connection), malformed.into());
            }
        }
        for request in batch.requests {
            match request {
                GatewayRequest::Admit(connection, login) => {
                    self.admit_or_close(world, (gateway, connection), login, overload)
                }
                GatewayRequest::Interest(connection, wishes) => {
                    if let Some(binding) = self.state_of(gateway).bindings.get_mut(&connection) {
                        binding.wishes = wishes;
                    }
                }
                GatewayRequest::Command {
                    connection,
                    number,
                    request,
                    in_view,
                } => {
                    if let Some(&mut SessionBinding { session, .. }) =
                        self.state_of(gateway).bindings.get_mut(&connection)
                        && let Err(refusal) = world.command((session, number), request, in_view)
                    {
                        self.close(world, (gateway, connection), refusal);
                    }
                }
                GatewayRequest::Part { connection, left } => {
                    self.part(world, (gateway, connection), left)
                }
                GatewayRequest::Witnesses { count, seen } => {
                    self.state_of(gateway).notify(world, count, seen)?
                }
            }
        }
        Ok(())
    }

    fn part(
        &mut self,
        world: &mut World,
        (gateway, connection): (GatewayId, ConnectionId),
        left: bool,
    ) {
        self.state_of(gateway).waiting.remove(&connection);
        let Some(binding) = self.state_of(gateway).bindings.remove(&connection) else {
            return;
        };
        self.links.remove(&binding.session);
        let grace = world.rules().ticks(self.settings.grace);
        if left {
            world.log_out(binding.session, grace);
        } else {
            world.go_away(binding.session, grace);
        }
    }

    fn close(&mut self, world: &mut World, link: (GatewayId, ConnectionId), why: Refusal) {
        self.state_of(link.0)
            .events
            .push((link.1, GatewayEvent::Close(why)));
        self.part(world, link, false);
    }

    /// Closes the links of the sessions that the world has ended.
    pub fn close_ended(&mut self, world: &mut World) {
        for (session, refusal) in world.players.take_ended_sessions() {
            if let Some(&link) = self.links.get(&session) {
                self.close(world, link, refusal);
            }
        }
    }

    /// A gateway is gone, with all its links. Their sessions can be resumed.
    pub fn lose_gateway(&mut self, world: &mut World, gateway: GatewayId) {
        while let Some(&connection) = self.state_of(gateway).bindings.keys().next() {
            self.part(world, (gateway, connection), false);
        }
        self.gateways.remove(&gateway);
    }

    /// Keeps the world's new events for viewers, for each gateway that has any viewer.
    pub fn gather_announcements(&mut self, world: &mut World) {
        let announcements = world.players.take_announcements();
        for state in self
            .gateways
            .values_mut()
            .filter(|d| !d.bindings.is_empty())
        {
            state.announced.extend(announcements.iter().cloned());
        }
    }

    /// The events that a gateway is now to find witnesses for, and tell in a
    /// [`GatewayRequest::Witnesses`].
    pub fn ask(&mut self, gateway: GatewayId) -> impl Iterator<Item = &Announcement> {
        let state = self.state_of(gateway);
        let before = std::mem::replace(&mut state.asked, state.announced.len());
        state.announced.range(before..)
    }

    /// How many events wait for a gateway's witnesses.
    pub fn announced(&self, gateway: GatewayId) -> usize {
        self.gateways.get(&gateway).map_or(0, |d| d.announced.len())
    }

    /// Has the world wake what each client looks at, and what it is always shown.
    pub fn keep_views_awake(&self, world: &mut World) {
        if !world.entities.occupancy().is_on() {
            return;
        }
        for binding in self.gateways.values().flat_map(|it| it.bindings.values()) {
            let session = world.players.session(binding.session);
            let interest = session.and_then(|it| InterestSpec::of(world, it, binding.wishes));
            let Some(interest) = interest else { continue };
            if let Some(area) = interest.area(&world.entities, &self.settings) {
                world.sleep.want_focus(&world.entities, area);
            }
            interest
                .named()
                .for_each(|id| sleep::keep_relevant(world, id));
        }
    }

    /// Call it right after [`World::publish`], for each frame that the gateway is to
    /// serve.
    pub fn deltas(&mut self, world: &World, gateway: GatewayId) -> SessionDeltas {
        let mut deltas = SessionDeltas {
            newest_session: world.players.newest_session(),
            ..SessionDeltas::default()
        };
        let (settings, state) = (&self.settings, self.gateways.entry(gateway).or_default());
        let mut bindings = Vec::from_iter(&mut state.bindings);
        let parts = world.pool.map_runs(&mut bindings, GRAIN, |bindings| {
            let mut part = SessionDeltas::default();
            for (connection, binding) in bindings {
                binding.add_deltas((world, settings), **connection, &mut part);
            }
            part
        });
        for part in parts {
            deltas.interests.extend(part.interests);
            deltas.inputs.extend(part.inputs);
        }
        deltas
    }

    /// As of the last deltas.
    pub fn interests(
        &self,
        gateway: GatewayId,
    ) -> impl Iterator<Item = (ConnectionId, &InterestSpec)> {
        let bindings = self
            .gateways
            .get(&gateway)
            .into_iter()
            .flat_map(|d| &d.bindings);
        bindings.filter_map(|(connection, binding)| Some((*connection, binding.interest.as_ref()?)))
    }

    /// Adds about `room` bytes of its connections' answers and events to a gateway's events.
    pub fn queue_notices(&mut self, players: &Players, gateway: GatewayId, mut room: usize) {
        let GatewayState {
            bindings, events, ..
        } = self.state_of(gateway);
        for (connection, binding) in bindings {
            binding.queue_notices(players, &mut room, |item| events.push((*connection, item)));
        }
    }

    pub fn take_events(&mut self, gateway: GatewayId) -> Vec<(ConnectionId, GatewayEvent)> {
        std::mem::take(&mut self.state_of(gateway).events)
    }
}

impl GatewayState {
    /// Puts each event into the outboxes of those who saw its entity.
    fn notify(
        &mut self,
        world: &mut World,
        count: usize,
        seen: Vec<(ConnectionId, Vec<u32>)>,
    ) -> Result<(), Malformed> {
        self.asked = self.asked.checked_sub(count).ok_or(Malformed)?;
        let mut witnesses = vec![Vec::new(); count];
        for (connection, indices) in seen {
            let Some(binding) = self.bindings.get(&connection) else {
                continue;
            };
            for index in indices {
                let sessions = witnesses.get_mut(index as usize).ok_or(Malformed)?;
                sessions.push(binding.session);
            }
        }
        for (event, sessions) in self.announced.drain(..count).zip(witnesses) {
            world.notify_witnesses(event, sessions);
        }
        Ok(())
    }
}
