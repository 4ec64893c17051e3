//! A call that cannot do what it was asked says so, and changes nothing.

use quadmesh::client::Event as Heard;
use quadmesh::model::{Catalog, Class};
use quadmesh::node::{Error, Event, TransferRefusal};
use quadmesh::{EntityError, Position, Quantised, Rotation, Simulated};

use crate::game::*;

const OUTSIDE: [Position; 4] = [
    Position::new(-1.0, 100.0, 0.0),
    Position::new(100.0, 2049.0, 0.0),
    Position::new(100.0, 100.0, 1e7),
    Position::new(1e300, 100.0, 0.0),
];

#[track_caller]
fn expect_outside<T>(outcome: Result<T, Error>) {
    let message = outcome.err().expect("a refusal").to_string();
    assert!(
        message.contains("x from 0 to 2048 and y from 0 to 2048"),
        "{message}"
    );
}

#[test]
fn a_failed_answer_can_be_given_again_and_no_answer_is_no_rejection() {
    let (mut stage, _) = one_node_running(|step| {
        while let Some(event) = step.next_event() {
            match event {
                Event::Join(join) => {
                    expect_outside(step.accept_join(&join, &Hero::default(), OUTSIDE[0]));
                    let wordy = step.reject_join(&join, &"x".repeat(257));
                    assert_eq!(wordy, Err(Error::ReasonTooLong));
                    step.accept_join(&join, &Hero::default(), START)?;
                    assert_eq!(step.reject_join(join, "too late"), Err(Error::Stale));
                }
                Event::Command(command) if command.body == "explain" => {
                    let wordy = step.reject_command(&command, &"x".repeat(20_000));
                    assert_eq!(wordy, Err(Error::BodyTooLarge));
                    step.reject_command(command, &"x".repeat(1000))?;
                }
                Event::Command(command) => {
                    let mut hero = step.entity_mut(command.avatar.unwrap())?;
                    hero.set(Hero::commands, hero.get(Hero::commands).unwrap() + 1)?;
                    let wordy = step.accept_command(&command, &[0; 20_000]);
                    assert_eq!(wordy, Err(Error::BodyTooLarge));
                    if command.body == "retry" {
                        step.accept_command(&command, b"short")?;
                        assert_eq!(step.accept_command(command, b"again"), Err(Error::Stale));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    });
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    let [.., given_up] =
        ["retry", "explain", "give up"].map(|body| stage.send_command(client, body));
    stage.run_until("the last to be saved", |stage| {
        stage.times_told(client, Heard::Durable(given_up)) == 1
    });
    assert_eq!(
        answers(&stage, client),
        [Ok(b"short".to_vec()), Err("x".repeat(1000))]
    );
    assert_eq!(stage.times_told(client, Heard::Unanswered(given_up)), 1);
    assert_eq!(hero_of(&stage, hero).commands, 2);
}

#[test]
fn nothing_is_put_outside_the_world_and_walking_stops_at_its_edge() {
    let (mut stage, node) = one_node(settings());
    let cart = spawn(&mut stage, node, Thing::default(), START);
    let rider = spawn(&mut stage, node, Thing::default(), at(90.0, 100.0));
    stage.in_step(node, move |step| {
        for outside in OUTSIDE {
            expect_outside(step.spawn(&Thing::default(), outside));
            expect_outside(step.spawn_keyed("key", &Thing::default(), outside, None));
            expect_outside(step.create_space("crypt", outside));
            expect_outside(step.entity_mut(cart).unwrap().teleport(outside));
        }
        step.attach(rider, cart).unwrap();
        expect_outside(step.entity_mut(cart).unwrap().teleport(at(5.0, 100.0)));
        for corner in step.bounds() {
            step.spawn(&Boss::default(), corner).unwrap();
        }
    });
    stage.run_ticks(3);
    assert_eq!(stage.all::<Thing>().len(), 2);
    assert_eq!(stage.all::<Boss>().len(), 2);
    assert_eq!(
        [cart, rider].map(|id| stage.position(id)),
        [START, at(90.0, 100.0)].map(Some)
    );

    stage.change(cart, |cart| cart.set_position(OUTSIDE[0]));
    stage.run_ticks(3);
    assert_eq!(stage.position(cart), Some(at(0.0, 100.0)));
}

#[test]
fn a_number_that_its_field_cannot_hold_is_refused_at_any_depth() {
    let (mut stage, node) = one_node(settings());
    let gauge = |level| Gauge {
        level: Quantised(level),
        needles: Vec::new(),
    };
    let id = spawn(&mut stage, node, gauge(1.5), START);
    stage.in_step(node, move |step| {
        let refused = Err(EntityError::OutOfRange);
        for level in [f64::NAN, f64::INFINITY, -1e18] {
            assert_eq!(
                step.spawn(&gauge(level), START),
                Err(EntityError::OutOfRange.into())
            );
            let mut entity = step.entity_mut(id).unwrap();
            assert_eq!(entity.set(Gauge::level, Quantised(level)), refused);
            assert_eq!(entity.write(&gauge(level)), refused);
        }
        let turn = Some(Rotation([f32::NAN, 0.0, 0.0, 1.0]));
        let mut entity = step.entity_mut(id).unwrap();
        assert_eq!(entity.set(Gauge::needles, vec![Needle { turn }]), refused);
    });
    stage.run_ticks(3);
    assert_eq!(stage.all::<Gauge>(), [(id, gauge(1.5))]);
}

#[test]
fn a_prediction_refuses_such_a_number_too() {
    let (mut stage, node) = one_node(settings());
    let gauge = Gauge {
        level: Quantised(1.5),
        needles: Vec::new(),
    };
    let id = spawn(&mut stage, node, gauge, START);
    stage.run_ticks(3);
    let (world, mut catalog) = (stage.world(), Catalog::new(vec![Gauge::spec()]));
    catalog.bind(world.entities.schema().clone());
    let class = world.dump(Some(id)).entities[0].class;
    let predict = |level| catalog.predicted_assignment(class, &[], Gauge::level, &Quantised(level));
    assert!(predict(2.0).is_ok());
    assert_eq!(predict(f64::NAN), Err(EntityError::OutOfRange));
}

#[test]
fn a_focus_that_is_no_area_and_a_reason_that_would_be_cut_are_refused() {
    let (mut stage, node) = one_node(settings());
    let rock = spawn(&mut stage, node, Thing::default(), at(120.0, 100.0));
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    stage.in_step(node, move |step| {
        assert_eq!(
            step.kick("ann", &"x".repeat(257)),
            Err(Error::ReasonTooLong)
        );
        let (mut hero, refused) = (
            step.entity_mut(hero).unwrap(),
            Err(EntityError::Extent.into()),
        );
        for wrong in [f64::NAN, -1.0] {
            assert_eq!(hero.focus_around(wrong), refused);
            assert_eq!(hero.focus_between(START, at(wrong, 200.0)), refused);
        }
    });
    for wrong in [f64::NAN, -1.0] {
        stage.connection_mut(client).focus_around(wrong);
        stage.run_for(SECOND);
        assert!(stage.sees(client, rock));
        stage
            .connection_mut(client)
            .focus_between(START, at(wrong, 200.0));
        stage.run_for(SECOND);
        assert!(stage.sees(client, rock));
    }
}

#[test]
fn calls_for_avatars_are_refused_for_other_entities_and_their_ghosts() {
    let (mut stage, [west, east]) = two_nodes();
    let [rock, cart] =
        [1020.0, 1010.0].map(|x| spawn(&mut stage, west, Thing::default(), at(x, 100.0)));
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    stage.in_step(west, move |step| {
        let mut entity = step.entity_mut(rock).unwrap();
        let outcomes = [
            entity.set_relevant(&[cart]),
            entity.focus_around(10.0),
            entity.focus_between(START, START),
            entity.clear_focus(),
            entity.set_rate(5),
            step.notify(rock, b"hello"),
            step.drive(rock, cart).map(drop),
        ];
        assert_eq!(outcomes, [Err(Error::NotAvatar(rock)); 7]);
        assert_eq!(step.entity(rock).unwrap().parent(), None);
    });
    stage.in_step(east, move |step| {
        assert!(step.entity(rock).unwrap().is_ghost() && step.entity(hero).is_none());
        assert_eq!(step.notify(rock, b"hello"), Err(Error::NotAvatar(rock)));
        assert_eq!(step.drive(rock, cart), Err(Error::NotAvatar(rock)));
        step.notify(hero, b"from afar").unwrap();
    });
    stage.run_until("the notice", |stage| stage.notices(client) == ["from afar"]);
}

#[test]
fn a_driver_from_afar_that_turns_out_to_be_no_avatar_is_not_seated() {
    let outcome = std::rc::Rc::new(std::cell::Cell::new(None));
    let heard = outcome.clone();
    let (mut stage, _) = one_node(settings());
    let service = stage.start_node(&node_options("service").capacity(0.0), move |step| {
        while let Some(event) = step.next_event() {
            if let Event::Transfer { outcome, .. } = event {
                heard.set(Some(outcome));
            }
        }
        Ok(())
    });
    stage.run_for(SECOND);
    let [rock, cart] = [(); 2].map(|()| spawn(&mut stage, service, Thing::default(), START));
    stage.run_for(3 * SECOND);
    stage.in_step(service, move |step| {
        step.drive(rock, cart).unwrap().unwrap()
    });
    stage.run_until("the transfer", |_| outcome.get().is_some());
    assert_eq!(outcome.get(), Some(Err(TransferRefusal::Unattachable)));
}

#[test]
fn an_entity_is_an_avatar_from_the_step_that_joins_or_binds_it_to_the_one_that_unbinds_it() {
    let (mut stage, node) = one_node_running(|step| {
        while let Some(event) = step.next_event() {
            if let Event::Join(join) = event {
                let hero = step.accept_join(join, &Hero::default(), START)?;
                step.entity_mut(hero)?.set_rate(10)?;
                step.notify(hero, b"joined")?;
            }
        }
        Ok(())
    });
    let (client, first) = embark(&mut stage, "ann", 50.0);
    let [second, nobodys] = stage.in_step(node, |step| {
        let bodies = [(); 2].map(|()| step.spawn(&Hero::default(), START).unwrap());
        step.bind("ann", bodies[0]).unwrap();
        step.bind("nobody", bodies[1]).unwrap();
        step.entity_mut(bodies[0]).unwrap().set_rate(10).unwrap();
        step.notify(bodies[0], b"bound").unwrap();
        bodies
    });
    stage.run_for(SECOND);
    stage.in_step(node, move |step| {
        for id in [first, nobodys] {
            assert_eq!(step.notify(id, b"lost"), Err(Error::NotAvatar(id)));
        }
        step.notify(second, b"you died").unwrap();
        step.unbind("ann").unwrap();
    });
    stage.run_for(SECOND);
    assert_eq!(stage.notices(client), ["joined", "bound", "you died"]);
}
