//! What a client may see, and what it may not.

use quadmesh::Simulated;
use quadmesh::client::Event;
use quadmesh::model::{Focus, Rect};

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
    change(&mut stage, neighbour, move |bob| {
        bob.set(Hero::bag, item("bob's purse")).unwrap()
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
    change(&mut stage, hero, move |eve| {
        eve.set(Hero::bag, item("eve's purse")).unwrap()
    });
    change(&mut stage, near, |near| {
        near.write(&marked("later")).unwrap()
    });
    change(&mut stage, far, |far| far.announce(b"far event").unwrap());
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
    assert_eq!(
        forbidden.into_iter().find(|secret| spy.has_seen(secret)),
        None
    );

    // The search does find a secret that gets out.
    change(&mut stage, near, |near| {
        near.set(Thing::label, "leaked for owner".into()).unwrap()
    });
    spy.run_for(&mut stage, SECOND);
    assert_eq!(
        forbidden.into_iter().find(|secret| spy.has_seen(secret)),
        Some(" for owner")
    );
}

#[test]
fn an_entity_that_dithers_at_the_edge_of_the_focus_does_not_flicker() {
    let (mut stage, node) = one_node(settings());
    let moth = spawn(&mut stage, node, Thing::default(), at(149.0, 100.0));
    let (client, _) = embark(&mut stage, "ann", 50.0);
    for turn in 0..20 {
        let x = if turn % 2 == 0 { 152.0 } else { 149.0 };
        change(&mut stage, moth, move |moth| {
            moth.set_position(at(x, 100.0)).unwrap()
        });
        stage.run_ticks(4);
    }
    assert_eq!(
        count(&stage, client, |event| *event == Event::Entered(moth)),
        1
    );
}

#[test]
fn a_party_and_a_global_are_in_view_at_any_distance_and_after_a_handoff() {
    let (mut stage, [west, east]) = two_nodes();
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    let friend = spawn(&mut stage, east, Thing::default(), at(2000.0, 2000.0));
    let weather = stage.in_step(west, |step| step.spawn_global(&marked("rain")).unwrap());
    change(&mut stage, hero, move |hero| {
        hero.set_relevant(&[friend, weather]).unwrap()
    });
    change(&mut stage, hero, |hero| {
        hero.set_position(at(1500.0, 100.0)).unwrap()
    });
    stage.run_until("the handoff", |stage| stage.owner(hero) == Some(east));
    stage.run_ticks(3);
    assert!(sees(&stage, client, friend));
    assert_eq!(
        stage
            .connection(client)
            .entity(weather)
            .unwrap()
            .get(Thing::label)
            .unwrap(),
        "rain label"
    );

    change(&mut stage, hero, |hero| hero.set_rate(20).unwrap());
    stage.run_ticks(5);
    assert!(
        sees(&stage, client, friend),
        "the new owner forgot the list"
    );
    change(&mut stage, hero, move |hero| {
        hero.set_relevant(&[weather]).unwrap()
    });
    stage.run_until("the friend to leave", |stage| !sees(stage, client, friend));
    assert!(sees(&stage, client, weather));
}

#[test]
fn a_node_can_point_a_players_focus_anywhere() {
    let (mut stage, node) = one_node(settings());
    let [here, there] =
        [START, at(1900.0, 1900.0)].map(|spot| spawn(&mut stage, node, Thing::default(), spot));
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    let view = |stage: &mut quadmesh::sim::Stage| {
        stage.run_ticks(5);
        [here, there].map(|id| sees(stage, client, id))
    };
    stage
        .connection_mut(client)
        .focus_between(at(1850.0, 1850.0), at(1950.0, 1950.0));
    assert_eq!(view(&mut stage), [false, false]);
    change(&mut stage, hero, |hero| {
        hero.focus_between(at(1850.0, 1850.0), at(1950.0, 1950.0))
            .unwrap()
    });
    assert_eq!(view(&mut stage), [false, true]);
    change(&mut stage, hero, |hero| hero.clear_focus().unwrap());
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
        change(&mut stage, chest, move |chest| {
            chest.hide(Thing::label, hidden).unwrap()
        });
        stage.run_ticks(5);
        assert_eq!(
            stage
                .connection(client)
                .entity(chest)
                .unwrap()
                .get(Thing::label)
                .unwrap(),
            label
        );
    }
    assert_eq!(
        count(&stage, client, |event| *event == Event::Entered(chest)),
        1
    );
}
