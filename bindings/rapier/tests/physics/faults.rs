//! What a body keeps through handoffs and deaths, and what a game may get wrong.

use quadmesh::model::limits::MAX_ISLAND;
use quadmesh::node::Error;
use quadmesh::{EntityError, EntityId, Position, Rotation, Simulated};
use quadmesh_rapier::dim3::rapier::prelude::*;
use quadmesh_rapier::dim3::{Fault, Motion};

use crate::scenes::{count_moved, pyramid};
use crate::yard::*;

fn drain_owner(yard: &mut Yard, id: EntityId) {
    let owner = yard.stage.owner(id).unwrap();
    yard.stage.node_mut(owner).link.start_drain();
    yard.stage.await_drain(owner, quadmesh::node::Drain::Done);
}

#[test]
fn a_pile_that_rests_is_not_woken_by_a_drain_or_by_a_nodes_death() {
    let (mut yard, built) = (Yard::new(Mesh::Slow), pyramid(4, at(-20.0, 0.0)));
    let ids = yard.spawn(built.clone());
    yard.stage.run_ticks(60);
    yard.log.borrow_mut().is_recording = true;
    drain_owner(&mut yard, ids[0]);
    yard.stage.run_ticks(20);
    let second = yard.stage.owner(ids[0]).unwrap();
    yard.stage.crash(second);
    yard.stage.run_ticks(100);
    assert!(yard.stage.owner(ids[0]).is_some_and(|it| it != second));
    let states = &yard.log.borrow().states;
    let awake = states.iter().filter(|it| !it.1.1.motion.is_resting);
    let ticks = std::collections::BTreeSet::from_iter(awake.map(|it| it.0.1));
    assert!(
        states.len() > 1000 && ticks.is_empty(),
        "awake at {ticks:?}"
    );
    assert_eq!(count_moved(&yard, &ids, &built), 0);
}

#[test]
fn after_a_nodes_death_every_body_is_there_once_and_goes_on_as_it_would_have() {
    let play = |mesh, kill_after: Option<u64>| {
        let mut yard = Yard::new(mesh);
        let wall = yard.stage.in_step(yard.nodes[0], |step| {
            step.spawn(
                &Wall {
                    rotation: Rotation::default(),
                },
                at(20.0, 0.0),
            )
            .unwrap()
        });
        let tractor = yard.spawn(vec![(at(-40.0, 0.5), Thing::truck(2000.0, 0.0))])[0];
        let trailer = Thing {
            tractor: Some(tractor),
            ..Thing::truck(1000.0, 0.0)
        };
        let mut spinning = Thing::ball(0.5, 5.0, [10.0, 3.0, 25.0]);
        spinning.motion.spin = [1.0, 2.0, 3.0];
        let others = vec![
            (at(-45.0, 0.5), trailer),
            (Position::new(CENTRE - 30.0, 240.0, 1.0), spinning),
        ];
        let ids = [vec![tractor], yard.spawn(others)].concat();
        (yard.log.borrow_mut().impulses).push((tractor, Vector::X * 45_000.0, None));
        if let Some(ticks) = kill_after {
            yard.stage.run_ticks(ticks);
            yard.stage
                .run_until("an owner", |it| it.owner(tractor).is_some());
            yard.stage.crash(yard.stage.owner(tractor).unwrap());
        }
        for _ in 0..200 {
            let found = yard.stage.all::<Thing>().into_iter().map(|it| it.0);
            assert_eq!(
                std::collections::BTreeSet::from_iter(found),
                ids.iter().copied().collect()
            );
            yard.stage.run_ticks(1);
        }
        assert!(
            yard.place(tractor).x < yard.place(wall).x,
            "it went through the wall"
        );
        assert!((yard.place(tractor).distance(yard.place(ids[1])) - 5.0).abs() < 0.1);
        let ball = yard.thing(ids[2]);
        [
            ball.velocity().x,
            ball.velocity().y,
            ball.motion.spin[2].into(),
        ]
    };
    let expected = play(Mesh::One, None);
    for kill_after in [5, 40, 55, 70] {
        for (found, expected) in play(Mesh::Slow, Some(kill_after)).into_iter().zip(expected) {
            expect_within_a_percent("the ball's motion", Mesh::Slow, [found, expected]);
        }
    }
}

