use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use quadmesh::node::Step;
use quadmesh::testing::{Audited, Committed, Simulation};
use quadmesh::{Simulated, SpaceId};

use crate::game::{self, Banner, Camp, Deer, Frontier, Pioneer, Settler};

#[test]
fn the_game_passes_a_slice_of_seeds_in_which_its_bots_do_all_that_it_has() {
    let happened = Rc::new(RefCell::new(BTreeSet::new()));
    let noted = happened.clone();
    let simulation = game::simulation().audit(move |world| {
        noted.borrow_mut().extend(happenings(world));
        Ok(())
    });
    simulation.run(0..12).unwrap();
    let all = [
        "banner",
        "camp",
        "dungeon",
        "hit",
        "respawn",
        "ride",
        "spectator",
        "trade",
    ];
    assert_eq!(happened.take(), all.into());
}

fn happenings(world: &Committed) -> impl Iterator<Item = &'static str> {
    let settlers = world.all::<Settler>();
    let any = |holds: fn(&Audited<Settler>) -> bool| settlers.iter().any(holds);
    let signs = [
        ("banner", !world.all::<Banner>().is_empty()),
        ("camp", any(|it| it.fields.camps > 0)),
        (
            "dungeon",
            any(|it| it.place.space() != Some(SpaceId::WORLD)),
        ),
        (
            "hit",
            world.all::<Deer>().iter().any(|it| it.fields.wounds > 0),
        ),
        (
            "respawn",
            any(|it| {
                it.fields.is_founder
                    && it.player.is_some()
                    && !it.fields.bag.concat().contains(&it.id.to_string())
            }),
        ),
        ("ride", any(|it| it.parent.is_some())),
        ("spectator", any(|it| it.fields.is_empty)),
        (
            "trade",
            any(|it| {
                it.fields
                    .bag
                    .last()
                    .is_some_and(|item| item.starts_with("axe"))
            }),
        ),
    ];
    signs
        .into_iter()
        .filter_map(|(what, holds)| holds.then_some(what))
}

#[test]
fn each_of_the_games_checks_can_fail_a_seed() {
    let camps = |world: &Committed| match world.all::<Camp>().len() {
        0 => Ok(()),
        _ => Err("a camp stands".to_owned()),
    };
    for simulation in [
        game::simulation().audit(camps),
        game::simulation().settled(camps),
    ] {
        let failure = simulation.run(0..6).unwrap_err();
        assert!(failure.to_string().contains("a camp stands"), "{failure}");
    }
}

#[test]
fn a_game_that_doubles_items_only_after_a_restart_of_the_daemon_is_caught() {
    let generous = || {
        let mut game = Frontier::new(0);
        move |step: &mut Step<'_>| {
            let settlers = step
                .entities()
                .filter(|it| it.is::<Settler>() && !it.is_ghost());
            let lucky = settlers.map(|it| it.id()).min().filter(|_| step.term() > 1);
            if let Some(id) = lucky {
                let mut settler = step.entity_mut(id)?;
                let bag = settler.get(Settler::bag).unwrap_or_default();
                settler.set(Settler::bag, [&bag[..], &bag].concat())?;
            }
            game.step(step)
        }
    };
    let simulation = Simulation::new(game::options, generous, Pioneer::new).audit(game::audit);
    assert_eq!(
        simulation.run(0..20).unwrap_err().why,
        "an item was lost or made"
    );
}

#[test]
fn the_code_of_the_recipes_is_that_of_the_game() {
    let bare = |code: &str| code.replace(|c: char| c.is_whitespace() || c == ',', "");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(folder.join("examples/frontier/game")).unwrap();
    let files = files.map(|entry| entry.unwrap().path());
    let files =
        files.chain(["examples/frontier/main.rs", "examples/farm.rs"].map(|it| folder.join(it)));
    let source: String = files
        .map(|file| bare(&fs::read_to_string(file).unwrap()))
        .collect();
    let guide = fs::read_to_string(folder.join("docs/recipes.md")).unwrap();
    let blocks = guide.split("```rust").skip(1);
    let blocks: Vec<_> = blocks.filter_map(|rest| rest.split("```").next()).collect();
    assert!(blocks.len() > 10);
    for block in blocks {
        assert!(source.contains(&bare(block)), "the game has no {block}");
    }
}
