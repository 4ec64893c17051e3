//! A parked avatar that has left memory is still its player's.

use quadmesh::node::Event;
use quadmesh::sim::Conditions;
use quadmesh::{Place, Target, client};

use super::wood::{TREES, Walker, Wood, at};
use crate::scene::SECOND;

#[test]
fn an_archived_avatar_is_listed_gets_mail_and_is_there_at_the_next_login_with_its_timer() {
    let mut wood = Wood::new();
    let [(ada, avatar), (cy, _)] = ["ada", "cy"].map(|name| wood.join(name, 300.0));
    wood.on_owner(avatar, move |step| {
        step.set_timer(avatar, "t", step.tick() + 40, b"timer")
            .unwrap()
    });
    wood.connection_mut(cy).leave();
    wood.archive(ada);
    let walker = wood.spawn_walker(Place::NOWHERE);
    wood.join("bob", 1000.0);
    assert!(!wood.world().players.has("ada") && !wood.world().players.has("cy"));
    assert_eq!(wood.daemon().report().status.parked, 2);

    for (page, expected) in [
        (("", "", 9), "ada bob cy"),
        (("", "ada", 1), "bob"),
        (("c", "", 9), "cy"),
    ] {
        let players = wood
            .ask(|daemon| daemon.players(page.0, page.1, page.2))
            .unwrap();
        assert_eq!(
            Vec::from_iter(players.iter().map(|it| &*it.name)).join(" "),
            expected
        );
    }
    let report = wood.ask(|daemon| daemon.player("ada")).unwrap().unwrap();
    assert_eq!(
        (&*report.state, report.position),
        ("parked", Some([300.0, 100.0, 0.0]))
    );

    wood.change(walker, |it| it.send(Target::player("ada"), b"message"));
    wood.run_for(3 * SECOND);
    let letter = |daemon: &mut quadmesh::daemon::Daemon| {
        daemon.post_letter("k", Target::player("ada"), "letter".into())
    };
    assert_eq!(wood.ask(letter).unwrap().unwrap().entity, avatar);
    wood.run_for(3 * SECOND);
    assert!(!wood.world().players.has("ada"));
    wood.restart();

    wood.store.read_time = SECOND / 4;
    assert_eq!(wood.join("ada", 0.0).1, avatar);
    wood.run_for(3 * SECOND);
    assert_eq!(
        wood.read::<Walker>(avatar).unwrap().heard,
        ["message", "letter", "timer"]
    );
}

#[test]
fn a_player_who_hears_late_of_an_archived_avatar_is_told_that_it_left_and_not_that_it_died() {
    let mut wood = Wood::new();
    let [(ada, avatar), (cy, _)] = ["ada", "cy"].map(|name| wood.join(name, 300.0));
    wood.run_until("ada's entering", |stage| stage.sees(cy, avatar));
    wood.line(cy).down = Conditions::CUT;
    wood.connection_mut(ada).leave();
    wood.run_until("its archiving", |stage| {
        stage.world().table().find(avatar).is_none()
    });
    wood.run_ticks(3);
    wood.line(cy).down = Conditions::CLEAR;
    wood.run_until("ada's leaving", |stage| !stage.sees(cy, avatar));
    let is_leave =
        |it: &client::Event| matches!(it, client::Event::Left { entity, .. } if *entity == avatar);
    assert_eq!(wood.count_events(cy, is_leave), 1);
    assert_eq!(wood.reconnects(cy), 0);
}

#[test]
fn binding_an_archived_player_frees_their_old_avatar() {
    let mut wood = Wood::new();
    let (ada, old) = wood.join("ada", 300.0);
    wood.archive(ada);
    let new = wood.spawn_walker(at(900.0));
    wood.store.read_time = SECOND / 4;
    wood.on_owner(new, move |step| step.bind("ada", new).unwrap());
    wood.run_for(4 * SECOND);
    assert!(wood.owner(old).is_some() && wood.find(old).unwrap().player.is_none());
    assert_eq!(wood.join("ada", 0.0).1, new);
    wood.run_for(SECOND);
    assert_eq!(wood.count(|it| matches!(it, Event::Bound { .. })), 2);
}

#[test]
fn a_bind_that_waits_for_the_store_does_not_overtake_a_later_one() {
    let mut wood = Wood::new();
    let (ada, _) = wood.join("ada", 300.0);
    wood.archive(ada);
    let ((bob, _), prize) = (wood.join("bob", 900.0), wood.spawn_walker(at(900.0)));
    wood.store.read_time = SECOND / 4;
    wood.on_owner(prize, move |step| {
        step.bind("ada", prize).unwrap();
        step.bind("bob", prize).unwrap();
    });
    wood.run_for(4 * SECOND);
    assert_eq!(wood.avatar(bob).id(), prize);
}

#[test]
fn a_passenger_that_is_being_bound_gets_off_a_carrier_that_is_parked_meanwhile() {
    let mut wood = Wood::new();
    let (ada, _) = wood.join("ada", 300.0);
    wood.archive(ada);
    let ((bob, carrier), passenger) = (wood.join("bob", 900.0), wood.spawn_walker(at(900.0)));
    wood.on_owner(carrier, move |step| {
        step.attach(passenger, carrier).unwrap()
    });
    wood.run_for(SECOND);
    wood.store.is_unreadable = true;
    wood.on_owner(passenger, move |step| step.bind("ada", passenger).unwrap());
    wood.connection_mut(bob).leave();
    wood.run_for(3 * SECOND);
    assert_eq!(wood.owner(carrier), None);
    wood.store.is_unreadable = false;
    wood.run_for(3 * SECOND);
    assert_eq!(wood.join("ada", 0.0).1, passenger);
}

#[test]
fn erasing_an_archived_player_leaves_no_byte_of_them_in_any_pack() {
    const NAME: &str = "a rather telling name";
    let mut wood = Wood::new();
    let (client, avatar) = wood.join(NAME, 300.0);
    wood.archive(client);
    let has_name = |wood: &Wood| {
        let packs = wood.store.disk.packs.all();
        packs
            .values()
            .any(|pack| pack.windows(NAME.len()).any(|it| it == NAME.as_bytes()))
    };
    assert!(has_name(&wood));
    assert_eq!(wood.ask(|daemon| daemon.erase(NAME)), Ok(Ok(true)));
    wood.run_for(5 * SECOND);
    assert!(wood.find(avatar).is_none() && !has_name(&wood));
    assert_eq!(wood.daemon().report().status.entities, TREES);
}

#[test]
fn an_avatar_that_parks_again_just_before_it_was_due_to_leave_memory_is_first_seen_to_leave() {
    let (mut wood, mut settings) = (Wood::new(), super::wood::settings());
    settings.sleep.parked = 3 * SECOND;
    wood.daemon_mut().reconfigure(settings);
    let park = |wood: &mut Wood, after| {
        let began = wood.time();
        let (ada, _) = wood.join("ada", 300.0);
        let rest = (began + after) - wood.time();
        wood.run_for(rest);
        wood.connection_mut(ada).leave();
        wood.run_until("parking", |stage| stage.world().entities.parked() == 1);
    };
    park(&mut wood, SECOND);
    park(&mut wood, 23 * SECOND / 10);
    wood.run_for(8 * SECOND / 10);
    assert_eq!(wood.world().entities.parked(), 1);
}
