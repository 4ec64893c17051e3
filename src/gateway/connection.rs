//! One client's link: what it sends, and what it has been sent.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::admission::Tickets;
use super::line::{Departures, Line};
use super::requests::{Batch, GatewayRequest};
use super::resumption::Resumption;
use super::serving::Serving;
use super::snapshots::SnapshotBuffer;
use super::{InterestRequest, InterestSpec, SilenceTimer};
use crate::model::limits::MAX_BODY_BYTES;
use crate::model::{Allowance, EntityId, SessionId, Tick};
use crate::replication::{Carrier, Crowd, Encoder, FirstView, View, serving_key};
use crate::transport::LinkId;
use crate::wire::client::{FromClient, InputPacket, Request, ToClient};
use crate::wire::snapshot::Inputs;
use crate::wire::{self, Cursor, Malformed, Refusal, RefusalKind, put_varint};
use crate::world::Entities;

/// No entity is put on a stream that has this much waiting.
const MAX_STREAM_BACKLOG: usize = 256 << 10;
/// How much of its rate a client may use at once: what a stalled network can bunch up.
const BURST: Duration = Duration::from_secs(8);
/// Datagrams that a client may send for each tick; more are dropped.
const INPUT_PACKETS_PER_TICK: u32 = 4;
/// A client with an empty view costs about as much as this many entities in a view.
const WORK_PER_CLIENT: usize = 24;

pub struct ClientConnection {
    link: LinkId,
    /// Once the daemon has let it in.
    pub session: Option<SessionId>,
    pub tickets: Option<Tickets>,
    pub resumption: Resumption,
    /// As the client last sent them.
    wishes: InterestRequest,
    pub interest: Option<InterestSpec>,
    pub inputs: Inputs,
    pub view: View,
    line: Line,
    pub quiet: SilenceTimer,
    /// Its place in the order of serving, as of its last frame.
    pub place: u64,
    /// About what its last frame cost, in entities in view.
    pub work: usize,
    pub is_crowded: bool,
    /// As the daemon was last told.
    notices_read: Option<u64>,
    complete_sent: bool,
    last_frame: Tick,
    /// The ticks that its last frame was for.
    interval: u32,
    messages: Allowance,
    input_packets: Allowance,
}

impl ClientConnection {
    pub fn new(link: LinkId, tickets: Option<Tickets>) -> Self {
        Self {
            link,
            session: None,
            tickets,
            resumption: Resumption::default(),
            wishes: InterestRequest::default(),
            interest: None,
            inputs: Inputs::default(),
            view: View::default(),
            line: Line::default(),
            quiet: SilenceTimer::default(),
            place: 0,
            work: WORK_PER_CLIENT,
            is_crowded: false,
            notices_read: None,
            complete_sent: false,
            last_frame: Tick::default(),
            interval: 1,
            messages: Allowance::default(),
            input_packets: Allowance::default(),
        }
    }

    /// Forgets what the daemon knew of it, and returns the requests that have the next daemon of
    /// that `world` admit it. `None` if its link cannot be kept.
    pub fn suspend(&mut self, world: u128) -> Option<[GatewayRequest; 2]> {
        // A daemon that comes and goes must not hold a client that is never served.
        let session = self.session.filter(|_| self.resumption.is_live())?;
        let login = self.tickets.as_ref()?.login(world, session);
        self.resumption = Resumption::Suspended;
        (self.interest, self.inputs, self.notices_read) = (None, Inputs::default(), None);
        // Without its focus, the first frame would empty the view.
        Some([
            GatewayRequest::Admit(self.link.0, login),
            GatewayRequest::Interest(self.link.0, self.wishes),
        ])
    }

    pub fn receive(
        &mut self,
        now: Instant,
        (entities, crowd): (&Entities, &Crowd),
        message: &[u8],
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        let cost = Allowance::cost_of(message.len());
        if !self.messages.spend(now, cost, BURST) {
            let detail = "the client sends too much";
            return Err(Refusal::new(RefusalKind::Flooding, detail));
        }
        let connection = self.link.0;
        match wire::decode_small(message)? {
            FromClient::Command { request, .. } if request.body().len() > MAX_BODY_BYTES => {
                Err(Malformed)?
            }
            // The client sends it again once it is welcomed.
            FromClient::Command { .. } if !self.resumption.is_live() => {}
            FromClient::Command { number, request } => {
                let in_view = match request {
                    Request::Proposal {
                        entity: Some(entity),
                        ..
                    } => self.sees((entities, crowd), entity),
                    _ => false,
                };
                batch.requests.push(GatewayRequest::Command {
                    connection,
                    number,
                    request,
                    in_view,
                });
            }
            FromClient::Interest { focus, rate } => {
                self.wishes = InterestRequest { focus, rate };
                if self.resumption.is_live() {
                    let request = GatewayRequest::Interest(connection, self.wishes);
                    batch.requests.push(request);
                }
            }
            FromClient::Applied(snapshot) => self.view.applied(snapshot),
            FromClient::Resumed => self.resumption.confirm(self.view.next_snapshot())?,
        }
        Ok(())
    }

