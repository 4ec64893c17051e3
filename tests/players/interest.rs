//! What a client may see, and what it may not.

use quadmesh::Simulated;
use quadmesh::client::{Event, Replica};
use quadmesh::model::{Focus, Rect};
use quadmesh::replication::{Encoder, View, Viewer};
use quadmesh::wire::client::InputPacket;

use crate::game::*;
use crate::spy::Spy;

fn marked(mark: &str) -> Thing {
    Thing {
        label: format!("{mark} label"),
        for_player: format!("{mark} for player"),
        for_nodes: format!("{mark} for nodes"),
        for_owner: format!("{mark} for owner"),
        ..Thing::default()
    }
}

#[test]
fn all_that_a_client_decrypts_holds_no_field_it_may_not_see_and_nothing_far_away() {
    let (mut stage, node) = one_node(settings());
    stage.referee = None;
    let (_, neighbour) = embark(&mut stage, "bob", 50.0);
    let item = |name: &str| {
        vec![Item {
            name: name.into(),
            count: 1,
        }]
    };
    stage.change(neighbour, move |bob| {
        bob.set(Hero::bag, item("bob's purse"))
    });
    let near = spawn(&mut stage, node, marked("near"), at(120.0, 100.0));
    let far = spawn(&mut stage, node, marked("far"), at(700.0, 100.0));
    stage.in_step(node, |step| {
        let masked = step.spawn(&marked("masked"), START).unwrap();
        step.entity_mut(masked)
            .unwrap()
            .hide(Thing::label, true)
            .unwrap();
        step.spawn_global(&marked("global")).unwrap();
        let large = Thing {
            cargo: quadmesh::Blob(vec![0; 5000]),
            ..marked("large")
        };
        step.spawn(&large, START).unwrap();
    });
    // It asks for the whole map.
    let everything = Rect {
        min: [i32::MIN; 2],
        max: [i32::MAX; 2],
    };
    let (mut spy, hero) = Spy::join(&mut stage, "eve", Focus::Fixed(everything));
    spy.run_for(&mut stage, SECOND);
    stage.change(hero, move |eve| eve.set(Hero::bag, item("eve's purse")));
    stage.change(near, |near| near.write(&marked("later")));
    stage.change(far, |far| far.notify_viewers(b"far event"));
    spy.run_for(&mut stage, SECOND);

    for allowed in ["near label", "later label", "large label", "eve's purse"] {
        assert!(spy.has_seen(allowed), "{allowed} never came");
    }
    let forbidden = [
        " for player",
        " for nodes",
        " for owner",
        "bob's",
        "masked",
        "global",
        "far ",
    ];
    let leak = |spy: &Spy| forbidden.into_iter().find(|secret| spy.has_seen(secret));
    assert_eq!(leak(&spy), None);

    // The search does find a secret that gets out.
    stage.change(near, |near| {
        near.set(Thing::label, "leaked for owner".into())
    });
    spy.run_for(&mut stage, SECOND);
    assert_eq!(leak(&spy), Some(" for owner"));
}

#[test]
fn an_entity_that_dithers_at_the_edge_of_the_focus_does_not_flicker() {
    let (mut stage, node) = one_node(settings());
    let moth = spawn(&mut stage, node, Thing::default(), at(149.0, 100.0));
    let (client, _) = embark(&mut stage, "ann", 50.0);
    for turn in 0..20 {
        let x = if turn % 2 == 0 { 152.0 } else { 149.0 };
        stage.change(moth, move |moth| moth.set_position(at(x, 100.0)));
        stage.run_ticks(4);
    }
    assert_eq!(stage.times_told(client, Event::Entered(moth)), 1);
}

#[test]
fn a_party_and_a_global_are_in_view_at_any_distance_and_after_a_handoff() {
    let (mut stage, [west, east]) = two_nodes();
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    let friend = spawn(&mut stage, east, Thing::default(), at(2000.0, 2000.0));
    let weather = stage.in_step(west, |step| step.spawn_global(&marked("rain")).unwrap());
    stage.change(hero, move |hero| hero.set_relevant(&[friend, weather]));
    stage.change(hero, |hero| hero.set_position(at(1500.0, 100.0)));
    stage.run_until("the handoff", |stage| stage.owner(hero) == Some(east));
    stage.run_ticks(3);
    assert!(stage.sees(client, friend));
    assert_eq!(
        stage.seen_field(client, weather, Thing::label),
        "rain label"
    );

    stage.change(hero, |hero| hero.set_rate(20));
    stage.run_ticks(5);
    assert!(stage.sees(client, friend), "the new owner forgot the list");
    stage.change(hero, move |hero| hero.set_relevant(&[weather]));
    stage.run_until("the friend to leave", |stage| !stage.sees(client, friend));
    assert!(stage.sees(client, weather));
}

