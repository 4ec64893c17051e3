//! Overload moves load or slows the clock, and nodes earn their share.

use std::time::Duration;

use quadmesh::client::{self, Event};
use quadmesh::daemon::report::Status;
use quadmesh::node::Options;
use quadmesh::sandbox::{self, Pattern};
use quadmesh::sim::{Peer, Stage};
use quadmesh::{Disconnect, RefusalKind};

use crate::scene::*;

const WANDERERS: u32 = 600;
const TICK: Duration = Duration::from_millis(50);

fn fleet<const N: usize>() -> (Stage, [Peer; N]) {
    let (mut stage, nodes) = sample(WANDERERS, Pattern::Uniform);
    // It is slow with so many entities, and the simulator has it watch overload.
    stage.referee = None;
    (stage, nodes)
}

fn status(stage: &Stage) -> Status {
    stage.daemon().report().status
}

fn deaths(stage: &Stage) -> u64 {
    stage.daemon().report().counters.node_deaths
}

fn start(stage: &mut Stage, name: &str) -> Peer {
    stage.start_node(&sandbox::node_options(name), sandbox::play)
}

/// Returns the highest median lag that was seen.
fn watch(stage: &mut Stage, span: Duration) -> u64 {
    let medians = (0..span.as_millis() / 70).map(|_| {
        stage.run_for(Duration::from_millis(70));
        let cut = stage.world().dump(None);
        let mut lags = Vec::from_iter(cut.entities.iter().map(|it| cut.tick.since(it.tick)));
        lags.sort_unstable();
        lags[lags.len() / 2]
    });
    medians.max().unwrap()
}

#[test]
fn with_all_nodes_up_to_ten_times_over_budget_none_is_dropped_and_the_lag_stays_small() {
    for (times, is_per_tick) in [1.1, 1.5, 3.0, 10.0]
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)])
    {
        let (mut stage, nodes) = fleet::<3>();
        let slow = |stage: &mut Stage, time| {
            for node in nodes {
                let node = stage.node_mut(node);
                *if is_per_tick {
                    &mut node.tick_time
                } else {
                    &mut node.step_time
                } = time;
            }
        };
        slow(&mut stage, TICK.mul_f64(times));
        let (lag, slowed) = (watch(&mut stage, 25 * SECOND), status(&stage));
        let case = format!("{times} times, per tick: {is_per_tick}; {lag} behind; {slowed:?}");
        assert!(lag <= 6 && slowed.median_lag_ticks <= 6, "{case}");
        assert!((0.7..=1.01).contains(&(slowed.time_rate * times)), "{case}");
        assert!(slowed.wanted_nodes as f64 >= 3.0 * times, "{case}");

        slow(&mut stage, Duration::ZERO);
        for _ in 0..18 {
            stage.run_for(SECOND / 2);
            assert_eq!(
                ["a", "b", "c"].map(|name| report(&stage, name).share),
                [1.0; 3],
                "{case}"
            );
        }
        let calm = status(&stage);
        assert_eq!(
            (calm.time_rate, calm.wanted_nodes, deaths(&stage)),
            (1.0, 1, 0),
            "{case}"
        );
    }
}

#[test]
fn nodes_that_slow_down_at_nearly_the_same_time_keep_their_shares() {
    let (mut stage, nodes) = fleet::<3>();
    for (node, times) in nodes.into_iter().zip([9, 4, 3]) {
        stage.node_mut(node).step_time = times * TICK;
        stage.run_for(2 * TICK);
    }
    for _ in 0..100 {
        stage.run_for(SECOND / 10);
        assert_eq!(
            ["a", "b", "c"].map(|name| report(&stage, name).share),
            [1.0; 3]
        );
    }
}

