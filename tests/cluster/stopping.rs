//! A daemon that is stopping and one node, in memory and in simulated time.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use quadmesh::daemon::{Daemon, Written};
use quadmesh::gateway::Now;
use quadmesh::node::{Link, Options};
use quadmesh::transport::{Endpoint, Machine};
use quadmesh::world::Pages;
use quadmesh::{Disconnect, RefusalKind, Secret, sim};

const STEP: Duration = Duration::from_millis(5);

fn address() -> SocketAddr {
    ([192, 0, 2, 1], 7400).into()
}

fn carry(now: Instant, from: &mut Endpoint, to: &mut Endpoint) {
    let mut datagram = Vec::new();
    while from.poll_transmit(now, 1, &mut datagram).is_some() {
        to.handle_datagram(now, address(), &datagram);
    }
}

/// Runs for a tenth of a second, or until the node has lost its link.
fn run(now: &mut Instant, daemon: &mut Daemon, node: &mut Link, turn: fn(&mut Daemon, Instant)) {
    for _ in 0..20 {
        *now += STEP;
        node.advance(*now);
        if node.disconnect().is_some() {
            return;
        }
        carry(*now, node.endpoint(), &mut daemon.mesh);
        turn(daemon, *now);
        carry(*now, &mut daemon.mesh, node.endpoint());
    }
}

#[test]
fn a_node_learns_of_a_stop_though_the_first_farewell_is_lost_or_it_dials_only_then() {
    for was_attached in [true, false] {
        let (secret, mut now) = (Secret::from_bytes([1; 32]), Instant::now());
        let mut node = Link::new(&Options::new("a"), vec![address()], &secret, None);
        let settings = sim::small_world(256.0, 32.0, 4.0);
        let mut daemon = Daemon::open(settings, secret, &Pages::new(), 1, now, None).unwrap();
        let first = daemon.poll_save(now, 0).unwrap();
        daemon.written(now, Written::Checkpoint(first.number));
        if was_attached {
            run(&mut now, &mut daemon, &mut node, |daemon, instant| {
                let unix_seconds = 0;
                daemon.advance(Now {
                    instant,
                    unix_seconds,
                });
            });
            assert!(node.is_attached());
        }
        daemon.stop(now);
        while daemon.mesh.poll_transmit(now, 1, &mut Vec::new()).is_some() {}
        run(&mut now, &mut daemon, &mut node, Daemon::stop);
        let why = node.disconnect();
        let is_told =
            matches!(why, Some(Disconnect::Refused(it)) if it.kind == RefusalKind::Stopping);
        assert!(is_told, "attached: {was_attached}, {why:?}");
    }
}
