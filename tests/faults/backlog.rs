//! More entities must move than a tick can take: after a large spawn, a death, a drain or a restart.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use quadmesh::client;
use quadmesh::node::{Event, Options};
use quadmesh::sim::{Conditions, Line, Peer, Stage, small_world};
use quadmesh::world::Start;
use quadmesh::{Blob, EntityId, Position};

use crate::scene::{SECOND, Scene, Thing, report};

const SIDE: f64 = 8192.0;
const GHOST_RADIUS: f64 = 32.0;
const PER_TICK: usize = 50;
/// In the corner that the survey comes to last.
const CAMP: Position = Position::new(8000.0, 8000.0, 0.0);

fn wide_world(per_tick: usize) -> Scene {
    let mut settings = small_world(SIDE, GHOST_RADIUS, 4.0);
    settings.handoff.per_tick = per_tick;
    let mut scene = Scene::new(settings, Start::default());
    scene.referee = None;
    scene
}

/// Starts a node for the west half and one for the east.
fn start_halves(scene: &mut Scene) -> [Peer; 2] {
    let nodes = [("west", 0.0), ("east", SIDE / 2.0)].map(|(name, x)| {
        let [min, max] = [(x, 0.0), (x + SIDE / 2.0, SIDE)].map(|(x, y)| Position::new(x, y, 0.0));
        scene.start(Options::new(name).area(min, max))
    });
    scene.run_for(SECOND);
    nodes
}

/// Has a node spawn things all over the map, in one step.
fn scatter(scene: &mut Scene, node: Peer, count: usize, thing: Thing) {
    let mut rng = fastrand::Rng::with_seed(scene.world().tick().0);
    scene.in_step(node, move |step| {
        for _ in 0..count {
            let place = Position::new(rng.f64() * SIDE, rng.f64() * SIDE, 0.0);
            step.spawn(&thing, place).unwrap();
        }
    });
}

#[test]
fn offers_do_not_wait_behind_ghosts_of_all_that_a_node_has_yet_to_be_given() {
    const THINGS: usize = 20_000;
    let mut scene = wide_world(250);
    let [west, east] = start_halves(&mut scene);
    // The east's half would take this link far longer than an offer lasts.
    *scene.line(east) = Line::both(Conditions {
        delay: Duration::from_millis(20),
        ..Conditions::CLEAR
    });
    scene.slow_down(Peer::DAEMON, Duration::from_millis(40));
    let load = Blob(vec![7; 400]);
    let thing = Thing {
        load,
        ..Thing::default()
    };
    scatter(&mut scene, west, THINGS, thing);
    scene.run_until("the spawns", |it| it.world().entities.count() == THINGS);

    let mut most_ghosts = 0;
    scene.run_until("the east's half", |stage| {
        let east = report(stage, "east");
        most_ghosts = most_ghosts.max(east.ghosts);
        east.entities > THINGS * 48 / 100
    });
    assert!(most_ghosts < THINGS / 20, "{most_ghosts} ghosts");
    assert_eq!(scene.node(east).disconnects, []);
}

#[test]
fn a_node_keeps_its_share_though_it_is_slow_with_what_it_has_spawned_for_others() {
    const THINGS: usize = 4000;
    let mut scene = wide_world(10);
    let nodes = ["seeder", "other"].map(|name| scene.start(Options::new(name)));
    scatter(&mut scene, nodes[0], THINGS / 20, Thing::default());
    for node in nodes {
        // All of them take a node a tick and a third.
        scene.node_mut(node).entity_time = Duration::from_micros(16);
    }
    scene.run_for(4 * SECOND);
    scatter(&mut scene, nodes[0], THINGS, Thing::default());
    scene.run_until("the other's half", |stage| {
        assert_eq!(report(stage, "seeder").share, 1.0);
        report(stage, "other").entities > THINGS * 45 / 100
    });
}

#[test]
fn no_ghosts_are_kept_ready_for_a_node_that_has_died() {
    let mut scene = wide_world(PER_TICK);
    let [west, _] = start_halves(&mut scene);
    scatter(&mut scene, west, 2000, Thing::default());
    scene.run_for(3 * SECOND);
    assert_ne!(scene.world().entities.ghosted_tiles(), []);
    scene.crash(west);
    scene.run_until("the tiles to be forgotten", |stage| {
        stage.world().entities.ghosted_tiles().is_empty()
    });
}

#[test]
fn a_node_has_ghosts_of_strangers_deep_in_its_region_once_it_owns_something_near_them() {
    let mut scene = wide_world(PER_TICK);
    let [west, east] = start_halves(&mut scene);
    // On either side of a tile's edge.
    let places = [7999.0, 8001.0].map(|x| Position::new(x, 4000.0, 0.0));
    let strangers = scene.in_step(west, move |step| {
        places.map(|place| {
            let id = step.spawn(&Thing::default(), place).unwrap();
            step.hold(id, 200).unwrap();
            id
        })
    });
    scene.run_ticks(5);
    assert_eq!(report(&scene, "east").ghosts, 0);

    scene.spawn(east, places[0], Thing::default());
    scene.run_ticks(1);
    let are_ghosts = scene.in_step(east, move |step| {
        strangers.map(|id| step.entity(id).is_some_and(|it| it.is_ghost()))
    });
    assert_eq!(are_ghosts, [true; 2]);
}

