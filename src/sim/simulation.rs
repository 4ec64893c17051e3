//! A studio's own game under the simulator's faults.

use std::rc::Rc;
use std::time::Instant;

use super::script::Script;
use super::{Committed, Outcome, Peer, Stage, game, player, small_world, trial};
use crate::bots::{Behaviour, Route, Turn};
use crate::client::{self, Event};
use crate::daemon::Settings;
use crate::model::{Grid, Position};
use crate::node::{self, Step};
use crate::pool::Pool;
use crate::sandbox::Pattern;
use crate::world::World;

type NodeGame = Box<dyn FnMut(&mut Step<'_>) -> Result<(), node::Error>>;
type Check = Rc<dyn Fn(&Committed) -> Result<(), String>>;

const MAX_PLAYERS: usize = 64;
/// A trial lasts some seconds, in which a walker would cross few borders.
const HASTE: f64 = 4.0;

/// Plays a game on a whole mesh in one thread, on a seeded clock and network, while daemons,
/// gateways, nodes, clients, links and the store fail.
///
/// Each seed has 12 s of faults at 20 Hz, on two to five nodes. Then all is healed, the bots give
/// no more commands, and the world has 30 s to settle.
#[derive(Clone)]
pub struct Simulation {
    options: Rc<dyn Fn(&str) -> node::Options>,
    game: Rc<dyn Fn() -> NodeGame>,
    bot: Rc<dyn Fn(u64) -> Box<dyn Behaviour>>,
    side: f64,
    ghost_radius: f64,
    players: usize,
    audits: Vec<Check>,
    settled: Vec<Check>,
}

impl Simulation {
    /// `options` gives those of a node of that name. `game` gives the step of a node that has
    /// just started, which the simulator then commits. `bot` gives a player's, from a seed.
    pub fn new<G, B>(
        options: impl Fn(&str) -> node::Options + 'static,
        game: impl Fn() -> G + 'static,
        bot: impl Fn(u64) -> B + 'static,
    ) -> Self
    where
        G: FnMut(&mut Step<'_>) -> Result<(), node::Error> + 'static,
        B: Behaviour + 'static,
    {
        Self {
            options: Rc::new(options),
            game: Rc::new(move || Box::new(game())),
            bot: Rc::new(move |seed| Box::new(bot(seed))),
            side: 256.0,
            ghost_radius: 32.0,
            players: 4,
            audits: Vec::new(),
            settled: Vec::new(),
        }
    }

    /// A square from the origin to `side`. By default that is 256, with a ghost radius of 32: a
    /// small world has more handoffs.
    ///
    /// # Panics
    /// Unless the radius is at least 1 and at most the side, and the side fits the grid.
    #[must_use]
    pub fn world(mut self, side: f64, ghost_radius: f64) -> Self {
        let fits = Grid::new([0.0; 2], [side; 2], 256).is_some();
        assert!(
            fits && (1.0..=side).contains(&ghost_radius),
            "a world of side {side} with a ghost radius of {ghost_radius}"
        );
        (self.side, self.ghost_radius) = (side, ghost_radius);
        self
    }

    /// How many play, as `bot-0`, `bot-1` and so on; by default 4.
    ///
    /// # Panics
    /// Unless it is from 1 to 64.
    #[must_use]
    pub fn players(mut self, players: usize) -> Self {
        assert!((1..=MAX_PLAYERS).contains(&players), "{players} players");
        self.players = players;
        self
    }

    /// Adds a check that must hold in every frame.
    #[must_use]
    pub fn audit(mut self, check: impl Fn(&Committed) -> Result<(), String> + 'static) -> Self {
        self.audits.push(Rc::new(check));
        self
    }

    /// Adds a check that must come to hold once the faults are over.
    #[must_use]
    pub fn settled(mut self, check: impl Fn(&Committed) -> Result<(), String> + 'static) -> Self {
        self.settled.push(Rc::new(check));
        self
    }

    /// Panics at the first thing that is wrong. `epoch` is any instant.
    pub(crate) fn play(&self, epoch: Instant, seed: u64) -> Outcome {
        trial::play_script(Rc::new(self.clone()), epoch, seed, Pool::default())
    }
}

fn first_fault(checks: &[Check], world: &World) -> Option<String> {
    let committed = (!checks.is_empty()).then(|| Committed(world.dump(None)))?;
    checks.iter().find_map(|check| check(&committed).err())
}

impl Script for Simulation {
    fn settings(&self, rng: &mut fastrand::Rng) -> Settings {
        let margin = self.ghost_radius * rng.f64() / 4.0;
        small_world(self.side, self.ghost_radius, margin)
    }

    fn players(&self) -> usize {
        self.players
    }

    fn start_node(
        &self,
        stage: &mut Stage,
        name: &str,
        _: &mut fastrand::Rng,
    ) -> (Peer, Rc<game::Dials>) {
        (
            stage.start_node(&(self.options)(name), (self.game)()),
            Rc::default(),
        )
    }

    fn log_in(
        &self,
        stage: &mut Stage,
        seat: usize,
        _: u8,
        seed: u64,
    ) -> (Peer, Rc<player::Dials>) {
        let patterns = [
            Pattern::Uniform,
            Pattern::Hotspots,
            Pattern::Border,
            Pattern::Flash,
        ];
        let bounds = [0.0, self.side].map(|edge| Position::new(edge, edge, 0.0));
        let route = Route::pattern(patterns[seed as usize % patterns.len()], seed, bounds);
        let (behaviour, dials) = ((self.bot)(seed), Rc::<player::Dials>::default());
        let minded = Minded {
            behaviour,
            dials: dials.clone(),
        };
        let client = stage.add_behaving(
            &format!("bot-{seat}"),
            Box::new(minded),
            route.faster(HASTE),
        );
        stage.client_mut(client).expect_no_failure();
        (client, dials)
    }

    fn audit(&self, world: &World) {
        if let Some(why) = first_fault(&self.audits, world) {
            // The fault is the game's, so no panic is printed that would point here.
            std::panic::resume_unwind(Box::new(why));
        }
    }

    fn unsettled(&self, stage: &Stage, clients: &[Peer]) -> Option<String> {
        let mut tallies = clients
            .iter()
            .filter_map(|client| stage.client(*client).tally());
        match tallies.any(|tally| tally.commands_answered < tally.commands_sent) {
            true => Some("a command has no answer".into()),
            false => first_fault(&self.settled, stage.world()),
        }
    }
}

/// A behaviour that rests when the trial tells it to.
struct Minded {
    behaviour: Box<dyn Behaviour>,
    dials: Rc<player::Dials>,
}

impl Behaviour for Minded {
    fn options(&self) -> client::Options {
        self.behaviour.options()
    }

    fn view_radius(&self) -> f64 {
        self.behaviour.view_radius()
    }

    fn may_flicker(&self) -> bool {
        self.behaviour.may_flicker()
    }

    fn token_data(&self, start: Position) -> Vec<u8> {
        self.behaviour.token_data(start)
    }

    fn input(&mut self, turn: &mut Turn<'_>, from: Position, to: Position) -> Vec<u8> {
        self.behaviour.input(turn, from, to)
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        if !self.dials.calm.get() {
            self.behaviour.tick(turn);
        }
    }

    fn event(&mut self, turn: &mut Turn<'_>, event: &Event) {
        self.behaviour.event(turn, event);
    }
}
