//! Entities that cross borders.

use std::time::Duration;

use quadmesh::client::Event;
use quadmesh::model::limits::MAX_ENTITY_BYTES;
use quadmesh::sandbox::Pattern;
use quadmesh::sim::{Conditions, Line, Peer};
use quadmesh::world::Start;
use quadmesh::{Blob, EntityError, Position, Simulated};

use crate::scene::*;

/// Drives a cart with a boat with a player from `from` to `to`, which is on the node `goal`.
fn ferry(mut scene: Scene, [from, to]: [Position; 2], goal: Peer) {
    let (client, player) = scene.join("ann", 100);
    let home = scene.owner(player).unwrap();
    let [boat, cart] = [(); 2].map(|()| scene.spawn(home, at(100.0), Thing::default()));
    let attach = move |step: &mut quadmesh::node::Step<'_>| {
        [(player, boat), (boat, cart)].map(|(child, parent)| step.attach(child, parent))
    };
    assert_eq!(scene.in_step(home, attach), [Ok(None), Ok(None)]);
    let (mut position, epoch) = (from, scene.epoch(cart));
    for _ in 0..60 {
        position = position.toward(to, 1.0);
        scene.put(cart, position);
        scene.send_input(client, &[1]);
        let tick = scene.world().tick();
        scene.run_until("the next frame", |stage| {
            let owners = [player, boat, cart].map(|id| stage.owner(id));
            assert_eq!(owners, [owners[0]; 3]);
            stage.world().published() >= tick
        });
    }
    scene.run_ticks(3);
    assert_eq!(scene.owner(player), Some(goal));
    assert_eq!(scene.epoch(cart), epoch + 1);
    let [player, cart] = [player, cart].map(|id| scene.position(id).unwrap());
    assert!((player.x - cart.x - 60.0).abs() < 0.01 && player.y == cart.y);
    assert_eq!(scene.connection(client).stats().inputs_applied, 60);
}

#[test]
fn a_player_in_a_boat_on_a_cart_crosses_the_border_as_one() {
    let (scene, _, b) = halves();
    ferry(scene, [at(110.0), at(150.0)], b);
}

#[test]
fn a_player_in_a_boat_on_a_cart_crosses_a_corner_of_four_nodes_as_one() {
    let mut scene = Scene::new(settings(), Start::default());
    let corners = [
        ("a", 0.0, 0.0),
        ("b", BORDER, 0.0),
        ("c", 0.0, BORDER),
        ("d", BORDER, BORDER),
    ];
    let [.., d] = corners.map(|(name, x, y)| {
        let [min, max] = [0.0, BORDER].map(|side| Position::new(x + side, y + side, 0.0));
        scene.start(quadmesh::node::Options::new(name).area(min, max))
    });
    scene.run_for(2 * SECOND);
    ferry(
        scene,
        [115.0, 145.0].map(|at| Position::new(at, at, 0.0)),
        d,
    );
}

#[test]
fn a_hundred_commands_count_once_each_and_in_order_across_a_slow_handoff() {
    let (mut scene, a, b) = halves();
    let (client, avatar) = scene.join("ann", 120);
    for peer in [a, b, client] {
        *scene.line(peer) = Line::both(Conditions {
            delay: Duration::from_millis(200),
            ..Conditions::CLEAR
        });
    }
    for number in 0..100 {
        scene.send_command(client, [number]);
        if number == 50 {
            assert_eq!(scene.owner(avatar), Some(a));
            scene.send_input(client, &[30]);
        }
        scene.run_ticks(1);
    }
    assert_eq!(scene.owner(avatar), Some(b));
    let is_answer = |event: &Event| matches!(event, Event::Answer { outcome: Ok(_), .. });
    scene.run_until("every answer", |stage| {
        stage.count_events(client, is_answer) == 100
    });
    assert_eq!(scene.thing(avatar).commands, Vec::from_iter(0..100));
}

