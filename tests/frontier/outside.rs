use quadmesh::client::Options;
use quadmesh::sim::Line;
use quadmesh::wire::Role;
use quadmesh::world::PostError;
use quadmesh::{RefusalKind, Target};

use crate::game::{Deer, Settler};
use crate::land::{Land, SECOND, at};

fn grant(land: &mut Land, key: &str, gift: &'static str) -> Result<bool, PostError> {
    let posted = land
        .daemon_mut()
        .post_letter(key, Target::player("ada"), gift.into())
        .unwrap();
    posted.map(|posted| posted.is_new)
}

#[test]
fn a_grant_to_a_parked_player_sent_three_times_around_a_crash_arrives_once() {
    for is_saved_first in [false, true] {
        let mut land = Land::with_borders(&[512.0]);
        let (ada, avatar) = land.embark("ada", at(900.0, 700.0));
        land.park(ada);
        land.wait_until_saved();
        assert_eq!(grant(&mut land, "order 17", "a hat"), Ok(true));
        if is_saved_first {
            land.wait_until_saved();
        }
        land.crash_daemon();
        assert_eq!(grant(&mut land, "order 17", "a hat"), Ok(!is_saved_first));
        land.embark("ada", at(0.0, 0.0));
        assert_eq!(grant(&mut land, "order 17", "a hat"), Ok(false));
        assert_eq!(
            grant(&mut land, "order 17", "a cap"),
            Err(PostError::Conflict)
        );
        land.run_for(SECOND);
        assert_eq!(land.settler(avatar).gifts, ["a hat"]);
    }
}

#[test]
fn a_grant_follows_a_player_who_respawns_before_reading_it() {
    let mut land = Land::with_borders(&[512.0]);
    assert_eq!(
        grant(&mut land, "order 17", "a hat"),
        Err(PostError::Missing)
    );
    let (ada, avatar) = land.embark("ada", at(900.0, 700.0));
    land.send_command(ada, "die");
    land.run_until("the command", |stage| stage.mail(avatar).count() == 1);
    assert_eq!(grant(&mut land, "order 17", "a hat"), Ok(true));
    land.run_for(SECOND);
    let reborn = land.find(&Target::player("ada")).unwrap();
    assert_ne!(reborn, avatar);
    assert_eq!(land.settler(reborn).gifts, ["a hat"]);
}

#[test]
fn a_kicked_client_shows_the_reason_and_stays_out() {
    let mut land = Land::with_borders(&[512.0]);
    let [(ada, _), (bob, _), (cy, _)] =
        ["ada", "bob", "cy"].map(|name| land.embark(name, at(900.0, 700.0)));
    let spares = ["ada", "bob", "cy"].map(|name| land.token(name, &[]));
    // One is kicked by an operator, one by the game, and one while it has no link.
    *land.line(cy) = Line::CUT;
    land.run_until("the silence", |stage| {
        !stage.world().players.is_online("cy")
    });
    assert!(land.daemon_mut().kick("ada", "be kind").unwrap());
    land.send_command(bob, "say gold for sale");
    assert!(land.daemon_mut().kick("cy", "sleep it off").unwrap());
    land.run_ticks(3);
    land.wait_until_saved();
    land.crash_daemon();
    *land.line(cy) = Line::CLEAR;

    let reasons = ["be kind", "no advertising", "sleep it off"];
    for ((client, spare), reason) in [ada, bob, cy].into_iter().zip(spares).zip(reasons) {
        let again = land.add_client((Role::Player, spare), Options::new());
        for client in [client, again] {
            let refusal = land.refusal(client);
            assert_eq!(refusal.kind, RefusalKind::Kicked);
            assert_eq!(&*refusal.detail, reason);
        }
    }
    assert_eq!(land.daemon().report().status.clients, 0);
    land.embark("ada", at(0.0, 0.0));
}

#[test]
fn an_erased_player_is_gone_with_all_that_they_carried_whether_playing_parked_or_joining() {
    let mut land = Land::with_borders(&[512.0]);
    let [(ada, a), (bob, b), (_, kept)] =
        ["ada", "bob", "cy"].map(|name| land.embark(name, at(900.0, 700.0)));
    land.order(ada, "guild owls");
    let pet = land.put(Deer::default(), at(900.0, 700.0));
    land.on_owner(a, move |step| {
        step.attach(pet, a).unwrap();
        step.attach(kept, pet).unwrap();
    });
    land.park(bob);
    for node in land.nodes.clone() {
        land.node_mut(node).step_time = 3 * SECOND;
    }
    land.run_ticks(2);
    let dee = land.log_in("dee", at(0.0, 0.0));
    land.run_until("the join", |stage| stage.world().players.has("dee"));
    let names = |land: &mut Land| {
        land.daemon_mut()
            .players("", "", 9)
            .unwrap()
            .into_iter()
            .map(|it| it.name + " " + &it.state)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names(&mut land),
        ["ada online", "bob parked", "cy online", "dee online"]
    );

    let erased =
        ["ada", "bob", "dee", "eve"].map(|name| land.daemon_mut().erase(name).unwrap().unwrap());
    assert_eq!(erased, [true, true, true, false]);
    assert_eq!(
        [ada, dee].map(|client| land.refusal(client).kind),
        [RefusalKind::Kicked; 2]
    );
    land.wait_until_saved();
    for node in land.nodes.clone() {
        land.node_mut(node).step_time = Default::default();
    }
    land.crash_daemon();
    let settlers: Vec<_> = land.all::<Settler>().into_iter().map(|it| it.0).collect();
    assert_eq!((settlers, land.position(pet)), (vec![kept], None));
    assert_eq!(
        land.world().entities.parked(),
        usize::from(!land.world().players.is_online("cy"))
    );
    assert!(![a, b].contains(&land.embark("ada", at(0.0, 0.0)).1));
    assert_eq!(
        land.daemon_mut().player("ada").unwrap().unwrap().groups,
        [""; 0]
    );
}
