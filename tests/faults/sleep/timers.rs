//! A timer fires once, whatever happens to its entity.

use quadmesh::node::Error;
use quadmesh::{Place, Tick};

use super::wood::{TREES, Tree, Walker, Wood};
use crate::scene::SECOND;

#[test]
fn a_timer_fires_at_its_tick_through_sleep_a_restart_and_a_nodes_death() {
    let mut wood = Wood::new();
    let tree = wood.trees[150];
    wood.heard_by(tree);
    let due = wood.on_owner(tree, move |step| {
        let now = step.tick();
        for (name, after) in [
            ("fruit", 300),
            ("wilt", 320),
            ("bloom", 900),
            ("bloom", 250),
        ] {
            step.set_timer(tree, name, now + after, name.as_bytes())
                .unwrap();
        }
        assert_eq!(step.cancel_timer(tree, "wilt"), Ok(true));
        assert_eq!(step.cancel_timer(tree, "wilt"), Ok(false));
        now + 250
    });
    wood.await_sleepers(TREES);
    wood.restart();
    let has_bloomed = |it: Tree| it.heard.contains(&"bloom".into());
    wood.run_until("the bloom", |stage| {
        stage.read(tree).is_some_and(has_bloomed)
    });
    assert_eq!(wood.find(tree).unwrap().tick, due);
    let owner = wood.owner(tree).unwrap();
    wood.crash(owner);
    wood.run_for(40 * SECOND);
    assert_eq!(wood.heard_by(tree), ["bloom", "fruit"]);
}

#[test]
fn a_timer_that_is_due_follows_a_handoff_and_one_that_is_cancelled_in_its_own_step_never_fires() {
    let mut wood = Wood::new();
    let walker = wood.spawn_walker(Place::NOWHERE);
    let other = if wood.owner(walker) == Some(wood.nodes[0]) {
        "b"
    } else {
        "a"
    };
    wood.on_owner(walker, move |step| {
        for n in 0..10 {
            let name = n.to_string();
            step.set_timer(walker, &name, step.tick() + n, name.as_bytes())
                .unwrap();
        }
        step.give(walker, other, 0).unwrap();
    });
    wood.run_for(SECOND);
    let expected = Vec::from_iter((0..10).map(|n| n.to_string()));
    assert_eq!(wood.read::<Walker>(walker).unwrap().heard, expected);

    wood.on_owner(walker, move |step| {
        step.set_timer(walker, "next", Tick(0), b"next").unwrap()
    });
    // A task runs before the game reads its events.
    assert_eq!(
        wood.on_owner(walker, move |step| step.cancel_timer(walker, "next")),
        Ok(true)
    );
    wood.run_for(SECOND);
    assert_eq!(wood.read::<Walker>(walker).unwrap().heard, expected);
}

#[test]
fn a_timer_past_a_limit_is_refused_and_changes_nothing() {
    let mut wood = Wood::new();
    let (walker, tree) = (wood.spawn_walker(Place::NOWHERE), wood.trees[0]);
    wood.on_owner(walker, move |step| {
        let later = step.tick() + 1000;
        assert_eq!(
            step.set_timer(tree, "a", later, b""),
            Err(Error::NotOwned(tree))
        );
        assert_eq!(step.set_timer(walker, "", later, b""), Err(Error::Name));
        assert_eq!(
            step.set_timer(walker, "a", later, &[0; 1025]),
            Err(Error::TimerTooLarge)
        );
        (0..32).for_each(|n| {
            step.set_timer(walker, &n.to_string(), later, &[0; 1024])
                .unwrap()
        });
        let refusal = step.set_timer(walker, "a", later, b"").unwrap_err();
        let limit = quadmesh::model::limits::MAX_TIMERS.to_string();
        assert!(matches!(refusal, Error::Limit(what) if what.ends_with(&limit)));
        step.set_timer(walker, "7", later + 1, b"").unwrap();
        assert_eq!(
            ["7", "a"].map(|it| step.timer(walker, it).unwrap()),
            [Some(later + 1), None]
        );
    });
    wood.restart();
    wood.run_for(SECOND);
    assert!(wood.on_owner(walker, move |step| {
        step.timer(walker, "31").unwrap().is_some()
    }));
}
