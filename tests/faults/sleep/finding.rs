//! Whatever names a sleeper finds it.

use quadmesh::node::{self, BounceReason, Event};
use quadmesh::{EntityId, Place, Target};

use super::wood::{TREES, Tree, Walker, Wood};
use crate::scene::SECOND;

#[test]
fn mail_by_id_and_by_key_reaches_a_sleeper_once_and_in_order_also_across_a_crash() {
    let mut wood = Wood::new();
    let (walker, tree) = (wood.spawn_walker(Place::NOWHERE), wood.trees[150]);
    wood.store.is_unreadable = true;
    for body in ["1", "2", "3", "4"] {
        let to = if body == "2" {
            Target::key("tree 150")
        } else {
            tree.into()
        };
        wood.change(walker, move |it| it.send(to, body.as_bytes()));
    }
    wood.change(walker, |it| it.send(EntityId(77_777), b"lost"));
    wood.restart();
    assert_eq!(
        [tree, walker].map(|id| wood.find(id).unwrap().messages),
        [4, 1]
    );
    wood.store.is_unreadable = false;
    assert_eq!(wood.heard_by(tree), ["1", "2", "3", "4"]);
    wood.await_sleepers(TREES);
    let is_bounce = |it: &Event| {
        matches!(
            it,
            Event::Bounce {
                reason: BounceReason::Missing,
                ..
            }
        )
    };
    assert_eq!(wood.count(is_bounce), 1);
}

#[test]
fn a_bounce_wakes_a_sender_that_has_fallen_asleep() {
    let mut wood = Wood::new();
    let ((client, avatar), tree) = (wood.join("ada", 100.0), wood.trees[150]);
    wood.archive(client);
    wood.heard_by(tree);
    let deadline = wood.world().tick() + 200;
    wood.change(tree, move |it| {
        it.send_with_deadline(avatar, b"gift", deadline)
    });
    wood.await_sleepers(TREES);
    wood.run_until("the avatar to leave memory", |stage| {
        stage.world().entities.count() == 0
    });
    assert!(wood.world().tick() < deadline);
    wood.run_for(12 * SECOND);
    let is_bounce = |it: &Event| matches!(it, Event::Bounce { entity, reason: BounceReason::Expired, .. } if *entity == tree);
    assert_eq!(wood.count(is_bounce), 1);
}

#[test]
fn a_sleeper_keeps_its_key_and_a_new_key_is_given_once() {
    let mut wood = Wood::new();
    let (walker, tree) = (wood.spawn_walker(Place::NOWHERE), wood.trees[7]);
    wood.store.read_time = SECOND / 4;
    for _ in 0..2 {
        wood.on_owner(walker, move |step| {
            for key in ["tree 7", "tree 7a"] {
                step.spawn_keyed(key, &Tree::default(), Place::NOWHERE, Some(walker))
                    .unwrap();
            }
        });
    }
    wood.run_ticks(2);
    assert_eq!(wood.world().dump(None).entities.len(), TREES + 2);
    wood.run_for(4 * SECOND);
    let outcomes = [
        wood.count(|it| matches!(it, Event::Keyed { keyed, is_new: false, .. } if *keyed == tree)),
        wood.count(|it| matches!(it, Event::Keyed { is_new: true, .. })),
        wood.count(|it| matches!(it, Event::Keyed { .. })),
    ];
    assert_eq!(outcomes, [2, 1, 4]);
    assert_eq!(wood.daemon().report().status.sleeping, TREES + 1);
}

#[test]
fn a_watch_a_gather_and_a_relevant_list_each_wake_a_sleeper_and_a_look_does_not() {
    let mut wood = Wood::new();
    let [watched, gathered, relevant, seen] = [60, 100, 140, 180].map(|n| wood.trees[n]);
    let options = quadmesh::client::Options::new()
        .class::<Tree>()
        .class::<Walker>();
    let client = wood.add_player("ada", &[0], options);
    let (avatar, node) = (wood.embarked(client), wood.nodes[1]);
    wood.store.read_time = SECOND / 10;
    wood.change(avatar, move |it| it.set_relevant(&[relevant]));
    wood.in_step(node, move |step| {
        step.watch(Target::key("tree 60")).unwrap();
        step.gather(&[gathered], 0).unwrap();
    });
    let cut = wood.ask(|daemon| daemon.entity(&seen.into())).unwrap();
    assert!(cut.entities[0].sleeping && wood.world().table().find(seen).is_none());
    wood.run_for(5 * SECOND);

    let is_found =
        |it: &Event| matches!(it, Event::Watched { entity, .. } if *entity == Some(watched));
    assert_eq!(
        [
            wood.count(|it| matches!(it, Event::Watched { .. })),
            wood.count(is_found)
        ],
        [1, 1]
    );
    assert_eq!(
        wood.count(|it| matches!(
            it,
            Event::Transfer {
                outcome: Ok(()),
                ..
            }
        )),
        1
    );
    assert!(wood.sees(client, relevant));
    let sleeping = [watched, gathered, relevant].map(|id| wood.find(id).unwrap().sleeping);
    assert_eq!(sleeping, [false, true, false]);
}

#[test]
fn a_build_that_cannot_read_the_sleepers_of_an_old_version_is_refused() {
    quadmesh::class! { struct Oak as "tree", version = 2, sleeps = true {} }
    let mut wood = Wood::new();
    let options = node::Options::new("new").class::<Oak>().class::<Walker>();
    let node = wood.start_node(&options, |_| Ok(()));
    let refusal = wood.await_admission(node).unwrap_err().to_string();
    assert!(refusal.contains("declare a migration"), "{refusal}");
}
