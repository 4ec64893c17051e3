//! A clean stop loses nothing that anyone saw.

use std::collections::BTreeMap;

use quadmesh::client::Connection;
use quadmesh::{EntityError, EntityId, Position, Simulated};

use crate::game::{Hero, START, SavedChest, Village, item};
use crate::harness::{Mesh, take_turn, wait_for};
use crate::hosted::{Hosted, Player};
use crate::{RARE_CHECKPOINTS, TOWN, freeze, lasting, refusal, start_town, wait_for_more};

/// All that the player can see.
#[derive(Clone, Debug, PartialEq)]
struct Sight {
    avatar: EntityId,
    position: Position,
    hero: Hero,
    chest: BTreeMap<String, u32>,
}

fn sight(world: &mut Connection) -> Option<Sight> {
    let avatar = world.avatar()?;
    Some(Sight {
        avatar: avatar.id(),
        position: avatar.position(),
        hero: avatar.read()?,
        chest: world.entities().find_map(|e| e.get(SavedChest::contents))?,
    })
}

fn play(ada: &mut Player, round: usize, expected: &mut Sight) {
    let (taken, stashed) = (format!("gem {round}"), ["apple", "rope", "key"][round % 3]);
    ada.0.lock().send_input(b"east").unwrap();
    ada.ask(&format!("take {taken}")).1.unwrap();
    ada.ask(&format!("stash {stashed}")).1.unwrap();
    expected.position.x += 1.0;
    expected.hero.health -= 1;
    expected.hero.bag.push(item(&taken));
    *expected.chest.entry(stashed.into()).or_default() += 1;
    ada.wait(&format!("{expected:?}"), |world| {
        sight(world).filter(|seen| seen == expected)
    });
}

#[test]
fn open_join_embark_leave_and_close_ten_times_and_all_is_as_it_was() {
    let mesh = Mesh::new(RARE_CHECKPOINTS);
    mesh.configure("[clients]\ngrace = '300ms'");
    let (mut last_seen, mut staying) = (None::<Sight>, None::<Player>);
    // The eleventh opening looks at what the tenth left.
    for round in 0..=10 {
        let mut daemon = mesh.start_daemon();
        let stayed = staying.is_some();
        let mut ada = staying
            .take()
            .unwrap_or_else(|| Village::log_in(&mesh, "ada"));
        let node = Hosted::<Village>::start(&mesh, "village");
        ada.wait("the session to resume", |world| {
            (world.stats().reconnects == u64::from(stayed)).then_some(())
        });
        ada.embark();
        let seen = ada.wait("the avatar and the chest", sight);
        let expected = last_seen.get_or_insert_with(|| seen.clone());
        assert_eq!(seen, *expected, "round {round}");
        assert_eq!(mesh.count("entities"), 2);
        play(&mut ada, round, expected);

        staying = (round == 4).then_some(ada);
        if round % 2 == 1 {
            wait_for("the avatar to be parked", || mesh.count("parked") == 1);
        }
        // The node goes before the daemon in some rounds, and after it in the others.
        let _outlasting = (round % 3 == 0).then_some(node);
        daemon.stop().expect_success();
    }
    let Sight { hero, position, .. } = last_seen.unwrap();
    assert_eq!((hero.health, position.x), (89, START.x + 11.0));
}

#[test]
pub fn across_sigterm_the_world_has_the_same_entities_positions_fields_and_mail() {
    let _turn = take_turn();
    let mesh = Mesh::new(TOWN);
    mesh.configure(crate::JOURNAL_OFF);
    let [mut daemon, node] = start_town(&mesh, 2500);
    let played = mesh.run(&["bots", "--clients", "5", "--seconds", "1"]);
    played.expect_success();
    let before = freeze(&mesh, node);
    assert!(before.entities.iter().any(|entity| entity.messages > 0));
    assert_eq!(before.of_class("player").count(), 5);
    assert!(mesh.count("durable_tick") < before.tick);
    daemon.stop().expect_success();

    let _daemon = mesh.start_daemon();
    let after = mesh.world();
    assert_eq!((after.term, after.tick), (before.term + 1, before.tick));
    assert_eq!(lasting(&after), lasting(&before));
    let _node = mesh.start_node("b");
    wait_for_more(&mesh, "tick", 10);
    let later = mesh.world();
    later.audit().unwrap();
    assert_ne!(lasting(&later), lasting(&before));
}