#[test]
fn what_is_not_finite_or_too_fast_is_refused_at_the_call() {
    let mut yard = Yard::new(Mesh::One);
    let id = yard.spawn(vec![(at(0.0, 0.5), Thing::cube(20.0))])[0];
    for speed in [f32::NAN, f32::INFINITY, 3000.0] {
        let motion = Motion::moving([speed, 0.0, 0.0]);
        let outcomes = yard.stage.on_owner(id, move |step| {
            let spawned = step.spawn(
                &Thing {
                    motion,
                    ..Thing::cube(1.0)
                },
                at(9.0, 9.0),
            );
            (
                spawned,
                step.entity_mut(id).unwrap().set(Thing::motion, motion),
            )
        });
        let refusal = EntityError::OutOfRange;
        assert_eq!(outcomes, (Err(Error::from(refusal)), Err(refusal)));
        (yard.log.borrow_mut().impulses).push((id, Vector::X * 20.0 * f64::from(speed), None));
        yard.stage.run_ticks(2);
        assert_eq!(
            yard.log.borrow_mut().impulses.pop().unwrap().2,
            Some(Err(Fault::Exploded))
        );
    }
    assert!(yard.place(id).distance(Vector::new(CENTRE, 200.0, 0.5)) < 0.01);
}

#[test]
fn a_body_with_an_impossible_shape_is_left_out_until_it_is_mended_and_the_rest_go_on() {
    let mut yard = Yard::new(Mesh::Four);
    let sound = Thing::cube(20.0);
    let spoilt = [
        Thing {
            half: quadmesh::Vector([f32::NAN, 1.0, 1.0]),
            ..sound.clone()
        },
        Thing {
            half: quadmesh::Vector([1e9; 3]),
            ..sound.clone()
        },
        Thing {
            mass: f64::NAN,
            ..sound.clone()
        },
        Thing {
            mass: -1.0,
            ..sound.clone()
        },
        Thing {
            bounce: f64::INFINITY,
            ..sound.clone()
        },
    ];
    let things = spoilt.into_iter().chain([sound.clone()]);
    let ids = yard.spawn(
        (0..)
            .zip(things)
            .map(|(n, it)| (at(f64::from(2 * n - 5), 5.0), it))
            .collect(),
    );
    yard.stage.run_ticks(40);
    for id in &ids[..5] {
        assert!(yard.log.borrow().faults.contains(&(*id, Fault::Shape)));
        assert_eq!(yard.place(*id).z, 5.0);
    }
    yard.stage.change_owned(ids[0], move |it| it.write(&sound));
    yard.stage.run_ticks(40);
    assert!(
        [0, 5]
            .iter()
            .all(|at| (yard.place(ids[*at]).z - 0.5).abs() < 0.05)
    );
    assert_eq!(yard.stage.daemon().report().counters.node_deaths, 0);
}

#[test]
fn a_body_that_explodes_in_a_step_is_stopped_where_it_was() {
    let mut yard = Yard::new(Mesh::One);
    let bomb = Thing {
        bounce: 1e6,
        ..Thing::ball(0.5, 1.0, [0.0, 0.0, -20.0])
    };
    let id = yard.spawn(vec![(at(0.0, 3.0), bomb)])[0];
    yard.stage.run_ticks(5);
    assert_eq!(yard.log.borrow().faults[0], (id, Fault::Exploded));
    assert!(yard.place(id).z < 3.0 && yard.thing(id).velocity().length() < 20.0);
}

#[test]
fn the_game_moves_turns_and_reshapes_a_body_by_its_fields_and_no_other_field_wakes_it() {
    let mut yard = Yard::new(Mesh::Four);
    let id = yard.spawn(vec![(at(-50.0, 0.5), Thing::cube(20.0))])[0];
    yard.stage.run_ticks(40);
    yard.stage.change_owned(id, |it| it.set(Thing::dents, 1));
    yard.stage.run_ticks(3);
    assert!(yard.thing(id).motion.is_resting);

    let turned = Rotation([0.0, 0.0, 0.6, 0.8]);
    yard.stage.change_owned(id, move |it| {
        it.set_position(at(50.0, 4.0))?;
        it.set(Thing::rotation, turned)
    });
    yard.stage.run_ticks(60);
    assert!(
        yard.place(id)
            .distance(Vector::new(CENTRE + 50.0, 200.0, 0.5))
            < 0.05
    );
    assert!((yard.thing(id).rotation.0[2] - 0.6).abs() < 0.01);

    yard.stage
        .change_owned(id, |it| it.set(Thing::half, quadmesh::Vector([1.0; 3])));
    yard.stage.run_ticks(60);
    assert!((yard.place(id).z - 1.0).abs() < 0.05);
}

