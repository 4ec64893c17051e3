//! Players keep their links and their views while their gateway is briefly without a daemon.

use std::time::{Duration, Instant};

use quadmesh::client::{Event, State};
use quadmesh::sim::{Conditions, Line, Peer, Stage};
use quadmesh::{EntityId, RefusalKind, Simulated};

use crate::game::*;

const TICK: Duration = Duration::from_millis(50);

/// A player behind a gateway, who sees a rock and a runner, and has had 5 commands answered.
struct Scene {
    stage: Stage,
    node: Peer,
    gateway: Peer,
    client: Peer,
    hero: EntityId,
    rock: EntityId,
    /// How many events the client had before the outage.
    known: usize,
}

impl Scene {
    fn new() -> Self {
        Self::on(Stage::new(Instant::now(), 5, settings()))
    }

    fn with_standby() -> Self {
        let mut stage = Stage::new(Instant::now(), 5, settings());
        stage.add_standby();
        Self::on(stage)
    }

    /// The daemon drops a gateway after a second's silence.
    fn impatient() -> Self {
        let mut settings = settings();
        settings.clients.silence_timeout = SECOND;
        Self::on(Stage::new(Instant::now(), 5, settings))
    }

    /// The player has a second door, at another gateway.
    fn on(mut stage: Stage) -> Self {
        let node = stage.start_node(&node_options("only"), play);
        stage.doors = [(); 2].map(|()| attached_gateway(&mut stage)).into();
        let rock = spawn(&mut stage, node, tagged(1), at(110.0, 100.0));
        spawn(&mut stage, node, moving(0.01), at(90.0, 100.0));
        let (client, hero) = embark(&mut stage, "ann", 50.0);
        stage.client_mut(client).watch_around(50.0);
        send_commands(&mut stage, client, 5);
        stage.run_for(2 * SECOND);
        Self {
            gateway: stage.doors[0],
            known: stage.client(client).events.len(),
            stage,
            node,
            client,
            hero,
            rock,
        }
    }

    /// The events since then, but for answers and notices.
    fn upsets(&self) -> Vec<&Event> {
        let is_usual = |event: &&Event| {
            use Event::{Answer, Durable, Notice};
            matches!(event, Answer { .. } | Durable(_) | Notice { .. })
        };
        let events = self.stage.client(self.client).events[self.known..].iter();
        events.filter(|event| !is_usual(event)).collect()
    }

    /// In each of `ticks` ticks' time, a step to the east and a command.
    fn play(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.stage.send_input(self.client, &[1]);
            send_commands(&mut self.stage, self.client, 1);
        }
    }

    /// Nothing is lost of `ticks` of play, the view is live, and the game saw no break.
    #[track_caller]
    fn expect_seamless(&mut self, ticks: u8) {
        let (stage, client, rock) = (&mut self.stage, self.client, self.rock);
        stage.run_for(4 * SECOND);
        stage.change(rock, |rock| rock.set(Thing::tag, 2));
        expect_commands(stage, client, 5 + ticks);
        assert_eq!(durables(stage, client), usize::from(5 + ticks));
        assert_eq!(stage.seen_field(client, rock, Thing::tag), 2);
        assert_eq!(hero_of(stage, self.hero).stamina, u32::from(ticks));
        let connection = stage.connection(client);
        assert_eq!(connection.term(), stage.daemon().term());
        assert_eq!(connection.entities().count(), 3);
        let stats = connection.stats();
        assert_eq!((stats.reconnects, stats.corrections), (0, 0));
        assert_eq!(self.upsets(), [&Event::Joined; 0]);
    }

    #[track_caller]
    fn expect_new_link(&mut self, commands: u8) {
        let (stage, client) = (&mut self.stage, self.client);
        stage.run_until("a new link", |stage| stage.reconnects(client) == 1);
        expect_commands(stage, client, commands);
        assert!(stage.sees(client, self.rock));
        assert_eq!(stage.reconnects(client), 1);
    }

    fn crash(&mut self) {
        self.stage.crash(self.stage.leader());
    }

    /// Has the daemon drop the gateway, which learns of that at once but cannot dial.
    fn cut_gateway(&mut self) {
        let (stage, gateway) = (&mut self.stage, self.gateway);
        stage.line(gateway).up = Conditions::CUT;
        stage.run_until("the loss", |stage| {
            stage.gateway(gateway).entities().is_none()
        });
    }

    fn mend_gateway(&mut self) {
        *self.stage.line(self.gateway) = Line::CLEAR;
    }
}

