//! Players on the web ports of real processes, over each transport.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};
use quadmesh::client::{Event, State};
use quadmesh::transport::web::OwnCertificate;
use quadmesh::wire::web::Kind;
use quadmesh::{Client, ConnectToken, Disconnect, Refusal, RefusalKind, Secret};
use serde_json::json;

use crate::game::{Hero, START, client_options, node_options, play};
use crate::harness::web_peer::{self, Transport};
use crate::harness::{
    Mesh, PATIENT, Process, ThreadNode, WebClient, WebLink, take_turn, wait_for, wait_for_value,
};

/// For each player. The game answers each with its count, in a byte.
const COMMANDS: u8 = 120;

fn with_web_port() -> (Mesh, SocketAddr) {
    let (mesh, web) = (Mesh::new(PATIENT), Mesh::free_address());
    mesh.configure(&format!("listen.web = '{web}'"));
    (mesh, web)
}

fn mint(mesh: &Mesh, player: &str) -> ConnectToken {
    let minted = mesh.post("/v1/tokens", &json!({ "player": player })).json();
    minted["token"].as_str().unwrap().parse().unwrap()
}

struct Player {
    client: WebClient,
    sent: u8,
    answers: Vec<u8>,
}

/// One for each transport.
fn log_in(mesh: &Mesh) -> [Player; 3] {
    Transport::ALL.map(|transport| Player {
        client: WebClient::new(
            client_options(),
            mint(mesh, &format!("{transport:?}")),
            transport,
        ),
        sent: 0,
        answers: Vec::new(),
    })
}

/// Each keeps eight commands open, until all have so many answers.
fn play_until(players: &mut [Player], answered: u8) {
    wait_for("answers", || {
        let press_on = |player: &mut Player| {
            let connection = player.client.poll();
            while let Some(event) = connection.next_event() {
                if let Event::Answer { outcome, .. } = event {
                    player.answers.extend_from_slice(&outcome.unwrap());
                }
            }
            let state = connection.state();
            assert!(!matches!(state, State::Closed(_)), "{state:?}");
            while player.sent < COMMANDS && usize::from(player.sent) < player.answers.len() + 8 {
                connection.send_command(b"count").unwrap();
                player.sent += 1;
            }
            player.client.poll();
            player.answers.len()
        };
        players.iter_mut().map(press_on).min() >= Some(answered.into())
    });
}

#[track_caller]
fn expect_each_command_once(mesh: &Mesh, players: &mut [Player]) {
    play_until(players, COMMANDS);
    for player in &*players {
        assert_eq!(player.answers, Vec::from_iter(1..=COMMANDS));
    }
    let heroes = mesh.world_lines().into_iter().skip(1);
    let counts = Vec::from_iter(heroes.map(|it| it["fields"]["commands"].clone()));
    assert_eq!(counts, vec![COMMANDS; players.len()]);
}

fn closing_kind(client: &mut WebClient) -> RefusalKind {
    wait_for_value("the session to end", || match client.poll().state() {
        State::Closed(Disconnect::Refused(refusal)) => Some(refusal.kind),
        _ => None,
    })
}

#[test]
fn a_web_player_walks_in_sight_of_a_udp_player_and_is_held_to_the_same_rules() {
    let (mesh, _) = with_web_port();
    let _daemon = mesh.start_daemon();
    let _node = ThreadNode::start(&mesh, node_options("only"), play);
    let mut watcher = Client::connect(client_options(), &mint(&mesh, "watcher")).unwrap();
    watcher.lock().focus_around(100.0);
    for transport in Transport::ALL {
        let name = format!("{transport:?}");
        let printed = mesh.run(&["token", "--player", &name]).expect_success();
        let token: ConnectToken = printed.stdout.parse().unwrap();
        let mut client = WebClient::new(client_options(), token.clone(), transport);
        client.connection.focus_around(100.0);
        let hero = wait_for_value("an avatar", || Some(client.poll().avatar()?.id()));
        (0..10).for_each(|_| _ = client.connection.send_input(&[1]).unwrap());
        wait_for("each to see the other", || {
            let (own, other) = (client.poll(), watcher.lock());
            let seen = other.entity(hero).map(|it| it.position().x);
            seen == Some(START.x + 10.0)
                && own.avatar().and_then(|it| it.get(Hero::stamina)) == Some(10)
                && other
                    .avatar()
                    .is_some_and(|it| own.entity(it.id()).is_some())
        });
        assert_eq!(client.connection.stats().corrections, 0);

        let mut thief = WebClient::new(client_options(), token, transport);
        assert_eq!(closing_kind(&mut thief), RefusalKind::Credential);
        mesh.run(&["kick", &name]).expect_success();
        assert_eq!(closing_kind(&mut client), RefusalKind::Kicked);
    }
    assert!(mesh.metric("quadmesh_sent_bytes_total{socket=\"web\"}") > 0.0);
}