#[test]
fn what_rests_on_a_body_falls_when_that_is_despawned_and_the_worlds_edge_stops_a_body() {
    let mut yard = Yard::new(Mesh::Four);
    let slider = (Position::new(10.0, 200.0, 0.5), Thing::truck(100.0, -30.0));
    let stack = [0.5, 1.5].map(|z| (at(-9.0, z), Thing::cube(20.0)));
    let ids = yard.spawn([&stack[..], &[slider]].concat());
    yard.stage.run_ticks(40);
    let lower = ids[0];
    yard.stage
        .on_owner(lower, move |step| step.despawn(lower).unwrap());
    yard.stage.run_ticks(40);
    assert!((yard.place(ids[1]).z - 0.5).abs() < 0.05);
    assert_eq!(
        (yard.place(ids[2]).x, yard.thing(ids[2]).velocity().x),
        (0.0, 0.0)
    );
}

#[test]
fn an_impact_on_the_border_is_reported_by_one_node() {
    let impulse = |mesh| {
        let mut yard = Yard::new(mesh);
        let trucks = [(-45.0, 30.0), (45.0, -30.0)];
        let ids = yard.spawn(
            trucks
                .map(|(x, speed)| (at(x, 0.5), Thing::truck(1000.0, speed)))
                .into(),
        );
        yard.run(ids[0], 25, 70);
        let impacts = yard.log.take().impacts.into_iter();
        let between = impacts.filter(|it| it.entities.iter().all(Option::is_some));
        between.map(|it| it.impulse).sum::<f64>()
    };
    let expected = impulse(Mesh::One);
    assert!(expected > 10_000.0, "{expected}");
    for mesh in SEVERAL {
        expect_within_a_percent("the impulse", mesh, [impulse(mesh), expected]);
    }
}

/// The figures in the manual come from here.
#[test]
fn an_island_that_is_too_large_is_shared_and_a_push_still_crosses_the_border() {
    let play = |mesh| {
        let mut yard = Yard::new(mesh);
        let side = MAX_ISLAND.isqrt() as u32 + 1;
        let along = |n: u32| 2.0 * (f64::from(n) - f64::from(side / 2)) + 1.0;
        let resting = Thing {
            friction: 0.0,
            motion: Motion::resting(),
            ..Thing::cube(20.0)
        };
        let place = |n| Position::new(CENTRE + along(n % side), 200.0 + along(n / side), 0.5);
        let ids = yard.spawn(
            (0..side * side)
                .map(|n| (place(n), resting.clone()))
                .collect(),
        );
        yard.stage.run_ticks(30);
        assert_eq!(yard.stage.daemon().report().islands.too_large, 1);
        // A row's crates are a unit apart, so each hands the push on to the next.
        let row = &ids[(side * 10) as usize..][..side as usize];
        let first = row[side as usize / 2 - 4];
        (yard.log.borrow_mut().impulses).push((first, Vector::X * 800.0, None));
        yard.run(first, 0, 40);
        let is_in_order = row.is_sorted_by(|a, b| yard.place(*a).x < yard.place(*b).x);
        assert!(is_in_order, "a crate went through another on {mesh:?}");
        let (momentum, energy) = yard.totals(&ids);
        println!("{mesh:?}: momentum {:.0}, energy {energy:.0}", momentum.x);
        (
            momentum.x,
            yard.place(row[side as usize / 2 + 1]).x - CENTRE - 3.0,
        )
    };
    let (expected, _) = play(Mesh::One);
    for mesh in [Mesh::Four, Mesh::Slow] {
        let (momentum, pushed) = play(mesh);
        assert!(pushed > 1.0 && (0.0..2.0 * expected).contains(&momentum));
    }
}
