use std::time::Duration;

use quadmesh::client::Event;
use quadmesh::node;
use quadmesh::sim::{Conditions, Line, Peer};
use quadmesh::{EntityId, Simulated};

use crate::game::{Arrow, Deer, input};
use crate::land::{Land, SECOND, at};

const ROUND_TRIP_150: Line = Line::both(Conditions {
    delay: Duration::from_millis(75),
    ..Conditions::CLEAR
});

/// At 20 units a second, so that one tick's error is a miss.
fn running_deer(land: &mut Land, x: f64, y: f64) -> EntityId {
    let deer = land.put(Deer::default(), at(x, y));
    land.change_owned(deer, |it| it.set(Deer::pace, 1.0));
    deer
}

fn hunter(land: &mut Land, x: f64, y: f64) -> (Peer, EntityId) {
    let (client, avatar) = land.embark("ada", at(x, y));
    *land.line(client) = ROUND_TRIP_150;
    land.run_for(8 * SECOND);
    (client, avatar)
}

/// Aims where the deer was drawn `back` ticks ago, and claims a time `off` from that.
fn fire(land: &mut Land, client: Peer, deer: EntityId, back: f64, off: f64) {
    let now = land.instant(client);
    let connection = land.connection_mut(client);
    let shown = connection.time(now).unwrap() - back;
    let aim = connection.entity(deer).unwrap().position_at(shown);
    let sent = connection.send_input_at(&input([0.0; 2], Some(aim)), shown + off);
    sent.unwrap();
}

fn wounds(land: &mut Land, deer: EntityId) -> u32 {
    land.run_for(SECOND / 2);
    land.read::<Deer>(deer).unwrap().wounds
}

#[test]
fn a_shot_at_150_ms_hits_a_running_deer_at_the_edge_of_the_view_across_a_border() {
    let mut land = Land::with_borders(&[512.0]);
    let (client, avatar) = hunter(&mut land, 505.0, 700.0);
    let deer = running_deer(&mut land, 649.0, 650.0);
    land.run_for(SECOND);
    assert_eq!(land.strips_of([avatar, deer]), [Some(0), Some(1)]);

    fire(&mut land, client, deer, 2.4, 0.0);
    assert_eq!(wounds(&mut land, deer), 1);
    fire(&mut land, client, deer, 2.4, 2.0);
    assert_eq!(wounds(&mut land, deer), 1, "it was elsewhere at that time");

    land.park(client);
    land.run_for(SECOND / 2);
    let west = land.nodes[0];
    let has_ghost = land.in_step(west, move |step| step.entity(deer).is_some());
    assert!(
        !has_ghost,
        "only the settler's own ghost radius reached the deer"
    );
}

#[test]
fn a_shot_hits_in_every_tick_around_a_handoff_of_the_shooter_or_the_deer() {
    let mut land = Land::with_borders(&[512.0, 768.0]);
    let (client, avatar) = hunter(&mut land, 300.0, 700.0);
    let deer = running_deer(&mut land, 380.0, 600.0);
    land.run_for(SECOND);
    // The last node is too far off to have had a ghost of either.
    for (shots, moved) in [(12, avatar), (24, deer)] {
        land.on_owner(moved, move |step| step.give(moved, "node 2", 200).unwrap());
        for _ in 0..12 {
            fire(&mut land, client, deer, 2.4, 0.0);
            land.run_ticks(1);
        }
        assert_eq!(land.strip_of(moved), Some(2));
        assert_eq!(wounds(&mut land, deer), shots);
    }
}

#[test]
fn the_time_of_an_input_is_clamped_to_the_last_second() {
    let mut land = Land::with_borders(&[512.0]);
    let (client, avatar) = land.embark("ada", at(300.0, 700.0));
    let node = land.owner(avatar).unwrap();
    land.freeze(node);
    let now = land.world().published().0 as f64;
    for claimed in [now - 60.0, now - 3.25, now + 100.0] {
        land.connection_mut(client)
            .send_input_at(&[], claimed)
            .unwrap();
    }
    land.run_until("the inputs", |stage| stage.mail(avatar).count() == 3);
    land.thaw(node);
    let ages = land.in_step(node, move |step| {
        let events = std::iter::from_fn(|| step.next_event());
        let ages = events.filter_map(|event| match event {
            node::Event::Input { shown, .. } => Some(now - shown),
            _ => None,
        });
        ages.collect::<Vec<_>>()
    });
    assert_eq!(ages, [20.0, 3.25, 0.0]);
}

#[test]
fn an_arrow_at_300_units_a_second_crosses_two_borders_and_hits_once() {
    let mut land = Land::with_borders(&[256.0, 384.0]);
    let (client, avatar) = land.embark("ada", at(230.0, 700.0));
    let [deer, behind] = [470.0, 490.0].map(|x| land.put(Deer::default(), at(x, 700.0)));
    assert_eq!(land.strips_of([avatar, deer]), [Some(0), Some(2)]);

    let arrow = EntityId(land.order(client, "loose 1 0").parse().unwrap());
    let mut way = Vec::new();
    while let Some(position) = land.position(arrow) {
        assert_eq!(land.strip_of(arrow), Some(0), "it stays with its spawner");
        way.push(position.x);
        land.run_ticks(1);
    }
    assert!(
        way.windows(2).all(|pair| pair[1] - pair[0] == 15.0),
        "{way:?}"
    );
    assert!(way[0] < 256.0 && way[way.len() - 1] > 400.0, "{way:?}");
    assert_eq!([deer, behind].map(|id| wounds(&mut land, id)), [1, 0]);
    assert_eq!(land.times_told(client, Event::Entered(arrow)), 1);
}

#[test]
fn an_arrow_is_never_stored_and_mail_for_it_comes_back() {
    let mut land = Land::with_borders(&[512.0]);
    let deer = land.put(Deer::default(), at(300.0, 700.0));
    let still = || Arrow {
        flight: Default::default(),
        ticks_left: 1000,
    };
    let east = land.nodes[1];
    let [quiet, written_to] = [800.0, 810.0].map(|x| {
        land.in_step(east, move |step| {
            step.spawn(&still(), at(x, 900.0)).unwrap()
        })
    });
    land.run_ticks(2);
    land.node_mut(east).step_time = 3 * SECOND;
    land.run_ticks(2);
    land.change_owned(deer, move |it| it.send(written_to, b"late"));
    land.run_ticks(2);
    land.wait_until_saved();
    assert!(land.read::<Arrow>(quiet).is_some());
    let pages = land.store.disk.recover();
    let mut stored = pages.values().flat_map(|page| page.windows(8));
    assert!(!stored.any(|bytes| bytes == quiet.0.to_le_bytes()));

    land.crash(Peer::DAEMON);
    land.restart(Peer::DAEMON);
    land.run_until("the new term", |stage| {
        stage.has_world(Peer::DAEMON) && stage.daemon().term() == 2
    });
    assert!(land.all::<Arrow>().is_empty());
    assert_eq!(land.world().dump(Some(deer)).entities[0].messages, 1);
}
