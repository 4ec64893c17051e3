//! Worlds that are old, and long rests.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use quadmesh::sim::Stage;
use quadmesh::world::Start;
use quadmesh::{Tick, node};

use crate::scene::*;

const DAY: Duration = Duration::from_secs(86_400);

#[test]
fn an_entity_that_rests_for_100_000_ticks_across_the_counters_wraps_is_seen_to_move() {
    // A fast clock passes the same ticks with fewer heartbeats.
    let mut settings = settings();
    settings.rules.tick_hz = 250;
    let below_wrap = u64::from(u32::MAX) - 2000;
    let start = Start {
        tick: Tick(below_wrap),
        first_id: below_wrap,
    };
    let mut scene = Scene::new(settings, start);
    let a = scene.start(node::Options::new("a"));
    let (client, _) = scene.join("ann", 20);
    let id = scene.spawn(a, at(30.0), Thing::default());
    let birth = scene.birth(id);
    scene.referee = None;
    scene.run_ticks(100_000);
    scene.put(id, at(31.0));
    scene.run_ticks(3);
    let connection = scene.connection(client);
    assert_eq!(connection.entity(id).unwrap().position(), at(31.0));
    assert!(connection.stats().snapshots > 100_000);
    assert_eq!((connection.stats().reconnects, scene.birth(id)), (0, birth));
}

#[test]
fn an_hour_with_no_node_is_owed_to_nobody() {
    let (mut scene, a, b) = halves();
    let id = scene.spawn(a, at(20.0), Thing::default());
    let birth = scene.birth(id);
    [a, b].into_iter().for_each(|node| scene.crash(node));
    scene.run_for(DAY / 24);
    let c = scene.start(node::Options::new("c"));
    scene.await_owner(id, c);
    scene.run_ticks(3);
    assert!(scene.thing(id).steps < 40);
    assert_eq!((scene.birth(id), lag(&scene)), (birth, 0));
}

#[test]
fn an_avatar_that_was_parked_for_a_week_is_owed_nothing() {
    let (mut scene, a, b) = halves();
    let (client, avatar) = scene.join("ann", 20);
    scene.park(client);
    let steps = scene.thing(avatar).steps;
    // The world ticks on for a minute of it, and everything sleeps through the rest.
    scene.run_for(60 * SECOND);
    let all = [quadmesh::sim::Peer::DAEMON, a, b];
    all.into_iter().for_each(|peer| scene.freeze(peer));
    scene.run_for(7 * DAY);
    all.into_iter().for_each(|peer| scene.thaw(peer));

    assert_eq!(scene.join("ann", 20).1, avatar);
    assert!((1..=25).contains(&(scene.thing(avatar).steps - steps)));
    assert!(lag(&scene) <= 1);
}

#[test]
fn a_clock_that_starts_at_400_days_gives_the_same_ticks_and_snapshots() {
    let [young, old] = [Duration::ZERO, 400 * DAY].map(|age| {
        let start = Start {
            tick: Tick(20 * age.as_secs()),
            first_id: 0,
        };
        let stage = Stage::starting_at(
            Instant::now() + age,
            1,
            settings(),
            start,
            Default::default(),
        );
        let events = Rc::default();
        let (mut scene, a, _) = Scene { stage, events }.halved();
        let (client, _) = scene.join("ann", 120);
        let walker = Thing {
            speed: 0.3,
            ..Thing::default()
        };
        let id = scene.spawn(a, at(110.0), walker);
        let film = Rc::new(RefCell::new(Vec::new()));
        let frames = film.clone();
        scene.client_mut(client).play(move |connection, _, _| {
            let seen = connection.entity(id);
            let seen =
                seen.map(|seen| (seen.tick().since(start.tick), seen.position(), seen.node()));
            frames
                .borrow_mut()
                .push((connection.frame().since(start.tick), seen));
        });
        scene.run_for(6 * SECOND);
        assert_eq!(scene.epoch(id), 2);
        film.borrow_mut().dedup();
        film.take()
    });
    assert!(young.len() >= 120);
    assert_eq!(young, old);
}
