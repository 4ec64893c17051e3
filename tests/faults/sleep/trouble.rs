//! A store that is slow, fails or is damaged costs only what is in it.

use quadmesh::client::State;
use quadmesh::wire::RefusalKind;
use quadmesh::world::archive::ArchiveError;
use quadmesh::{Place, Target};

use super::wood::{TREES, Tree, Wood, at};
use crate::scene::SECOND;

#[test]
fn a_store_that_cannot_be_read_delays_a_login_and_holds_up_nobody_else() {
    let mut wood = Wood::new();
    let (ada, avatar) = wood.join("ada", 300.0);
    wood.archive(ada);
    let (bob, _) = wood.join("bob", 1500.0);
    wood.run_for(SECOND);
    wood.store.is_unreadable = true;
    let (ada, before) = (wood.dial("ada", 0.0), wood.connection(bob).frame());
    wood.run_for(3 * SECOND);
    assert!(wood.connection(bob).frame().since(before) >= 59);
    assert_ne!(*wood.connection(ada).state(), State::Embarked);
    wood.store.is_unreadable = false;
    assert_eq!(wood.embarked(ada), avatar);
}

#[test]
fn damage_is_named_and_never_taken_for_nothing_and_all_is_back_once_it_is_mended() {
    let mut wood = Wood::new();
    let (ada, avatar) = wood.join("ada", 300.0);
    wood.archive(ada);
    wood.await_sleepers(TREES);
    wood.restart();
    // The referee reads the whole world in every frame.
    wood.referee = None;
    let packs = std::mem::take(&mut *wood.store.disk.packs.all());

    let ada = wood.dial("ada", 0.0);
    assert_eq!(wood.refusal(ada).kind, RefusalKind::Quarantined);
    let (walker, tree) = (wood.spawn_walker(at(1000.0)), wood.trees[100]);
    wood.on_owner(walker, move |step| {
        step.spawn_keyed("tree 100", &Tree::default(), Place::NOWHERE, None)
            .unwrap();
        step.entity_mut(walker)
            .unwrap()
            .send(tree, b"kept")
            .unwrap();
    });
    wood.run_for(SECOND);
    let answer = wood.ask(|daemon| daemon.entity(&Target::key("tree 3")));
    assert!(matches!(answer, Err(ArchiveError::Damaged(_))));
    assert!(quadmesh::world::sleep::cut(wood.world()).whole().is_err());
    let status = wood.daemon().report().status;
    assert_eq!((status.entities, status.max_lag_ticks), (TREES + 2, 0));
    for named in [
        "the avatar of \"ada\"",
        "the sleepers from (960.0, 64.0) to (1024.0, 128.0)",
    ] {
        let is_named = |it: &String| it.contains(named) && it.contains("is missing");
        assert!(status.damaged.iter().any(is_named), "{:?}", status.damaged);
    }

    wood.store.disk.packs.all().extend(packs);
    wood.run_for(12 * SECOND);
    assert_eq!(wood.heard_by(tree), ["kept"]);
    assert!(wood.owner(wood.trees[99]).is_some());
    assert_eq!(wood.join("ada", 0.0).1, avatar);
    assert_eq!(wood.world().dump(None).entities.len(), TREES + 2);
}

#[test]
fn a_timer_that_damage_hid_fires_once_that_is_mended_and_mail_meanwhile_has_a_mailboxs_limit() {
    let mut wood = Wood::new();
    let (tree, other) = (wood.trees[150], wood.trees[50]);
    let walker = wood.spawn_walker(at(1500.0));
    wood.on_owner(tree, move |step| {
        step.set_timer(tree, "ripe", step.tick() + 400, b"ripe")
            .unwrap()
    });
    wood.change(walker, |it| {
        it.teleport(quadmesh::Position::new(100.0, 1500.0, 0.0))
    });
    wood.await_sleepers(TREES);
    wood.run_for(2 * SECOND);
    wood.restart();
    wood.referee = None;
    let packs = std::mem::take(&mut *wood.store.disk.packs.all());
    for _ in 0..=quadmesh::model::limits::MAX_MAILBOX_MESSAGES / 100 {
        wood.change(walker, move |it| {
            (0..100).try_for_each(|_| it.send(other, b""))
        });
    }
    wood.run_for(25 * SECOND);
    assert!(wood.count(|it| matches!(it, quadmesh::node::Event::Bounce { .. })) > 0);
    assert!(wood.world().table().find(tree).is_none());

    wood.store.disk.packs.all().extend(packs);
    wood.run_until("the timer", |stage| {
        stage
            .read::<Tree>(tree)
            .is_some_and(|it| it.heard == ["ripe"])
    });
}
