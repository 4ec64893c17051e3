//! The sample game's bot, which at the end compares its view with the daemon's world.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use quadmesh::bots::{Behaviour, SampleBehaviour, Turn};
use quadmesh::client::{Event, Options};
use quadmesh::sandbox::Soldier;
use quadmesh::{Class, Position};
use serde_json::json;

use crate::harness::World;

pub const VIEW_RADIUS: f64 = 145.0;

/// An entity that is in view may stay so this far, so that the edge does not flicker.
const EDGE: f64 = VIEW_RADIUS * 17.0 / 16.0;

/// An entity, with all that any player may see of it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Seen {
    id: u64,
    at: [f64; 3],
    /// A soldier's heading, velocity and health.
    fields: Option<([f32; 4], [f32; 3], u8)>,
    /// Whether it has items, which no viewer may know.
    shows_items: bool,
}

/// Each makes a view wrong, by a change to one entity. The first two suit any entity.
const FAULTS: [fn(&mut Seen); 6] = [
    |seen| seen.at[0] += 1.0 / 256.0,
    |seen| seen.at[2] += 1.0 / 256.0,
    |seen| {
        seen.fields
            .iter_mut()
            .for_each(|it| it.0[2] += 1.0 / 4096.0)
    },
    |seen| seen.fields.iter_mut().for_each(|it| it.1[0] += 1.0 / 256.0),
    |seen| seen.fields.iter_mut().for_each(|it| it.2 ^= 1),
    |seen| seen.shows_items = true,
];

/// What the benchmark and its bots tell each other.
#[derive(Default)]
pub struct Board {
    /// No more commands, as the nodes are about to go.
    pub is_ending: AtomicBool,
    pub complete_views: AtomicU32,
    pub notices: AtomicU32,
    pub checked: AtomicU32,
    pub verified: AtomicU32,
    /// Those whose check also failed when it was given a wrong view.
    pub faults_found: AtomicU32,
    /// From west to east.
    world: OnceLock<Vec<Seen>>,
}

impl Board {
    /// Has each bot check its view against a world that no longer moves.
    pub fn show(&self, world: &World) {
        let placed = world.entities.iter().filter_map(|entity| {
            let fields = ["heading", "velocity", "health"].map(|name| entity.fields.get(name));
            let read = || serde_json::from_value(json!(fields)).unwrap();
            Some(Seen {
                id: entity.id.parse().unwrap(),
                at: entity.position?,
                fields: (entity.class == Soldier::NAME).then(read),
                shows_items: false,
            })
        });
        let mut placed: Vec<Seen> = placed.collect();
        placed.sort_by(|a, b| a.at[0].total_cmp(&b.at[0]));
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

    fn check(&self, turn: &Turn<'_>, world: &[Seen]) {
        let seen = turn.connection.entities().map(|entity| {
            let (Position { x, y, z }, soldier) = (entity.position(), entity.read::<Soldier>());
            Seen {
                id: entity.id().0,
                at: [x, y, z],
                shows_items: soldier.as_ref().is_some_and(|it| !it.items.is_empty()),
                fields: soldier.map(|it| (it.heading.0, it.velocity.0, it.health)),
            }
        });
        let mut view: Vec<Seen> = seen.collect();
        let eye = view[0].at;
        view.sort_by_key(|entity| entity.id);
        let world = &around(world, eye);
        let count =
            |counter: &AtomicU32, holds: bool| counter.fetch_add(holds.into(), Ordering::SeqCst);
        count(&self.board.verified, is_right(&view, eye, world));

        let gapped: Vec<_> = view.iter().filter(|seen| seen.at != eye).copied().collect();
        let (victim, faults) = match view.iter().position(|seen| seen.fields.is_some()) {
            Some(soldier) => (soldier, &FAULTS[..]),
            None => (0, &FAULTS[..2]),
        };
        let faulty = faults.iter().map(|plant| {
            let mut view = view.clone();
            plant(&mut view[victim]);
            view
        });
        let are_found = faulty
            .chain([gapped])
            .all(|view| !is_right(&view, eye, world));
        count(&self.board.faults_found, are_found);
        count(&self.board.checked, true);
    }
}

/// The part of the board's world that a view from `eye` may hold, in order of ID.
fn around(world: &[Seen], [x, y, _]: [f64; 3]) -> Vec<Seen> {
    let from = world.partition_point(|it| it.at[0] < x - EDGE);
    let strip = world[from..].iter().take_while(|it| it.at[0] <= x + EDGE);
    let mut near = Vec::from_iter(strip.filter(|it| (it.at[1] - y).abs() <= EDGE).copied());
    near.sort_by_key(|entity| entity.id);
    near
}

/// Whether a view has all that is in focus and nothing past the edge, each exactly as it is.
/// Both lists are in order of ID.
fn is_right(view: &[Seen], eye: [f64; 3], world: &[Seen]) -> bool {
    let has = |list: &[Seen], entity: &Seen| {
        let found = list.binary_search_by_key(&entity.id, |other| other.id);
        found.is_ok_and(|index| list[index] == *entity)
    };
    let reach = |Seen { at, .. }: &Seen| (at[0] - eye[0]).abs().max((at[1] - eye[1]).abs());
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
        let counter = match event {
            Event::ViewComplete => &self.board.complete_views,
            Event::Notice { .. } => &self.board.notices,
            _ => return,
        };
        counter.fetch_add(1, Ordering::SeqCst);
    }
}
