//! What cannot be done or delivered comes back to the game.

use quadmesh::node::{Event, Returned};
use quadmesh::sim::Line;
use quadmesh::{EntityId, Place};

use crate::scene::*;

fn returned(scene: &Scene) -> Vec<Returned> {
    let events = scene.events.borrow();
    let returned = events.iter().filter_map(|event| match event {
        Event::Returned(returned) => Some(returned.clone()),
        _ => None,
    });
    returned.collect()
}

#[test]
fn a_keyed_spawns_outcome_comes_back_if_its_asker_is_gone() {
    let (mut scene, a, _) = halves();
    let payer = scene.spawn(a, at(10.0), Thing::default());
    scene.in_step(a, move |step| {
        step.spawn_keyed("camp", &Thing::default(), Place::NOWHERE, Some(payer))
            .unwrap();
        step.despawn(payer).unwrap();
    });
    scene.run_for(SECOND);
    assert!(matches!(
        &returned(&scene)[..],
        [Returned::Keyed { asker, key, is_new: true, .. }] if *asker == payer && &**key == "camp"
    ));
}

#[test]
fn a_notice_comes_back_if_its_session_ends_unread_or_there_is_none() {
    let (mut scene, a, _) = halves();
    let (client, ann) = scene.join("ann", 10);
    scene.in_step(a, move |step| step.notify(ann, b"read").unwrap());
    scene.run_for(SECOND);
    *scene.line(client) = Line::CUT;
    scene.in_step(a, move |step| step.notify(ann, b"unread").unwrap());
    scene.in_step(a, move |step| step.kick("ann", "out").unwrap());
    scene.run_for(2 * SECOND);
    scene.in_step(a, move |step| step.notify(ann, b"offline").unwrap());
    scene.run_for(SECOND);
    let bodies = returned(&scene).into_iter().map(|returned| match returned {
        Returned::Notice { avatar, body, .. } if avatar == ann => body,
        other => panic!("{other:?}"),
    });
    assert_eq!(bodies.collect::<Vec<_>>(), ["unread", "offline"]);
}

#[test]
fn a_membership_past_the_limit_comes_back() {
    let (mut scene, a, _) = halves();
    scene.in_step(a, |step| {
        (0..=256).for_each(|it| step.add_to_group(&it.to_string(), "ann").unwrap());
    });
    scene.run_for(SECOND);
    assert!(matches!(
        &returned(&scene)[..],
        [Returned::Membership { group, player, .. }] if (&**group, &**player) == ("256", "ann")
    ));
}

#[test]
fn no_dead_letter_is_dropped_and_a_full_world_mailbox_refuses_more_at_the_call() {
    const AT_ONCE: usize = 100_000;
    let mut stage = stage();
    stage.referee = None;
    let options = quadmesh::node::Options::new("deaf").class::<Thing>();
    let node = stage.start_node(&options, |_| Ok(()));
    let flood = |step: &mut quadmesh::node::Step<'_>| {
        let sender = step.spawn(&Thing::default(), at(10.0)).unwrap();
        let mut entity = step.entity_mut(sender).unwrap();
        let sent = (0..AT_ONCE).try_for_each(|_| entity.send(EntityId(0), &[]));
        step.despawn(sender).unwrap();
        sent
    };
    let mut sent = 0;
    let refusal = loop {
        match stage.in_step(node, flood) {
            Ok(()) => sent += AT_ONCE,
            Err(error) => break error,
        }
        stage.run_until("the commit", |it| {
            it.world().mailboxes.counters().messages == sent as u64
        });
        assert!(sent < 2_000_000, "nothing was refused");
    };
    assert_eq!(refusal.to_string(), "there is no room for more mail");
    // The one more is the event of the world's creation.
    assert_eq!(stage.mail(EntityId::WORLD).count(), sent + 1);
}

#[test]
fn a_notice_that_was_read_just_before_leaving_does_not_come_back() {
    let (mut scene, a, _) = halves();
    let (client, ann) = scene.join("ann", 10);
    scene.in_step(a, move |step| step.notify(ann, b"prize").unwrap());
    scene.run_until("the notice", |it| !it.notices(client).is_empty());
    scene.connection_mut(client).leave();
    scene.run_for(2 * SECOND);
    assert_eq!(returned(&scene), []);
}

#[test]
fn a_notice_comes_back_if_the_same_step_gives_its_avatar_to_another_player() {
    let (mut scene, a, _) = halves();
    let [(_, ann), _] = ["ann", "bob"].map(|name| scene.join(name, 10));
    scene.in_step(a, move |step| {
        step.notify(ann, b"secret").unwrap();
        step.bind("bob", ann).unwrap();
    });
    scene.run_for(SECOND);
    assert!(matches!(&returned(&scene)[..], [Returned::Notice { body, .. }] if body == "secret"));
}
