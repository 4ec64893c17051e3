//! A gateway in a process of its own, as a state machine with no I/O.
//!
//! It holds nothing that cannot be lost. When its link to the daemon ends, it keeps its players'
//! links and its mirror for a few seconds. If it then finds a daemon whose world goes on from the
//! mirror's last frame, they play on. Otherwise it closes their links, and starts afresh.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::protocol::{Frame, FromGateway, ToGateway};
use super::{Gateway, Now, Settings, Snapshots, Sweeps, Term};
use crate::model::limits::MAX_MESH_MESSAGE;
use crate::model::{Rules, Tick, TimeRate};
use crate::pool::Pool;
use crate::transport::web::WebLinks;
use crate::transport::{
    self, Addresses, Counters, Dialed, Dialer, Disconnect, Endpoint, Profile, Secret,
};
use crate::wire::mirror::Changes;
use crate::wire::{self, Hello, Malformed, Refusal, RefusalKind, Role};
use crate::world::{Entities, Mirror, Slot};

/// How long the daemon may be silent before the gateway gives up its link and its clients.
const PATIENCE: Duration = Duration::from_secs(5);
/// After this much of that silence, the gateway's clients hear nothing from it either.
const DOUBT: Duration = Duration::from_millis(500);
/// More would cut the delay of inputs a little, and wake the daemon more often.
const BATCHES_PER_TICK: u32 = 5;

pub struct ExtraGateway {
    dialer: Dialer,
    hello: Hello,
    gateway: Gateway,
    snapshots: Snapshots,
    attachment: Option<Attachment>,
    /// Only while there is no attachment.
    outage: Option<Outage>,
    sweeps: Sweeps,
    last_turn: Instant,
    audible_until: Instant,
    /// Why it has no daemon.
    disconnect: Option<Disconnect>,
}

/// What belongs to one link to the daemon.
struct Attachment {
    mirror: Mirror,
    /// Those of the frame that is on its way.
    changes: Vec<Changes>,
    /// Of the events that came with frames which are not yet served.
    subjects: Vec<Option<(Slot, u16)>>,
    served: Tick,
    /// As the daemon was last told.
    heard: Tick,
    updates_sent: u64,
    next_batch: Instant,
    /// When the daemon last sent anything.
    last_word: Instant,
}

/// What is kept for the players between two links to the daemon. Their views name its slots.
struct Outage {
    mirror: Mirror,
    until: Instant,
}

/// What a gateway tells the outside about itself.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub is_attached: bool,
    pub clients: usize,
    /// Those that it mirrors.
    pub entities: usize,
    pub term: u64,
    pub frame: u64,
    pub overload_level: usize,
    pub time_rate: TimeRate,
    pub round_trip: Duration,
    pub updates_sent: u64,
    pub refusals: BTreeMap<&'static str, u64>,
    /// For the sockets `mesh`, `clients` and `web`.
    pub sockets: BTreeMap<&'static str, Counters>,
}

impl ExtraGateway {
    /// `name` should differ from every other gateway's, and outlast a restart. `seed` is for
    /// simulations alone.
    pub fn new(
        (name, secret): (&str, &Secret),
        daemons: impl Into<Addresses>,
        now: Instant,
        seed: Option<[u8; 32]>,
    ) -> Self {
        let transport = transport::Settings {
            profile: Profile::Mesh,
            max_links: 64,
            max_message: MAX_MESH_MESSAGE,
            seed: seed.map(|seed| seed.map(|byte| !byte)),
        };
        Self {
            dialer: Dialer::new(transport, daemons, secret.pin(), PATIENCE),
            hello: Hello {
                role: Role::Gateway,
                credential: secret.gateway_credential().into(),
                game_version: String::new(),
            },
            gateway: Gateway::new(Settings::default(), (name, secret), seed),
            snapshots: Snapshots::default(),
            attachment: None,
            outage: None,
            sweeps: Sweeps { last: now },
            last_turn: now,
            audible_until: now,
            disconnect: None,
        }
    }

    pub fn set_pool(&mut self, pool: Pool) {
        self.gateway.pool = pool;
    }

    /// The endpoint of its link to the daemon.
    pub fn mesh(&mut self) -> &mut Endpoint {
        &mut self.dialer.endpoint
    }

    /// The clients' endpoint. Send from it only while [`Self::is_audible`].
    pub fn clients(&mut self) -> &mut Endpoint {
        &mut self.gateway.links.udp
    }

    pub fn web_links(&mut self) -> &mut WebLinks {
        &mut self.gateway.links.web
    }

    /// A gateway that does not hear its daemon is silent too, so that clients look for another.
    pub fn is_audible(&self, now: Instant) -> bool {
        now < self.audible_until
    }

    /// Its copy of what its clients see, while it has a daemon.
    pub fn entities(&self) -> Option<&Entities> {
        Some(self.attachment.as_ref()?.mirror.entities())
    }

    /// Why it has no daemon. If that is final, it has stopped trying.
    pub fn disconnect(&self) -> Option<&Disconnect> {
        self.disconnect.as_ref()
    }

