//! What a trial plays: the simulator's own game, or a studio's.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::game::{self, Game, Poison, RIDER};
use super::promises::Promises;
use super::{Peer, Stage, player, small_world};
use crate::client::State;
use crate::daemon::Settings;
use crate::handoff::rule;
use crate::world::World;

pub(super) trait Script {
    /// The trial varies all but the rules.
    fn settings(&self, rng: &mut fastrand::Rng) -> Settings;

    fn players(&self) -> usize;

    fn start_node(
        &self,
        stage: &mut Stage,
        name: &str,
        rng: &mut fastrand::Rng,
    ) -> (Peer, Rc<game::Dials>);

    /// Has nodes start with the game's second build from now on. Returns false if there is none.
    fn release_update(&self) -> bool {
        false
    }

    /// `None` if the game cannot be made to fail.
    fn poison(&self) -> Option<Rc<Poison>> {
        None
    }

    /// `login` rises with each login of any player.
    fn log_in(
        &self,
        stage: &mut Stage,
        seat: usize,
        login: u8,
        seed: u64,
    ) -> (Peer, Rc<player::Dials>);

    /// Panics unless the frame is sound.
    fn audit(&self, world: &World);

    /// What is still to happen in a mesh that has healed.
    fn unsettled(&self, stage: &Stage, clients: &[Peer]) -> Option<String>;
}

#[derive(Default)]
pub(super) struct OwnGame {
    is_updated: Cell<bool>,
    poison: Rc<Poison>,
    promises: Rc<RefCell<Promises>>,
}

const PLAYERS: [&str; 3] = [RIDER, "ann", "bob"];

impl Script for OwnGame {
    fn settings(&self, rng: &mut fastrand::Rng) -> Settings {
        small_world(128.0, 24.0, rng.u8(..6).into())
    }

    fn players(&self) -> usize {
        PLAYERS.len()
    }

    fn start_node(
        &self,
        stage: &mut Stage,
        name: &str,
        rng: &mut fastrand::Rng,
    ) -> (Peer, Rc<game::Dials>) {
        let mut game = Game::new(rng.u64(..), self.is_updated.get(), self.poison.clone());
        let dials = game.dials.clone();
        let options = game::node_options(name, dials.is_new).capacity(rng.u8(1..=2).into());
        (
            stage.start_node(&options, move |step| game.step(step)),
            dials,
        )
    }

    fn log_in(
        &self,
        stage: &mut Stage,
        seat: usize,
        login: u8,
        seed: u64,
    ) -> (Peer, Rc<player::Dials>) {
        player::log_in(stage, (PLAYERS[seat], login), seed, self.promises.clone())
    }

    fn release_update(&self) -> bool {
        self.is_updated.set(true);
        true
    }

    fn poison(&self) -> Option<Rc<Poison>> {
        Some(self.poison.clone())
    }

    fn audit(&self, world: &World) {
        self.poison.audit(world);
        game::audit(world, &self.promises.borrow());
    }

    /// This game comes to rest, so more is asked of it than of any game.
    fn unsettled(&self, stage: &Stage, clients: &[Peer]) -> Option<String> {
        let (world, cut) = (stage.world(), stage.world().dump(None));
        let roots = cut
            .entities
            .iter()
            .filter(|it| it.parent.is_none() && !it.sleeping);
        let mut strays = roots.filter_map(|entity| {
            let (spot, margin) = (entity.spot?, world.rules().handoff_margin);
            rule::destination(
                world.regions.tree(spot.space)?,
                spot.point,
                entity.owner,
                margin,
            )
        });
        let is_moving = |client: &Peer| {
            let connection = stage.connection(*client);
            *connection.state() == State::Embarked && connection.stats().inputs_applied > 0
        };
        let faults = [
            (
                cut.entities.iter().any(|it| it.parked),
                "an entity is parked",
            ),
            (
                !stage.daemon().handoffs().ledger().is_empty(),
                "a handoff is under way",
            ),
            (strays.next().is_some(), "an entity is on the wrong node"),
            (!clients.iter().all(is_moving), "a player is not moving"),
        ];
        let fault = faults.into_iter().find(|fault| fault.0);
        let fault = fault
            .map(|fault| fault.1)
            .or_else(|| game::unsettled(world));
        fault.map(String::from)
    }
}
