//! Nothing that is awake can tell that the rest sleeps.

use std::time::Duration;

use quadmesh::node::{Event, Step};
use quadmesh::sim::{Peer, Stage};
use quadmesh::{EntityId, Place, Simulated};

use super::wood::{RADIUS, TREES, Tree, Walker, Wood, at};
use crate::scene::SECOND;

/// The trees within a client's focus that its view lacks.
fn missing(stage: &Stage, client: Peer, trees: &[EntityId]) -> usize {
    let x = stage.avatar(client).position().x;
    let near = (0..TREES).filter(|n| (10.0 * *n as f64 - x).abs() < RADIUS - 1.0);
    near.filter(|n| !stage.sees(client, trees[*n])).count()
}

#[test]
fn a_sleeper_has_no_node_and_no_row_and_is_counted() {
    let wood = Wood::new();
    let status = wood.daemon().report().status;
    assert_eq!(
        [status.entities, status.sleeping, status.unowned],
        [TREES, TREES, 0]
    );
    assert_eq!(wood.world().entities.count(), 0);
    let map = wood
        .daemon()
        .map(Default::default(), None)
        .unwrap()
        .sleepers;
    assert_eq!(
        map.squares.iter().map(|it| it[2]).sum::<f64>(),
        TREES as f64
    );
}

#[test]
fn no_frame_lacks_a_tree_after_a_login_at_a_run_or_after_a_teleport_even_if_reads_are_slow() {
    for (has_gateway, read_millis) in [(false, 0), (true, 30), (false, 120), (true, 120)] {
        let mut wood = Wood::new();
        wood.store.read_time = Duration::from_millis(read_millis);
        if has_gateway {
            wood.doors = vec![wood.start_gateway()];
            wood.run_for(SECOND);
        }
        let ((client, avatar), trees) = (wood.join("ada", 100.0), wood.trees.clone());
        let watch = |wood: &mut Wood, span| {
            let end = wood.time() + span;
            wood.run_until("the time", |stage| {
                assert_eq!(missing(stage, client, &trees), 0);
                stage.time() >= end
            });
        };
        // Its focus follows its login.
        wood.run_until("a tree", |stage| {
            stage.connection(client).entities().count() > 1
        });
        watch(&mut wood, SECOND);
        wood.change(avatar, |it| it.set(Walker::speed, 5.0));
        let frames = wood.connection(client).stats().snapshots;
        watch(&mut wood, 6 * SECOND);
        // With blocks this small, a chunk takes several reads, and the slowest store is outrun.
        let is_held_up = wood.connection(client).stats().snapshots - frames < 118;
        assert_eq!(is_held_up, read_millis == 120);
        assert!(wood.world().entities.count() < TREES / 3);

        wood.change(avatar, |it| it.teleport(at(1500.0)));
        watch(&mut wood, 2 * SECOND);
        assert!(wood.avatar(client).position().x > 1500.0);
        let tree = trees[(wood.avatar(client).position().x / 10.0) as usize];
        let tree = wood.seen(client, tree);
        assert_eq!(tree.get(Tree::age), Some(tree.tick().0 - wood.planted));
    }
}

#[test]
fn an_entity_that_lands_among_sleepers_sits_out_until_they_are_its_ghosts_and_then_catches_up() {
    let mut wood = Wood::new();
    let walker = wood.spawn_walker(at(100.0));
    wood.store.read_time = SECOND / 4;
    wood.change(walker, move |it| {
        it.teleport(at(700.0))
            .and_then(|()| it.send(walker, b"here"))
    });
    let mut waits = 0;
    // The referee sees to it that no ghost is missing in a step that it takes.
    let is_idle =
        move |step: &mut Step<'_>| step.entity_mut(walker).is_err() || step.is_waiting(walker);
    while wood.on_owner(walker, is_idle) {
        assert_eq!(wood.read::<Walker>(walker).unwrap().heard, [""; 0]);
        waits += 1;
    }
    assert!(waits >= 5);
    wood.run_for(SECOND);
    assert_eq!(wood.read::<Walker>(walker).unwrap().heard, ["here"]);
    assert!(wood.world().tick().since(wood.find(walker).unwrap().tick) <= 1);
}

#[test]
fn a_tree_sleeps_with_what_it_carries_unless_that_never_sleeps_or_it_is_held() {
    let mut wood = Wood::new();
    let (node, far) = (wood.nodes[0], |x| {
        Place::from(quadmesh::Position::new(x, 1500.0, 0.0))
    });
    let [oak, nest, elm, bird, held] = wood.in_step(node, move |step| {
        let [oak, nest, elm, held] =
            [100.0, 110.0, 900.0, 1700.0].map(|x| step.spawn(&Tree::default(), far(x)).unwrap());
        let bird = step.spawn(&Walker::default(), far(900.0)).unwrap();
        step.attach(nest, oak).unwrap();
        step.attach(bird, elm).unwrap();
        step.hold(held, 100).unwrap();
        [oak, nest, elm, bird, held]
    });
    wood.run_for(3 * SECOND);
    let sleeping = [oak, nest, elm, bird, held].map(|id| wood.find(id).unwrap().sleeping);
    assert_eq!(sleeping, [true, true, false, false, false]);
    wood.await_sleepers(TREES + 3);
    wood.heard_by(nest);
    assert_eq!(wood.find(nest).unwrap().parent, Some(oak));
    assert_eq!(wood.owner(nest), wood.owner(oak));
}

#[test]
fn nodes_load_terrain_only_around_what_is_awake() {
    let mut wood = Wood::with(|options| options.terrain(64.0));
    let loads = |wood: &Wood| wood.count(|event| matches!(event, Event::LoadTerrain(_)));
    assert_eq!(loads(&wood), 0);
    let (client, _) = wood.join("ada", 1000.0);
    wood.run_for(2 * SECOND);
    // Of 1,024 squares.
    assert!((9..100).contains(&loads(&wood)), "{}", loads(&wood));
    assert!(wood.owner(wood.trees[100]).is_some());
    wood.connection_mut(client).leave();
    wood.run_for(15 * SECOND);
    assert_eq!(
        wood.count(|event| matches!(event, Event::UnloadTerrain(_))),
        loads(&wood)
    );
}

#[test]
fn the_sleepers_of_a_destroyed_space_go_with_it_and_its_archived_avatars_fall_back() {
    let mut wood = Wood::new();
    let ((client, avatar), node) = (wood.join("ada", 100.0), wood.nodes[0]);
    let cave = wood.in_step(node, |step| {
        let cave = step.create_space("cave", at(500.0)).unwrap();
        step.spawn_keyed("moss", &Tree::default(), Place::new(cave, at(900.0)), None)
            .unwrap();
        cave
    });
    wood.run_ticks(2);
    wood.change(avatar, move |it| it.teleport(Place::new(cave, at(50.0))));
    wood.run_ticks(5);
    wood.archive(client);
    wood.await_sleepers(TREES + 1);
    wood.in_step(node, move |step| step.destroy_space(cave).unwrap());
    wood.run_for(3 * SECOND);
    assert_eq!(wood.daemon().report().status.entities, TREES + 1);
    let spot = wood.find(avatar).unwrap().spot;
    assert_eq!(wood.world().rules().grid.place(spot), at(500.0).into());
}
