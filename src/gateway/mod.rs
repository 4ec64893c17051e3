//! The clients' front doors, and the daemon's side of them.
//!
//! A [`Gateway`] keeps only what belongs to a link: who is on it, and what it has been sent. It
//! reads entities from a world and changes nothing there. Sessions are the daemon's, behind its
//! [`SessionRouter`], so a client that loses its link or its gateway loses nothing else.

mod admission;
mod binding;
mod connection;
mod coverage;
mod extra;
mod feed;
mod interest;
mod line;
mod links;
mod overload;
pub mod protocol;
pub mod requests;
mod resumption;
mod router;
mod serving;
mod snapshots;
mod sweeps;
mod versions;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::model::{SessionId, Tick, TimeRate};
use crate::pool::Pool;
use crate::replication::{Crowd, Encoder, Part, Subjects, Traffic};
use crate::transport::{
    self, Close, Dialer, Endpoint, Event, LinkId, MAX_DATAGRAM_PAYLOAD, MAX_UNTRUSTED_LINKS,
    Profile, Secret,
};
use crate::wire::client::{MAX_FROM_CLIENT, ToClient, Welcome};
use crate::wire::{self, Malformed, Refusal, RefusalKind};
use crate::world::{Entities, Slot};

use admission::Tickets;
use connection::ClientConnection;
pub use extra::{ExtraGateway, Report};
pub use feed::Feed;
pub use interest::{InterestRequest, InterestSpec};
use line::Departures;
pub use links::ClientLinks;
use overload::is_costly;
pub use overload::{Overload, Remedies};
use requests::{
    Batch, ConnectionId, Credential, GatewayEvent, GatewayRequest, LoginRequest, SessionDeltas,
};
pub use router::{GatewayId, SessionRouter};
use serving::{Queued, Serving};
pub use snapshots::Snapshots;
pub use sweeps::{SilenceTimer, Sweeps};
pub use versions::{MAX_URL_BYTES, MAX_VERSION_BYTES, Versions};

/// The most clients that a world can be set to take.
pub const MAX_CLIENTS: usize = 1 << 17;

/// The limits of each port that clients dial.
pub fn client_transport(seed: Option<[u8; 32]>) -> transport::Settings {
    transport::Settings {
        profile: Profile::Client,
        max_links: MAX_CLIENTS + MAX_UNTRUSTED_LINKS,
        max_message: MAX_FROM_CLIENT,
        seed,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// At all gateways together.
    pub max_clients: usize,
    /// In grid steps: how far from its avatar a client may look.
    pub max_view_radius: i32,
    pub bytes_per_second: u32,
    /// From a client's leaving to its avatar's parking.
    pub grace: Duration,
    pub silence_timeout: Duration,
    pub versions: Versions,
}

/// The time, on both clocks. Only credentials are judged by the wall's.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub unix_seconds: u64,
}

/// One run of a daemon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term {
    /// That of the world.
    pub identity: u128,
    pub number: u64,
    /// The frame at which its world was opened.
    pub opened: Tick,
}

impl Term {
    /// Whether its world goes on from `frame` of the term `before`, with nothing up to there undone.
    fn continues(self, before: Self, frame: Tick) -> bool {
        // A term in between may have gone back, and then run past that frame.
        let is_next = before.number.checked_add(1) == Some(self.number);
        self == before || (self.identity == before.identity && is_next && self.opened >= frame)
    }
}

pub struct Gateway {
    /// That of the daemon which it serves.
    pub term: Term,
    pub links: ClientLinks,
    pub settings: Settings,
    /// That of the process which it is in.
    pub overload: Overload,
    time_rate: TimeRate,
    /// For the daemon.
    pub batch: Batch,
    /// The newest session that it has heard of, and the same as of its last look at its socket.
    newest_session: (SessionId, SessionId),
    secret: Secret,
    connections: BTreeMap<LinkId, ClientConnection>,
    pub pool: Pool,
    /// One for each thread that has served.
    encoders: Vec<Encoder>,
    crowd: Crowd,
    subjects: Subjects,
    departures: Departures,
    pub updates_sent: u64,
    /// Since it was last taken.
    pub traffic: Traffic,
    pub refusals: BTreeMap<&'static str, u64>,
}

