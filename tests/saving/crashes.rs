//! A crash goes back to the last save, whole.

use std::collections::HashSet;

use quadmesh::node::{CommitId, Durability, Event, Options, Step};
use quadmesh::sandbox::{self, Wanderer};
use quadmesh::{EntityId, client};

use crate::game::{Hero, START, Village};
use crate::harness::{Mesh, World, take_turn, wait_for};
use crate::hosted::{Game, Hosted};
use crate::{JOURNAL_OFF, TOWN, start_town, wait_for_more};

const BOTS: u64 = 8;

#[derive(Default)]
struct Sample;

impl Game for Sample {
    fn options(name: &str) -> Options {
        sandbox::node_options(name)
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) {
        sandbox::handle(step, event).unwrap();
    }

    fn finish(&mut self, step: &mut Step<'_>) {
        sandbox::step_entities(step).unwrap();
    }
}

fn spawn_wanderer(node: &Hosted<Sample>) -> (EntityId, CommitId) {
    node.commit(|_, step| {
        let wanderer = Wanderer {
            gold: 100,
            born: step.tick().0,
            steps: 0,
            pattern: 0,
        };
        step.spawn(&wanderer, START).unwrap()
    })
}

fn has(world: &World, id: EntityId) -> bool {
    let id = id.to_string();
    world.entities.iter().any(|entity| entity.id == id)
}

#[test]
pub fn after_each_of_many_kills_under_load_the_audits_hold_and_nothing_durable_is_lost() {
    let _turn = take_turn();
    let mesh = Mesh::new(TOWN);
    // With the journal, hardly a commit would be lost.
    mesh.configure(JOURNAL_OFF);
    mesh.configure("store.checkpoint_interval = '200ms'");
    let [mut daemon, mut node] = start_town(&mesh, 1500);
    let own = Hosted::<Sample>::start(&mesh, "b");
    let clients = BOTS.to_string();
    let mut bots = mesh.spawn(&["bots", "--clients", &clients, "--seconds", "inf", "--json"]);
    wait_for("the avatars", || mesh.count("entities") == 1500 + BOTS);
    let auditor = mesh.start_auditor();
    let (mut ids, mut fates) = (HashSet::new(), Vec::new());
    // On PostgreSQL each waits for the lease to lapse.
    let kills = if mesh.database.is_some() { 4 } else { 20 };
    for round in 0..kills {
        // Each round is cut off at another point between two checkpoints.
        let spawns: Vec<_> = (0..2 + round * 20 / kills % 7)
            .map(|_| spawn_wanderer(&own))
            .collect();
        assert!(
            spawns.iter().all(|(id, _)| ids.insert(*id)),
            "an ID was reused"
        );
        let told: Vec<_> = spawns.iter().map(|spawn| own.durability(spawn.1)).collect();
        let (durable_tick, term) = (mesh.count("durable_tick"), mesh.count("term"));
        daemon.kill();

        daemon = mesh.start_daemon();
        let world = mesh.world();
        world.audit().unwrap();
        assert!(world.tick >= durable_tick && world.term > term);
        assert!(world.of_class("wanderer").count() >= 1500);
        for ((id, commit), told) in spawns.into_iter().zip(told) {
            let fate = match has(&world, id) {
                true => Durability::Durable,
                false => Durability::Lost,
            };
            assert_eq!(own.fate(commit), fate, "round {round}, entity {id}");
            assert!([Durability::Pending, fate].contains(&told));
            fates.push(fate);
        }
        wait_for("the nodes and bots to come back", || {
            mesh.count("nodes") == 2 && mesh.count("clients") == BOTS
        });
    }
    assert!(fates.contains(&Durability::Durable) && fates.contains(&Durability::Lost));
    wait_for_more(&mesh, "tick", 10);
    auditor.stop();
    assert!(node.is_running());
    assert_eq!(mesh.world().of_class("player").count() as u64, BOTS);
    let tally = bots.stop().expect_success().json();
    assert!(
        tally["reconnects"].as_u64() >= Some(kills / 2 * BOTS),
        "{tally}"
    );
}

#[test]
pub fn a_command_that_a_crash_undid_runs_again_and_one_that_was_saved_does_not() {
    let mesh = Mesh::new(JOURNAL_OFF);
    let mut daemon = mesh.start_daemon();
    let _node = Hosted::<Village>::start(&mesh, "village");
    let mut ada = Village::log_in(&mesh, "ada");
    let (sword, _) = ada.ask("take sword");
    // A login saves at once.
    Village::log_in(&mesh, "bob").embark();
    ada.wait_for_event("the sword to be durable", |event| {
        (event == client::Event::Durable(sword)).then_some(())
    });
    ada.ask("take shield").1.unwrap();
    assert!(mesh.count("durable_tick") < mesh.count("tick"));
    daemon.kill();

    let _daemon = mesh.start_daemon();
    ada.ask("take helm").1.unwrap();
    let hero = ada.wait("the helm", |world| {
        let hero = world.avatar()?.read::<Hero>()?;
        (hero.bag.last()?.name == "helm").then_some(hero)
    });
    let names: Vec<_> = hero.bag.iter().map(|item| &*item.name).collect();
    assert_eq!((hero.health, names), (97, vec!["sword", "shield", "helm"]));
}
