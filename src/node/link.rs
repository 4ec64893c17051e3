//! A node's link to the daemon, which lives on while the game is busy with a long frame.
//!
//! It answers offers by itself, and keeps all else for the game's next step. A commit carries the
//! number of the link whose entities it changed, and is never sent on another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::durability::CommitOutcomes;
use super::pace::Pace;
use super::suspects::Current;
use super::{CommitId, Durability, Options};
use crate::model::limits::MAX_MESH_MESSAGE;
use crate::model::{Tick, log_later, report_refusal};
use crate::transport::{
    Addresses, Dialed, Dialer, Disconnect, Endpoint, Machine, Profile, Secret, Settings,
};
use crate::wire::mesh::{Commit, Drain, Failure, FromNode, Suspect, ToNode};
use crate::wire::{self, Hello, Refusal, RefusalKind, Role};

/// How long the daemon may be silent before the node looks for another.
const PATIENCE: Duration = Duration::from_secs(5);
/// What may wait for the game's next step; past it the node rejoins.
const MAX_INBOX_BYTES: usize = 1 << 30;

/// Commits that no frame has reflected yet. At it the node waits, and then covers several ticks in
/// one commit, which costs little more than one. So a slow link cannot build up a lag.
const MAX_COMMITS_IN_FLIGHT: usize = 6;

/// How often it tells the daemon how far it has received.
const HEARD_TICKS: u64 = 4;

/// A game that works on one thing for this long may be hung, so the daemon is told what it is.
const STUCK: Duration = Duration::from_millis(250);

pub(super) const DROPPED_STEP: &str = "the game panicked, or dropped a step without committing it";

/// What came on one link, up to and including a tick.
#[derive(Debug)]
pub struct Batch {
    pub link: u64,
    pub messages: Vec<ToNode>,
    /// The most ticks through which the step may take an entity.
    pub max_due: u64,
    /// Where the step notes what the game is working on.
    pub current: Arc<Current>,
}

/// Where a step's outcome goes.
pub trait CommitSink {
    fn commit(&mut self, link: u64, commit: Commit);
    /// The node's entities no longer match the daemon's, so it must give them up and rejoin.
    fn abandon(&mut self, link: u64, why: &'static str);
    /// Returns once the daemon has them, and says how long that took.
    fn name_suspects(&mut self, link: u64, suspects: Vec<Suspect>) -> Duration;
}

pub struct Link {
    dialer: Dialer,
    /// The hello and the registration.
    pub greeting: [Vec<u8>; 2],
    number: u64,
    inbox: Vec<ToNode>,
    inbox_bytes: usize,
    /// How much of the inbox ends in a tick.
    ready: usize,
    /// That tick.
    tick: Tick,
    in_flight: VecDeque<Tick>,
    pace: Pace,
    current: Arc<Current>,
    /// What the game was last seen working on, and since when; `None` once the daemon is told.
    seen: Option<(Suspect, Option<Instant>)>,
    /// Lists of suspects that the daemon has not answered yet.
    unnoted: usize,
    /// Whether the game was stuck when the last link ended. It rejoins only once the game asks for
    /// a step again, or it would be given entities that nothing steps.
    awaits_game: bool,
    abandoned: Option<(&'static str, Option<Failure>)>,
    /// Whether to answer offers with intent.
    pub willing: bool,
    wants_drain: bool,
    /// Whether the daemon has begun a drain. That outlives the link.
    was_draining: bool,
    retiring: bool,
    drain: Option<Drain>,
    attached: bool,
    outcomes: CommitOutcomes,
    disconnect: Option<Disconnect>,
}

impl Link {
    pub fn new(
        options: &Options,
        addresses: impl Into<Addresses>,
        secret: &Secret,
        seed: Option<[u8; 32]>,
    ) -> Self {
        let hello = Hello {
            role: Role::Node,
            credential: secret.node_credential().into(),
            game_version: options.game_version.clone(),
        };
        let register = FromNode::Register(options.registration.clone());
        let settings = Settings {
            profile: Profile::Mesh,
            max_links: 16,
            max_message: MAX_MESH_MESSAGE,
            seed,
        };
        Self {
            dialer: Dialer::new(settings, addresses, secret.pin(), PATIENCE),
            greeting: [hello.encode(), wire::encode(&register)],
            number: 1,
            inbox: Vec::new(),
            inbox_bytes: 0,
            ready: 0,
            tick: Tick::default(),
            in_flight: VecDeque::new(),
            pace: Pace::default(),
            current: Arc::default(),
            seen: None,
            unnoted: 0,
            awaits_game: false,
            abandoned: None,
            willing: true,
            wants_drain: false,
            was_draining: false,
            retiring: false,
            drain: None,
            attached: false,
            outcomes: CommitOutcomes::default(),
            disconnect: None,
        }
    }

    pub fn has_batch(&self) -> bool {
        self.ready > 0 && self.in_flight.len() < MAX_COMMITS_IN_FLIGHT
    }

