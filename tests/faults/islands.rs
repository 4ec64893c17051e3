//! Entities that the game keeps together, and what a node knows of its ghosts.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use quadmesh::handoff::IslandCounts;
use quadmesh::model::limits::MAX_ISLAND;
use quadmesh::node::{Drain, Event, Options};
use quadmesh::sim::{Peer, Stage};
use quadmesh::{EntityId, Position, Simulated};

use crate::scene::*;

quadmesh::class! { struct Link as "link" { speed: f64 => Owner } }

/// Each node names every set of which it owns a member, as a physics engine would.
struct Yard {
    stage: Stage,
    sets: Rc<RefCell<Vec<Vec<EntityId>>>>,
    nodes: [Peer; 2],
}

impl Yard {
    fn new() -> Self {
        Self::with(settings(), [half("a", 0.0), half("b", BORDER)])
    }

    fn with(settings: quadmesh::daemon::Settings, options: [Options; 2]) -> Self {
        let mut stage = Stage::new(Instant::now(), 1, settings);
        stage.referee = None;
        let sets = Rc::<RefCell<Vec<Vec<EntityId>>>>::default();
        let nodes = options.map(|options| {
            let sets = sets.clone();
            stage.start_node(&options.class::<Link>(), move |step| {
                while step.next_event().is_some() {}
                while let Some(mut link) = step.next_due() {
                    let mut at = link.position();
                    at.x += link.get(Link::speed).unwrap_or(0.0) * link.due().len() as f64;
                    link.set_position(at)?;
                }
                for set in sets.borrow().iter() {
                    if (set.iter()).any(|id| step.entity(*id).is_some_and(|it| !it.is_ghost())) {
                        step.keep_together(set)?;
                    }
                }
                Ok(())
            })
        });
        stage.run_for(2 * SECOND);
        Self { stage, sets, nodes }
    }

    /// Returns once they are with the nodes of their cells.
    fn spawn(&mut self, count: usize, [from, to]: [f64; 2], speed: f64) -> Vec<EntityId> {
        let ids = self.stage.in_step(self.nodes[0], move |step| {
            let spawn = |n| {
                let x = from + (to - from) * n as f64 / count as f64;
                let at = Position::new(x, 60.0 + (n % 8) as f64, 0.0);
                step.spawn(&Link { speed }, at).unwrap()
            };
            Vec::from_iter((0..count).map(spawn))
        });
        self.stage.run_for(SECOND);
        ids
    }

    /// Names only neighbours, so that no node knows the whole.
    fn chain(&mut self, ids: &[EntityId]) {
        self.sets.borrow_mut().extend(ids.windows(2).map(Vec::from));
    }

    fn owners(&self, ids: &[EntityId]) -> Vec<Option<Peer>> {
        let mut owners = Vec::from_iter(ids.iter().map(|id| self.stage.owner(*id)));
        owners.sort();
        owners.dedup();
        owners
    }

    /// Checks in every frame that one node has all of them, or none has any. Returns how often
    /// they changed owner.
    #[track_caller]
    fn expect_whole_for(&mut self, ids: &[EntityId], ticks: u64) -> usize {
        let mut hosts = Vec::new();
        for _ in 0..ticks {
            let owners = self.owners(ids);
            assert_eq!(owners.len(), 1, "the island is on {owners:?}");
            hosts.extend(owners[0]);
            self.stage.run_ticks(1);
        }
        hosts.dedup();
        hosts.len() - 1
    }
}

#[test]
fn a_chain_that_both_nodes_name_comes_together_stays_so_and_is_let_go() {
    let mut yard = Yard::new();
    let ids = yard.spawn(1024, [BORDER - 20.0, BORDER + 30.0], 0.0);
    assert_eq!(yard.owners(&ids).len(), 2);
    yard.chain(&ids);
    yard.stage.run_ticks(4);
    assert_eq!(yard.owners(&ids), [Some(yard.nodes[1])]);
    assert_eq!(yard.expect_whole_for(&ids, 60), 0);
    assert_eq!(
        yard.stage.daemon().report().islands,
        IslandCounts {
            kept_together: 1,
            too_large: 0
        }
    );

    yard.sets.borrow_mut().clear();
    yard.stage.run_ticks(25);
    assert_eq!(yard.stage.owner(ids[0]), Some(yard.nodes[0]));
    yard.stage.run_for(SECOND);
    assert_eq!(
        yard.stage.daemon().report().islands,
        IslandCounts {
            kept_together: 0,
            too_large: 0
        }
    );
}