    /// Acts on the datagrams that both endpoints were given, and on the time.
    pub fn advance(&mut self, now: Now) {
        let instant = now.instant;
        let gap = instant - std::mem::replace(&mut self.last_turn, instant);
        self.receive_from_daemon(now);
        let listened = self.sweeps.poll(instant);
        let Some(attachment) = &mut self.attachment else {
            self.gateway.overload.observe(instant, Duration::ZERO);
            return self.wait_for_daemon(now);
        };
        let entities = attachment.mirror.entities();
        let lost = gap.saturating_sub(entities.rules().tick_length());
        self.gateway.overload.observe(instant, lost);
        let silence = self.dialer.silence(instant);
        self.audible_until = instant + DOUBT.saturating_sub(silence);
        attachment.last_word = instant.checked_sub(silence).unwrap_or(attachment.last_word);
        self.gateway.receive(now, entities);
        if std::mem::replace(&mut attachment.served, entities.published()) != entities.published() {
            self.gateway.serve(instant, entities, &mut self.snapshots);
            (self.gateway).send(instant, Some(entities.published()), &mut self.snapshots);
            (self.gateway).witness(entities, attachment.subjects.drain(..));
        }
        if let Some(listened) = listened {
            self.gateway.sweep(now, listened);
        }
        if self.batch_due().is_some_and(|due| due <= instant) {
            self.send_batch(instant);
        }
    }

    fn wait_for_daemon(&mut self, now: Now) {
        if self
            .outage
            .as_ref()
            .is_some_and(|it| it.until <= now.instant)
        {
            self.start_afresh(now.instant, "no daemon came in time");
        }
        let refusal = no_daemon();
        match &self.outage {
            Some(Outage { mirror, .. }) => {
                (self.gateway).receive_or_refuse(now, mirror.entities(), Some(&refusal));
            }
            None => self.gateway.turn_away(now.instant, &refusal),
        }
    }

    /// The process was busy for so long with a turn.
    pub fn note_work(&mut self, took: Duration) {
        self.gateway.overload.note_work(took);
    }

    /// When to call [`Self::advance`] at the latest.
    pub fn deadline(&mut self) -> Instant {
        let tick = self
            .entities()
            .map(|entities| entities.rules().tick_length());
        let timers = [
            tick.map(|tick| self.last_turn + tick),
            self.batch_due(),
            self.dialer.deadline(),
            self.gateway.links.udp.poll_timeout(),
        ];
        let timers = timers.into_iter().flatten();
        timers.fold(self.sweeps.deadline(), Instant::min)
    }

    fn batch_due(&self) -> Option<Instant> {
        let attachment = self.attachment.as_ref()?;
        let has_news = !self.gateway.batch.is_empty() || attachment.heard != attachment.served;
        has_news.then_some(attachment.next_batch)
    }

    fn send_batch(&mut self, now: Instant) {
        let Some(attachment) = &mut self.attachment else {
            return;
        };
        let told = std::mem::replace(&mut attachment.updates_sent, self.gateway.updates_sent);
        self.dialer.send(&wire::encode(&FromGateway {
            batch: std::mem::take(&mut self.gateway.batch),
            heard: attachment.served,
            updates_sent: self.gateway.updates_sent - told,
            traffic: self.gateway.traffic.take(),
        }));
        let tick = attachment.mirror.entities().rules().tick_length();
        (attachment.heard, attachment.next_batch) =
            (attachment.served, now + tick / BATCHES_PER_TICK);
    }

    fn receive_from_daemon(&mut self, now: Now) {
        while let Some(dialed) = self.dialer.poll(now.instant) {
            match dialed {
                Dialed::Opened => self.dialer.send(&self.hello.encode()),
                Dialed::Message(message) => {
                    if let Err(malformed) = self.receive(now, &message) {
                        self.dialer.redial(now.instant, &malformed.into());
                        self.detach(now.instant, Disconnect::Lost(malformed.to_string()));
                        // The mirror may hold half a frame.
                        self.start_afresh(now.instant, "the daemon sent a malformed message");
                    }
                }
                Dialed::Datagram(_) => {}
                Dialed::Lost(disconnect) => self.detach(now.instant, disconnect),
            }
        }
    }

