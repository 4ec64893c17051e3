//! One player of the sample game, as a state machine.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::flicker::{Absences, WINDOW};
use super::{Route, Tally};
use crate::client::{Connection, Event, State};
use crate::model::EntityId;
use crate::sandbox::{self, Order};
use crate::transport::{Disconnect, Endpoint, Machine};

/// How long it waits to get in, and for its last answers.
const PATIENCE: Duration = Duration::from_secs(15);
const COMMAND_INTERVAL: Duration = Duration::from_secs(2);
/// How far behind its route an avatar is taken to be, at most.
const LAG: Duration = Duration::from_secs(2);
/// Flickers that wait for [`Bot::acquit`]; any more stay counted.
const MAX_SUSPECTS: usize = 256;
/// How often it acts before it knows the world's tick rate.
const IDLE_TICK: Duration = Duration::from_millis(50);

pub struct Bot {
    pub connection: Connection,
    route: Route,
    view_radius: f64,
    /// The start of the run, from which its route's times count.
    epoch: Instant,
    began: Instant,
    next_tick: Instant,
    next_command: Instant,
    /// When it was told to finish.
    finishing: Option<Instant>,
    /// The inputs that no snapshot has shown yet, with when each was sent.
    inputs: VecDeque<(u64, Instant)>,
    absences: Absences,
    /// The entities of the latest flickers.
    suspects: Vec<EntityId>,
    last_disconnect: Option<Disconnect>,
    tally: Tally,
}

impl Bot {
    /// `seed` sets its ticks apart from other bots'.
    pub fn new(
        mut connection: Connection,
        route: Route,
        view_radius: f64,
        [epoch, now]: [Instant; 2],
        seed: u64,
    ) -> Self {
        connection.focus_around(view_radius);
        let phase = fastrand::Rng::with_seed(seed).f64();
        Self {
            connection,
            route,
            view_radius,
            epoch,
            began: now,
            next_tick: now + IDLE_TICK.mul_f64(phase),
            next_command: now + COMMAND_INTERVAL.mul_f64(phase),
            finishing: None,
            inputs: VecDeque::new(),
            absences: Absences::new(view_radius),
            suspects: Vec::new(),
            last_disconnect: None,
            tally: Tally::default(),
        }
    }

    /// Has it leave, once it has got in and its commands are answered.
    pub fn finish(&mut self, now: Instant) {
        self.finishing.get_or_insert(now);
    }

    pub fn is_done(&self) -> bool {
        matches!(self.connection.state(), State::Closed(_))
    }

    pub fn tally(&self) -> Tally {
        let (stats, mut tally) = (self.connection.stats(), self.tally.clone());
        tally.reconnects = stats.reconnects;
        tally.snapshots = stats.snapshots;
        tally.entity_updates = stats.entity_updates;
        tally.payload_bytes = stats.payload_bytes;
        tally.corrections = stats.corrections;
        tally
    }

    /// Takes back each new flicker of an avatar whose route shows that it may have been out of
    /// sight: a vehicle in a fast trace can leave and return by the same road within moments.
    pub fn acquit<'a>(&mut self, now: Instant, route_of: impl Fn(EntityId) -> Option<&'a Route>) {
        let time = now - self.epoch;
        let times = [time.saturating_sub(WINDOW + LAG), time].map(|time| time.as_secs_f64());
        let routes = self.suspects.drain(..).filter_map(route_of);
        let parted = routes.filter(|other| self.route.may_part(other, times, self.view_radius));
        self.tally.flickers -= parted.count() as u64;
    }

    fn observe(&mut self, now: Instant) {
        let centre = self.connection.avatar().map(|avatar| avatar.position());
        while let Some(event) = self.connection.next_event() {
            match event {
                Event::Joined => self.absences.look_from(None, now),
                Event::Embarked(_) => self.tally.connected = 1,
                Event::Answer { .. } => self.tally.commands_answered += 1,
                Event::Left { entity, position } => self.absences.left(entity, position, now),
                Event::Entered(entity) => {
                    self.absences.look_from(centre, now);
                    let back = self.connection.entity(entity).map(|seen| seen.position());
                    let flickered = back.is_some_and(|at| self.absences.entered(entity, at));
                    self.tally.flickers += u64::from(flickered);
                    if flickered && self.suspects.len() < MAX_SUSPECTS {
                        self.suspects.push(entity);
                    }
                }
                Event::Disconnected(why) => self.disconnected(why),
                _ => {}
            }
        }
        self.absences.look_from(centre, now);
        let applied = self.connection.stats().inputs_applied;
        while let Some((_, sent)) = self.inputs.pop_front_if(|input| input.0 <= applied) {
            self.tally.record_latency(now - sent);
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

    fn play(&mut self, now: Instant, tick_hz: u32) {
        for _ in 0..self.connection.inputs_due(now) {
            let Some(from) = self.connection.predicted_position() else {
                break;
            };
            let to = self
                .route
                .next(from, (now - self.epoch).as_secs_f64(), tick_hz);
            let sent = self
                .connection
                .send_input(&sandbox::input(to.x - from.x, to.y - from.y));
            self.inputs.extend(sent.map(|number| (number, now)));
        }
        if self.next_command <= now && *self.connection.state() == State::Embarked {
            self.next_command = now + COMMAND_INTERVAL;
            let sent = self.connection.send_command(&Order::Greet.encode());
            self.tally.commands_sent += u64::from(sent.is_ok());
        }
    }

    fn leave_if_due(&mut self, now: Instant) {
        let tally = &mut self.tally;
        if tally.connected == 0 && now - self.began > PATIENCE {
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
        let settled = tally.commands_answered == tally.commands_sent;
        if tally.connected == 1
            && self
                .finishing
                .is_some_and(|since| settled || now - since > PATIENCE)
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
        self.next_tick += length.mul_f64(missed + 1.0);
        if let (None, Some(tick_hz)) = (self.finishing, tick_hz) {
            self.play(now, tick_hz);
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
