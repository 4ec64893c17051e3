//! What a client costs the daemon over WebTransport and over WebSocket, against one over UDP.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quadmesh::config::Config;
use quadmesh::sandbox::{self, Order, WALK_SPEED};
use quadmesh::sdk::expiry;
use quadmesh::web::Minter;
use quadmesh::{Position, client::State};

use crate::TICK_HZ;
use crate::gateway::{Cost, WANDERERS, WORLD, measure, with_bots};
use crate::harness::web_peer::Transport;
use crate::harness::{Mesh, PATIENT, WebClient, wait_for};
use crate::measuring::report;

const CLIENTS: u64 = 500;
/// How often each web client is looked at, and how many more join each time.
const POLL: Duration = Duration::from_millis(10);
const JOINING: usize = 5;
/// As for the sample game's bots.
const TICKS_PER_COMMAND: u64 = 2 * TICK_HZ;

/// They walk and greet as the bots do, with the same focus.
fn play(config: &Config, minter: &Minter, transport: Transport, stop: &AtomicBool) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut joining = (0..CLIENTS).map(|number| {
        let [x, y] = config.world.max.map(|side| rng.f64() * side);
        let data = sandbox::start_data(Position::new(x, y, 0.0));
        let token = minter.mint(&format!("{transport:?}-{number}"), &data, expiry(600));
        let mut client = WebClient::new(sandbox::client_options(), token.unwrap(), transport);
        client.connection.focus_around(config.clients.view_radius);
        client
    });
    let mut clients = Vec::new();
    while !stop.load(Ordering::Relaxed) {
        let now = Instant::now();
        clients.extend(joining.by_ref().take(JOINING));
        for (number, client) in (0..).zip(&mut clients) {
            let connection = &mut client.connection;
            for _ in 0..connection.inputs_due(now) {
                let turn = (number + connection.frame().0) as f64 / 100.0;
                let [dx, dy] = [turn.cos(), turn.sin()].map(|it| it * WALK_SPEED / TICK_HZ as f64);
                let input = connection.send_input(&sandbox::input(dx, dy)).unwrap();
                if (input + number).is_multiple_of(TICKS_PER_COMMAND) {
                    connection.send_command(&Order::Greet.encode()).unwrap();
                }
            }
            while client.connection.next_event().is_some() {}
            client.poll();
        }
        std::thread::sleep(POLL.saturating_sub(now.elapsed()));
    }
    for client in &mut clients {
        assert_eq!(*client.connection.state(), State::Embarked);
        assert_eq!(client.connection.stats().reconnects, 0);
        client.connection.leave();
        client.poll();
    }
}

fn with_web_clients(mesh: &Mesh, transport: Transport, measure: impl FnOnce() -> Cost) -> Cost {
    let config = Config::load(Some(&mesh.config_path())).unwrap();
    let (minter, stop) = (Minter::new(&config, &mesh.secret()), AtomicBool::new(false));
    let cost = std::thread::scope(|scope| {
        scope.spawn(|| play(&config, &minter, transport, &stop));
        // The scope would wait for ever for clients that a panic has not stopped.
        let cost = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait_for("every client", || mesh.count("clients") == CLIENTS);
            measure()
        }));
        stop.store(true, Ordering::Relaxed);
        cost.unwrap()
    });
    wait_for("them to leave", || mesh.count("clients") == 0);
    cost
}

pub fn cost(seconds: Option<u64>) -> Vec<bool> {
    let (span, mesh) = (
        Duration::from_secs(seconds.unwrap_or(10)),
        Mesh::new(PATIENT),
    );
    mesh.configure(&format!("{WORLD}\nlisten.web = '{}'", Mesh::free_address()));
    let daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    mesh.add_wanderers(WANDERERS);

    let measure = || measure(&mesh, &daemon, None, span);
    let idle = measure();
    let udp = with_bots(&mesh, (CLIENTS, mesh.clients_address), measure);
    let web = [
        ("WebTransport", Transport::WebTransport),
        ("WebSocket with TLS", Transport::SecureWebSocket),
    ]
    .map(|(name, transport)| (name, with_web_clients(&mesh, transport, measure)));

    let micros = |cost: Cost| (cost.daemon_millis - idle.daemon_millis) * 1e3 / CLIENTS as f64;
    println!(
        "{:<28}{:>11}{:>10}",
        "for a client and a tick", "daemon µs", "updates"
    );
    for (name, cost) in [("UDP", udp)].into_iter().chain(web) {
        let updates = cost.updates / CLIENTS as f64;
        println!("{name:<28}{:>11.1}{updates:>10.1}", micros(cost));
    }
    let judge = |(name, cost): (&str, Cost)| {
        let ratio = micros(cost) / micros(udp);
        // A client that was sent less would be cheaper.
        let unsent = 1.0 - cost.updates / udp.updates;
        [
            report(
                &format!("{name}: a client's cost over that on UDP"),
                ratio,
                3.0,
            ),
            report(
                &format!("{name}: the share of updates not sent"),
                unsent,
                0.1,
            ),
        ]
    };
    web.into_iter().flat_map(judge).collect()
}