    /// Whether the game must call [`Self::take_batch`] before the link dials again.
    pub fn awaits_game(&self) -> bool {
        self.awaits_game
    }

    /// Whether a step that waits for the daemon to note its suspects can go on.
    pub fn may_step_on(&self) -> bool {
        self.pace.is_stepping() && self.unnoted == 0
    }

    /// Whether a link that was abandoned is still to be closed.
    pub fn is_abandoning(&self) -> bool {
        self.abandoned.is_some()
    }

    pub fn take_batch(&mut self) -> Option<Batch> {
        // A panic in a migration or a deterministic step comes before there is a step to drop.
        if self.pace.is_stepping() && self.attached {
            self.abandon(self.number, DROPPED_STEP);
        }
        self.pace.drop_step();
        self.awaits_game = false;
        self.has_batch().then(|| {
            let ready = std::mem::take(&mut self.ready);
            self.in_flight.push_back(self.tick);
            self.inbox_bytes = 0;
            self.current.set(None);
            Batch {
                link: self.number,
                max_due: self.pace.begin_step(self.tick),
                current: self.current.clone(),
                messages: self.inbox.drain(..ready).collect(),
            }
        })
    }

    pub fn durability(&self, commit: CommitId) -> Durability {
        self.outcomes.of(commit)
    }

    pub fn is_attached(&self) -> bool {
        self.attached
    }

    /// Why the last link was lost, until there is a new one.
    pub fn disconnect(&self) -> Option<&Disconnect> {
        self.disconnect.as_ref()
    }

    /// Asks the daemon to move everything away, on this link and on any later one.
    pub fn start_drain(&mut self) {
        if !std::mem::replace(&mut self.wants_drain, true) {
            self.dialer.send(&wire::encode(&FromNode::Drain));
        }
    }

    /// Asks for a drain once it can be spared, on this link and on any later one.
    pub fn retire(&mut self) {
        if !std::mem::replace(&mut self.retiring, true) {
            self.dialer.send(&wire::encode(&FromNode::Retire));
        }
    }

    pub fn drain(&self) -> Option<Drain> {
        self.drain
    }

    /// Sends an encoded commit, if its link is still the one that is open. The game was `busy`
    /// with so many `ticks` of each entity.
    pub fn send_commit(&mut self, link: u64, (busy, ticks): (Duration, f32), message: &[u8]) {
        self.pace.end_step(busy, ticks);
        self.seen = None;
        if link == self.number && self.abandoned.is_none() {
            self.dialer.send(message);
            self.report_pace(true);
        }
    }

    fn report_pace(&mut self, is_busy: bool) {
        if let Some(ticks) = self.pace.poll_behind(self.tick, is_busy) {
            self.dialer.send(&wire::encode(&FromNode::Behind(ticks)));
        }
    }

    /// Names what the game works on once it seems stuck, and takes that back if it goes on.
    fn watch_game(&mut self, now: Instant) {
        let is_working = self.pace.is_stepping() && self.attached;
        let current = self.current.get().filter(|_| is_working);
        match self.seen {
            Some((seen, since)) if Some(seen) == current => {
                if since.is_some_and(|since| now - since >= STUCK) {
                    self.seen = Some((seen, None));
                    self.name_suspects(self.number, vec![seen]);
                }
            }
            before => {
                self.seen = current.map(|current| (current, Some(now)));
                if is_working && matches!(before, Some((_, None))) {
                    self.name_suspects(self.number, Vec::new());
                }
            }
        }
    }

    /// Closes the link for good. The daemon gives what this node owned to others.
    pub fn leave(&mut self, now: Instant) {
        let why = Refusal::new(RefusalKind::Left, "the node has stopped");
        if self.pace.is_stepping() {
            self.abandon(self.number, DROPPED_STEP);
        }
        let farewell = self.farewell().unwrap_or_else(|| wire::encode(&why));
        self.dialer.close(now, &farewell, false);
        self.lose(Disconnect::Refused(why));
    }

    /// The reason with which to close a link that was abandoned.
    fn farewell(&self) -> Option<Vec<u8>> {
        let (why, failure) = self.abandoned?;
        let why = Refusal::new(RefusalKind::Left, why);
        Some(wire::encode(&(why, failure)))
    }