#[test]
fn a_player_who_leaves_at_any_step_of_a_handoff_is_parked_once() {
    let mut steps_met = std::collections::BTreeSet::new();
    for wait in 0..16 {
        let mut settings = settings();
        settings.clients.grace = Duration::ZERO;
        let (mut scene, a, b) = Scene::new(settings, Start::default()).halved();
        let (client, avatar) = scene.join("ann", 120);
        for node in [a, b] {
            scene.line(node).up.delay = Duration::from_millis(60);
        }
        scene.put(avatar, at(150.0));
        scene.run_for(wait * Duration::from_millis(30));
        scene.connection_mut(client).leave();
        scene.run_until("the leaving", |stage| {
            stage.world().players.is_absent(avatar)
        });
        let ledger = scene.daemon().handoffs().ledger();
        let debtor = ledger.overdue(quadmesh::Tick(u64::MAX));
        steps_met.insert((scene.owner(avatar), ledger.has(avatar), debtor.is_some()));

        scene.run_for(2 * SECOND);
        let cut = scene.world().dump(None);
        assert!(matches!(&cut.entities[..], [one] if one.parked && one.owner.is_none()));
        for node in [a, b] {
            assert_eq!(scene.in_step(node, |step| step.entities().count()), 0);
        }
    }
    // Before it, offered, releasing, awarded, and after it.
    assert_eq!(steps_met.len(), 5, "{steps_met:?}");
}

#[test]
fn swinging_inside_the_margin_hands_nothing_off_and_wider_only_now_and_then() {
    let (mut scene, a, _) = halves();
    let (client, _) = scene.join("ann", 110);
    let id = scene.spawn(a, at(BORDER - 1.0), Thing::default());
    let mut swing = |reach: f64| {
        let before = scene.epoch(id);
        for tick in 0..200 {
            scene.put(id, at(BORDER + [reach, -reach][tick % 2]));
            scene.run_ticks(1);
        }
        scene.epoch(id) - before
    };
    assert_eq!(swing(MARGIN - 0.5), 0);
    let handoffs = swing(2.0 * MARGIN);
    assert!((2..=200 / settings().handoff.min_stay).contains(&handoffs));
    let is_about_it = |e: &Event| matches!(e, Event::Entered(entity) | Event::Left { entity, .. } if *entity == id);
    assert_eq!(scene.count_events(client, is_about_it), 1);
}

#[test]
fn fifty_thousand_bytes_of_state_cross_a_lossy_border_unchanged() {
    let (mut scene, a, b) = halves();
    let mut rng = fastrand::Rng::with_seed(1);
    let load = Blob((0..50_000).map(|_| rng.u8(..)).collect());
    for node in [a, b] {
        *scene.line(node) = Line::both(Conditions {
            loss: 0.1,
            jitter: Duration::from_millis(10),
            ..Conditions::CLEAR
        });
    }
    let thing = Thing {
        load: load.clone(),
        ..Thing::default()
    };
    let id = scene.spawn(a, at(200.0), thing);
    scene.await_owner(id, b);
    let arrived = scene.in_step(b, move |step| step.entity(id)?.get(Thing::load));
    assert!(arrived == Some(load));
}

#[test]
fn growing_past_the_size_limit_is_refused_at_the_call_and_the_last_good_state_stays() {
    let (mut scene, a, _) = halves();
    let id = scene.spawn(a, at(20.0), Thing::default());
    let outcomes = scene.in_step(a, move |step| {
        let mut entity = step.entity_mut(id).unwrap();
        [0, 1].map(|over| entity.set(Thing::load, Blob(vec![7; MAX_ENTITY_BYTES + over])))
    });
    assert_eq!(outcomes, [Ok(()), Err(EntityError::TooLarge)]);
    scene.run_for(SECOND);
    assert_eq!(scene.thing(id).load.0.len(), MAX_ENTITY_BYTES);
    assert_eq!(scene.node(a).disconnects, []);
}