#[test]
pub fn a_stop_in_full_swing_keeps_every_step_that_was_seen() {
    let _turn = take_turn();
    let mesh = Mesh::new(TOWN);
    mesh.configure(RARE_CHECKPOINTS);
    let [mut daemon, node] = start_town(&mesh, 500);
    let seen = mesh.world();
    daemon.stop().expect_success();
    drop(node);

    let _daemon = mesh.start_daemon();
    let after = mesh.world();
    after.audit().unwrap();
    let ticks: BTreeMap<_, _> = after.entities.iter().map(|e| (&e.id, e.tick)).collect();
    assert!(seen.entities.iter().all(|e| ticks[&e.id] >= e.tick));
    assert_eq!(ticks.len(), 500);
}

#[test]
pub fn a_saved_world_opens_with_larger_bounds_but_not_with_smaller_ones_or_another_resolution() {
    let mesh = Mesh::new(TOWN);
    let [mut daemon, node] = start_town(&mesh, 200);
    let before = freeze(&mesh, node);
    // After a crash the file is in need of repair, which must wait too.
    wait_for("a checkpoint", || mesh.count("durable_tick") == before.tick);
    daemon.kill();
    let usual = "[world]\nmin = [0, 0]\nmax = [1024, 1024]\nresolution = 256";
    for (key, value) in [
        ("max", "[1024, 512]"),
        ("min", "[8, 0]"),
        ("resolution", "64"),
    ] {
        mesh.configure(&format!("[world]\n{key} = {value}"));
        let said = refusal(&mesh, &["run"], 2);
        assert!(said.contains(&format!("world.{key}")), "{said}");
        mesh.configure(usual);
    }

    mesh.configure("[world]\nmin = [-500, 0]\nmax = [3000, 2048]");
    let _daemon = mesh.start_daemon();
    assert_eq!(lasting(&mesh.world()), lasting(&before));
    let _nodes = ["b", "c"].map(|name| mesh.start_node(name));
    wait_for("every wanderer to move on", || {
        let world = mesh.world();
        world.audit().unwrap();
        world.entities.iter().all(|e| e.tick > before.tick)
    });
    let side = |cell: &serde_json::Value, axis: usize| {
        cell["max"][axis].as_f64().unwrap() - cell["min"][axis].as_f64().unwrap()
    };
    let area: f64 = mesh.cells().iter().map(|c| side(c, 0) * side(c, 1)).sum();
    assert_eq!(area, 3500.0 * 2048.0);
}

#[test]
fn wild_positions_are_refused_or_clamped_and_their_players_can_rejoin() {
    let last = 8192.0 - 1.0 / 256.0;
    let cases = [
        (f64::NAN, Err(EntityError::NotFinite), START.x),
        (f64::INFINITY, Err(EntityError::NotFinite), START.x),
        (1e23, Ok(()), last),
        (8192.0, Ok(()), last),
        (-0.01, Ok(()), 0.0),
    ];
    let mesh = Mesh::new(RARE_CHECKPOINTS);
    let mut daemon = mesh.start_daemon();
    let node = Hosted::<Village>::start(&mesh, "village");
    for (asked, outcome, kept) in cases {
        let mut player = Village::log_in(&mesh, &format!("at {asked:e}"));
        let (avatar, to) = (player.embark(), Position::new(asked, asked, 0.0));
        let moved = node.run(move |_, step| step.entity_mut(avatar).unwrap().set_position(to));
        assert_eq!(moved, outcome);
        player.wait("the move", |world| {
            (world.avatar()?.position().x == kept).then_some(())
        });
    }
    daemon.stop().expect_success();

    let _daemon = mesh.start_daemon();
    for (asked, _, kept) in cases {
        let mut player = Village::log_in(&mesh, &format!("at {asked:e}"));
        let position = player.wait("the avatar", |world| Some(world.avatar()?.position()));
        assert_eq!(position, Position::new(kept, kept, 0.0));
    }
}

#[test]
fn a_demo_saves_into_a_scratch_store_and_removes_it() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let scratch = tempfile::tempdir().unwrap();
    let files = || std::fs::read_dir(scratch.path()).unwrap().count();
    let arguments = ["demo", "--clients", "1", "--npcs", "9", "--seconds", "inf"];
    let mut demo =
        crate::harness::Process::spawn(mesh.command(&arguments).env("TMPDIR", scratch.path()));
    demo.wait_for_log("1 players");
    let checkpoints = || mesh.metric("quadmesh_checkpoints_total");
    let before = checkpoints();
    wait_for("a checkpoint", || checkpoints() > before);
    assert_eq!(files(), 1);
    demo.stop().expect_success();
    assert_eq!(files(), 0);
    assert!(!mesh.path("data").exists());
}