#[test]
fn an_island_crosses_a_border_and_leaves_a_draining_node_whole_however_few_may_go_in_a_tick() {
    let mut settings = settings();
    settings.handoff.per_tick = 10;
    let mut yard = Yard::with(settings, [half("a", 0.0), half("b", BORDER)]);
    let ids = yard.spawn(300, [70.0, 100.0], 0.5);
    yard.chain(&ids);
    assert_eq!(yard.expect_whole_for(&ids, 110), 1);
    let [a, b] = yard.nodes;
    assert_eq!(yard.owners(&ids), [Some(b)]);
    yard.stage.node_mut(b).link.start_drain();
    assert_eq!(yard.expect_whole_for(&ids, 20), 1);
    yard.stage.await_drain(b, Drain::Done);
    assert_eq!(yard.owners(&ids), [Some(a)]);
}

#[test]
fn an_island_is_recovered_whole_long_after_its_node_fell_silent() {
    let mut settings = settings();
    settings.handoff.per_tick = 10;
    let mut yard = Yard::with(settings, [half("a", 0.0), half("b", BORDER)]);
    let ids = yard.spawn(100, [20.0, 50.0], 0.0);
    yard.chain(&ids);
    yard.stage.run_for(SECOND);
    yard.stage.crash(yard.nodes[0]);
    assert_eq!(yard.expect_whole_for(&ids, 100), 1);
}

#[test]
fn forced_handoffs_move_an_island_whole() {
    let mut settings = settings();
    settings.handoff.force_every = Some(10);
    let mut yard = Yard::with(settings, [half("a", 0.0), half("b", BORDER)]);
    let ids = yard.spawn(50, [20.0, 50.0], 0.0);
    yard.chain(&ids);
    yard.stage.run_for(SECOND);
    assert!(yard.expect_whole_for(&ids, 100) >= 5);
}

#[test]
fn an_island_goes_to_the_node_that_holds_one_of_its_members() {
    let mut yard = Yard::new();
    let ids = yard.spawn(50, [BORDER - 10.0, BORDER + 30.0], 0.0);
    let first = ids[0];
    (yard.stage).on_owner(first, move |step| step.hold(first, 60).unwrap());
    yard.chain(&ids);
    yard.stage.run_ticks(5);
    assert_eq!(yard.owners(&ids), [Some(yard.nodes[0])]);
    assert_eq!(yard.expect_whole_for(&ids, 80), 1);
}

#[test]
fn an_island_that_is_too_large_goes_by_its_cells_and_is_counted() {
    let mut yard = Yard::new();
    let ids = yard.spawn(MAX_ISLAND + 1, [BORDER - 30.0, BORDER + 30.0], 0.0);
    yard.sets.borrow_mut().push(ids.clone());
    yard.stage.run_for(2 * SECOND);
    assert_eq!(yard.owners(&ids).len(), 2);
    assert_eq!(
        yard.stage.daemon().report().islands,
        IslandCounts {
            kept_together: 0,
            too_large: 1
        }
    );
    yard.sets.borrow_mut()[0].pop();
    yard.stage.run_for(2 * SECOND);
    assert_eq!(yard.owners(&ids[..MAX_ISLAND]).len(), 1);
}