#[test]
fn a_player_plays_through_a_clean_restart_with_each_command_and_input_run_once() {
    let mut scene = Scene::new();
    scene.stage.line(scene.client).up.delay = 3 * TICK;
    scene.play(5);
    scene.stage.stop_daemon();
    scene.play(10);
    scene.stage.restart_daemon();
    scene.play(25);
    scene.expect_seamless(40);
    assert_eq!(scene.stage.daemon().term(), 2);
}

#[test]
fn a_player_on_a_bad_line_plays_through_one_restart_after_another() {
    let mut scene = Scene::new();
    *scene.stage.line(scene.client) = BAD_LINE;
    for _ in 0..4 {
        scene.play(5);
        scene.stage.stop_daemon();
        scene.stage.restart_daemon();
        scene.play(5);
        scene.stage.run_for(3 * SECOND);
    }
    scene.expect_seamless(40);
}

#[test]
fn a_player_plays_through_a_takeover_from_a_daemon_that_stops_or_crashes() {
    let faults = [|scene: &mut Scene| scene.stage.stop_daemon(), Scene::crash];
    for fault in faults {
        let mut scene = Scene::with_standby();
        scene.play(5);
        fault(&mut scene);
        scene.play(30);
        scene.expect_seamless(35);
        assert_ne!(scene.stage.leader(), Peer::DAEMON);
    }
}

#[test]
fn a_player_plays_through_a_crash_and_a_restart() {
    let mut scene = Scene::new();
    scene.play(5);
    scene.crash();
    scene.stage.restart_daemon();
    scene.play(30);
    scene.expect_seamless(35);
}

#[test]
fn a_player_plays_through_a_lost_link_to_the_same_daemon_and_gets_each_notice_once() {
    let mut scene = Scene::impatient();
    let hero = scene.hero;
    let notify = |scene: &mut Scene, body: &'static [u8]| {
        (scene.stage).in_step(scene.node, move |step| step.notify(hero, body).unwrap());
    };
    scene.play(5);
    notify(&mut scene, b"before");
    scene.cut_gateway();
    notify(&mut scene, b"meanwhile");
    (scene.stage).change(scene.rock, |rock| rock.set(Thing::label, "new".into()));
    scene.mend_gateway();
    scene.play(20);
    scene.expect_seamless(25);
    assert_eq!(scene.stage.notices(scene.client), ["before", "meanwhile"]);
    let label = (scene.stage).seen_field(scene.client, scene.rock, Thing::label);
    assert_eq!((label.as_str(), scene.stage.daemon().term()), ("new", 1));
}

#[test]
fn a_new_term_is_no_teleport_and_hides_none() {
    let mut scene = Scene::new();
    let rock = scene.rock;
    for (round, x) in [(1, 120.0), (2, 80.0), (3, 120.0)] {
        let stage = &mut scene.stage;
        stage.change(rock, move |rock| rock.teleport(at(x, 100.0)));
        stage.run_ticks(4);
        stage.stop_daemon();
        stage.restart_daemon();
        stage.run_for(3 * SECOND);
        assert_eq!(scene.upsets(), vec![&Event::Teleported(rock); round]);
    }
}

#[test]
fn a_focus_that_is_set_meanwhile_takes_effect() {
    let mut scene = Scene::new();
    let (stage, client) = (&mut scene.stage, scene.client);
    let far = spawn(stage, scene.node, tagged(3), at(170.0, 100.0));
    stage.run_ticks(2);
    stage.stop_daemon();
    stage.run_for(4 * TICK);
    stage.client_mut(client).watch_around(80.0);
    stage.run_for(4 * TICK);
    stage.restart_daemon();
    stage.run_for(3 * SECOND);
    assert_eq!(scene.upsets(), [&Event::Entered(far)]);
}

#[test]
fn inputs_that_waited_out_a_restart_delay_no_later_ones() {
    for is_relayed in [true, false] {
        let (mut stage, _) = one_node(settings());
        if !is_relayed {
            stage.doors = vec![Peer::DAEMON];
        }
        let (client, _) = embark(&mut stage, "ann", 50.0);
        stage.client_mut(client).play(|connection, _, now| {
            for _ in 0..connection.inputs_due(now) {
                connection.send_input(&[1]).unwrap();
            }
        });
        stage.run_for(SECOND);
        stage.freeze(Peer::DAEMON);
        stage.run_for(2 * SECOND);
        stage.stop_daemon();
        stage.restart_daemon();
        stage.run_for(6 * SECOND);
        let connection = stage.connection(client);
        let lead = connection.predicted_position().unwrap().x - stage.avatar(client).position().x;
        assert!((0.0..=3.0).contains(&lead), "it is {lead} inputs ahead");
        assert!(connection.stats().inputs_applied > 100);
        assert_eq!(connection.stats().corrections, 0);
    }
}