#[test]
fn a_node_can_point_a_players_focus_anywhere() {
    let (mut stage, node) = one_node(settings());
    let [here, there] =
        [START, at(1900.0, 1900.0)].map(|spot| spawn(&mut stage, node, Thing::default(), spot));
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    let view = |stage: &mut quadmesh::sim::Stage| {
        stage.run_ticks(5);
        [here, there].map(|id| stage.sees(client, id))
    };
    let (min, max) = (at(1850.0, 1850.0), at(1950.0, 1950.0));
    stage.connection_mut(client).focus_between(min, max);
    assert_eq!(view(&mut stage), [false, false]);
    stage.change(hero, move |hero| hero.focus_between(min, max));
    assert_eq!(view(&mut stage), [false, true]);
    stage.change(hero, |hero| hero.clear_focus());
    stage
        .connection_mut(client)
        .focus_between(at(50.0, 50.0), at(150.0, 150.0));
    assert_eq!(view(&mut stage), [true, false]);
}

#[test]
fn a_field_that_is_hidden_is_taken_back_from_those_who_had_it() {
    let (mut stage, node) = one_node(settings());
    stage.referee = None;
    let chest = spawn(&mut stage, node, marked("chest"), START);
    let (client, _) = embark(&mut stage, "ann", 50.0);
    for (hidden, label) in [(false, "chest label"), (true, ""), (false, "chest label")] {
        stage.change(chest, move |chest| chest.hide(Thing::label, hidden));
        stage.run_ticks(5);
        assert_eq!(stage.seen_field(client, chest, Thing::label), label);
    }
    assert_eq!(stage.times_told(client, Event::Entered(chest)), 1);
}

#[test]
fn with_a_far_interval_what_is_near_is_in_every_frame_and_what_is_far_catches_up() {
    const RADIUS: i32 = 80 * 256;
    let (mut stage, node) = one_node(settings());
    let (_, hero) = embark(&mut stage, "ann", 1.0);
    let mut thing = |x, y, speed| spawn(&mut stage, node, moving(speed), at(x, y));
    // The runner comes from far away, through what is near, and out again.
    let (runner, far) = (thing(25.0, 100.0, 2.0), thing(100.0, 170.0, 0.1));
    let (near, doomed) = (thing(100.0, 110.0, 0.1), thing(100.0, 90.0, 0.0));
    let (mut encoder, mut view) = (Encoder::new(1150), View::default());
    let (mut replica, mut input_packet) = (Replica::default(), InputPacket::default());
    view.set_far_interval(4);
    let (mut far_is_current, mut runner_was_near) = (Vec::new(), 0);
    for frame in 0..70 {
        let errands = stage.node_mut(node);
        match frame {
            21 => errands.in_next_step(move |step| step.despawn(doomed).unwrap()),
            60 => errands.in_next_step(move |step| {
                for id in [runner, far, near] {
                    step.entity_mut(id).unwrap().set(Thing::speed, 0.0).unwrap();
                }
            }),
            _ => {}
        }
        stage.run_ticks(1);
        let (world, table) = (stage.world(), stage.world().table());
        let truth = |id| table.find(id).map(|slot| table.row(slot).point);
        let eye = truth(hero).unwrap();
        let viewer = Viewer {
            avatar: table.find(hero),
            vehicle: None,
            groups: &[],
            focus: Some(Rect::around(eye, RADIUS)),
            relevant: &[],
            inputs: Default::default(),
            budget: 6400,
            interval: 1,
            can_stream: true,
        };
        encoder.serve(
            (&world.entities, &Default::default()),
            &mut view,
            &viewer,
            |_, snapshot| {
                input_packet.acknowledge(replica.apply(snapshot, &world.rules().grid).unwrap());
            },
        );
        view.acknowledge(&input_packet, world.published());

        let seen = |id| replica.entities().find(|it| it.0 == id).map(|it| it.1);
        assert_eq!((seen(near), seen(doomed)), (truth(near), truth(doomed)));
        if Rect::around(eye, RADIUS / 2).contains(truth(runner).unwrap()) {
            assert_eq!(seen(runner), truth(runner));
            runner_was_near += 1;
        }
        far_is_current.push(seen(far) == truth(far));
        if frame == 69 {
            assert_eq!((seen(runner), seen(far)), (truth(runner), truth(far)));
            assert_eq!(truth(doomed), None);
        }
    }
    assert!(runner_was_near > 30);
    // Frames are full until the first view is complete.
    for frames in far_is_current[2..58].windows(4) {
        assert_eq!(frames.iter().filter(|current| **current).count(), 1);
    }
}