/// One node with many things and globals, and a player at the camp. Returns the avatar, and then
/// things within its reach and at the edge of a wide view.
fn inhabited() -> (Scene, Peer, [EntityId; 3]) {
    let mut scene = wide_world(PER_TICK);
    let node = scene.start(Options::new("first"));
    scatter(&mut scene, node, 40 * PER_TICK, Thing::default());
    scene.in_step(node, |step| {
        for _ in 0..10 * PER_TICK {
            step.spawn_global(&Thing::default()).unwrap();
        }
    });
    let (_, avatar) = scene.join("ada", 10);
    scene.put(avatar, CAMP);
    let [near, far] = [GHOST_RADIUS, 500.0].map(|distance| {
        let place = Position::new(CAMP.x - distance, CAMP.y, 0.0);
        scene.spawn(node, place, Thing::default())
    });
    scene.run_for(SECOND);
    (scene, node, [avatar, near, far])
}

/// Checks that the next entities to be given to any node begin with these, in this order.
#[track_caller]
fn expect_first(scene: &mut Scene, first: [EntityId; 3]) {
    scene.events.borrow_mut().clear();
    let events = scene.events.clone();
    let gained = || {
        let events = events.borrow();
        let gained = events.iter().filter_map(|event| match event {
            Event::Gained { entity, .. } => Some(*entity),
            _ => None,
        });
        Vec::from_iter(gained)
    };
    scene.run_until("the first awards", |_| gained().len() >= 2 * PER_TICK);
    let gained = &gained()[..2 * PER_TICK];
    let places = first.map(|id| gained.iter().position(|it| *it == id));
    assert!(places[0] == Some(0) && places.is_sorted(), "{places:?}");
    assert!(scene.owner(EntityId::WORLD).is_some());
    scene.run_until("the rest", |it| it.world().entities.unowned() == 0);
}

#[test]
fn after_a_restart_players_get_a_node_first_and_then_what_is_around_them() {
    let (mut scene, _, first) = inhabited();
    scene.stop_daemon();
    scene.restart_daemon();
    expect_first(&mut scene, first);
}

#[test]
fn so_they_do_after_their_node_has_died_or_begun_to_drain() {
    for dies in [true, false] {
        let (mut scene, node, first) = inhabited();
        // An area in an empty corner leaves it idle until it is the last node.
        let corner = [0.0, 1.0].map(|at| Position::new(at, at, 0.0));
        scene.start(Options::new("spare").area(corner[0], corner[1]));
        scene.run_for(4 * SECOND);
        match dies {
            true => scene.crash(node),
            false => assert!(scene.daemon_mut().drain("first")),
        }
        expect_first(&mut scene, first);
    }
}

#[test]
fn a_node_is_asked_for_the_terrain_around_players_before_the_rest() {
    let (mut scene, node, _) = inhabited();
    scene.crash(node);
    scene.run_until("its death", |stage| !stage.daemon().has_nodes());
    let asked = Rc::new(RefCell::new(Vec::new()));
    let noted = asked.clone();
    let options = Options::new("next").class::<Thing>().terrain(512.0);
    scene.start_node(&options, move |step| {
        while let Some(event) = step.next_event() {
            if let Event::LoadTerrain(area) = event {
                noted.borrow_mut().push(area);
            }
        }
        Ok(())
    });
    scene.run_until("all squares", |_| asked.borrow().len() == 256);
    assert_eq!(asked.borrow()[0].max, Position::new(SIDE, SIDE, 0.0));
}

#[test]
fn a_daemon_that_is_overloaded_by_a_recovery_does_not_blame_its_one_player() {
    let (mut scene, node, _) = inhabited();
    scene.crash(node);
    scene.run_until("its death", |stage| !stage.daemon().has_nodes());
    // It refuses every offer, so the recovery lasts.
    let next = scene.start(Options::new("next"));
    scene.node_mut(next).link.willing = false;
    let mut at_full_rate = small_world(SIDE, GHOST_RADIUS, 4.0);
    at_full_rate.min_time_rate = 1.0;
    scene.daemon_mut().reconfigure(at_full_rate);
    scene.slow_down(Peer::DAEMON, Duration::from_millis(70));
    let level = |stage: &Stage| stage.daemon().report().overload_level;
    scene.run_until("overload", |stage| level(stage) == 2);
    scene.run_for(5 * SECOND);
    assert_eq!(
        (level(&scene), scene.daemon().report().status.clients),
        (2, 1)
    );

    let newcomer = scene.add_player("bob", &[10], client::Options::new().class::<Thing>());
    scene.node_mut(next).link.willing = true;
    scene.embarked(newcomer);
}
