//! One daemon takes over from another, or waits for their database.

use crate::harness::{Mesh, Postgres, Signal, wait_for, wait_for_value};
use crate::pair::{BOTS, Pair};

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn after_a_kill_the_standby_serves_all_that_was_shown_and_the_dead_one_returns_as_its_standby() {
    // The takeover does not wait for this lease to run out.
    let mut pair = Pair::start(&Postgres::shared().database(), "1m");
    let [first, second] = &mut pair.sides;
    second.wait_until_standby();
    let said = second.mesh.run(&["status"]).expect_success().stdout;
    assert!(said.contains("standby"), "{said}");
    assert_eq!(second.mesh.metric("quadmesh_time_rate"), 1.0);
    let (term, shown) = (first.count("term"), first.mesh.world().tick);
    first.daemon.kill();
    wait_for("the standby to take over", || second.mesh.is_ready());
    assert!(second.count("term") == term + 1 && second.count("tick") >= shown);
    second.wait_until_serving();

    first.daemon = first.mesh.spawn(&["run"]);
    first.daemon.wait_for_log("is the standby");
    first.wait_until_standby();
    // The daemon at its `listen.http` has no world to give, so this one is the database's.
    first.mesh.run(&["backup", "copy"]).expect_success();
    let [standby, active] = [&first, &second].map(|side| side.mesh.http_address);
    let backup = |from| first.mesh.run_line(&format!("backup copy --http {from}"));
    backup(format!("{standby},{active}")).expect_success();
    backup(standby.to_string()).expect_code(1);
    let bots = pair.finish();
    assert_eq!([&bots["reconnects"], &bots["corrections"]], [BOTS, 0]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_handover_moves_the_world_there_and_back_and_is_refused_without_a_standby() {
    let mut pair = Pair::start(&Postgres::shared().database(), "20s");
    let [first, second] = &mut pair.sides;
    let said = second.mesh.run(&["handover"]).expect_code(1).stderr;
    assert!(said.contains("is the standby"), "{said}");
    for (from, to) in [(&first, &second), (&second, &first)] {
        let shown = from.mesh.world().tick;
        from.mesh.run(&["handover"]).expect_success();
        to.wait_until_serving();
        from.wait_until_standby();
        assert!(to.count("tick") > shown);
    }
    second.daemon.stop().expect_success();
    first
        .mesh
        .run(&["handover"])
        .expect_failure(1, "no standby");
    first.wait_until_serving();
    assert_eq!(first.count("term"), 3);
    assert_eq!(pair.finish()["corrections"], 0);

    let alone = Mesh::new("");
    let _daemon = alone.start_daemon();
    alone.run(&["handover"]).expect_failure(1, "PostgreSQL");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_database_that_loses_the_end_of_its_journal_is_given_the_whole_world_again() {
    let database = Postgres::shared().database();
    let mut pair = Pair::start(&database, "2s");
    let [first, second] = &mut pair.sides;
    // As when a replica that was behind takes over.
    database.sql("BEGIN; LOCK quadmesh_journal; DELETE FROM quadmesh_journal; COMMIT");
    first.daemon.wait_for_log("the world is saved again");
    let shown = first.mesh.world().tick;
    first.daemon.kill();
    wait_for("the standby to take over", || second.mesh.is_ready());
    assert!(second.daemon.tick_at_opening() >= shown);
    second.wait_until_serving();
    pair.finish();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_clean_stop_hands_over_long_before_the_lease_would_lapse_and_loses_nothing() {
    let database = Postgres::shared().database();
    let mut pair = Pair::start(&database, "20s");
    let [first, second] = &mut pair.sides;
    let seen = first.count("tick");
    second.cable.stall(true);
    first.daemon.stop().expect_success();
    assert_eq!(
        database.sql("SELECT expires IS NULL FROM quadmesh_lease"),
        "t"
    );
    second.cable.stall(false);
    wait_for("the standby to take over", || second.mesh.is_ready());
    assert!(second.count("tick") >= seen);
    second.wait_until_serving();
    pair.finish();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_daemon_that_was_frozen_past_its_lease_writes_nothing_and_becomes_the_standby() {
    let database = Postgres::shared().database();
    let mut pair = Pair::start(&database, "2s");
    let [first, second] = &mut pair.sides;
    first.daemon.signal(Signal::STOP);
    second.wait_until_serving();
    // With the new one stopped, any write would be the old one's.
    second.daemon.stop().expect_success();
    database.sql("UPDATE quadmesh_lease SET expires = now() + interval '1h'");
    let stored = database.digest();
    first.daemon.signal(Signal::CONT);
    first.wait_until_standby();
    assert_eq!(database.digest(), stored);

    database.sql("UPDATE quadmesh_lease SET expires = NULL");
    first.wait_until_serving();
    assert_eq!(first.count("term"), 3);
    pair.finish();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_database_that_crashes_or_hangs_pauses_the_world_which_goes_on_with_every_link() {
    let database = Postgres::new().database();
    let pair = Pair::start(&database, "2s");
    let [first, second] = &pair.sides;
    database.server.crash();
    let paused_at = first.wait_until_paused();
    first.mesh.run(&["backup", "rescue"]).expect_success();
    assert_eq!(first.count("tick"), paused_at);
    // Neither is ready, and the one that has the world is asked, though it is listed last.
    let both = format!("{},{}", second.mesh.http_address, first.mesh.http_address);
    let status = first.mesh.run(&["status", "--json", "--http", &both]);
    assert_eq!(status.expect_success().json()["tick"], paused_at);
    database.server.start("");
    first.wait_until_serving();

    pair.sides.iter().for_each(|side| side.cable.stall(true));
    let (paused_at, since) = (first.wait_until_paused(), std::time::Instant::now());
    wait_for("longer than any peer waits for a silent daemon", || {
        assert_eq!(first.count("tick"), paused_at);
        since.elapsed().as_secs() >= 6
    });
    pair.sides
        .iter()
        .rev()
        .for_each(|side| side.cable.stall(false));
    first.wait_until_serving();
    second.wait_until_standby();
    assert_eq!(first.count("term"), 1);
    for node in &pair.nodes {
        let log = node.stderr();
        assert_eq!(log.matches("attached to the daemon").count(), 1, "{log}");
    }
    assert_eq!(pair.finish()["reconnects"], 0);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn the_peers_of_a_daemon_that_is_cut_off_from_the_database_alone_find_its_successor() {
    let pair = Pair::start(&Postgres::shared().database(), "2s");
    let [first, second] = &pair.sides;
    first.cable.stall(true);
    let paused_at = first.wait_until_paused();
    second.wait_until_serving();
    assert_eq!(first.count("tick"), paused_at);
    first.cable.stall(false);
    first.wait_until_standby();
    second.wait_until_serving();
    assert_eq!(second.count("term"), 2);
    pair.finish();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn daemons_that_start_while_the_database_is_down_wait_and_one_of_them_makes_the_world() {
    let database = Postgres::new().database();
    database.server.crash();
    let meshes = [(); 3].map(|()| Mesh::new(&format!("store.url = '{}'", database.url())));
    let secret = quadmesh::Secret::generate();
    for mesh in &meshes {
        mesh.give_secret(&secret);
    }
    let mut daemons = meshes.each_ref().map(|mesh| mesh.spawn(&["run"]));
    for (daemon, mesh) in daemons.iter_mut().zip(&meshes) {
        daemon.wait_for_log("waiting for the database");
        assert_eq!(mesh.probes(), [200, 503]);
    }
    daemons[2].stop().expect_success();
    database.server.start("");
    wait_for("one daemon to be active, and the other its standby", || {
        (0..2).any(|active| {
            meshes[active].get("/ready").status == 200
                && daemons[1 - active].stderr().contains("is the standby")
        })
    });
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn of_daemons_with_no_secret_one_makes_it_with_the_world_and_none_stands_by_with_another() {
    let database = Postgres::new().database();
    database.server.crash();
    let meshes = [(); 2].map(|()| Mesh::new(&format!("store.url = '{}'", database.url())));
    let mut daemons = meshes.each_ref().map(|mesh| mesh.spawn(&["run"]));
    for daemon in &daemons {
        daemon.wait_for_log("waiting for the database");
    }
    database.server.start("");
    let late = wait_for_value("one daemon to end", || {
        daemons.iter_mut().position(|it| !it.is_running())
    });
    daemons[late]
        .wait()
        .expect_failure(2, "copy the world's secret");
    assert!(!meshes[late].path("data/secret.key").exists());
    daemons[1 - late].wait_for_log("is now the active one");

    meshes[late].run(&["keygen"]).expect_success();
    meshes[late]
        .run(&["run"])
        .expect_failure(2, "has another secret");
}
