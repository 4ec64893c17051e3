//! A player of the simulator's game. It runs about, numbers its commands and checks their answers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use super::game::RIDER;
use super::promises::Promises;
use super::{Peer, Stage};
use crate::client::{Connection, Event, State};
use crate::model::Position;
use crate::sandbox;
use crate::transport::Disconnect;
use crate::wire::RefusalKind;

const VIEW_RADIUS: f64 = 36.0;
/// In units a tick.
const STRIDE: f64 = 2.0;
/// It sends a command with one in so many inputs.
const COMMAND_INPUTS: u32 = 4;
/// In ticks.
const MAX_CLOCK_ERROR: f64 = 4.0;

/// How the simulator steers one login, and what it learns from it.
#[derive(Debug, Default)]
pub struct Dials {
    /// It sends no more commands.
    pub calm: Cell<bool>,
    /// Its own line has failed, or may have, so it may have to reconnect.
    pub excused: Cell<bool>,
    /// The daemon has restarted under it, and may have undone what it had shown.
    pub restarted: Cell<bool>,
    /// Only the world's rate changes, so its clock must stay smooth and near the frames.
    pub is_timed: Cell<bool>,
    /// Its commands that are not yet both answered and durable.
    pub unsettled: Cell<u8>,
}

struct Player {
    name: &'static str,
    login: u8,
    dials: Rc<Dials>,
    rng: fastrand::Rng,
    goal: Position,
    sent: u8,
    promises: Rc<RefCell<Promises>>,
    /// As of its first applied input. Before that, an earlier login's inputs may still move it.
    corrections: Option<u64>,
    /// Its last reading of the world's time.
    time: Option<(Instant, f64)>,
}

/// `login` must rise with each login of a player.
pub fn log_in(
    stage: &mut Stage,
    (name, login): (&'static str, u8),
    seed: u64,
    promises: Rc<RefCell<Promises>>,
) -> (Peer, Rc<Dials>) {
    let peer = stage.add_player(name, &[], sandbox::client_options());
    let dials = Rc::<Dials>::default();
    let mut player = Player {
        name,
        login,
        dials: dials.clone(),
        rng: fastrand::Rng::with_seed(seed),
        goal: Position::new(0.0, 0.0, 0.0),
        sent: 0,
        promises,
        corrections: None,
        time: None,
    };
    let client = stage.client_mut(peer);
    client.watch_around(VIEW_RADIUS);
    client.play(move |connection, events, now| {
        events.iter().for_each(|event| player.hear(event));
        player.check_prediction(connection);
        player.check_clock(connection, now);
        player.play(connection, now);
    });
    (peer, dials)
}

impl Player {
    fn hear(&mut self, event: &Event) {
        let name = self.name;
        let mut promises = self.promises.borrow_mut();
        let told = promises.0.entry((name, self.login)).or_default();
        match event {
            Event::Answer {
                command, outcome, ..
            } => {
                let (number, answered) = (command.number() as usize, told.rolls.len());
                let roll = match outcome.as_deref() {
                    Ok(&[echo, roll]) if usize::from(echo) == number && number <= answered + 1 => {
                        roll
                    }
                    _ => panic!(
                        "command {number} of {name} was answered with {outcome:?}, after {answered}"
                    ),
                };
                assert!(
                    number > told.durable,
                    "durable command {number} of {name} was answered again"
                );
                match told.rolls.get_mut(number - 1) {
                    Some(earlier) => {
                        assert!(
                            self.dials.restarted.get(),
                            "command {number} of {name} ran twice"
                        );
                        *earlier = roll;
                    }
                    None => told.rolls.push(roll),
                }
            }
            Event::Durable(command) => {
                told.durable += 1;
                self.dials.unsettled.update(|open| open - 1);
                assert!(
                    command.number() as usize == told.durable && told.durable <= told.rolls.len(),
                    "{command:?} of {name} was called durable out of turn"
                );
            }
            Event::Unanswered(command) => panic!("{command:?} of {name} got no answer"),
            Event::Disconnected(Disconnect::Refused(why)) if why.kind == RefusalKind::Left => {}
            Event::Disconnected(why) => assert!(
                !why.is_final() && (self.dials.excused.get() || self.corrections.is_none()),
                "{name} was disconnected: {why}"
            ),
            _ => {}
        }
    }

    fn check_prediction(&mut self, connection: &Connection) {
        let stats = connection.stats();
        if stats.inputs_applied > 0 && self.name != RIDER && !self.dials.restarted.get() {
            let before = *self.corrections.get_or_insert(stats.corrections);
            assert!(stats.corrections == before, "{} mispredicted", self.name);
        }
    }

    fn check_clock(&mut self, connection: &Connection, now: Instant) {
        let time = connection.time(now).filter(|_| self.dials.is_timed.get());
        let before = std::mem::replace(&mut self.time, time.map(|time| (now, time)));
        let (Some((then, before)), Some(time), Some(tick_hz)) =
            (before, time, connection.tick_hz())
        else {
            return;
        };
        let (name, most) = (
            self.name,
            2.0 * (now - then).as_secs_f64() * f64::from(tick_hz),
        );
        let (step, ahead) = (time - before, time - connection.frame().0 as f64);
        assert!(
            (-0.001..=most + 0.001).contains(&step) && ahead.abs() < MAX_CLOCK_ERROR,
            "the clock of {name} moved by {step} ticks, and is {ahead} past its frame"
        );
    }

    fn play(&mut self, connection: &mut Connection, now: Instant) {
        if *connection.state() != State::Embarked {
            return;
        }
        for _ in 0..connection.inputs_due(now) {
            let (Some(from), Some([_, max])) =
                (connection.predicted_position(), connection.bounds())
            else {
                return;
            };
            if self.goal.x == 0.0 || from.distance(self.goal) < STRIDE {
                self.goal = Position::new(self.rng.f64() * max.x, self.rng.f64() * max.y, 0.0);
            }
            let to = from.toward(self.goal, STRIDE);
            let input = sandbox::input(to.x - from.x, to.y - from.y);
            if connection.send_input(&input).is_err() {
                return;
            }
            let commands = !self.dials.calm.get() && self.rng.u32(..COMMAND_INPUTS) == 0;
            if let Some(number) = self.sent.checked_add(1).filter(|_| commands)
                && connection.send_command(&[self.login, number]).is_ok()
            {
                self.sent = number;
                self.dials.unsettled.update(|open| open + 1);
            }
        }
    }
}
