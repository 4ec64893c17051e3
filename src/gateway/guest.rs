//! One client's link: what it asks for, and what it has been sent.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::Settings;
use super::admission::TokenKey;
use crate::model::limits::MAX_BODY_BYTES;
use crate::model::{Allowance, Focus, Rect, SessionId, Tick};
use crate::replication::{Carrier, Encoder, FirstView, View, Viewer};
use crate::transport::{Endpoint, LinkId};
use crate::wire::client::{FromClient, Pulse, ToClient, Welcome};
use crate::wire::{self, Cursor, Malformed, Refusal, RefusalKind};
use crate::world::{Slot, World};

/// Nothing more is put on a stream that has this much waiting.
const MAX_STREAM_BACKLOG: usize = 256 << 10;
/// How much of its rate a client may use at once: what a stalled network can bunch up.
const BURST: Duration = Duration::from_secs(8);
/// Datagrams that a client may send for each tick; more are dropped.
const PULSES_PER_TICK: u32 = 4;

pub struct Guest {
    pub session: SessionId,
    /// The token that it came with, until that is used up.
    pub token: Option<TokenKey>,
    /// The token's data, which each ticket carries on.
    pub data: Vec<u8>,
    /// In Unix seconds.
    pub ticket_issued: u64,
    pub view: View,
    /// Once the game has made one.
    avatar: Option<Slot>,
    notices_sent: u64,
    durable_sent: u64,
    complete_sent: bool,
    focus: Option<Focus>,
    rate: u32,
    last_frame: Tick,
    messages: Allowance,
    pulses: Allowance,
}

impl Guest {
    pub fn new(session: SessionId, token: Option<TokenKey>, data: Vec<u8>) -> Self {
        Self {
            session,
            token,
            data,
            ticket_issued: 0,
            view: View::default(),
            avatar: None,
            notices_sent: 0,
            durable_sent: 0,
            complete_sent: false,
            focus: None,
            rate: 0,
            last_frame: Tick::default(),
            messages: Allowance::default(),
            pulses: Allowance::default(),
        }
    }

    pub fn welcome(&self, world: &World, ticket: Bytes) -> ToClient {
        let session = world.session(self.session);
        ToClient::Welcome(Welcome {
            rules: *world.rules(),
            term: world.term(),
            session: self.session,
            notices_kept: session.and_then(|session| session.notices_kept),
            last_command: session.map_or(0, |session| session.last_command),
            ticket,
        })
    }

    pub fn receive(
        &mut self,
        now: Instant,
        world: &mut World,
        message: &[u8],
    ) -> Result<(), Refusal> {
        if !self
            .messages
            .spend(now, Allowance::cost_of(message.len()), BURST)
        {
            return Err(Refusal::new(
                RefusalKind::Flooding,
                "the client sends too much",
            ));
        }
        match wire::decode_small(message)? {
            FromClient::Command { request, .. } if request.body().len() > MAX_BODY_BYTES => {
                Err(Malformed)?
            }
            FromClient::Command { number, request } => {
                world.command((self.session, number), request, |entity| {
                    self.view.held().any(|held| held == entity)
                })?;
            }
            FromClient::Interest { focus, rate } => (self.focus, self.rate) = (focus, rate),
            FromClient::Applied(snapshot) => self.view.applied(snapshot),
        }
        Ok(())
    }

    pub fn pulse(
        &mut self,
        now: Instant,
        world: &mut World,
        datagram: &[u8],
    ) -> Result<(), Refusal> {
        if !self
            .pulses
            .spend(now, world.rules().tick_length() / PULSES_PER_TICK, BURST)
        {
            return Ok(());
        }
        let mut cursor = Cursor(datagram);
        let pulse = Pulse::read(&mut cursor)?;
        self.view.acknowledge(&pulse, world.published());
        world.notices_read(self.session, pulse.notices_read);
        let mut number = pulse.first_input;
        while !cursor.is_empty()
            && world.input(self.session, number, Pulse::read_input(&mut cursor)?)
        {
            number = number.checked_add(1).ok_or(Malformed)?;
        }
        Ok(())
    }

