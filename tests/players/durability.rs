//! What `Durable` promises a client, and what a token promises the world, across crashes.

use quadmesh::client::{self, State};
use quadmesh::sim::{Conditions, Peer, Stage};
use quadmesh::wire::Role;
use quadmesh::{RefusalKind, node};

use crate::game::*;

fn await_checkpoint(stage: &mut Stage) {
    let now = stage.world().tick().0;
    stage.run_until("a checkpoint", |stage| {
        stage.daemon().report().status.durable_tick > now
    });
}

#[test]
fn a_command_that_was_saved_unanswered_is_not_durable_until_its_answer_is() {
    let mut settings = unconfirmed();
    settings.silence_timeout = 4 * SECOND;
    let mut stage = Stage::new(std::time::Instant::now(), 1, settings);
    // Each command is answered with the term, so one that runs again has another outcome.
    let node = stage.start_node(&node_options("only"), |step| {
        while let Some(event) = step.next_event() {
            match event {
                node::Event::Join(join) => _ = step.accept_join(join, &Hero::default(), START)?,
                node::Event::Command(it) => step.accept_command(it, &[step.term() as u8])?,
                _ => {}
            }
        }
        Ok(())
    });
    let (client, _) = embark(&mut stage, "ann", 50.0);
    stage.freeze(node);
    stage.send_command(client, b"roll");
    stage.run_ticks(3);
    await_checkpoint(&mut stage);
    stage.store.is_full = true;
    stage.thaw(node);
    stage.run_for(SECOND);
    assert_eq!(answers(&stage, client), [Ok(vec![1])]);
    assert_eq!(durables(&stage, client), 0);

    stage.store.is_full = false;
    crash_and_restart(&mut stage);
    stage.run_until("it to be durable", |stage| durables(stage, client) == 1);
    assert_eq!(answers(&stage, client), [Ok(vec![1]), Ok(vec![2])]);
}

#[test]
fn a_store_that_goes_back_past_a_durable_command_ends_the_session_with_the_reason() {
    let (mut stage, _) = one_node(settings());
    let (client, _) = embark(&mut stage, "ann", 50.0);
    let (idle, _) = embark(&mut stage, "bob", 50.0);
    await_checkpoint(&mut stage);
    let replica = stage.store.disk.clone();
    stage.send_command(client, b"buy");
    stage.run_until("it to be durable", |stage| durables(stage, client) == 1);
    stage.crash(Peer::DAEMON);
    stage.store.go_back(replica);
    stage.restart_daemon();

    let why = stage.refusal(client);
    assert_eq!(why.kind, RefusalKind::SessionEnded);
    assert!(why.detail.contains("store has lost"), "{why}");
    stage.embarked(idle);
}

#[test]
fn a_notice_comes_once_through_two_crashes_between_which_no_ack_arrived() {
    let (mut stage, node) = one_node(settings());
    let (client, hero) = embark(&mut stage, "ann", 50.0);
    await_checkpoint(&mut stage);
    crash_and_restart(&mut stage);
    stage.run_until("the resumption", |it| it.connection(client).term() == 2);
    stage.line(client).up = Conditions::CUT;
    stage.in_step(node, move |step| step.notify(hero, b"once").unwrap());
    stage.run_until("the notice", |stage| stage.notices(client).len() == 1);
    await_checkpoint(&mut stage);
    crash_and_restart(&mut stage);
    stage.line(client).up = Conditions::CLEAR;
    stage.run_until("the resumption", |it| it.connection(client).term() == 3);
    stage.run_for(2 * SECOND);
    assert_eq!(stage.notices(client).len(), 1);
}

fn show(stage: &mut Stage, token: &[u8]) -> Peer {
    stage.add_client((Role::Player, token.to_vec()), client_options())
}

#[test]
fn a_token_is_used_up_for_good_before_its_client_is_let_in() {
    for is_clean in [true, false] {
        let (mut stage, _) = one_node(settings());
        let token = stage.token("ann", &[]);
        let first = show(&mut stage, &token);
        stage.run_until("the welcome", |stage| {
            *stage.connection(first).state() != State::Connecting
        });
        stage.crash(first);
        match is_clean {
            true => stage.stop_daemon(),
            false => stage.crash(Peer::DAEMON),
        }
        stage.restart_daemon();
        let second = show(&mut stage, &token);
        assert_eq!(stage.refusal(second).detail, "the token has been used");
    }
}

#[test]
fn a_login_does_not_wait_out_a_long_checkpoint_interval() {
    let mut settings = settings();
    settings.saving.checkpoint_interval = 600 * SECOND;
    let (mut stage, _) = one_node(settings);
    let began = stage.time();
    embark(&mut stage, "ann", 50.0);
    assert!(stage.time() - began < SECOND / 2);
}

#[test]
fn the_admin_token_does_not_log_in_on_the_clients_port() {
    let (mut stage, _) = one_node(settings());
    let token = stage.secret.admin_token().into_bytes();
    let client = stage.add_client((Role::Admin, token), client::Options::new());
    assert_eq!(stage.refusal(client).kind, RefusalKind::Credential);
}

#[test]
fn a_notice_sent_just_after_a_client_crashed_reaches_the_players_next_login() {
    let (mut stage, node) = one_node(settings());
    let (first, hero) = embark(&mut stage, "ann", 50.0);
    stage.crash(first);
    stage.in_step(node, move |step| step.notify(hero, b"you won").unwrap());
    await_checkpoint(&mut stage);
    crash_and_restart(&mut stage);
    let (second, _) = embark(&mut stage, "ann", 50.0);
    stage.run_for(SECOND);
    assert_eq!(stage.times_notified(second, "you won"), 1);
}