#[test]
fn positions_that_are_no_number_are_refused_and_those_outside_the_world_clamped() {
    let (mut scene, ..) = halves();
    let last = SIDE - 1.0 / 256.0;
    let refused = Err(EntityError::NotFinite);
    for (x, outcome, ends_at) in [
        (f64::NAN, refused, 20.0),
        (f64::INFINITY, refused, 20.0),
        (1e23, Ok(()), last),
        (-1e-9, Ok(()), 0.0),
        (SIDE, Ok(()), last),
    ] {
        let (client, avatar) = scene.join("ann", 20);
        let set = scene.on_owner(avatar, move |step| {
            step.entity_mut(avatar).unwrap().set_position(at(x))
        });
        assert_eq!(set, outcome);
        scene.park(client);
        let (client, _) = scene.join("ann", 20);
        let seen = scene.avatar(client);
        assert_eq!((seen.id(), seen.position()), (avatar, at(ends_at)));
    }
}

#[test]
fn a_thousand_entities_on_one_point_split_the_tree_to_its_limit_and_no_further() {
    let (mut stage, [_, _]) = sample(1000, Pattern::Point);
    stage.referee = None;
    stage.run_for(4 * SECOND);
    let stir = |stage: &quadmesh::sim::Stage| {
        let counters = stage.daemon().report().counters;
        (
            counters.splits,
            counters.merges,
            counters.cell_moves,
            counters.handoffs,
        )
    };
    let before = stir(&stage);
    stage.run_for(5 * SECOND);
    assert_eq!(stir(&stage), before);
    let limit = settings()
        .balancing
        .policy
        .depth_limit(settings().rules.grid.bounds);
    let deepest = stage
        .daemon()
        .cells(None)
        .iter()
        .map(|cell| cell.depth)
        .max();
    assert_eq!(deepest, Some(limit));
    assert_eq!(stage.daemon().report().status.overloaded_cells, 1);
}

#[test]
fn force_every_hands_a_resting_entity_over_again_and_again_and_its_player_sees_nothing() {
    let mut settings = settings();
    settings.handoff.force_every = Some(10);
    let (mut scene, ..) = Scene::new(settings, Start::default()).halved();
    let (client, avatar) = scene.join("ann", 20);
    let (epoch, birth) = (scene.epoch(avatar), scene.birth(avatar));
    for _ in 0..100 {
        scene.send_input(client, &[0]);
        scene.run_ticks(1);
    }
    assert!(scene.epoch(avatar) - epoch >= 9);
    assert!(scene.daemon().report().counters.handoffs["forced"] >= 9);
    let stats = scene.connection(client).stats();
    assert_eq!(scene.birth(avatar), birth);
    assert_eq!(stats.corrections, 0);
    assert_eq!(stats.reconnects, 0);
}

#[test]
fn an_entity_stays_with_its_owner_while_the_other_node_refuses_offers() {
    let (mut scene, a, b) = halves();
    scene.node_mut(b).link.willing = false;
    let id = scene.spawn(a, at(200.0), Thing::default());
    scene.run_for(3 * SECOND);
    assert_eq!((scene.owner(id), scene.epoch(id)), (Some(a), 1));
    scene.node_mut(b).link.willing = true;
    assert!(scene.await_owner(id, b) < 2 * SECOND);
}

/// Makes the daemon stop at every second tick alone, from one of the two that `phase` chooses.
fn fall_behind(scene: &mut Scene, phase: u64) {
    scene.referee = None;
    scene.run_ticks(1 + phase);
    scene.slow_down(Peer::DAEMON, SECOND / 10);
    scene.run_for(SECOND);
}

#[test]
fn a_daemon_that_skips_every_other_tick_still_spreads_globals() {
    for phase in 0..2 {
        let (mut scene, a, b) = halves();
        fall_behind(&mut scene, phase);
        let globals = scene.in_step(a, |step| {
            [(); 100].map(|()| step.spawn_global(&Thing::default()).unwrap())
        });
        scene.run_until("some to move", |stage| {
            globals.iter().any(|id| stage.owner(*id) == Some(b))
        });
    }
}

#[test]
fn a_daemon_that_skips_every_other_tick_still_forces_each_entity_over() {
    for phase in 0..2 {
        let mut settings = settings();
        settings.handoff.force_every = Some(40);
        let (mut scene, a, b) = Scene::new(settings, Start::default()).halved();
        fall_behind(&mut scene, phase);
        let things = [(); 4].map(|()| scene.spawn(a, at(10.0), Thing::default()));
        for id in things {
            scene.await_owner(id, b);
        }
    }
}