#[test]
fn past_the_least_rate_entities_fall_behind_as_the_status_says_and_still_no_node_is_dropped() {
    let (mut stage, nodes) = fleet::<2>();
    let mut forbidden = settings();
    forbidden.min_time_rate = 1.0;
    stage.daemon_mut().reconfigure(forbidden);
    for node in nodes {
        stage.node_mut(node).tick_time = 10 * TICK;
    }
    let first = stage.world().tick();
    let lag = watch(&mut stage, 20 * SECOND);
    let behind = status(&stage);
    assert!(stage.world().tick().since(first) > 395 && behind.time_rate == 1.0);
    assert!(
        lag > 300 && behind.median_lag_ticks.abs_diff(lag) < 30,
        "{lag}: {behind:?}"
    );

    for node in nodes {
        stage.node_mut(node).tick_time = Duration::ZERO;
    }
    stage.run_for(4 * SECOND);
    assert_eq!((status(&stage).max_lag_ticks, deaths(&stage)), (0, 0));
}

#[test]
fn a_slow_node_is_relieved_within_seconds_stays_so_and_earns_its_load_back_when_it_is_well() {
    for times in [1.5, 10.0, 22.0, 30.0] {
        let (mut stage, [slow, ..]) = fleet::<3>();
        stage.node_mut(slow).entity_time = TICK.mul_f64(times) / (WANDERERS / 3);
        stage.run_for(7 * SECOND);
        let first = stage.world().tick();
        let mut stalled = 0;
        for _ in 0..300 {
            stage.run_for(SECOND / 10);
            let cut = stage.world().dump(None);
            stalled += cut
                .entities
                .iter()
                .filter(|it| cut.tick.since(it.tick) > 10)
                .count();
        }
        let (ticks, share) = (stage.world().tick().since(first), report(&stage, "a").share);
        let stalled = stalled as f64 / 300.0 / f64::from(WANDERERS);
        assert!(
            ticks > 595 && stalled < 0.005 && share < 0.8,
            "{times}: {ticks}, {stalled}, {share}"
        );

        stage.node_mut(slow).entity_time = Duration::ZERO;
        stage.run_until("its share", |stage| report(stage, "a").entities > 160);
        assert_eq!(deaths(&stage), 0);
    }
}

#[test]
fn a_slow_node_whose_load_no_other_may_take_sets_the_pace_and_catches_up() {
    let (mut scene, a, b) = halves();
    scene.spawn(a, at(10.0), Thing::default());
    (0..9).for_each(|_| _ = scene.spawn(b, at(200.0), Thing::default()));
    scene.node_mut(a).entity_time = 4 * TICK;
    scene.run_for(5 * SECOND);
    assert_eq!(status(&scene).time_rate, 1.0);
    scene.run_for(120 * SECOND);
    assert!(lag(&scene) <= 3, "{} ticks behind", lag(&scene));
    assert!((0.18..=0.2).contains(&status(&scene).time_rate) && deaths(&scene) == 0);
}

#[test]
fn load_that_is_a_little_too_much_for_any_node_is_not_passed_round_for_ever() {
    let (mut stage, nodes) = fleet::<3>();
    let heavy = stage.all::<sandbox::Wanderer>()[0].0;
    let run = |stage: &mut Stage, seconds: u32| {
        let before = stage.daemon().report().counters.cell_moves;
        for _ in 0..20 * seconds {
            let owner = stage.owner(heavy);
            for node in nodes {
                stage.node_mut(node).tick_time =
                    TICK.mul_f64(1.15) * u32::from(owner == Some(node));
            }
            stage.run_for(TICK);
        }
        stage.daemon().report().counters.cell_moves - before
    };
    let (at_first, later) = (run(&mut stage, 30), run(&mut stage, 120));
    let status = status(&stage);
    assert!(
        later < 3 * at_first,
        "{at_first} moves, then {later}; {status:?}"
    );
    assert!(
        status.max_lag_ticks <= 30 && deaths(&stage) == 0,
        "{status:?}"
    );
}

#[test]
fn a_new_node_earns_its_share_gradually_but_at_once_if_it_is_needed() {
    let (mut stage, [a, b]) = fleet();
    start(&mut stage, "new");
    stage.run_for(SECOND);
    assert!(report(&stage, "new").entities < 60);
    let took = stage.run_until("its share", |stage| report(stage, "new").entities > 160);
    assert!(took < 3 * SECOND, "{took:?}");

    stage
        .nodes()
        .into_iter()
        .for_each(|it| stage.node_mut(it).tick_time = TICK.mul_f64(0.8));
    stage.run_for(2 * SECOND);
    start(&mut stage, "needed");
    stage.run_for(SECOND / 2);
    assert_eq!(report(&stage, "needed").share, 1.0);
    assert!(owned_by(&stage, a) > 0 && owned_by(&stage, b) > 0);
}

