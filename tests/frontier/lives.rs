use quadmesh::client::{Event, State};
use quadmesh::sim::Peer;
use quadmesh::{EntityId, Target};

use crate::game::{CART_STRIDE, Cart, Deer, STRIDE, Settler, input};
use crate::land::{Land, SECOND, at};

fn go_east(land: &mut Land, client: Peer, inputs: usize) {
    for _ in 0..inputs {
        land.send_input(client, &input([1.0, 0.0], None));
        land.run_ticks(1);
    }
}

#[test]
fn a_driver_steers_and_predicts_a_cart_across_a_border_and_then_walks_again() {
    let mut land = Land::with_borders(&[512.0]);
    let cart = land.put(Cart { mileage: 0 }, at(490.0, 700.0));
    let (ada, avatar) = land.embark("ada", at(540.0, 700.0));
    let (bob, _) = land.embark("bob", at(540.0, 710.0));
    assert_eq!(land.strips_of([cart, avatar]), [Some(0), Some(1)]);
    land.order(ada, &format!("ride {cart}"));
    land.run_for(2 * SECOND);
    assert_eq!(land.connection(ada).driven().unwrap().id(), cart);
    assert_eq!(land.strip_of(avatar), Some(0), "it goes with the cart");

    go_east(&mut land, ada, 29);
    land.send_input(ada, &input([1.0, 0.0], None));
    let there = at(490.0 + 30.0 * CART_STRIDE, 700.0);
    assert_eq!(land.connection(ada).predicted_position(), Some(there));
    assert_eq!(land.connection(ada).predicted(Cart::mileage), Some(30));
    land.run_for(SECOND);
    assert_eq!(land.position(cart), Some(there));
    assert_eq!(land.strip_of(cart), Some(1));
    let mileage = |land: &Land, client| land.connection(client).entity(cart)?.get(Cart::mileage);
    assert_eq!(
        [ada, bob].map(|client| mileage(&land, client)),
        [Some(30), Some(0)]
    );

    land.order(ada, "dismount");
    land.run_ticks(2);
    let from = land.position(avatar).unwrap();
    go_east(&mut land, ada, 5);
    land.run_ticks(3);
    assert_eq!(land.position(avatar).unwrap().x, from.x + 5.0 * STRIDE);
    assert_eq!(land.position(cart), Some(there));
    assert_eq!(mileage(&land, ada), Some(0));
    assert_eq!(land.connection(ada).stats().corrections, 0);
    let is_leaving = |it: &Event| matches!(it, Event::Left { entity, .. } if *entity == cart);
    assert_eq!(land.count_events(ada, is_leaving), 0);
}

#[test]
fn a_respawn_gives_the_same_session_a_new_avatar_with_its_private_fields() {
    let mut land = Land::with_borders(&[512.0]);
    let (ada, first) = land.embark("ada", at(900.0, 700.0));
    let bag = land.settler(first).bag;
    let second = EntityId(land.order(ada, "die").parse().unwrap());
    land.run_for(SECOND);
    assert_eq!(land.position(first), None);
    assert_eq!(land.strip_of(second), Some(0));
    assert_eq!(land.avatar(ada).get(Settler::bag), Some(bag));
    assert_eq!(land.times_told(ada, Event::Embarked(second)), 1);
    go_east(&mut land, ada, 4);
    land.order(ada, "guild owls");
    assert_eq!(land.position(second), Some(at(104.0, 100.0)));
    let stats = land.connection(ada).stats();
    assert_eq!((stats.reconnects, stats.corrections), (0, 0));

    land.park(ada);
    land.wait_until_saved();
    land.crash_daemon();
    assert_eq!(land.embark("ada", at(0.0, 0.0)).1, second);
}

#[test]
fn a_spectator_sees_nothing_outlasts_a_crash_and_comes_back_by_a_command() {
    let mut land = Land::with_borders(&[512.0]);
    let (ada, body) = land.embark("ada", at(900.0, 700.0));
    land.order(ada, "spectate");
    land.wait_until_saved();
    land.crash_daemon();
    land.await_state(ada, State::Spectating);
    assert_eq!(land.connection(ada).entities().count(), 0);
    assert_eq!(land.find(&Target::player("ada")), None);
    assert!(land.on_owner(body, move |step| {
        step.entity(body).unwrap().player().is_none()
    }));

    let reborn = EntityId(land.order(ada, "return").parse().unwrap());
    assert_eq!(land.embarked(ada), reborn);
    land.order(ada, "spectate");
    land.connection_mut(ada).leave();
    land.run_for(SECOND);
    assert!(land.daemon_mut().player("ada").unwrap().is_none());
    let (_, third) = land.embark("ada", at(0.0, 0.0));
    assert!(land.settler(third).is_founder, "that was a first join");
}

#[test]
fn a_node_binds_a_player_whose_avatar_is_on_another_and_is_told_of_one_who_is_not_there() {
    let mut land = Land::with_borders(&[512.0]);
    let (ada, first) = land.embark("ada", at(900.0, 700.0));
    let [second, spare] = [100.0, 110.0].map(|x| land.put(Settler::default(), at(x, 700.0)));
    land.on_owner(second, move |step| {
        step.bind("ada", second).unwrap();
        step.bind("nobody", spare).unwrap();
    });
    land.run_for(SECOND / 2);
    assert_eq!(land.avatar(ada).id(), second);
    let players = [first, second, spare]
        .map(|id| land.on_owner(id, move |step| step.entity(id)?.player().map(String::from)));
    assert_eq!(players, [None, Some("ada".into()), None]);
}

#[test]
fn a_teleport_snaps_and_takes_the_focus_and_what_is_carried_along() {
    let mut land = Land::with_borders(&[512.0]);
    let (ada, avatar) = land.embark("ada", at(300.0, 700.0));
    let (bob, _) = land.embark("bob", at(310.0, 700.0));
    let [pet, local] = [303.0, 905.0].map(|x| land.put(Deer::default(), at(x, 700.0)));
    land.connection_mut(ada)
        .focus_between(at(280.0, 680.0), at(320.0, 720.0));
    let jump = |land: &mut Land, x| {
        land.on_owner(avatar, move |step| {
            step.attach(pet, avatar).unwrap();
            step.entity_mut(avatar)
                .unwrap()
                .teleport(at(x, 700.0))
                .unwrap();
        });
    };
    go_east(&mut land, ada, 2);
    land.run_ticks(2);
    jump(&mut land, 340.0);
    let is_there =
        |stage: &quadmesh::sim::Stage| stage.times_told(bob, Event::Teleported(avatar)) > 0;
    land.run_until("the teleport", is_there);
    let seen = land.seen(bob, avatar);
    assert_eq!(
        seen.position_at(seen.tick().0 as f64 - 0.5),
        at(340.0, 700.0)
    );

    jump(&mut land, 900.0);
    land.run_for(SECOND / 2);
    assert_eq!(land.position(pet), Some(at(901.0, 700.0)));
    assert_eq!(land.strip_of(pet), Some(1));
    assert!(land.sees(ada, local) && !land.sees(bob, avatar));
    assert_eq!(land.connection(ada).stats().corrections, 0);
}
