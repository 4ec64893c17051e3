//! What players and nodes see of a daemon that stops, crashes or cannot save.

use quadmesh::client::State;
use quadmesh::daemon::report::NodeStatus;
use quadmesh::node::{Durability, Step};
use quadmesh::sim::{Peer, Stage};
use quadmesh::{RefusalKind, Simulated};

use crate::game::*;

/// Crashes the daemon with nothing saved from here on, once `meanwhile` has run.
fn lose<T>(stage: &mut Stage, meanwhile: impl FnOnce(&mut Stage) -> T) -> T {
    stage.run_for(2 * SECOND);
    stage.store.is_full = true;
    let outcome = meanwhile(stage);
    crash_and_restart(stage);
    stage.store.is_full = false;
    outcome
}

#[test]
fn a_command_that_a_crash_undoes_runs_again_once_and_later_events_still_come() {
    let (mut stage, node) = one_node(unconfirmed());
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    stage.send_command(client, b"saved");
    lose(&mut stage, |stage| {
        stage.send_command(client, b"undone");
        stage.in_step(node, move |step| {
            (0..5).for_each(|_| step.notify(hero, b"undone").unwrap())
        });
        stage.run_until("its answer", |stage| answers(stage, client).len() == 2);
    });
    assert_eq!(hero_of(&stage, hero).commands, 1);
    stage.run_for(5 * SECOND);
    stage.in_step(node, move |step| step.notify(hero, b"later").unwrap());
    stage.run_for(SECOND);

    assert_eq!(hero_of(&stage, hero).commands, 2);
    assert_eq!(answers(&stage, client), [Ok(vec![1]), Ok(vec![2])]);
    assert_eq!(durables(&stage, client), 2);
    assert_eq!(stage.times_notified(client, "later"), 1);
}

#[test]
fn a_player_whose_first_join_a_crash_undoes_comes_back_under_a_new_id() {
    let (mut stage, _) = one_node(unconfirmed());
    stage.run_for(2 * SECOND);
    let client = stage.add_player("ann", &[], client_options());
    // A login waits for its token to be saved as used, so the store fails only after that.
    stage.await_state(client, State::Joined);
    stage.store.is_full = true;
    let lost = stage.embarked(client);
    stage.send_command(client, b"undone");
    stage.run_ticks(5);
    crash_and_restart(&mut stage);
    stage.store.is_full = false;
    assert_eq!(stage.world().entities.count(), 0);
    stage.run_for(8 * SECOND);
    let hero = stage.embarked(client);
    assert!(hero > lost);
    assert_eq!(hero_of(&stage, hero).commands, 1);

    stage.daemon_mut().kick("ann", "out").unwrap();
    assert_eq!(stage.refusal(client).kind, RefusalKind::Kicked);
}

#[test]
fn a_clean_stop_loses_nothing_that_anyone_saw() {
    let (mut stage, _) = one_node(settings());
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    stage.change(hero, |hero| hero.set_position(at(7.0, 8.0)));
    stage.run_until("it to show", |stage| {
        stage.avatar(client).position() == at(7.0, 8.0)
    });
    stage.stop_daemon();
    stage.run_for(10 * SECOND);
    assert_eq!(*stage.connection(client).state(), State::Away);
    stage.restart_daemon();
    assert_eq!(stage.embarked(client), hero);
    assert_eq!(stage.position(hero), Some(at(7.0, 8.0)));
    assert_eq!(stage.daemon().term(), 2);
}

#[test]
fn the_world_pauses_while_it_cannot_be_saved_and_goes_on_when_it_can() {
    let (mut stage, node) = one_node(settings());
    let (client, _) = embark(&mut stage, "ann", 50.0);
    stage.store.is_full = true;
    stage.run_for(30 * SECOND);
    let status = stage.daemon().report().status;
    assert!(
        status.paused && !stage.daemon().is_saving() && status.tick - status.durable_tick < 130
    );

    stage.store.is_full = false;
    stage.run_for(3 * SECOND);
    assert!(stage.daemon().is_saving() && stage.world().tick().0 > status.tick + 30);
    assert_eq!(stage.node(node).disconnects.len(), 0);
    assert_eq!(stage.reconnects(client), 0);
}

