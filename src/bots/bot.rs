//! One bot as a state machine: a behaviour on a route, and the counts of what it sees.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::flicker::{Absences, WINDOW};
use super::{Behaviour, Route, Tally, Turn};
use crate::client::{CommandId, DialedConnection, Error, Event, State};
use crate::model::EntityId;
use crate::transport::{Disconnect, Endpoint, Machine};

/// How long it waits to get in, and for its last answers.
const PATIENCE: Duration = Duration::from_secs(15);
/// How far behind its route an avatar is taken to be, at most.
const LAG: Duration = Duration::from_secs(2);
/// Flickers that wait for [`Bot::acquit`]; any more stay counted.
const MAX_SUSPECTS: usize = 256;
/// How many ticks in the past it is taken to draw others.
const DRAWING_DELAY: f64 = 2.0;
/// How often it acts before it knows the world's tick rate.
const IDLE_TICK: Duration = Duration::from_millis(50);

pub struct Bot {
    pub connection: DialedConnection,
    pub patience: Duration,
    behaviour: Box<dyn Behaviour>,
    route: Route,
    view_radius: f64,
    /// The start of the run, from which its route's times count. A slow world moves it on.
    epoch: Instant,
    began: Instant,
    next_tick: Instant,
    /// How much of a tick of game time has passed since the behaviour's last.
    tick_progress: f64,
    unanswered: Vec<CommandId>,
    /// When it was told to finish.
    finishing: Option<Instant>,
    /// The inputs that no snapshot has shown yet, with when each was sent.
    inputs: VecDeque<(u64, Instant)>,
    /// The latest, which join the tally in batches because that is never in the cache.
    latencies: SmallVec<[Duration; 16]>,
    absences: Absences,
    /// The entities of the latest flickers, and when each came back.
    suspects: Vec<(EntityId, Instant)>,
    last_disconnect: Option<Disconnect>,
    tally: Tally,
}

impl Bot {
    /// `connection` must have the behaviour's options and token data. `epoch` is the start of the
    /// run, and `seed` sets its ticks apart from other bots'.
    pub fn behaving(
        behaviour: Box<dyn Behaviour>,
        mut connection: DialedConnection,
        route: Route,
        [epoch, now]: [Instant; 2],
        seed: u64,
    ) -> Self {
        let view_radius = behaviour.view_radius();
        connection.focus_around(view_radius);
        let phase = fastrand::Rng::with_seed(seed).f64();
        Self {
            connection,
            patience: PATIENCE,
            behaviour,
            route,
            view_radius,
            epoch,
            began: now,
            next_tick: now + IDLE_TICK.mul_f64(phase),
            tick_progress: 0.0,
            unanswered: Vec::new(),
            finishing: None,
            inputs: VecDeque::new(),
            latencies: SmallVec::new(),
            absences: Absences::new(view_radius),
            suspects: Vec::new(),
            last_disconnect: None,
            tally: Tally::default(),
        }
    }

    /// Takes a datagram as of the time when it came, without playing a tick.
    pub fn hear(&mut self, came: Instant, from: SocketAddr, datagram: &[u8]) {
        self.endpoint().handle_datagram(came, from, datagram);
        self.connection.advance(came);
        self.observe(came);
    }

    /// Has it leave, once it has got in and its commands are answered.
    pub fn finish(&mut self, now: Instant) {
        self.finishing.get_or_insert(now);
    }

    pub fn is_done(&self) -> bool {
        matches!(self.connection.state(), State::Closed(_))
    }

    pub fn failure(&self) -> Option<&str> {
        self.tally.failure.as_deref()
    }

    pub fn tally(&self) -> Tally {
        let (stats, mut tally) = (self.connection.stats(), self.tally.clone());
        self.latencies
            .iter()
            .for_each(|it| tally.record_latency(*it));
        tally.reconnects = stats.reconnects;
        tally.snapshots = stats.snapshots;
        tally.entity_updates = stats.entity_updates;
        tally.payload_bytes = stats.payload_bytes;
        tally.corrections = stats.corrections;
        tally
    }

    /// Takes back each flicker of another bot's avatar that may really have been away. A vehicle in
    /// a fast trace can leave and return by the same road within moments. And an avatar from an
    /// earlier run can be parked just before its bot logs in.
    ///
    /// `bot_of` gives that bot's route, and when it got the avatar.
    pub fn acquit<'a>(
        &mut self,
        now: Instant,
        bot_of: impl Fn(EntityId) -> Option<(&'a Route, Instant)>,
    ) {
        self.suspects.retain(|&(entity, back)| {
            let Some((route, embarked)) = bot_of(entity) else {
                // Its own bot may hear of the login later than this one.
                return now < back + LAG;
            };
            let time = back.saturating_duration_since(self.epoch);
            let times = [time.saturating_sub(WINDOW + LAG), time].map(|time| time.as_secs_f64());
            let was_away =
                back < embarked + LAG || self.route.may_part(route, times, self.view_radius);
            self.tally.flickers -= u64::from(was_away);
            false
        });
    }

    fn turn(&mut self, now: Instant) -> (&mut dyn Behaviour, Turn<'_>) {
        let turn = Turn {
            shown: self
                .connection
                .time(now)
                .map_or(0.0, |time| (time - DRAWING_DELAY).max(0.0)),
            connection: &mut self.connection,
            time: now - self.epoch,
            tally: &mut self.tally,
            unanswered: &mut self.unanswered,
        };
        (&mut *self.behaviour, turn)
    }

