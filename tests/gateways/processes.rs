//! `quadmesh gateway` as a real process, on real UDP.

use std::net::SocketAddr;

use quadmesh::client::{Event, State};
use quadmesh::{Client, ConnectToken};

use crate::game::{Hero, client_options, node_options, play};
use crate::harness::{Http, Mesh, PATIENT, Process, ThreadNode, metric, take_turn, wait_for};

const PLAYERS: usize = 40;
/// For each player. The game answers each with its count, in a byte.
const COMMANDS: u8 = 240;

struct Gateway {
    process: Process,
    address: SocketAddr,
    http: Http,
}

impl Gateway {
    fn start(mesh: &Mesh) -> Self {
        let [address, http] = [(); 2].map(|()| Mesh::free_address());
        Self {
            process: mesh.spawn_line(&format!("gateway --listen {address} --http {http}")),
            address,
            http: Http::new(http),
        }
    }

    fn wait_for_status(&self, path: &str, status: u16) {
        wait_for(&format!("{status} from the gateway's {path}"), || {
            self.http.answers(path, status)
        });
    }

    fn clients(&self) -> usize {
        metric(self.http.get("/metrics").text(), "quadmesh_gateway_clients").unwrap() as usize
    }
}

struct Player {
    client: Client,
    sent: u8,
    answers: Vec<u8>,
}

impl Player {
    /// Keeps eight commands open, up to the `last`. Returns how many are answered.
    fn press_on(&mut self, last: u8) -> usize {
        let mut connection = self.client.lock();
        while let Some(event) = connection.next_event() {
            if let Event::Answer { outcome, .. } = event {
                self.answers.extend_from_slice(&outcome.unwrap());
            }
        }
        let state = connection.state();
        assert!(!matches!(state, State::Closed(_)), "{state:?}");
        while self.sent < last && usize::from(self.sent) < self.answers.len() + 8 {
            connection.send_command(b"count").unwrap();
            self.sent += 1;
        }
        self.answers.len()
    }
}

fn log_in(mesh: &Mesh, addresses: &[String]) -> Vec<Player> {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    (0..PLAYERS)
        .map(|number| {
            let name = format!("player-{number}");
            let token = mesh
                .secret()
                .connect_token_at(addresses, &name, &[], now..now + 600);
            let token: ConnectToken = token.unwrap();
            Player {
                client: Client::connect(client_options(), &token).unwrap(),
                sent: 0,
                answers: Vec::new(),
            }
        })
        .collect()
}

fn play_until(players: &mut [Player], answered: u8) {
    wait_for("answers", || {
        let counts = players.iter_mut().map(|player| player.press_on(COMMANDS));
        counts.min() >= Some(answered.into())
    });
}

#[test]
fn killing_a_gateway_under_load_loses_no_command_and_repeats_none() {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let _daemon = mesh.start_daemon();
    let _node = ThreadNode::start(&mesh, node_options("only"), play);
    let [mut killed, mut stopped, last] = [(); 3].map(|()| Gateway::start(&mesh));
    let addresses = [&killed, &stopped, &last].map(|gateway| {
        gateway.wait_for_status("/ready", 200);
        gateway.address.to_string()
    });
    let mut players = log_in(&mesh, &addresses);

    play_until(&mut players, 8);
    wait_for("clients at the gateway", || killed.clients() > 0);
    killed.process.kill();
    assert!(
        players
            .iter()
            .any(|player| usize::from(player.sent) > player.answers.len())
    );
    play_until(&mut players, COMMANDS / 2);
    stopped.process.stop().expect_success();
    play_until(&mut players, COMMANDS);

    let mut reconnects = 0;
    for player in &mut players {
        wait_for("the avatar to show the last command", || {
            let connection = player.client.lock();
            let count = connection
                .avatar()
                .and_then(|hero| hero.get(Hero::commands));
            *connection.state() == State::Embarked && count >= Some(COMMANDS.into())
        });
        player.press_on(COMMANDS);
        assert_eq!(player.answers, (1..=COMMANDS).collect::<Vec<_>>());
        reconnects += player.client.lock().stats().reconnects;
    }
    let heroes = mesh.world_lines().into_iter().skip(1);
    let counts: Vec<_> = heroes.map(|it| it["fields"]["commands"].clone()).collect();
    assert_eq!(counts, vec![COMMANDS; PLAYERS]);
    assert!(reconnects > 0);
    wait_for("all to be at the last gateway", || {
        last.clients() == PLAYERS
    });
    assert_eq!(mesh.status()["clients"], PLAYERS);
}

#[test]
fn restarting_the_daemon_under_load_costs_no_player_behind_a_gateway_their_link() {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let mut daemon = mesh.start_daemon();
    let _node = ThreadNode::start(&mesh, node_options("only"), play);
    let gateway = Gateway::start(&mesh);
    gateway.wait_for_status("/ready", 200);
    let mut players = log_in(&mesh, &[gateway.address.to_string()]);

    play_until(&mut players, 8);
    daemon.stop().expect_success();
    let _daemon = mesh.start_daemon();
    play_until(&mut players, COMMANDS);
    for player in &mut players {
        assert_eq!(player.answers, (1..=COMMANDS).collect::<Vec<_>>());
        let connection = player.client.lock();
        assert_eq!((connection.term(), connection.stats().reconnects), (2, 0));
    }
}

#[test]
fn a_gateway_is_ready_only_while_it_has_a_daemon_and_finds_a_restarted_one() {
    let mesh = Mesh::new(PATIENT);
    mesh.run(&["keygen"]).expect_success();
    let mut gateway = Gateway::start(&mesh);
    gateway.wait_for_status("/live", 200);
    for term in [1.0, 2.0] {
        gateway.wait_for_status("/ready", 503);
        let mut daemon = mesh.start_daemon();
        gateway.wait_for_status("/ready", 200);
        let metrics = gateway.http.get("/metrics");
        assert_eq!(metric(metrics.text(), "quadmesh_gateway_term"), Some(term));
        assert_eq!(mesh.metric("quadmesh_gateways"), 1.0);
        daemon.stop().expect_success();
    }
    let foreign = gateway.http.with_header("Host", "example.com");
    assert_eq!(foreign.get("/metrics").status, 403);
    gateway.process.stop().expect_success();
}

#[test]
fn a_gateway_that_cannot_work_says_why() {
    let (mesh, other) = (Mesh::new(PATIENT), Mesh::new(PATIENT));
    let _daemon = mesh.start_daemon();
    other.run(&["keygen"]).expect_success();
    let (taken, free, daemon) = (
        mesh.clients_address,
        Mesh::free_address(),
        mesh.mesh_address,
    );
    for (home, options, code, cause) in [
        (&mesh, String::new(), 2, "--listen"),
        (
            &mesh,
            format!("--listen {free} --connect nowhere"),
            2,
            "--connect",
        ),
        (&mesh, format!("--listen {taken}"), 1, "cannot listen"),
        (
            &other,
            format!("--listen {free} --connect {daemon}"),
            1,
            "different secret",
        ),
    ] {
        let output = home.run_line(&format!("gateway {options}"));
        output.expect_failure(code, cause);
    }
}