#[test]
fn a_player_gets_a_new_link_if_the_world_has_gone_back_even_once_it_has_caught_up() {
    for wait in [Duration::ZERO, 3 * SECOND] {
        let mut settings = settings();
        settings.saving.confirm = false;
        let mut scene = Scene::on(Stage::new(Instant::now(), 5, settings));
        scene.stage.store.is_full = true;
        scene.play(10);
        *scene.stage.line(scene.gateway) = Line::CUT;
        scene.stage.freeze(scene.stage.doors[1]);
        crash_and_restart(&mut scene.stage);
        scene.stage.store.is_full = false;
        scene.stage.run_for(wait);
        scene.mend_gateway();
        scene.expect_new_link(15);
    }
}

#[test]
fn a_player_gets_a_new_link_if_the_rules_have_changed() {
    let mut scene = Scene::new();
    scene.stage.stop_daemon();
    scene.stage.store.settings.rules.tick_hz = 30;
    scene.stage.restart_daemon();
    scene.expect_new_link(5);
}

#[test]
fn a_gateway_gives_its_players_up_after_five_seconds_and_its_admins_at_once() {
    let mut scene = Scene::new();
    let (stage, gateway) = (&mut scene.stage, scene.gateway);
    let admin = stage.add_admin();
    stage.await_state(admin, State::Joined);
    stage.stop_daemon();
    let newcomer = stage.add_player("bob", &[], client_options());
    assert_eq!(stage.refusal(admin).kind, RefusalKind::Stopping);
    send_commands(stage, scene.client, 5);
    assert_eq!(clients_at(stage, gateway), 1);
    assert!(!stage.gateway(gateway).report().is_attached);

    let took = stage.run_until("the end", |stage| clients_at(stage, gateway) == 0);
    assert!((4 * SECOND..5 * SECOND).contains(&took), "it took {took:?}");
    stage.run_for(2 * SECOND);
    assert_eq!(*stage.connection(newcomer).state(), State::Connecting);
    stage.restart_daemon();
    stage.embarked(newcomer);
    scene.expect_new_link(10);
}

#[test]
fn the_session_of_a_player_who_leaves_meanwhile_ends() {
    let mut scene = Scene::new();
    let stage = &mut scene.stage;
    stage.stop_daemon();
    stage.run_for(SECOND);
    stage.connection_mut(scene.client).leave();
    stage.run_for(SECOND);
    stage.restart_daemon();
    stage.run_for(3 * SECOND);
    assert_eq!(stage.world().players.session_of("ann"), None);
    assert_eq!(hero_of(stage, scene.hero).history.last().unwrap(), "Left");
}

#[test]
fn a_player_who_is_kicked_meanwhile_is_told_so() {
    let mut scene = Scene::impatient();
    scene.stage.freeze(scene.stage.doors[1]);
    scene.cut_gateway();
    assert!(scene.stage.daemon_mut().kick("ann", "be nice").unwrap());
    scene.mend_gateway();
    assert_eq!(scene.stage.refusal(scene.client).detail, "be nice");
    let is_loss = |event: &Event| matches!(event, Event::Disconnected(_));
    assert_eq!(scene.stage.count_events(scene.client, is_loss), 1);
}

#[test]
fn a_player_who_has_moved_to_another_gateway_meanwhile_stays_there() {
    let mut scene = Scene::impatient();
    let (gateway, client) = (scene.gateway, scene.client);
    scene.cut_gateway();
    let stage = &mut scene.stage;
    // The gateway must not hear the client's farewell.
    let door = stage.door(gateway);
    stage.tap(move |datagram| Some(datagram.to) != door);
    stage.run_until("the move", |stage| stage.reconnects(client) == 1);
    assert_eq!(clients_at(stage, gateway), 1);
    scene.mend_gateway();
    let stage = &mut scene.stage;
    stage.run_until("its refusal", |stage| clients_at(stage, gateway) == 0);
    assert!(stage.gateway(gateway).report().is_attached);
    send_commands(stage, client, 5);
    scene.expect_new_link(10);
}