#[test]
fn web_players_lose_no_command_and_repeat_none_through_a_killed_node_and_a_killed_daemon() {
    let (_turn, (mesh, _)) = (take_turn(), with_web_port());
    let mut daemon = mesh.start_daemon();
    let first = ThreadNode::start(&mesh, node_options("first"), play);
    let mut players = log_in(&mesh);
    play_until(&mut players, 8);
    drop(first);
    let _second = ThreadNode::start(&mesh, node_options("second"), play);
    play_until(&mut players, COMMANDS / 2);
    daemon.kill();
    let _daemon = mesh.start_daemon();
    expect_each_command_once(&mesh, &mut players);
    assert!(players.iter().all(|it| it.client.connection.term() == 2));
}

#[test]
fn web_players_lose_no_command_and_repeat_none_through_a_killed_and_a_stopped_gateway() {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let doors = [(); 3].map(|()| Mesh::free_address().to_string());
    mesh.configure(&format!("listen.advertise_web = {doors:?}"));
    let _daemon = mesh.start_daemon();
    let _node = ThreadNode::start(&mesh, node_options("only"), play);
    let start = |web: &str| {
        let listen = Mesh::free_address();
        mesh.spawn_line(&format!("gateway --listen {listen} --web {web}"))
    };
    // Only one runs at a time, so it is the one that has the players.
    let (mut killed, mut players) = (start(&doors[0]), log_in(&mesh));
    play_until(&mut players, 8);
    killed.kill();
    let mut stopped = start(&doors[1]);
    play_until(&mut players, COMMANDS / 2);
    stopped.stop().expect_success();
    let _last = start(&doors[2]);
    expect_each_command_once(&mesh, &mut players);
    let reconnects = |player: &Player| player.client.connection.stats().reconnects;
    assert!(players.iter().all(|player| reconnects(player) > 0));
}

#[test]
fn a_web_peer_with_a_bad_hello_or_none_is_closed_and_a_silent_player_is_counted_away() {
    let (mesh, web) = with_web_port();
    mesh.configure("clients.silence_timeout = '1s'");
    let _daemon = mesh.start_daemon();
    let hashes = mint(&mesh, "any").web.certificate_hashes;
    for transport in Transport::ALL {
        let mut link = WebLink::dial(transport, web, &hashes).unwrap();
        wait_for("the link to open", || {
            link.pump().unwrap();
            link.peer.is_open
        });
        link.peer.send(Kind::Message, b"\x01\0\x01\0 an old hello");
        wait_for("the link to end", || link.pump().is_err());
        let mut frames = std::iter::from_fn(|| link.peer.next_frame());
        let (_, reason) = frames.find(|it| it.0 == Kind::Close).unwrap();
        assert_eq!(
            Refusal::decode(&reason).unwrap().kind,
            RefusalKind::Protocol
        );

        let mut client = WebClient::new(client_options(), mint(&mesh, "ada"), transport);
        wait_for("a welcome", || *client.poll().state() == State::Joined);
        wait_for("the silent player to go", || mesh.count("clients") == 0);
    }
    assert_eq!(
        mesh.metric("quadmesh_refusals_total{reason=\"protocol\"}"),
        3.0
    );
}

#[test]
fn a_web_player_sees_all_of_a_crowd() {
    const CROWD: u32 = 1500;
    let (_turn, (mesh, _)) = (take_turn(), with_web_port());
    mesh.configure("world.max = [256, 256]");
    let _daemon = mesh.start_daemon();
    let _node = mesh.start_node("only");
    mesh.add_wanderers(CROWD);
    for transport in Transport::ALL {
        let options = quadmesh::sandbox::client_options();
        let mut client = WebClient::new(options, mint(&mesh, "ada"), transport);
        client.connection.focus_around(256.0);
        wait_for("the whole crowd", || {
            client.poll().entities().count() > CROWD as usize
        });
    }
    let oversized = "quadmesh_dropped_packets_total{reason=\"oversized\"}";
    assert_eq!(mesh.metric(oversized), 0.0);
}

#[test]
fn websockets_leave_the_daemon_enough_files() {
    let (mesh, web) = with_web_port();
    let mut shell = std::process::Command::new("sh");
    let script = "ulimit -n 200 && exec \"$0\" run --config \"$1\"";
    shell.args(["-c", script, env!("CARGO_BIN_EXE_quadmesh")]);
    let daemon = Process::spawn(shell.arg(mesh.config_path()));
    let mut connections = Vec::new();
    wait_for("the port to be full", || {
        // One that is refused, as all are while the daemon loads, has been closed.
        connections.retain(|it: &TcpStream| it.peek(&mut [0]).is_err());
        while connections.len() < 250
            && let Ok(connection) = TcpStream::connect(web)
        {
            connection.set_nonblocking(true).unwrap();
            connections.push(connection);
        }
        daemon.stderr().contains("open files leaves room for 128")
    });
    wait_for("the daemon to be ready", || mesh.is_ready());
    assert!(!daemon.stderr().contains("Too many open files"));
}