impl Gateway {
    pub fn new(
        settings: Settings,
        (name, secret): (&str, &Secret),
        seed: Option<[u8; 32]>,
    ) -> Self {
        Self {
            term: Term::default(),
            links: ClientLinks::new(Endpoint::server_named(secret, name, client_transport(seed))),
            settings,
            overload: Overload::default(),
            time_rate: TimeRate::FULL,
            batch: Batch::default(),
            newest_session: Default::default(),
            secret: secret.clone(),
            connections: BTreeMap::new(),
            pool: Pool::default(),
            encoders: Vec::new(),
            crowd: Crowd::default(),
            subjects: Subjects::default(),
            departures: Departures::default(),
            updates_sent: 0,
            traffic: Traffic::default(),
            refusals: BTreeMap::new(),
        }
    }

    pub fn clients(&self) -> usize {
        self.connections.len()
    }

    /// Acts on all that clients have sent.
    pub fn receive(&mut self, now: Now, entities: &Entities) {
        self.receive_or_refuse(now, entities, None);
    }

    /// With `closed`, newcomers are refused for that reason.
    fn receive_or_refuse(&mut self, now: Now, entities: &Entities, closed: Option<&Refusal>) {
        self.departures.advance(now.instant);
        self.links.udp.handle_timeout(now.instant);
        while let Some(event) = self.links.poll_event() {
            let (link, batch) = (event.link(), &mut self.batch);
            let (seen, sent) = ((entities, &self.crowd), (entities, &self.departures));
            let outcome = match (event, self.connections.get_mut(&link)) {
                (Event::Message(_, hello), None) => match closed {
                    Some(refusal) => Err(refusal.clone()),
                    None => self.apply(now, link, &hello),
                },
                (Event::Message(_, message), Some(connection)) => match connection.session {
                    Some(_) => connection.receive(now.instant, seen, &message, batch),
                    None => Err(Malformed.into()),
                },
                (Event::Datagram(_, input_packet), Some(connection))
                    if connection.session.is_some() =>
                {
                    connection.input_packet(now.instant, sent, &input_packet, batch)
                }
                (Event::Closed(_, close), Some(connection)) => {
                    if let Close::ByPeer(reason) = &close
                        && let Ok((_, input_packet)) =
                            wire::decode_small::<(Refusal, Vec<u8>)>(reason)
                        && connection.session.is_some()
                    {
                        // The link has ended, so an input packet that is malformed has nothing to
                        // close.
                        _ = connection.input_packet(now.instant, sent, &input_packet, batch);
                    }
                    let left = Dialer::refusal(&close).is_some_and(|r| r.kind == RefusalKind::Left);
                    self.part(link, left);
                    Ok(())
                }
                _ => Ok(()),
            };
            if let Err(refusal) = outcome {
                self.refuse(now.instant, link, &refusal);
            }
        }
        self.newest_session.1 = self.newest_session.0;
    }

    /// In place of [`Self::receive`], while there is no daemon.
    pub fn turn_away(&mut self, now: Instant, refusal: &Refusal) {
        self.links.udp.handle_timeout(now);
        while let Some(event) = self.links.poll_event() {
            if let Event::Message(link, _) = event {
                self.refuse(now, link, refusal);
            }
        }
    }

    /// The daemon is lost. Keeps the players' links, closes the others, and starts the batch anew
    /// with the requests that have the players admitted again.
    fn suspend(&mut self, now: Instant, refusal: &Refusal) {
        let (mut requests, mut others) = (Vec::new(), Vec::new());
        for (link, connection) in &mut self.connections {
            match connection.suspend(self.term.identity) {
                Some(admission) => requests.extend(admission),
                None => others.push(*link),
            }
        }
        for link in others {
            self.refuse(now, link, refusal);
        }
        self.batch = Batch {
            requests,
            ..Batch::default()
        };
    }