#[test]
fn a_slow_store_delays_what_is_shown_and_keeps_the_tick_rate() {
    let (mut stage, _) = one_node(settings());
    let (client, _) = embark(&mut stage, "ann", 50.0);
    stage.store.sync_time = SECOND / 2;
    stage.run_for(2 * SECOND);
    let (tick, frame) = (stage.world().tick(), stage.connection(client).frame());
    stage.run_for(10 * SECOND);
    assert_eq!(stage.world().tick().since(tick), 200);
    assert!(stage.connection(client).frame().since(frame) >= 190);
    stage.send_command(client, b"buy");
    let waited = stage.run_until("its answer", |stage| answers(stage, client).len() == 1);
    assert!((SECOND / 2..SECOND * 5 / 4).contains(&waited), "{waited:?}");
    assert_eq!(stage.reconnects(client), 0);
}

#[test]
fn a_hung_store_shows_nothing_new_and_pauses_the_world_until_it_answers() {
    let (mut stage, node) = one_node(settings());
    let (client, _) = embark(&mut stage, "ann", 50.0);
    stage.store.is_hung = true;
    stage.send_command(client, b"buy");
    stage.run_for(30 * SECOND);
    let status = stage.daemon().report().status;
    assert!(status.paused && answers(&stage, client).is_empty());
    assert!(stage.connection(client).frame().0 <= status.durable_tick);

    stage.store.is_hung = false;
    stage.run_for(3 * SECOND);
    assert!(stage.connection(client).frame().0 > status.tick + 30);
    assert_eq!(answers(&stage, client), [Ok(vec![1])]);
    assert_eq!(stage.node(node).disconnects.len(), 0);
    assert_eq!(stage.reconnects(client), 0);
}

#[test]
fn a_node_learns_which_commits_are_durable_and_which_a_crash_lost() {
    let (mut stage, node) = one_node(settings());
    let buy = |step: &mut Step<'_>| {
        (
            step.spawn(&Thing::default(), START).unwrap(),
            step.commit_id(),
        )
    };
    let (kept, first) = stage.in_step(node, buy);
    assert_eq!(stage.node(node).link.durability(first), Durability::Pending);
    let (_, second) = lose(&mut stage, |stage| {
        let bought = stage.in_step(node, buy);
        stage.run_for(2 * SECOND);
        assert_eq!(
            stage.node(node).link.durability(bought.1),
            Durability::Pending
        );
        bought
    });
    stage.run_for(8 * SECOND);
    let fates = [first, second].map(|commit| stage.node(node).link.durability(commit));
    assert_eq!(fates, [Durability::Durable, Durability::Lost]);
    assert_eq!(stage.all::<Thing>(), [(kept, Thing::default())]);
}

#[test]
fn a_daemon_that_always_runs_late_still_saves_each_second() {
    let (mut stage, _) = one_node(settings());
    for _ in 0..60 {
        stage.freeze(Peer::DAEMON);
        stage.run_for(SECOND / 10);
        stage.thaw(Peer::DAEMON);
        stage.run_for(SECOND / 2000);
        let status = stage.daemon().report().status;
        assert!(status.tick - status.durable_tick < 30, "{status:?}");
    }
}

#[test]
fn a_node_that_an_operator_drained_stays_drained_through_a_restart_of_the_daemon() {
    let (mut stage, [west, east]) = two_nodes();
    let rock = spawn(&mut stage, west, Thing::default(), START);
    stage.daemon_mut().drain("west");
    stage.run_until("the drain", |stage| stage.owner(rock) == Some(east));
    stage.stop_daemon();
    stage.restart_daemon();
    stage.run_for(5 * SECOND);
    let nodes = stage.daemon().report().nodes;
    let states: Vec<_> = nodes.into_iter().map(|node| node.state).collect();
    assert_eq!(states, vec![NodeStatus::Active, NodeStatus::Drained]);
    assert_eq!(stage.owner(rock), Some(east));
}