/// Writes a new certificate and its key, and gives its hash.
fn write_certificate(mesh: &Mesh, files: [&str; 2]) -> [u8; 32] {
    let own = OwnCertificate::new(&Secret::generate(), 0);
    let (hash, key) = (own.hash(), own.private_key());
    let certificate = own.into_key().cert.remove(0).to_vec();
    let parts = [("CERTIFICATE", certificate), ("PRIVATE KEY", key)];
    for (file, (label, der)) in files.into_iter().zip(parts) {
        let body = BASE64_STANDARD.encode(der);
        let pem = format!("-----BEGIN {label}-----\r\n{body}\r\n-----END {label}-----\r\n");
        std::fs::write(mesh.path(file), pem).unwrap();
    }
    hash
}

const FILES: &str = "security = { certificate_file = 'chain', certificate_key_file = 'key' }";

/// Whether WebTransport, WebSocket and HTTP each show the certificate with that hash.
fn shows(mesh: &Mesh, web: SocketAddr, hash: [u8; 32]) -> [bool; 3] {
    let opens = |transport| {
        let mut link = WebLink::dial(transport, web, &[hash]).unwrap();
        wait_for_value("a handshake", || match link.pump() {
            Ok(()) => link.peer.is_open.then_some(true),
            Err(_) => Some(false),
        })
    };
    let socket = TcpStream::connect(mesh.http_address).unwrap();
    let mut http = rustls::StreamOwned::new(web_peer::tls(&[hash]), socket);
    let request = b"GET /live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    let mut answer = String::new();
    let asked = (http.write_all(request)).and_then(|()| http.read_to_string(&mut answer));
    let is_live = asked.is_ok() && answer.starts_with("HTTP/1.1 200");
    [
        opens(Transport::WebTransport),
        opens(Transport::SecureWebSocket),
        is_live,
    ]
}

#[test]
fn certificate_files_serve_the_web_port_and_http_and_are_read_again_once_they_fit() {
    let (mesh, web) = with_web_port();
    mesh.configure(&format!("{FILES}\nlisten.http_tls = true"));
    let old = write_certificate(&mesh, ["chain", "key"]);
    let daemon: Process = mesh.start_daemon();
    let doors = mint(&mesh, "ada").web;
    assert_eq!(doors.addresses, [web.to_string()]);
    assert_eq!(doors.certificate_hashes.len(), 0);
    assert_eq!(shows(&mesh, web, old), [true; 3]);

    let new = write_certificate(&mesh, ["chain", "next-key"]);
    wait_for("a complaint", || {
        assert_eq!(shows(&mesh, web, old), [true; 3]);
        daemon.stderr().contains("not the first certificate's key")
    });
    std::fs::rename(mesh.path("next-key"), mesh.path("key")).unwrap();
    wait_for("the new one", || shows(&mesh, web, new) == [true; 3]);
    assert_eq!(shows(&mesh, web, old), [false; 3]);
}

#[test]
fn a_web_port_that_cannot_work_says_why() {
    let (mesh, web) = with_web_port();
    let taken = std::net::UdpSocket::bind(web).unwrap();
    mesh.run(&["run"]).expect_failure(1, "(listen.web)");
    drop(taken);
    mesh.configure(FILES);
    let gateway = format!("gateway --listen {} --web {web}", Mesh::free_address());
    for command in ["run", &gateway] {
        let missing = "chain (security.certificate_file): No such file";
        mesh.run_line(command).expect_failure(2, missing);
    }
    write_certificate(&mesh, ["key", "chain"]);
    mesh.run(&["run"]).expect_failure(2, "holds no certificate");
    for (settings, cause) in [
        ("listen.http_tls = true", "needs security.certificate_file"),
        ("security.certificate_file = 'a'", "must be set together"),
        (
            "listen = { web = '[::1]:1', http = '[::1]:1' }",
            "must differ",
        ),
    ] {
        Mesh::new(settings).run(&["check"]).expect_failure(2, cause);
    }
}

#[test]
#[ignore = "needs openssl; scripts/test runs it"]
fn a_command_reaches_the_api_over_tls_only_if_it_trusts_the_certificate() {
    let mesh = Mesh::new(&format!("{FILES}\nlisten.http_tls = true"));
    for (chain, key) in [("chain", "key"), ("other", "other-key")] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -out {chain} -keyout {key} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let mut openssl = std::process::Command::new("openssl");
        openssl.args(request.split(' ')).current_dir(mesh.path(""));
        Process::run(&mut openssl).expect_success();
    }
    let _daemon = mesh.start_daemon();
    let status = |roots: &str| {
        let address = format!("https://{}", mesh.http_address);
        let mut command = mesh.command(&["status", "--map", "--http", &address]);
        command.env("SSL_CERT_FILE", mesh.path(roots));
        Process::run(command.env_remove("SSL_CERT_DIR"))
    };
    let link = status("chain").expect_success().stdout;
    assert!(link.starts_with("https://127.0.0.1:"), "{link}");
    status("other").expect_failure(1, "invalid peer certificate");
    mesh.run(&["status"]).expect_success();
}