    /// Asks the daemon to let the sender of a hello in, if its credential is good.
    fn apply(&mut self, now: Now, link: LinkId, hello: &[u8]) -> Result<(), Refusal> {
        let hello = (hello, self.newest_session.1);
        let login = admission::check(&self.secret, now, &self.settings.versions, hello)?;
        if let LoginRequest::Player {
            pass: Credential::Token(_),
            ..
        } = login
        {
            self.overload.admit_newcomer()?;
        }
        let connection = ClientConnection::new(link, Tickets::of(&login));
        self.connections.insert(link, connection);
        self.batch
            .requests
            .push(GatewayRequest::Admit(link.0, login));
        Ok(())
    }

    /// Passes the daemon's events on to the connections that are still here.
    pub fn handle_events(
        &mut self,
        now: Now,
        entities: &Entities,
        events: Vec<(ConnectionId, GatewayEvent)>,
    ) {
        for (connection, event) in events {
            let link = LinkId(connection);
            let Some(connection) = self.connections.get_mut(&link) else {
                continue;
            };
            let message = match event {
                GatewayEvent::Admitted { session, progress } => {
                    connection.session = Some(session);
                    connection.resumption.welcome();
                    let issue =
                        |t: &mut Tickets| t.issue(&self.secret, now, self.term.identity, session);
                    let welcome = ToClient::Welcome(Welcome {
                        protocol: wire::PROTOCOL_VERSION,
                        rules: *entities.rules(),
                        term: self.term.number,
                        session,
                        progress,
                        ticket: connection.tickets.as_mut().map(issue).unwrap_or_default(),
                    });
                    self.links.trust(link);
                    self.links.send(link, &wire::encode(&welcome));
                    if self.time_rate != TimeRate::FULL {
                        let rate = ToClient::TimeRate(self.time_rate);
                        self.links.send(link, &wire::encode(&rate));
                    }
                    ToClient::Schema(entities.schema().clone())
                }
                GatewayEvent::Notice { number, notice } => ToClient::Notice { number, notice },
                GatewayEvent::Durable(notice) => ToClient::Durable(notice),
                GatewayEvent::Overtaken(session) => {
                    self.newest_session.0 = self.newest_session.0.max(session);
                    let why = Refusal::new(RefusalKind::Overdue, "the player has just logged in");
                    self.refuse(now.instant, link, &why);
                    continue;
                }
                GatewayEvent::Close(refusal) => {
                    self.connections.remove(&link);
                    self.refuse(now.instant, link, &refusal);
                    continue;
                }
            };
            let bytes = wire::encode(&message);
            if matches!(message, ToClient::Notice { .. }) {
                self.traffic.add(Part::Notices, 8 * bytes.len() as u64);
            }
            self.links.send(link, &bytes);
        }
    }

    fn part(&mut self, link: LinkId, left: bool) {
        if self.connections.remove(&link).is_some() {
            let connection = link.0;
            self.batch
                .requests
                .push(GatewayRequest::Part { connection, left });
        }
    }

    fn refuse(&mut self, now: Instant, link: LinkId, refusal: &Refusal) {
        tracing::debug!(reason = %refusal, "closed a client's link");
        *self.refusals.entry(refusal.kind.name()).or_default() += 1;
        self.links.close(now, link, &wire::encode(refusal));
        self.part(link, false);
    }

    pub fn apply_deltas(&mut self, deltas: SessionDeltas) {
        self.newest_session.0 = deltas.newest_session;
        for (connection, interest) in deltas.interests {
            if let Some(connection) = self.connections.get_mut(&LinkId(connection)) {
                connection.interest = interest;
            }
        }
        for (connection, inputs) in deltas.inputs {
            if let Some(connection) = self.connections.get_mut(&LinkId(connection)) {
                connection.inputs = inputs;
            }
        }
    }