    /// Sends the answers and events that wait, and how far its commands are saved.
    pub fn send_notices(&mut self, world: &World, endpoint: &mut Endpoint, link: LinkId) {
        let Some(session) = world.session(self.session) else {
            return;
        };
        let sent = self.notices_sent.saturating_sub(session.notices_read) as usize;
        for (number, notice) in (session.notices_read + 1..).zip(&session.outbox).skip(sent) {
            if endpoint.backlog(link) >= MAX_STREAM_BACKLOG {
                break;
            }
            let notice = notice.clone();
            endpoint.send(link, &wire::encode(&ToClient::Notice { number, notice }));
            self.notices_sent = number;
        }
        if session.durable_command > self.durable_sent {
            self.durable_sent = session.durable_command;
            endpoint.send(link, &wire::encode(&ToClient::Durable(self.durable_sent)));
        }
    }

    /// Sends the frame, if it is to get this one. Returns how many entity updates that took.
    pub fn serve(
        &mut self,
        world: &World,
        settings: &Settings,
        encoder: &mut Encoder,
        (endpoint, link): (&mut Endpoint, LinkId),
    ) -> Result<usize, Refusal> {
        let Some(viewer) =
            self.viewer(world, settings, endpoint.backlog(link) < MAX_STREAM_BACKLOG)
        else {
            return Ok(0);
        };
        let updates =
            encoder.serve(
                world,
                &mut self.view,
                &viewer,
                |carrier, snapshot| match carrier {
                    Carrier::Datagram => endpoint.send_datagram(link, snapshot),
                    Carrier::Stream => {
                        let message = ToClient::Snapshot(Bytes::copy_from_slice(snapshot));
                        endpoint.send(link, &wire::encode(&message));
                    }
                },
            );
        match self.view.first_view() {
            FirstView::Complete if !std::mem::replace(&mut self.complete_sent, true) => {
                endpoint.send(link, &wire::encode(&ToClient::ViewComplete));
            }
            FirstView::Stalled => {
                let detail = "the client did not acknowledge its first view in time";
                return Err(Refusal::new(RefusalKind::Baseline, detail));
            }
            _ => {}
        }
        Ok(updates)
    }

    fn viewer<'a>(
        &mut self,
        world: &'a World,
        settings: &Settings,
        can_stream: bool,
    ) -> Option<Viewer<'a>> {
        let session = world
            .session(self.session)
            .filter(|session| session.player.is_some())?;
        self.avatar = self.avatar.or_else(|| world.table().find(session.avatar));
        let avatar = self.avatar?;
        let decided = world.table().record(avatar).visibility.as_deref();
        let tick_hz = world.rules().tick_hz;
        let rates = [self.rate, decided.map_or(0, |decided| decided.rate)];
        let interval = tick_hz.div_ceil(
            rates
                .into_iter()
                .filter(|rate| *rate > 0)
                .fold(tick_hz, u32::min),
        );
        if world.published().since(self.last_frame) < interval.into() {
            return None;
        }
        self.last_frame = world.published();
        let eye = world.table().row(avatar).point;
        let bounded = |focus: Focus| {
            focus
                .area(eye)
                .intersection(Rect::around(eye, settings.max_view_radius))
        };
        // A node may point a player's focus anywhere, but no wider than a client's own.
        let directed = decided.and_then(|decided| decided.focus).map(|focus| {
            let area = focus.area(eye);
            let [x, y] = [0, 1].map(|axis| area.min[axis].midpoint(area.max[axis]));
            area.intersection(Rect::around(
                crate::model::Point::new(x, y, 0),
                settings.max_view_radius,
            ))
        });
        Some(Viewer {
            avatar,
            focus: directed.or(self.focus.map(bounded)),
            relevant: decided.map_or(&[], |decided| &decided.relevant),
            inputs: session.inputs,
            budget: (settings.bytes_per_second / tick_hz * interval) as usize,
            can_stream,
        })
    }
}
