//! What must hold of the world in every frame, whatever goes wrong.

use std::collections::BTreeSet;

use quadmesh::SpaceId;
use quadmesh::testing::{Committed, Simulation};

use super::lives::{FIRST_ITEMS, FIRST_WOOD};
use super::{Arrow, Camp, Deer, Frontier, Pioneer, Settler, Warden, options};

pub fn simulation() -> Simulation {
    let game = || {
        let mut game = Frontier::new(4);
        move |step: &mut quadmesh::node::Step<'_>| game.step(step)
    };
    let simulation = Simulation::new(options, game, Pioneer::new);
    simulation
        .world(256.0, 32.0)
        .players(4)
        .audit(audit)
        .settled(settled)
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| fault.into())
}

fn are_distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}

pub fn audit(world: &Committed) -> Result<(), String> {
    let settlers = world.all::<Settler>();
    let sum = |part: fn(&Settler) -> u32| settlers.iter().map(|it| part(&it.fields)).sum::<u32>();
    let founders = sum(|settler| settler.is_founder.into());
    let items = sum(|settler| settler.bag.len() as u32);
    require(
        items == founders * FIRST_ITEMS.len() as u32,
        "an item was lost or made",
    )?;
    let items = settlers.iter().flat_map(|settler| &settler.fields.bag);
    require(are_distinct(items), "an item is in two bags")?;
    let players = settlers
        .iter()
        .filter_map(|settler| settler.player.as_ref());
    require(are_distinct(players), "a player has two avatars")?;

    let (built, pledged) = (sum(|it| it.camps), sum(|it| it.pledged));
    let wood = sum(|it| it.wood) + pledged + built;
    require(wood == founders * FIRST_WOOD, "wood was lost or made")?;
    let camps = world.all::<Camp>();
    let paid = built..=built + pledged;
    require(
        paid.contains(&(camps.len() as u32)),
        "a camp was not paid for once",
    )?;
    require(
        are_distinct(camps.iter().map(|camp| &camp.key)),
        "a square has two camps",
    )?;

    let deer = world.all::<Deer>();
    let arrows = deer.iter().flat_map(|deer| &deer.fields.last_arrows);
    require(are_distinct(arrows), "an arrow struck twice")?;
    let wardens = world.all::<Warden>();
    let lairs = wardens.iter().map(|warden| warden.place.space());
    require(
        are_distinct(lairs.chain([Some(SpaceId::WORLD)])),
        "a warden has left its crypt",
    )
}

fn settled(world: &Committed) -> Result<(), String> {
    let settlers = world.all::<Settler>();
    let is_waiting = settlers.iter().any(|settler| settler.fields.pledged > 0);
    require(!is_waiting, "a settler waits to hear of a camp")?;
    require(world.all::<Arrow>().is_empty(), "an arrow is still flying")
}
