//! Traces and patterns, played by `bots` and by `demo`.

use std::fmt::Write;
use std::fs;

use crate::FOUR;
use crate::harness::{
    Auditor, Fleet, Mesh, PATIENT, Process, expect_undisturbed, take_turn, wait_for,
};

const MOVERS: u64 = 160;

/// Two armies that arrive one by one, march through each other and leave, in 80 seconds.
fn write_battle(mesh: &Mesh) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = "t,id,x,y\n".to_owned();
    for mover in 0..MOVERS {
        let (lane, rank) = (random.f64() * 1000.0, random.f64() * 300.0);
        for t in (random.u32(..16)..=80 - random.u32(..16)).step_by(2) {
            let marched = rank + 8.0 * f64::from(t);
            let x = [marched, 1000.0 - marched][mover as usize % 2];
            writeln!(text, "{t},m{mover},{x:.1},{lane:.1}").unwrap();
        }
    }
    fs::write(mesh.path("battle.csv"), text).unwrap();
}

/// The token in the link to the map that a demo prints.
fn token_in_link(demo: &mut Process) -> String {
    demo.wait_for_log("\nmetrics");
    let shown = demo.stderr();
    let (_, rest) = shown.split_once("/#token=").expect(&shown);
    rest.lines().next().unwrap().to_owned()
}

#[test]
fn a_battle_splits_cells_and_hands_players_over_and_when_they_leave_all_is_parked_and_merged() {
    let fleet = Fleet::start("clients.grace = '1s'", &FOUR);
    let mesh = &fleet.mesh;
    let cells_at_rest = fleet.count("cells");
    write_battle(mesh);
    let mut bots = mesh.spawn_line("bots --trace battle.csv --speed 10 --json");
    expect_undisturbed(&bots.wait().expect_success().json(), MOVERS);
    assert!(mesh.metric("quadmesh_cell_splits_total") > 0.0);
    assert!(fleet.handoffs("crossing") > 0.0);
    assert!(mesh.metric("quadmesh_messages_total") > 0.0);

    wait_for("all to be parked", || fleet.count("parked") == MOVERS);
    wait_for("the cells to merge", || {
        fleet.count("cells") <= cells_at_rest
    });
    assert!(mesh.metric("quadmesh_cell_merges_total") > 0.0);
    assert_eq!(mesh.metric("quadmesh_node_load"), 0.0);
    let world = mesh.world();
    assert_eq!(world.entities.len() as u64, MOVERS);
    assert!(world.owners().is_empty());
    assert!(world.entities.iter().any(|avatar| avatar.epoch > 2));
    fleet.finish();
}

#[test]
fn a_mover_that_dashes_out_of_sight_and_back_is_no_flicker() {
    let fleet = Fleet::start("", &["a"]);
    let mut text =
        "# A dash\nt,id,x,y\n0,far,8000,8000\n0,watcher,0,0\n30,watcher,0,0\n".to_owned();
    for t in 0..=30 {
        let x = if t % 5 == 4 { 300 } else { 90 };
        writeln!(text, "{t},jet,{x},0").unwrap();
    }
    fs::write(fleet.mesh.path("dash.csv"), text).unwrap();
    let line = "bots --trace dash.csv --speed 10 --json";
    let result = fleet.mesh.run_line(line).expect_success();
    expect_undisturbed(&result.json(), 3);
    assert_eq!(result.json()["trace"]["skipped_rows"], 1);
    fleet.finish();
}

/// The second run starts within the grace period, and its last bot logs in just after that.
#[test]
fn an_avatar_of_the_last_run_that_is_parked_just_before_its_login_is_no_flicker() {
    let fleet = Fleet::start("clients.grace = '2s'", &["a"]);
    for joins in [0, 3] {
        let (watcher, ends) = ("t,id,x,y\n0,a,8000,8000\n0,b,0,0", joins + 2);
        let text = format!("{watcher}\n{joins},c,20,0\n{ends},b,0,0\n{ends},c,20,0\n");
        fs::write(fleet.mesh.path("pair.csv"), text).unwrap();
        let result = fleet.mesh.run_line("bots --trace pair.csv --json");
        expect_undisturbed(&result.expect_success().json(), 3);
    }
    fleet.finish();
}

