//! The load generator with a game's own bot, against a real daemon.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use quadmesh::Position;
use quadmesh::client::{Event, Options};
use quadmesh::sandbox::{self, Order};
use quadmesh::testing::{Behaviour, Load, Pattern, Swarm, Tally, Turn};

use crate::harness::{Faults, Mesh, Relay};

const BOTS: u32 = 4;

/// Walks east whatever its route says, greets once, and is done when that is answered.
struct Eastward {
    start: Option<Position>,
    has_greeted: bool,
    complaint: Option<&'static str>,
    done: Rc<Cell<u32>>,
    stop: Rc<AtomicBool>,
}

impl Behaviour for Eastward {
    fn options(&self) -> Options {
        sandbox::client_options()
    }

    fn view_radius(&self) -> f64 {
        50.0
    }

    fn token_data(&self, _: Position) -> Vec<u8> {
        sandbox::start_data(Position::new(100.0, 100.0, 0.0))
    }

    fn input(&mut self, _: &mut Turn<'_>, from: Position, _: Position) -> Vec<u8> {
        self.start.get_or_insert(from);
        sandbox::input(1.0, 0.0)
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        let at = turn.connection.avatar().map(|avatar| avatar.position());
        let has_walked = at.zip(self.start).is_some_and(|(at, start)| at.x > start.x);
        if has_walked && !std::mem::replace(&mut self.has_greeted, true) {
            turn.command(&Order::Greet.encode()).unwrap();
        }
    }

    fn event(&mut self, turn: &mut Turn<'_>, event: &Event) {
        if matches!(event, Event::Answer { .. }) {
            if let Some(complaint) = self.complaint {
                turn.fail(complaint);
            }
            self.done.update(|done| done + 1);
            self.stop.store(self.done.get() == BOTS, Ordering::Relaxed);
        }
    }
}

fn play(swarm: &Swarm, complaint: Option<&'static str>) -> Tally {
    let world = [0.0, 8192.0].map(|edge| Position::new(edge, edge, 0.0));
    let load = Load::pattern(Pattern::Uniform, BOTS, world).seconds(60.0);
    let (done, stop) = (Rc::new(Cell::new(0)), Rc::new(AtomicBool::new(false)));
    let bot = |_| Eastward {
        start: None,
        has_greeted: false,
        complaint,
        done: done.clone(),
        stop: stop.clone(),
    };
    swarm.run_until(&load, bot, &stop, |_| {})
}

#[test]
fn a_games_own_bots_spread_over_two_doors_and_their_own_check_can_fail_the_run() {
    let mesh = Mesh::new(crate::harness::PATIENT);
    let _processes = (mesh.start_daemon(), mesh.start_node("a"));
    let doors = [1, 2].map(|seed| Relay::start(mesh.clients_address, Faults::default(), seed));
    let addresses = doors.each_ref().map(|door| door.address());
    let swarm = Swarm::new(&addresses[..], &mesh.secret()).unwrap();

    let tally = play(&swarm, None);
    assert_eq!(tally.verdict(), Ok(()));
    assert_eq!((tally.connected, tally.commands_answered), (4, 4));
    assert_eq!(tally.to_json()["commands_sent"], 4);
    assert!(doors.iter().all(|door| door.counts().peers == 2));

    let tally = play(&swarm, Some("the answer is wrong"));
    assert_eq!(tally.verdict(), Err("the answer is wrong".into()));
}
