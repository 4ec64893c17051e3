//! Players who come by WebTransport and by WebSocket for one round.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quadmesh::Position;
use quadmesh::client::{Event, State};
use quadmesh::sandbox::{self, Order};
use quadmesh::sdk::expiry;
use quadmesh::web::Minter;

use crate::harness::web_peer::Transport;
use crate::harness::{PATIENCE, WebClient};

pub const COUNT: u64 = 10;
const TRANSPORTS: [Transport; 2] = [Transport::WebTransport, Transport::SecureWebSocket];
const POLL: Duration = Duration::from_millis(20);

/// They run about and greet until `stop`. Returns how many commands they sent, each of which was
/// answered once.
pub fn play(minter: &Minter, stop: &AtomicBool) -> u64 {
    let mut players = Vec::from_iter((0..COUNT).map(|number| {
        let data = sandbox::start_data(Position::new(500.0 * (number + 1) as f64, 3000.0, 0.0));
        let token = minter.mint(&format!("web-{number}"), &data, expiry(60));
        let transport = TRANSPORTS[number as usize % 2];
        let mut client = WebClient::new(sandbox::client_options(), token.unwrap(), transport);
        client.connection.focus_around(100.0);
        (client, false)
    }));
    let (mut sent, mut stopped) = (0, None);
    while stopped.is_none() || players.iter().any(|(_, is_waiting)| *is_waiting) {
        let now = Instant::now();
        if stop.load(Ordering::Relaxed) {
            assert!(
                now - *stopped.get_or_insert(now) < PATIENCE,
                "a command has no answer"
            );
        }
        for (client, is_waiting) in &mut players {
            let connection = client.poll();
            assert!(
                !matches!(connection.state(), State::Closed(_)),
                "{:?}",
                connection.state()
            );
            while let Some(event) = connection.next_event() {
                if matches!(event, Event::Answer { .. }) {
                    assert!(std::mem::take(is_waiting), "a command has two answers");
                }
            }
            for _ in 0..connection.inputs_due(now) {
                let turn = connection.frame().0 as f64 / 100.0;
                // While there is no daemon, the inputs that wait reach their limit.
                _ = connection.send_input(&sandbox::input(5.0 * turn.cos(), 5.0 * turn.sin()));
                if stopped.is_none() && !std::mem::replace(is_waiting, true) {
                    connection.send_command(&Order::Greet.encode()).unwrap();
                    sent += 1;
                }
            }
        }
        std::thread::sleep(POLL);
    }
    for (client, _) in &mut players {
        client.connection.leave();
        client.poll();
    }
    sent
}
