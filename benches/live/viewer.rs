//! The sample game's bot, which at the end compares its view with the daemon's world.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use quadmesh::Position;
use quadmesh::bots::{Behaviour, SampleBehaviour, Turn};
use quadmesh::client::{Event, Options};

use crate::harness::World;

pub const VIEW_RADIUS: f64 = 145.0;

/// An entity's ID, and its position on the plane.
type Placed = (u64, [f64; 2]);

/// What the benchmark and its bots tell each other.
#[derive(Default)]
pub struct Board {
    /// No more commands, as the nodes are about to go.
    pub is_ending: AtomicBool,
    pub complete_views: AtomicU32,
    pub checked: AtomicU32,
    pub verified: AtomicU32,
    /// Those whose check also failed when it was given a wrong view.
    pub faults_found: AtomicU32,
    world: OnceLock<Vec<Placed>>,
}

impl Board {
    /// Has each bot check its view against a world that no longer moves.
    pub fn show(&self, world: &World) {
        let placed = world.entities.iter().filter_map(|entity| {
            let [x, y, _] = entity.position?;
            Some((entity.id.parse().unwrap(), [x, y]))
        });
        let mut placed: Vec<Placed> = placed.collect();
        placed.sort_by_key(|entity| entity.0);
        self.world.set(placed).unwrap();
    }
}

pub struct Viewer {
    game: SampleBehaviour,
    board: Arc<Board>,
    has_checked: bool,
}

impl Viewer {
    pub fn new(index: usize, board: Arc<Board>) -> Self {
        Self {
            game: SampleBehaviour::new(VIEW_RADIUS, "", index as u64),
            board,
            has_checked: false,
        }
    }

    fn check(&self, turn: &Turn<'_>, world: &[Placed]) {
        let seen = turn.connection.entities();
        let seen = seen.map(|entity| (entity.id().0, [entity.position().x, entity.position().y]));
        let mut view: Vec<Placed> = seen.collect();
        let (_, eye) = view[0];
        view.sort_by_key(|entity| entity.0);
        let in_focus =
            |(_, at): &&Placed| (0..2).all(|axis| (at[axis] - eye[axis]).abs() <= VIEW_RADIUS);
        let expected: Vec<Placed> = world.iter().filter(in_focus).copied().collect();
        let count =
            |counter: &AtomicU32, holds: bool| counter.fetch_add(holds.into(), Ordering::SeqCst);
        count(&self.board.verified, view == expected);
        view[0].1[0] += 1.0 / 256.0;
        count(&self.board.faults_found, view != expected);
        count(&self.board.checked, true);
    }
}

impl Behaviour for Viewer {
    fn options(&self) -> Options {
        self.game.options()
    }

    fn view_radius(&self) -> f64 {
        VIEW_RADIUS
    }

    fn token_data(&self, start: Position) -> Vec<u8> {
        self.game.token_data(start)
    }

    fn input(&mut self, turn: &mut Turn<'_>, from: Position, to: Position) -> Vec<u8> {
        self.game.input(turn, from, to)
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        if !self.board.is_ending.load(Ordering::Relaxed) {
            self.game.tick(turn);
        } else if let Some(world) = self.board.world.get().filter(|_| !self.has_checked) {
            self.check(turn, world);
            self.has_checked = true;
        }
    }

    fn event(&mut self, _: &mut Turn<'_>, event: &Event) {
        if *event == Event::ViewComplete {
            self.board.complete_views.fetch_add(1, Ordering::SeqCst);
        }
    }
}
