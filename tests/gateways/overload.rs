//! What gives way when a daemon or a gateway cannot keep its tick, and what never does.

use std::time::Duration;

use quadmesh::client::{Event, State};
use quadmesh::sim::{Line, Peer, Stage};
use quadmesh::{Disconnect, EntityId, RefusalKind};

use crate::game::*;

fn level(stage: &Stage, server: Peer) -> usize {
    match server {
        Peer::DAEMON => stage.daemon().report().overload_level,
        gateway => stage.gateway(gateway).report().overload_level,
    }
}

/// In how many of the client's next eight frames each entity is updated.
fn updates(stage: &mut Stage, client: Peer, ids: [EntityId; 2]) -> [usize; 2] {
    // Those that wait for the journal were encoded earlier.
    let encoded = stage.world().published();
    stage.run_until("a new frame", |it| it.connection(client).frame() >= encoded);
    let mut seen = ids.map(|_| Vec::new());
    for _ in 0..=8 {
        let last = stage.connection(client).frame();
        stage.run_until("a frame", |stage| stage.connection(client).frame() > last);
        for (frames, id) in seen.iter_mut().zip(ids) {
            frames.push(stage.seen(client, id).frame());
        }
    }
    seen.map(|frames| frames.windows(2).filter(|pair| pair[0] != pair[1]).count())
}

fn degrades_in_order(slow: impl Fn(&Stage) -> Peer) {
    let mut at_full_rate = settings();
    at_full_rate.min_time_rate = 1.0;
    let (mut stage, node) = one_node(at_full_rate);
    let server = slow(&stage);
    stage.doors = vec![server];
    let things = [105.0, 270.0].map(|x| spawn(&mut stage, node, moving(0.01), at(x, 100.0)));
    let (client, _) = embark(&mut stage, "ann", 200.0);
    let (traveller, _) = embark(&mut stage, "bob", 50.0);
    assert_eq!(updates(&mut stage, client, things), [8, 8]);
    *stage.line(traveller) = Line::CUT;

    stage.slow_down(server, Duration::from_millis(70));
    stage.run_until("the second level", |stage| level(stage, server) == 2);
    let early = stage.add_player("cat", &[], client_options());
    let [near, far] = updates(&mut stage, client, things);
    assert!(
        near == 8 && (1..=4).contains(&far),
        "{near} and {far} updates"
    );
    stage.embarked(early);

    stage.run_until("the last level", |stage| level(stage, server) == 3);
    let late = stage.add_player("dan", &[], client_options());
    send_commands(&mut stage, client, 20);
    stage.run_for(2 * SECOND);
    *stage.line(traveller) = Line::CLEAR;
    stage.run_until("a resume", |stage| stage.reconnects(traveller) == 1);
    let is_told_why = |event: &Event| matches!(event, Event::Disconnected(Disconnect::Refused(why)) if why.kind == RefusalKind::Full && why.detail.contains("overloaded"));
    assert!(stage.count_events(late, is_told_why) > 0);
    assert_eq!(*stage.connection(late).state(), State::Connecting);
    expect_commands(&mut stage, client, 20);

    stage.slow_down(server, Duration::ZERO);
    stage.embarked(late);
    assert!(level(&stage, server) > 0);
    stage.run_until("calm", |stage| level(stage, server) == 0);
    assert_eq!(updates(&mut stage, client, things), [8, 8]);
    assert_eq!(stage.reconnects(client), 0);
    assert_eq!(stage.node(node).disconnects.len(), 0);
}

#[test]
fn a_slow_daemon_thins_far_entities_and_then_refuses_new_players_but_not_those_who_resume() {
    degrades_in_order(|_| Peer::DAEMON);
}

#[test]
fn a_slow_daemon_slows_the_clock_after_thinning_and_so_need_refuse_nobody() {
    let (mut stage, _) = one_node(settings());
    let rate = |stage: &Stage| stage.daemon().report().status.time_rate;
    embark(&mut stage, "ann", 50.0);
    stage.slow_down(Peer::DAEMON, Duration::from_millis(120));
    stage.run_until("a slower clock", |stage| rate(stage) < 1.0);
    assert_eq!(level(&stage, Peer::DAEMON), 2);
    stage.run_for(20 * SECOND);
    assert!(level(&stage, Peer::DAEMON) == 2 && (0.15..0.45).contains(&rate(&stage)));

    stage.slow_down(Peer::DAEMON, Duration::ZERO);
    let took = stage.run_until("the full rate", |stage| rate(stage) == 1.0);
    assert!(took < 10 * SECOND && level(&stage, Peer::DAEMON) > 0);
}

#[test]
fn a_slow_gateway_does_the_same() {
    degrades_in_order(|stage| stage.doors[0]);
}

#[test]
fn a_daemon_that_is_always_late_blames_no_healthy_peer_and_still_finds_a_dead_one() {
    for turn in [120, 240, 900].map(Duration::from_millis) {
        let (mut stage, [west, east]) = two_nodes();
        // It would miss the ghosts that a clogged link is spared.
        stage.referee = None;
        let mut impatient = settings();
        impatient.commit_timeout = SECOND / 2;
        impatient.clients.silence_timeout = SECOND;
        stage.daemon_mut().reconfigure(impatient);
        let (relayed, _) = embark(&mut stage, "ann", 50.0);
        stage.doors = vec![Peer::DAEMON];
        let (direct, _) = embark(&mut stage, "bob", 50.0);

        // Its release and its ack each take several of the daemon's turns.
        let runner = Thing {
            speed: 1.0,
            cargo: quadmesh::Blob(vec![7; 120_000]),
            ..Thing::default()
        };
        stage.slow_down(Peer::DAEMON, turn);
        let runners = [(); 4].map(|()| spawn(&mut stage, west, runner.clone(), at(1030.0, 900.0)));
        stage.run_until("the handoffs", |stage| {
            runners.iter().all(|id| stage.owner(*id) == Some(east))
        });
        stage.run_for(10 * SECOND);
        let report = stage.daemon().report();
        assert_eq!(
            report.counters.refusals["overdue"], 0,
            "with turns of {turn:?}"
        );
        assert_eq!(
            [relayed, direct].map(|client| stage.reconnects(client)),
            [0, 0]
        );

        stage.crash(east);
        stage.run_until("its loss", |stage| stage.daemon().node_names().len() == 1);
        stage.node_mut(west).step_time = 3600 * SECOND;
        stage.await_disconnect(west);
    }
}