    fn receive(&mut self, now: Now, message: &[u8]) -> Result<(), Malformed> {
        match (wire::decode(message)?, &mut self.attachment) {
            (
                ToGateway::Welcome {
                    protocol: wire::PROTOCOL_VERSION,
                    rules,
                    tile_side,
                    identity,
                    term,
                    opened,
                    settings,
                    schema,
                },
                None,
            ) if rules.are_sound() => {
                tracing::info!(term, "attached to the daemon");
                let term = Term {
                    identity,
                    number: term,
                    opened,
                };
                let mut mirror = self.mirror_for(now.instant, term, (rules, tile_side));
                let frame = mirror.entities().published();
                mirror.set_schema(schema);
                self.gateway.term = term;
                (self.gateway.settings, self.disconnect) = (settings, None);
                self.attachment = Some(Attachment {
                    mirror,
                    changes: Vec::new(),
                    subjects: Vec::new(),
                    served: frame,
                    heard: frame,
                    updates_sent: self.gateway.updates_sent,
                    next_batch: now.instant,
                    last_word: now.instant,
                });
            }
            (ToGateway::Welcome { .. }, _) | (_, None) => return Err(Malformed),
            (ToGateway::Settings(settings), _) => self.gateway.settings = settings,
            (ToGateway::TimeRate(rate), _) => self.gateway.set_time_rate(rate),
            (ToGateway::Schema(schema), Some(attachment)) => {
                attachment.mirror.set_schema(schema);
                self.gateway.schema_changed(attachment.mirror.entities());
            }
            (ToGateway::Events(events), Some(attachment)) => {
                self.gateway
                    .handle_events(now, attachment.mirror.entities(), events);
            }
            (ToGateway::Changes(changes), Some(attachment)) => attachment.changes.push(changes),
            (ToGateway::Frame(frame), Some(attachment)) => {
                attachment.publish(&frame)?;
                self.gateway.apply_deltas(frame.deltas);
            }
        }
        Ok(())
    }

    /// The mirror that was kept, if the players can go on with it in `term`. Otherwise a new one.
    fn mirror_for(&mut self, now: Instant, term: Term, (rules, tile_side): (Rules, i32)) -> Mirror {
        let before = self.gateway.term;
        let fits = |outage: &mut Outage| {
            let kept = outage.mirror.entities();
            (*kept.rules(), kept.tiles().side()) == (rules, tile_side)
                && term.continues(before, kept.published())
        };
        let Some(Outage { mut mirror, .. }) = self.outage.take_if(fits) else {
            self.start_afresh(now, "the world has gone back, or is another");
            return Mirror::new(rules, tile_side);
        };
        mirror.begin_feed();
        if term != before {
            mirror.begin_term();
        }
        mirror
    }

    fn detach(&mut self, now: Instant, why: Disconnect) {
        if let Some(attachment) = self.attachment.take() {
            tracing::warn!(reason = %why, clients = self.gateway.clients(), "lost the daemon");
            self.gateway.suspend(now, &no_daemon());
            self.outage = Some(Outage {
                mirror: attachment.mirror,
                until: attachment.last_word + PATIENCE,
            });
        } else if self.disconnect.as_ref() != Some(&why) && !why.is_final() {
            tracing::info!(reason = %why, "waiting for a daemon");
        }
        if why.is_final() {
            self.start_afresh(now, "the gateway was turned away");
        }
        self.disconnect = Some(why);
    }

    /// Gives up the links and the mirror that were kept through an outage.
    fn start_afresh(&mut self, now: Instant, reason: &str) {
        let clients = self.gateway.clients();
        if self.outage.take().is_some() && clients > 0 {
            tracing::warn!(reason, clients, "closed the clients' links");
        }
        self.gateway.close_all(now, &no_daemon());
        self.gateway.batch = Default::default();
    }

    /// Closes every link for good. Its clients resume at another gateway.
    pub fn stop(&mut self, now: Instant) {
        let why = Refusal::new(RefusalKind::Stopping, "the gateway is stopping");
        self.gateway.close_all(now, &why);
        (self.attachment, self.outage) = (None, None);
        self.dialer.stop(now, &why);
    }

    pub fn report(&self) -> Report {
        let mirror = self.attachment.as_ref().map(|attached| &attached.mirror);
        let sockets = [
            ("mesh", self.dialer.endpoint.counters().clone()),
            ("clients", self.gateway.links.udp.counters().clone()),
            ("web", self.gateway.links.web.counters().clone()),
        ];
        Report {
            is_attached: mirror.is_some(),
            clients: self.gateway.clients(),
            entities: mirror.map_or(0, Mirror::in_sight),
            term: mirror.map_or(0, |_| self.gateway.term.number),
            frame: self.entities().map_or(0, |entities| entities.published().0),
            overload_level: self.gateway.overload.level(),
            time_rate: self.gateway.time_rate(),
            round_trip: self.dialer.round_trip().unwrap_or_default(),
            updates_sent: self.gateway.updates_sent,
            refusals: self.gateway.refusals.clone(),
            sockets: sockets.into(),
        }
    }
}

impl Attachment {
    /// An event's entity may be spawned or destroyed in the very frame that tells of the event.
    fn publish(&mut self, frame: &Frame) -> Result<(), Malformed> {
        let find = |mirror: &Mirror, id| {
            let table = mirror.entities().table();
            table
                .find(id)
                .map(|slot| (slot, table.row(slot).generation))
        };
        let announced = frame.announced.iter();
        let before: Vec<_> = announced.map(|id| (*id, find(&self.mirror, *id))).collect();
        self.mirror
            .publish(frame.number, self.changes.drain(..), &frame.owners)?;
        let subjects = before.into_iter();
        self.subjects
            .extend(subjects.map(|(id, before)| find(&self.mirror, id).or(before)));
        Ok(())
    }
}

fn no_daemon() -> Refusal {
    Refusal::new(RefusalKind::Stopping, "the gateway has lost the daemon")
}
