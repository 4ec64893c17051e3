use std::time::{Duration, Instant};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_quadmesh::prelude::*;
use bevy_transform::prelude::Transform;
use quadmesh::Secret;
use quadmesh::client::Event;
use quadmesh::config::Config;
use quadmesh::node::Options;
use quadmesh::runtime::Server;

use crate::game::{self, Pedlar};

#[derive(Resource, Default)]
struct Answers(Vec<String>);

fn player(name: &str, server: &Server, secret: &Secret) -> App {
    let (door, mut app) = (server.config.clients_address(), App::new());
    let token = secret
        .connect_token(door, name, &[], Duration::from_secs(600))
        .unwrap();
    app.add_plugins((ClientPlugin::new(token).view_radius(400.0), game::shared));
    app.insert_resource(Up::Y).init_resource::<Answers>();
    app.add_systems(
        Update,
        |mut events: MessageReader<ClientEvent>, mut all: ResMut<Answers>| {
            for event in events.read() {
                if let Event::Answer {
                    outcome: Ok(body), ..
                } = &event.0
                {
                    all.0.push(String::from_utf8_lossy(body).into());
                }
            }
        },
    );
    app
}

/// The transforms of the pedlars that the player drives, or of the others.
fn pedlars(app: &mut App, is_driven: bool) -> Vec<(Transform, u32)> {
    let mut all = app
        .world_mut()
        .query::<(&Transform, &Pedlar, Has<Driven>)>();
    let all = all.iter(app.world()).filter(|it| it.2 == is_driven);
    all.map(|it| (*it.0, it.1.coins)).collect()
}

#[test]
fn a_player_is_predicted_and_seen_by_another_has_commands_answered_and_leaves() {
    let (folder, secret, mut config) = (
        tempfile::tempdir().unwrap(),
        Secret::generate(),
        Config::default(),
    );
    let any = "127.0.0.1:0".parse().unwrap();
    (
        config.listen.mesh,
        config.listen.clients,
        config.listen.http,
    ) = (any, any, any);
    (config.store.path, config.clients.grace) = (folder.path().into(), Duration::ZERO);
    let long = Duration::from_secs(600);
    (config.nodes.silence_timeout, config.nodes.commit_timeout) = (long, long);
    config.clients.silence_timeout = long;
    let server = Server::start(config, secret.clone()).unwrap();
    let daemon = server.config.mesh_address().to_string();
    let plugin = NodePlugin::new(Options::new("only"), daemon, secret.clone());
    let mut node = App::new();
    node.add_plugins((
        plugin.wait(Duration::from_millis(5)),
        game::shared,
        game::rules,
    ));
    let mut players = ["ann", "bob"].map(|name| player(name, &server, &secret));
    let mut run_until = |players: &mut [App], what: &str, holds: &dyn Fn(&mut [App]) -> bool| {
        let began = Instant::now();
        while !holds(players) {
            assert!(began.elapsed().as_secs() < 120, "waited in vain for {what}");
            node.update();
            players.iter_mut().for_each(App::update);
        }
    };
    run_until(&mut players, "both", &|all| {
        all.iter_mut().all(|it| pedlars(it, false).len() == 1)
    });
    let start = pedlars(&mut players[0], true)[0].0;
    assert_eq!(start.translation.to_array(), [100.0, 2.0, -60.0]);

    players[0].add_systems(
        MeshInput,
        |mut input: ResMut<NextInput>, mut sent: Local<u32>| {
            *sent += 1;
            input.0.extend((*sent <= 20).then_some(1));
        },
    );
    for _ in 0..3 {
        players[0]
            .world_mut()
            .write_message(SendCommand("beg".into()));
    }
    let is_there = |(at, coins): (Transform, u32)| (at.translation.x, coins) == (120.0, 3);
    run_until(&mut players, "her walk", &|all| {
        let [own, seen] = [(0, true), (1, false)].map(|(at, own)| pedlars(&mut all[at], own)[0]);
        assert!(
            own.0.translation.x >= seen.0.translation.x,
            "she is drawn behind her own time"
        );
        is_there(own) && is_there(seen) && all[0].world().resource::<Answers>().0.len() == 3
    });
    assert_eq!(players[0].world().resource::<Answers>().0, ["1", "2", "3"]);
    assert_eq!(
        players[0]
            .world_mut()
            .resource_mut::<MeshClient>()
            .lock()
            .stats()
            .corrections,
        0
    );

    players[0].world_mut().remove_resource::<MeshClient>();
    run_until(&mut players, "her to go", &|all| {
        pedlars(&mut all[1], false).is_empty()
    });
}
