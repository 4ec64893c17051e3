//! What 1,000 clients cost the daemon when it serves them itself, and when a gateway does.

use std::net::SocketAddr;
use std::time::Duration;

use crate::harness::{Mesh, PATIENT, Process, expect_undisturbed, wait_for};
use crate::measuring::{Usage, report};

/// The world and the crowd of workload W1.
pub const WORLD: &str = "world.max = [2048, 2048]";
pub const WANDERERS: u32 = 5000;
const CLIENTS: u64 = 1000;
const SETTLING: Duration = Duration::from_secs(2);

/// For one tick.
#[derive(Clone, Copy)]
pub struct Cost {
    pub daemon_millis: f64,
    gateway_millis: f64,
    pub updates: f64,
}

fn cpu_millis(process: &Process) -> f64 {
    Usage::of_process(process.id()).cpu().as_secs_f64() * 1e3
}

pub fn measure(mesh: &Mesh, daemon: &Process, gateway: Option<&Process>, span: Duration) -> Cost {
    let read = || {
        [
            mesh.metric("quadmesh_tick"),
            mesh.metric("quadmesh_entity_updates_sent_total"),
            cpu_millis(daemon),
            gateway.map_or(0.0, cpu_millis),
        ]
    };
    std::thread::sleep(SETTLING);
    let before = read();
    std::thread::sleep(span);
    let after = read();
    let for_a_tick = |figure: usize| (after[figure] - before[figure]) / (after[0] - before[0]);
    Cost {
        updates: for_a_tick(1),
        daemon_millis: for_a_tick(2),
        gateway_millis: for_a_tick(3),
    }
}

pub fn with_bots(
    mesh: &Mesh,
    (clients, door): (u64, SocketAddr),
    measure: impl FnOnce() -> Cost,
) -> Cost {
    let command = format!("bots --json --seconds inf --clients {clients} --connect {door}");
    let mut bots = mesh.spawn_line(&command);
    wait_for("every client", || mesh.status()["clients"] == clients);
    let cost = measure();
    expect_undisturbed(&bots.stop().expect_success().json(), clients);
    wait_for("them to leave", || mesh.status()["clients"] == 0);
    cost
}

pub fn relaying(seconds: Option<u64>) -> Vec<bool> {
    let span = Duration::from_secs(seconds.unwrap_or(10));
    let mesh = Mesh::new(PATIENT);
    mesh.configure(WORLD);
    let daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    mesh.add_wanderers(WANDERERS);

    let idle = measure(&mesh, &daemon, None, span);
    let direct = with_bots(&mesh, (CLIENTS, mesh.clients_address), || {
        measure(&mesh, &daemon, None, span)
    });
    let door = Mesh::free_address();
    let gateway = mesh.spawn_line(&format!("gateway --listen {door}"));
    let relayed = with_bots(&mesh, (CLIENTS, door), || {
        measure(&mesh, &daemon, Some(&gateway), span)
    });

    println!(
        "{:<28}{:>11}{:>12}{:>10}",
        "for a tick", "daemon ms", "gateway ms", "updates"
    );
    for (case, cost) in [
        ("no clients", idle),
        ("1,000 at the daemon", direct),
        ("1,000 behind a gateway", relayed),
    ] {
        let Cost {
            daemon_millis,
            gateway_millis,
            updates,
        } = cost;
        println!("{case:<28}{daemon_millis:>11.2}{gateway_millis:>12.2}{updates:>10.0}");
    }
    let [own, left] = [direct, relayed].map(|cost| cost.daemon_millis - idle.daemon_millis);
    vec![
        report(
            "the daemon's share of the clients' cost behind a gateway",
            left / own,
            0.25,
        ),
        // A gateway that sent its clients less would have an easier task.
        report(
            "the share of updates that the gateway did not send",
            1.0 - relayed.updates / direct.updates,
            0.1,
        ),
    ]
}