#[test]
fn after_a_restart_of_everything_each_node_has_its_whole_share_at_once() {
    let (mut stage, nodes) = fleet::<3>();
    for node in nodes {
        stage.crash(node);
    }
    stage.run_for(2 * SECOND);
    for name in ["x", "y", "z"] {
        start(&mut stage, name);
        stage.run_for(SECOND / 4);
        assert_eq!(report(&stage, name).share, 1.0);
    }
}

#[test]
fn a_node_that_keeps_crashing_under_new_names_is_soon_given_nothing() {
    let (mut stage, _) = fleet::<2>();
    let owned = (0..8).map(|life| {
        let node = start(&mut stage, &format!("pod-{life}"));
        stage.run_for(3 * SECOND);
        let owned = owned_by(&stage, node);
        stage.crash(node);
        stage.run_for(2 * SECOND);
        owned
    });
    let owned: Vec<_> = owned.collect();
    assert!(
        owned[0] > 150 && owned[2] < 30 && owned[3..] == [0; 5],
        "{owned:?}"
    );
}

#[test]
fn clients_at_every_gateway_follow_the_rate_with_one_input_for_each_tick() {
    let (mut scene, a, b) = halves();
    let gateway = scene.start_gateway();
    scene.run_for(SECOND);
    let play = |scene: &mut Scene, name, door| {
        scene.doors = vec![door];
        let (client, _) = scene.join(name, 60);
        scene.client_mut(client).play(|connection, _, now| {
            (0..connection.inputs_due(now)).for_each(|_| _ = connection.send_input(&[0]));
        });
        client
    };
    let early = [("ann", Peer::DAEMON), ("bob", gateway)].map(|it| play(&mut scene, it.0, it.1));
    for node in [a, b] {
        scene.node_mut(node).tick_time = 4 * TICK;
    }
    scene.run_for(5 * SECOND);
    let late = [("cat", Peer::DAEMON), ("dan", gateway)].map(|it| play(&mut scene, it.0, it.1));
    let clients = [early, late].concat();
    let applied = |scene: &Scene| {
        Vec::from_iter(
            clients
                .iter()
                .map(|it| scene.connection(*it).stats().inputs_applied),
        )
    };
    scene.run_for(2 * SECOND);
    let (first, before) = (scene.world().tick(), applied(&scene));
    scene.run_for(10 * SECOND);
    let ticks = scene.world().tick().since(first);
    for ((client, before), after) in clients.iter().zip(before).zip(applied(&scene)) {
        let connection = scene.connection(*client);
        let ahead = connection.time(scene.instant(*client)).unwrap() - connection.frame().0 as f64;
        assert_eq!(
            (connection.time_rate(), connection.stats().corrections),
            (0.2, 0)
        );
        assert!(
            (after - before).abs_diff(ticks) <= 1 && (-0.2..1.2).contains(&ahead),
            "{ahead}"
        );
    }
}

#[test]
fn logins_are_refused_only_past_the_least_rate_and_only_if_players_are_the_load() {
    let is_refused = |things, tick_time| {
        let mut scene = Scene::new(settings(), Default::default());
        let node = scene.start(Options::new("a"));
        scene.join("ann", 60);
        (0..things).for_each(|_| _ = scene.spawn(node, at(9.0), Thing::default()));
        scene.node_mut(node).tick_time = tick_time;
        scene.run_for(10 * SECOND);
        let late = scene.add_player("bob", &[60], client::Options::new().class::<Thing>());
        scene.run_for(3 * SECOND);
        let is_full = |event: &Event| matches!(event, Event::Disconnected(Disconnect::Refused(why)) if why.kind == RefusalKind::Full);
        scene.count_events(late, is_full) > 0
    };
    let cases = [(0, 5 * TICK), (9, 15 * TICK), (0, 15 * TICK)];
    assert_eq!(cases.map(|it| is_refused(it.0, it.1)), [false, false, true]);
}