    fn observe(&mut self, now: Instant) {
        let centre = self.connection.avatar().map(|avatar| avatar.position());
        while let Some(event) = self.connection.next_event() {
            let (behaviour, mut turn) = self.turn(now);
            behaviour.event(&mut turn, &event);
            match event {
                Event::Joined => self.absences.look_from(None, now),
                Event::Embarked(_) | Event::Spectating => self.tally.connected = 1,
                Event::Unanswered(command) => self.unanswered.retain(|open| *open != command),
                Event::Answer { command, .. } => {
                    let answered = self.unanswered.extract_if(.., |open| *open == command);
                    self.tally.commands_answered += answered.count() as u64;
                }
                Event::Left {
                    entity, position, ..
                } if !self.behaviour.may_flicker() => self.absences.left(entity, position, now),
                Event::Entered(entity) => {
                    self.absences.look_from(centre, now);
                    let back = self.connection.entity(entity).map(|seen| seen.position());
                    let flickered = back.is_some_and(|at| self.absences.entered(entity, at));
                    self.tally.flickers += u64::from(flickered);
                    if flickered && self.suspects.len() < MAX_SUSPECTS {
                        self.suspects.push((entity, now));
                    }
                }
                Event::Disconnected(why) => self.disconnected(why),
                _ => {}
            }
        }
        self.absences.look_from(centre, now);
        let applied = self.connection.stats().inputs_applied;
        while let Some((_, sent)) = self.inputs.pop_front_if(|input| input.0 <= applied) {
            self.latencies.push(now - sent);
            if self.latencies.len() == self.latencies.inline_size() {
                self.latencies
                    .drain(..)
                    .for_each(|it| self.tally.record_latency(it));
            }
        }
    }

    fn disconnected(&mut self, why: Disconnect) {
        let left =
            matches!(&why, Disconnect::Refused(r) if r.kind == crate::wire::RefusalKind::Left);
        if why.is_final() && !left {
            self.tally
                .failure
                .get_or_insert(format!("a bot was turned away: {why}"));
        }
        self.last_disconnect = Some(why);
    }

    /// `beats` is how many ticks have passed on a clock that is not slowed.
    fn play(&mut self, now: Instant, tick_hz: u32, beats: f64) {
        for _ in 0..self.connection.inputs_due(now) {
            let Some(from) = self.connection.predicted_position() else {
                break;
            };
            let to = self
                .route
                .next(from, (now - self.epoch).as_secs_f64(), tick_hz);
            let (behaviour, mut turn) = self.turn(now);
            let input = behaviour.input(&mut turn, from, to);
            match turn.connection.send_input_at(&input, turn.shown) {
                Ok(number) => self.inputs.push_back((number, now)),
                Err(why @ Error::TooLarge { .. }) => {
                    turn.fail(format!("an input was refused: {why}"))
                }
                Err(_) => {}
            }
        }
        self.tick_progress = self.tick_progress.fract() + beats * self.connection.time_rate();
        let is_in = matches!(self.connection.state(), State::Embarked | State::Spectating);
        if is_in && self.tick_progress >= 1.0 {
            let (behaviour, mut turn) = self.turn(now);
            behaviour.tick(&mut turn);
        }
    }

    fn leave_if_due(&mut self, now: Instant) {
        let tally = &mut self.tally;
        // Getting an avatar takes some ticks, however slow the clock is.
        let waited = (now - self.began).mul_f64(self.connection.time_rate());
        if tally.connected == 0 && waited > self.patience {
            tally
                .failure
                .get_or_insert(match (self.connection.state(), &self.last_disconnect) {
                    (State::Joined, _) => {
                        "no node made an avatar for a bot; is one attached?".into()
                    }
                    (_, Some(why)) => format!("cannot connect: {why}"),
                    (_, None) => "cannot connect: the daemon does not answer".into(),
                });
            self.connection.leave();
        }
        let settled = self.unanswered.is_empty();
        if tally.connected == 1
            && self
                .finishing
                .is_some_and(|since| settled || now - since > self.patience)
        {
            self.connection.leave();
        }
    }
}

impl Machine for Bot {
    fn endpoint(&mut self) -> &mut Endpoint {
        self.connection.endpoint()
    }

    fn advance(&mut self, now: Instant) {
        self.connection.advance(now);
        self.observe(now);
        if self.next_tick > now || self.is_done() {
            return;
        }
        let tick_hz = self.connection.tick_hz();
        let length = tick_hz.map_or(IDLE_TICK, |hz| Duration::from_secs(1) / hz);
        let missed = (now - self.next_tick).div_duration_f64(length).floor();
        let passed = length.mul_f64(missed + 1.0);
        self.next_tick += passed;
        self.epoch = now.min(self.epoch + passed.mul_f64(1.0 - self.connection.time_rate()));
        if let (None, Some(tick_hz)) = (self.finishing, tick_hz) {
            self.play(now, tick_hz, missed + 1.0);
        }
        self.leave_if_due(now);
        self.connection.advance(now);
        self.observe(now);
    }

    fn deadline(&mut self) -> Option<Instant> {
        let own = Some(self.next_tick).filter(|_| !self.is_done());
        own.into_iter().chain(self.connection.deadline()).min()
    }
}
