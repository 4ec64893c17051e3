//! A daemon that is short of memory takes nothing new, and keeps all that it has.

use quadmesh::client::{self, Event, State};
use quadmesh::daemon::MemoryReading;
use quadmesh::node::Error;
use quadmesh::sim::{Line, Peer};
use quadmesh::{Disconnect, EntityId, RefusalKind};

use crate::scene::*;

fn use_percent(scene: &mut Scene, used: u64) {
    let system_limit = Some(100);
    (scene.daemon_mut()).note_memory(MemoryReading { used, system_limit });
}

fn spawn(scene: &mut Scene, node: Peer) -> Result<EntityId, Error> {
    scene.in_step(node, |step| step.spawn(&Thing::default(), at(20.0)))
}

fn log_in(scene: &mut Scene, player: &str) -> Peer {
    scene.add_player(player, &[10], client::Options::new().class::<Thing>())
}

#[test]
fn spawns_and_logins_are_refused_with_the_reason_until_there_is_room_and_the_world_goes_on() {
    for is_behind_gateway in [false, true] {
        let (mut scene, a, _) = halves();
        if is_behind_gateway {
            scene.doors = vec![scene.start_gateway()];
        }
        let (player, avatar) = scene.join("ada", 10);
        use_percent(&mut scene, 85);
        scene.run_ticks(2);

        let late = scene.start(half("late", 0.0));
        for node in [a, late] {
            let refusal = spawn(&mut scene, node).unwrap_err();
            assert!(matches!(refusal, Error::Limit(what) if what.contains("memory")));
        }
        let newcomer = log_in(&mut scene, "bob");
        let names_memory = |event: &Event| match event {
            Event::Disconnected(Disconnect::Refused(why)) => {
                why.kind == RefusalKind::Full && why.detail.contains("memory")
            }
            _ => false,
        };
        scene.run_until("the refusal", |it| {
            it.count_events(newcomer, names_memory) > 0
        });

        *scene.line(player) = Line::CUT;
        scene.run_until("parking", |it| it.world().entities.parked() == 1);
        *scene.line(player) = Line::CLEAR;
        scene.run_until("the resume", |it| it.reconnects(player) == 1);
        scene.send_command(player, [7]);
        scene.run_until("its command", |stage| {
            stage.read::<Thing>(avatar).unwrap().commands == [7]
        });
        assert_eq!(*scene.connection(newcomer).state(), State::Connecting);

        use_percent(&mut scene, 70);
        scene.embarked(newcomer);
        spawn(&mut scene, a).unwrap();
        assert_eq!(scene.daemon().report().counters.node_deaths, 0);
    }
}

#[test]
fn a_player_who_was_let_in_just_before_still_gets_an_avatar() {
    let (mut scene, a, b) = halves();
    [a, b].into_iter().for_each(|node| scene.freeze(node));
    let player = log_in(&mut scene, "ada");
    scene.run_until("the login", |it| it.world().players.has("ada"));
    use_percent(&mut scene, 85);
    scene.run_ticks(2);
    [a, b].into_iter().for_each(|node| scene.thaw(node));
    scene.embarked(player);
}