#[test]
fn a_member_that_only_a_dead_node_knew_does_not_hold_the_rest_back() {
    quadmesh::class! { struct Barrel as "barrel" { speed: f64 => Owner } }
    let mut yard = Yard::with(
        settings(),
        [half("a", 0.0).class::<Barrel>(), half("b", BORDER)],
    );
    let [a, b] = yard.nodes;
    let ids = yard.spawn(20, [20.0, 50.0], 0.0);
    let barrel = (yard.stage).in_step(a, |step| {
        step.spawn(&Barrel { speed: 0.0 }, at(20.0)).unwrap()
    });
    yard.sets.borrow_mut().push([&ids[..], &[barrel]].concat());
    yard.stage.run_for(SECOND);
    yard.stage.crash(a);
    assert_eq!(yard.expect_whole_for(&ids, 100), 1);
    assert_eq!(
        (yard.owners(&ids), yard.stage.owner(barrel)),
        (vec![Some(b)], None)
    );
}

#[test]
fn a_commit_that_names_an_entity_in_two_sets_is_refused() {
    let mut yard = Yard::new();
    let (ids, node) = (yard.spawn(2, [20.0, 50.0], 0.0), yard.nodes[0]);
    yard.stage.node_mut(node).forge(move |commit| {
        commit.islands = vec![ids.clone(); 2];
        true
    });
    assert!(
        yard.stage
            .await_disconnect(node)
            .to_string()
            .contains("islands")
    );
}

#[test]
fn a_set_may_name_what_does_not_exist() {
    let mut yard = Yard::new();
    let ids = yard.spawn(2, [BORDER - 10.0, BORDER + 30.0], 0.0);
    let odd = [EntityId::NONE, EntityId::WORLD, EntityId(u64::MAX)];
    yard.sets.borrow_mut().push([&odd[..], &ids].concat());
    yard.stage.run_ticks(5);
    yard.expect_whole_for(&ids, 40);
}

#[test]
fn the_balancer_shares_out_islands_and_not_the_ground_that_they_cover() {
    let mut yard = Yard::with(settings(), ["a", "b"].map(Options::new));
    // Each reaches over most of the others, so equal halves of the ground are no equal loads.
    let islands = [20.0, 40.0, 60.0, 80.0].map(|x| yard.spawn(200, [x, x + 150.0], 0.0));
    islands.iter().for_each(|ids| yard.chain(ids));
    yard.stage.run_for(15 * SECOND);
    let owners = islands.each_ref().map(|ids| yard.owners(ids));
    let first = owners.iter().filter(|it| **it == [Some(yard.nodes[0])]);
    assert_eq!(first.count(), 2, "{owners:?}");
    assert_eq!(yard.expect_whole_for(&islands[1], 100), 0);
}

#[test]
fn a_node_that_asks_is_told_of_each_ghost_and_knows_how_far_it_lags() {
    let mut scene = Scene::new(settings(), Default::default());
    let a = scene.start(half("a", 0.0).ghost_events());
    let b = scene.start(half("b", BORDER));
    scene.run_for(2 * SECOND);
    let thing = scene.spawn(b, at(250.0), Thing::default());
    scene.spawn(a, at(BORDER - 5.0), Thing::default());
    scene.run_for(SECOND);
    scene.events.borrow_mut().clear();
    let lag = |scene: &mut Scene| {
        scene.in_step(a, move |step| {
            step.tick().since(step.entity(thing).unwrap().tick())
        })
    };

    scene.put(thing, at(BORDER + 10.0));
    scene.run_for(SECOND);
    assert_eq!(lag(&mut scene), 1);
    scene.freeze(b);
    scene.run_for(Duration::from_millis(300));
    assert!(lag(&mut scene) >= 6);
    scene.thaw(b);
    for x in [BORDER - 10.0, BORDER + 10.0, 250.0] {
        scene.put(thing, at(x));
        scene.run_for(2 * SECOND);
    }
    let events = scene.events.borrow();
    let told = events.iter().filter_map(|event| match *event {
        Event::GhostEntered { entity, .. } if entity == thing => Some("entered"),
        Event::GhostLeft { entity, .. } if entity == thing => Some("left"),
        _ => None,
    });
    assert_eq!(Vec::from_iter(told), ["entered", "left", "entered", "left"]);
}