#[test]
fn the_demo_plays_a_trace_in_one_command() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    write_battle(&mesh);
    let mut demo = mesh.spawn_line("demo --trace battle.csv --json");
    let auditor = Auditor::start(mesh.http.with_token(&token_in_link(&mut demo)));
    let result = demo.wait().expect_success().json();
    auditor.stop();
    expect_undisturbed(&result["bots"], MOVERS);
    assert_eq!(result["entities"], MOVERS);
    assert_eq!(result["trace"]["columns"]["id"], "id");
    for figure in ["splits", "merges", "handoffs", "audits"] {
        assert!(result[figure].as_u64() > Some(0), "{figure} in {result}");
    }
}

#[test]
fn the_demo_names_its_map_shows_progress_and_leaves_nothing_behind() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let mut demo = mesh.spawn_line("demo --nodes 2 --clients 5 --npcs 300 --seconds 3 --json");
    let output = demo.wait().expect_success();
    let result = output.json();
    expect_undisturbed(&result["bots"], 5);
    assert_eq!(result["ok"], true);
    assert_eq!([&result["nodes"], &result["entities"]], [2, 305]);
    let metrics = format!("http://{}/metrics", mesh.http_address);
    for shown in [&metrics, "handoffs"] {
        assert!(output.stderr.contains(shown), "{output:?}");
    }
    assert!(!mesh.path("data").exists());
}

#[test]
fn every_pattern_adds_exactly_its_wanderers_and_all_but_a_point_move() {
    let fleet = Fleet::start("", &["a", "b"]);
    let mut known = Vec::new();
    for pattern in ["uniform", "hotspots", "flash", "border", "point"] {
        let command = format!("bots --clients 8 --npcs 50 --pattern {pattern} --seconds 1 --json");
        let result = fleet.mesh.run_line(&command).expect_success();
        assert_eq!(result.json()["connected"], 8);
        let places = || {
            let world = fleet.mesh.world();
            let new = world
                .of_class("wanderer")
                .filter(|w| !known.contains(&w.id));
            let mut places: Vec<_> = new.map(|w| (w.id.clone(), w.position)).collect();
            places.sort_by(|a, b| a.0.cmp(&b.0));
            places
        };
        let before = places();
        assert_eq!(before.len(), 50, "{pattern}");
        fleet.wait_ticks(2);
        fleet.wait_until_all_are_simulated();
        let moved = before.iter().zip(places()).filter(|(a, b)| *a != b).count();
        match pattern {
            "point" => assert!(moved == 0 && before.iter().all(|w| w.1 == before[0].1)),
            _ => assert!(moved > 40, "{moved} moved in {pattern}"),
        }
        known.extend(before.into_iter().map(|wanderer| wanderer.0));
    }
    fleet.finish();
}

#[test]
fn a_bad_trace_is_one_line_that_names_the_cause() {
    let mesh = Mesh::new("");
    for (name, text) in [
        ("empty.csv", ""),
        ("headed.csv", "t,id,x,y\n"),
        ("words.csv", "t,id,x,y\n0,a,1,2\n1,a,east,2\n"),
        ("narrow.csv", "t,id\n0,a\n"),
    ] {
        fs::write(mesh.path(name), text).unwrap();
    }
    for command in ["bots", "demo"] {
        for name in ["missing", "empty", "headed", "words", "narrow"] {
            let file = format!("{name}.csv");
            let output = mesh
                .run(&[command, "--trace", &file])
                .expect_failure(2, &file);
            assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
        }
    }
}
