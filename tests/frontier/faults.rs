use std::fs;
use std::path::Path;

use quadmesh::Simulated;
use quadmesh::node::Step;
use quadmesh::testing::Simulation;

use crate::game::{self, Camp, Frontier, Pioneer, Settler};

#[test]
fn the_game_passes_a_slice_of_seeds() {
    game::simulation().run(0..6).unwrap();
}

#[test]
fn each_of_the_games_checks_can_fail_a_seed() {
    let camps = |world: &quadmesh::testing::Committed| match world.all::<Camp>().len() {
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
    let files = files.chain([folder.join("examples/frontier/main.rs")]);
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