    fn receive(&mut self, message: &[u8]) {
        self.inbox_bytes += message.len();
        let Ok(message) = wire::decode(message) else {
            return self.abandon(self.number, "the daemon sent a malformed message");
        };
        match message {
            _ if self.inbox_bytes > MAX_INBOX_BYTES => {
                return self.abandon(self.number, "the game is too far behind");
            }
            ToNode::Offers(entities) => {
                let intent = FromNode::Intent {
                    entities,
                    willing: self.willing,
                };
                return self.dialer.send(&wire::encode(&intent));
            }
            ToNode::Noted => {
                self.unnoted = self.unnoted.saturating_sub(1);
                return self.dialer.send(&wire::encode(&FromNode::Proceeding));
            }
            ToNode::Saved { link, outcome } => return self.outcomes.hear(link, outcome),
            ToNode::Welcome { protocol, .. } if protocol != wire::PROTOCOL_VERSION => {
                return self.abandon(
                    self.number,
                    "the daemon chose a protocol that was not offered",
                );
            }
            ToNode::Welcome {
                identity,
                link,
                tick,
                rules,
                ..
            } => {
                self.pace.begin_link(tick, rules.tick_length());
                if let Some(recall) = self.outcomes.welcome(identity, (self.number, link)) {
                    self.dialer.send(&wire::encode(&recall));
                }
                log_later(|| tracing::info!("attached to the daemon"));
                (self.attached, self.disconnect) = (true, None);
            }
            ToNode::Drain(drain) => (self.drain, self.was_draining) = (Some(drain), true),
            ToNode::CancelDrain => (self.drain, self.was_draining) = (None, false),
            ToNode::Tick(tick) => {
                if tick.0 / HEARD_TICKS != self.tick.0 / HEARD_TICKS {
                    self.dialer.send(&wire::encode(&FromNode::Heard(tick)));
                }
                (self.ready, self.tick) = (self.inbox.len() + 1, tick);
                self.report_pace(self.pace.is_stepping());
            }
            ToNode::Frame(ref frame) => self.in_flight.retain(|tick| *tick > frame.reflects),
            _ => {}
        }
        self.inbox.push(message);
    }

    fn lose(&mut self, disconnect: Disconnect) {
        if !disconnect.is_final() && self.disconnect.as_ref() != Some(&disconnect) {
            let reason = disconnect.clone();
            log_later(move || tracing::warn!(%reason, "not attached; trying again"));
        }
        let is_overdue =
            matches!(&disconnect, Disconnect::Refused(why) if why.kind == RefusalKind::Overdue);
        if is_overdue && self.pace.is_stepping() {
            let place = self
                .current
                .get()
                .map(|it| format!(" at entity {}", it.entity));
            let place = place.unwrap_or_default();
            let why = "the node was dropped, and rejoins only once the step ends";
            report_refusal(&format!("the game hangs in a step{place}"), why);
        }
        self.awaits_game |= self.pace.is_stepping() || (is_overdue && self.ready > 0);
        (self.seen, self.unnoted) = (None, 0);
        self.number += 1;
        self.inbox.clear();
        self.in_flight.clear();
        (self.ready, self.inbox_bytes, self.attached) = (0, 0, false);
        (self.abandoned, self.drain) = (None, None);
        self.disconnect = Some(disconnect);
    }
}

impl CommitSink for Link {
    fn commit(&mut self, link: u64, commit: Commit) {
        let busy = Duration::from_micros(commit.busy_micros.into());
        let timing = (busy, commit.ticks_stepped);
        let message = wire::encode(&FromNode::Commit(Box::new(commit)));
        self.send_commit(link, timing, &message);
    }

    fn abandon(&mut self, link: u64, why: &'static str) {
        let failure = (why == DROPPED_STEP).then(|| Failure(self.current.get()));
        if failure.is_some() {
            self.pace.drop_step();
        }
        if link == self.number {
            self.abandoned.get_or_insert((why, failure));
            self.ready = 0;
        }
    }

    /// Only sends them. [`Self::may_step_on`] tells when they have arrived.
    fn name_suspects(&mut self, link: u64, suspects: Vec<Suspect>) -> Duration {
        if link == self.number {
            self.unnoted += 1;
            self.dialer
                .send(&wire::encode(&FromNode::Suspects(suspects)));
        }
        Duration::ZERO
    }
}

impl Machine for Link {
    fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.dialer.endpoint
    }

    fn advance(&mut self, now: Instant) {
        loop {
            if let Some(((why, _), farewell)) = self.abandoned.zip(self.farewell()) {
                self.dialer.close(now, &farewell, true);
                self.lose(Disconnect::Lost(why.into()));
            }
            if self.awaits_game {
                return self.dialer.endpoint.handle_timeout(now);
            }
            match self.dialer.poll(now) {
                Some(Dialed::Opened) => {
                    self.greeting
                        .iter()
                        .for_each(|message| self.dialer.send(message));
                    if self.retiring {
                        self.dialer.send(&wire::encode(&FromNode::Retire));
                    }
                    if self.wants_drain || (self.retiring && self.was_draining) {
                        self.dialer.send(&wire::encode(&FromNode::Drain));
                    } else if self.was_draining {
                        self.dialer.send(&wire::encode(&FromNode::ResumeDrain));
                    }
                }
                Some(Dialed::Message(message)) => self.receive(&message),
                Some(Dialed::Datagram(_)) => {}
                Some(Dialed::Lost(disconnect)) => self.lose(disconnect),
                None => return self.watch_game(now),
            }
        }
    }

    fn deadline(&mut self) -> Option<Instant> {
        match self.awaits_game {
            true => self.dialer.endpoint.poll_timeout(),
            false => self.dialer.deadline(),
        }
    }
}