    /// Encodes for each client the world's last frame, whose deltas it has been given.
    pub fn serve(&mut self, now: Instant, entities: &Entities, out: &mut Snapshots) {
        let connections = self.connections.iter_mut();
        let mut clients = Vec::from_iter(connections.map(|(link, it)| Queued::new(*link, it)));
        let crowded = clients.iter().filter(|it| it.is_crowded);
        let foci = crowded.filter_map(|it| {
            it.connection
                .interest
                .as_ref()?
                .area(entities, &self.settings)
        });
        self.crowd.refresh(entities, foci);
        (self.overload).weigh_clients(clients.iter().map(|it| it.work), entities.table().span());
        // Neighbours see the same rows, which are then still in the cache. Cheap clients go first.
        clients.sort_unstable_by_key(|client| (is_costly(client.work), client.place, client.link));
        let sampling = clients.len().div_ceil(serving::SAMPLES) as u64;
        let runs = (self.pool).split(&mut clients, serving::GRAIN, |client| client.work);
        let (buffers, encoders) = (out.append(runs.len()), runs.len().max(self.encoders.len()));
        (self.encoders).resize_with(encoders, || Encoder::new(MAX_DATAGRAM_PAYLOAD));
        let serving = Serving {
            entities,
            crowd: &self.crowd,
            settings: &self.settings,
            links: &self.links,
            overload: &self.overload,
            sampling,
        };
        let jobs = runs.into_iter().zip(&mut self.encoders).zip(buffers);
        let serve = |((clients, encoder), buffer)| serving.serve(clients, encoder, buffer);
        for served in self.pool.map(jobs, serve) {
            self.updates_sent += served.updates;
            for (link, refusal) in served.stalled {
                self.refuse(now, link, &refusal);
            }
        }
        (self.encoders.iter_mut()).for_each(|it| self.traffic.absorb(it.take_traffic()));
    }

    /// Passes on what [`Self::serve`] encoded of the frames up to `frame`.
    pub fn send(&mut self, now: Instant, frame: Option<Tick>, snapshots: &mut Snapshots) {
        snapshots.send(&mut self.links);
        frame.inspect(|frame| self.departures.note(*frame, now));
    }

    /// Tells the daemon who sees the subject of each event: a slot and its generation, if known.
    pub fn witness(
        &mut self,
        entities: &Entities,
        subjects: impl Iterator<Item = Option<(Slot, u16)>>,
    ) {
        let count = self.subjects.reset((entities, &self.crowd), subjects);
        if count == 0 {
            return;
        }
        let seen = self.connections.iter().filter_map(|(link, connection)| {
            let seen = self
                .subjects
                .seen_by((entities, &self.crowd), &connection.view);
            (!seen.is_empty()).then_some((link.0, seen))
        });
        let seen = seen.collect();
        self.batch
            .requests
            .push(GatewayRequest::Witnesses { count, seen });
    }

    /// Drops silent clients and renews tickets. `listened` is what [`Sweeps`] gave.
    pub fn sweep(&mut self, now: Now, listened: Duration) {
        let mut silent = Vec::new();
        for (link, connection) in &mut self.connections {
            let silence = self.links.silence(now.instant, *link);
            if connection.quiet.sweep(listened, silence) > self.settings.silence_timeout {
                silent.push(*link);
            } else if let Some((session, tickets)) =
                connection.session.zip(connection.tickets.as_mut())
                && connection.resumption.is_live()
                && tickets.is_due(now)
            {
                let ticket = tickets.issue(&self.secret, now, self.term.identity, session);
                let message = wire::encode(&ToClient::Ticket(ticket));
                self.links.send(*link, &message);
            }
        }
        let refusal = Refusal::new(RefusalKind::Overdue, "the client was silent");
        for link in silent {
            self.refuse(now.instant, link, &refusal);
        }
    }

    pub fn schema_changed(&mut self, entities: &Entities) {
        self.tell_all(&ToClient::Schema(entities.schema().clone()));
    }

    pub fn time_rate(&self) -> TimeRate {
        self.time_rate
    }

    pub fn set_time_rate(&mut self, rate: TimeRate) {
        self.time_rate = rate;
        self.tell_all(&ToClient::TimeRate(rate));
    }

    fn tell_all(&mut self, message: &ToClient) {
        let message = wire::encode(message);
        let admitted = self.connections.iter().filter(|(_, g)| g.session.is_some());
        admitted.for_each(|(link, _)| self.links.send(*link, &message));
    }

    pub fn close_all(&mut self, now: Instant, refusal: &Refusal) {
        while let Some(&link) = self.connections.keys().next() {
            self.refuse(now, link, refusal);
        }
    }
}