    fn sees(&self, (entities, crowd): (&Entities, &Crowd), entity: EntityId) -> bool {
        entities.table().find(entity).is_some_and(|slot| {
            let wanted = (slot, entities.table().row(slot).generation);
            self.view.holds((entities, crowd), wanted)
        })
    }

    /// Takes a datagram's acks, and passes it on if it holds anything for the daemon.
    pub fn input_packet(
        &mut self,
        now: Instant,
        (entities, departures): (&Entities, &Departures),
        datagram: &[u8],
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        let cost = entities.rules().tick_length() / INPUT_PACKETS_PER_TICK;
        if !self.input_packets.spend(now, cost, BURST) {
            return Ok(());
        }
        let mut cursor = Cursor(datagram);
        let input_packet = InputPacket::read(&mut cursor)?;
        let delivery = self.view.acknowledge(&input_packet, entities.published());
        let left = delivery.frame.and_then(|frame| departures.of(frame));
        let times = left.map(|left| (left, input_packet.arrived));
        (self.line).observe(
            delivery,
            times,
            entities.rules().tick_length() * self.interval,
        );
        if !self.resumption.passes(&input_packet) {
            return Ok(());
        }
        let read = Some(input_packet.notices_read);
        if std::mem::replace(&mut self.notices_read, read) != read || !cursor.is_empty() {
            put_varint(&mut batch.input_packets, self.link.0);
            put_varint(&mut batch.input_packets, datagram.len() as u64);
            batch.input_packets.extend_from_slice(datagram);
        }
        Ok(())
    }

    /// Asks for what [`Self::serve`] will read first.
    pub fn prefetch(&self, entities: &Entities) {
        let avatar = self
            .interest
            .as_ref()
            .and_then(|it| entities.table().find(it.avatar));
        self.view.prefetch();
        entities.table().prefetch_rows(avatar.into_iter());
    }

    /// Sends the frame, if it is to get this one. Returns how many entity updates that took.
    pub fn serve(
        &mut self,
        serving: &Serving<'_>,
        encoder: &mut Encoder,
        out: &mut SnapshotBuffer,
    ) -> Result<usize, Refusal> {
        let Serving {
            entities,
            settings,
            overload,
            ..
        } = *serving;
        let (link, frame) = (self.link, entities.published());
        let (waited, ration) = (frame.since(self.last_frame), overload.ration(self.work));
        // Those who are rationed take turns, or every frame that served any would be a long one.
        let has_turn = waited >= ration.into() || (frame + link.0).0.is_multiple_of(ration.into());
        let Some(room) = serving.links.room(link) else {
            return Ok(0);
        };
        let can_stream = room.backlog < MAX_STREAM_BACKLOG;
        let interest = self.interest.as_ref().filter(|_| self.resumption.is_live());
        let viewer = interest
            .filter(|interest| has_turn && waited >= interest.interval.into())
            .and_then(|interest| {
                let rate = self.line.budget(settings.bytes_per_second);
                interest.viewer(entities, (settings, rate), self.inputs, can_stream)
            });
        let Some(mut viewer) = viewer else {
            return Ok(0);
        };
        if ration > viewer.interval {
            viewer.budget = viewer.budget / viewer.interval as usize * ration as usize;
            viewer.interval = ration;
        }
        self.interval = viewer.interval;
        (self.view).set_far_interval(overload.far_interval().max(ration));
        self.last_frame = entities.published();
        self.place = viewer
            .avatar
            .map_or(0, |avatar| serving_key(entities, avatar));
        let emit = |carrier, snapshot: &[u8]| match carrier {
            Carrier::Datagram => out.push_datagram(link, snapshot),
            Carrier::Stream => {
                let message = ToClient::Snapshot(Bytes::copy_from_slice(snapshot));
                out.push_message(link, &wire::encode(&message));
            }
        };
        encoder.set_datagram_bytes(room.datagram_bytes);
        let updates = encoder.serve((entities, serving.crowd), &mut self.view, &viewer, emit);
        (self.work, self.is_crowded) = (WORK_PER_CLIENT + self.view.work(), self.view.is_crowded());
        match self.view.first_view() {
            FirstView::Complete if !std::mem::replace(&mut self.complete_sent, true) => {
                out.push_message(link, &wire::encode(&ToClient::ViewComplete));
            }
            FirstView::Stalled => {
                let detail = "the client did not acknowledge its first view in time";
                return Err(Refusal::new(RefusalKind::Baseline, detail));
            }
            _ => {}
        }
        Ok(updates)
    }
}
