//! What 1,000 clients cost the daemon when it serves them itself, and when a gateway does.
//!
//! `cargo bench --bench gateway` runs real processes on Linux, prints the daemon's CPU time for a
//! tick in each case, and exits 1 if the gateway leaves it more than a quarter of that cost.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use harness::{Mesh, PATIENT, Process, expect_undisturbed, wait_for};

/// The world and the crowd of workload W1.
const WORLD: &str = "world.max = [2048, 2048]";
const WANDERERS: u64 = 5000;
const CLIENTS: u64 = 1000;
const TARGET: f64 = 0.25;
const SETTLING: Duration = Duration::from_secs(2);
const MEASURING: Duration = Duration::from_secs(10);

/// For one tick.
#[derive(Clone, Copy)]
struct Cost {
    daemon_millis: f64,
    gateway_millis: f64,
    updates: f64,
}

/// Of all its threads.
fn cpu_millis(process: &Process) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id())).expect("Linux");
    let nanos = threads.filter_map(|thread| {
        let figures = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        figures.split(' ').next()?.parse::<f64>().ok()
    });
    nanos.sum::<f64>() / 1e6
}

fn measure(mesh: &Mesh, daemon: &Process, gateway: Option<&Process>) -> Cost {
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
    std::thread::sleep(MEASURING);
    let after = read();
    let for_a_tick = |figure: usize| (after[figure] - before[figure]) / (after[0] - before[0]);
    Cost {
        updates: for_a_tick(1),
        daemon_millis: for_a_tick(2),
        gateway_millis: for_a_tick(3),
    }
}

fn with_clients(mesh: &Mesh, door: SocketAddr, measure: impl FnOnce() -> Cost) -> Cost {
    let command = format!("bots --json --seconds inf --clients {CLIENTS} --connect {door}");
    let mut bots = mesh.spawn_line(&command);
    wait_for("every client", || mesh.status()["clients"] == CLIENTS);
    let cost = measure();
    expect_undisturbed(&bots.stop().expect_success().json(), CLIENTS);
    wait_for("them to leave", || mesh.status()["clients"] == 0);
    cost
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        println!("run this with `cargo bench --bench gateway`");
        return ExitCode::SUCCESS;
    }
    let mesh = Mesh::new(PATIENT);
    mesh.configure(WORLD);
    let daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    let wanderers = format!("bots --clients 0 --npcs {WANDERERS}");
    mesh.spawn_line(&wanderers).wait().expect_success();

    let idle = measure(&mesh, &daemon, None);
    let direct = with_clients(&mesh, mesh.clients_address, || {
        measure(&mesh, &daemon, None)
    });
    let door = Mesh::free_address();
    let gateway = mesh.spawn_line(&format!("gateway --listen {door}"));
    let relayed = with_clients(&mesh, door, || measure(&mesh, &daemon, Some(&gateway)));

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
    // A gateway that sent its clients less would have an easier task.
    let met = left / own <= TARGET && relayed.updates >= 0.9 * direct.updates;
    let verdict = if met { "ok" } else { "MISSED" };
    println!(
        "the daemon's share behind a gateway: {:.3}, at most {TARGET}   {verdict}",
        left / own
    );
    ExitCode::from(u8::from(!met))
}
