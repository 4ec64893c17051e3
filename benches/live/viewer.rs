//! The sample game's bot, which at the end compares its view with the daemon's world.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use quadmesh::Position;
use quadmesh::bots::{Behaviour, SampleBehaviour, Turn};
use quadmesh::client::{Event, Options};

use crate::harness::World;

pub const VIEW_RADIUS: f64 = 145.0;

/// An entity that is in view may stay so this far, so that the edge does not flicker.
const EDGE: f64 = VIEW_RADIUS * 17.0 / 16.0;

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
    /// From west to east.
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
        placed.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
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
        let world = &around(world, eye);
        let count =
            |counter: &AtomicU32, holds: bool| counter.fetch_add(holds.into(), Ordering::SeqCst);
        count(&self.board.verified, is_right(&view, eye, world));
        let gapped: Vec<_> = view.iter().filter(|seen| seen.1 != eye).copied().collect();
        view[0].1[0] += 1.0 / 256.0;
        let is_gap_found = !is_right(&gapped, eye, world);
        count(
            &self.board.faults_found,
            is_gap_found && !is_right(&view, eye, world),
        );
        count(&self.board.checked, true);
    }
}

/// The part of the board's world that a view from `eye` may hold, in order of ID.
fn around(world: &[Placed], [x, y]: [f64; 2]) -> Vec<Placed> {
    let from = world.partition_point(|(_, at)| at[0] < x - EDGE);
    let strip = world[from..].iter().take_while(|(_, at)| at[0] <= x + EDGE);
    let mut near = Vec::from_iter(strip.filter(|(_, at)| (at[1] - y).abs() <= EDGE).copied());
    near.sort_by_key(|entity| entity.0);
    near
}

/// Whether a view has all that is in focus and nothing past the edge, each exactly in its place.
/// Both lists are in order of ID.
fn is_right(view: &[Placed], eye: [f64; 2], world: &[Placed]) -> bool {
    let has = |list: &[Placed], entity: &Placed| {
        let found = list.binary_search_by_key(&entity.0, |other| other.0);
        found.is_ok_and(|index| list[index] == *entity)
    };
    let reach = |(_, at): &Placed| (at[0] - eye[0]).abs().max((at[1] - eye[1]).abs());
    let mut in_focus = world.iter().filter(|entity| reach(entity) <= VIEW_RADIUS);
    in_focus.all(|entity| has(view, entity))
        && (view.iter()).all(|seen| reach(seen) <= EDGE && has(world, seen))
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
