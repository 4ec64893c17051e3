use quadmesh::EntityId;
use quadmesh::client::Event;
use quadmesh::model::Focus;
use quadmesh::sim::Peer;
use quadmesh::wire::client::{FromClient, Request};

use crate::game::{Banner, Chest};
use crate::land::{Land, SECOND, at};
use crate::spy::Spy;

/// The border is just east of where players start, and of the first chest but one.
fn land_with_a_chest() -> (Land, EntityId) {
    let land = Land::with_borders(&[96.0]);
    let mut chests = land.all::<Chest>().into_iter().map(|chest| chest.0);
    let chest = chests.find(|id| land.position(*id) == Some(at(120.0, 120.0)));
    (land, chest.unwrap())
}

fn loot(land: &mut Land, client: Peer, chest: EntityId) -> Vec<String> {
    land.run_ticks(3);
    land.seen_field(client, chest, Chest::loot)
}

#[test]
fn a_client_outside_a_group_receives_none_of_its_bytes() {
    let (mut land, chest) = land_with_a_chest();
    let (ada, avatar) = land.embark("ada", at(70.0, 120.0));
    assert_eq!(land.strips_of([avatar, chest]), [Some(0), Some(1)]);
    let (mut spy, _) = Spy::join(&mut land, "eve", Focus::Around(145 * 256));
    let act = |land: &mut Land, spy: &mut Spy| {
        for line in [
            "guild owls",
            &format!("open {chest}"),
            "banner whoo-whoo",
            "say at-midnight",
        ] {
            land.send_command(ada, line);
        }
        spy.run_for(land, SECOND);
    };
    let secrets = ["flint", "whoo-whoo", "at-midnight"];
    act(&mut land, &mut spy);
    assert_eq!(secrets.map(|secret| spy.has_seen(secret)), [false; 3]);
    assert_eq!(land.notices(ada), ["ada: at-midnight"]);
    assert!(land.sees(ada, land.all::<Banner>()[0].0));

    for (number, line) in (1..).zip(["guild owls".into(), format!("open {chest}")]) {
        let request = Request::Command(String::into(line));
        spy.send(&FromClient::Command { number, request });
    }
    spy.run_for(&mut land, SECOND / 2);
    act(&mut land, &mut spy);
    assert_eq!(
        secrets.map(|secret| spy.has_seen(secret)),
        [true; 3],
        "as a member it hears all"
    );
}

#[test]
fn a_chest_shows_its_loot_to_whoever_opened_it_until_they_close_it() {
    let (mut land, chest) = land_with_a_chest();
    let [(ada, _), (bob, _)] = ["ada", "bob"].map(|name| land.embark(name, at(70.0, 120.0)));
    land.order(ada, &format!("open {chest}"));
    assert_eq!(loot(&mut land, ada, chest), ["flint"]);
    assert_eq!(loot(&mut land, bob, chest), [""; 0]);
    land.order(ada, &format!("close {chest}"));
    assert_eq!(loot(&mut land, ada, chest), [""; 0]);
    assert_eq!(land.times_told(ada, Event::Entered(chest)), 1);
}

#[test]
fn a_guild_spans_nodes_outlasts_a_crash_and_can_be_left_or_disbanded() {
    let mut land = Land::with_borders(&[512.0]);
    let [ada, bob, cy] = [("ada", 480.0), ("bob", 560.0), ("cy", 1000.0)].map(|(name, x)| {
        let (client, _) = land.embark(name, at(x, 700.0));
        land.order(client, "guild owls");
        client
    });
    let banner = EntityId(land.order(ada, "banner onward").parse().unwrap());
    land.wait_until_saved();
    land.crash_daemon();
    assert!(land.sees(bob, banner));
    land.order(bob, "guild larks");
    land.order(ada, "say hello");
    land.run_ticks(3);
    assert!(!land.sees(bob, banner) && land.sees(ada, banner));
    assert_eq!(
        [ada, bob, cy].map(|client| land.notices(client).len()),
        [1, 0, 1]
    );

    let west = land.nodes[0];
    land.in_step(west, |step| step.disband("guild owls").unwrap());
    land.run_ticks(3);
    assert!(!land.sees(ada, banner));
    assert_eq!(
        land.daemon_mut().player("cy").unwrap().unwrap().groups,
        [""; 0]
    );
}

#[test]
fn a_slow_view_that_still_holds_what_was_just_restricted_hears_nothing_from_it() {
    let (mut land, chest) = land_with_a_chest();
    let [ada, bob] = ["ada", "bob"].map(|name| land.embark(name, at(70.0, 120.0)).0);
    land.order(ada, "guild owls");
    land.connection_mut(bob).set_rate(1);
    land.run_for(SECOND / 4);
    land.on_owner(chest, move |step| {
        let mut chest = step.entity_mut(chest).unwrap();
        chest.restrict_to(Some("guild owls")).unwrap();
        chest.notify_viewers(b"creak").unwrap();
    });
    land.run_ticks(3);
    assert!(land.sees(bob, chest));
    land.run_for(SECOND);
    assert_eq!([ada, bob].map(|client| land.notices(client).len()), [1, 0]);
}
