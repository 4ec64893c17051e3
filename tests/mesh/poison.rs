//! A game that panics, aborts or hangs on one wanderer and on one command, under a supervisor.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use quadmesh::node::Event;
use quadmesh::{Client, Node, Secret, client, sandbox};
use serde_json::json;

use crate::SLOW_CLOCK;
use crate::harness::{Fleet, Process, expect_undisturbed, wait_for, wait_for_value};

/// Set in a node's process, to its name, the daemon's address and the mesh's folder.
const NODE: &str = "POISONED_NODE";
/// The game has its bugs while this file is there. It holds the ID of the deadly wanderer.
const BUG: &str = "bug";
const PLAYERS: u64 = 5;

/// Runs the sample game for ever, if this process was started as a node.
fn be_a_node_if_asked(fail: fn()) {
    let Ok(told) = env::var(NODE) else { return };
    let [name, daemon, folder] = Vec::from_iter(told.splitn(3, ' '))[..] else {
        panic!("{told}");
    };
    let read = |file| fs::read_to_string(Path::new(folder).join(file));
    let secret = Secret::from_text(&read("data/secret.key").unwrap()).unwrap();
    let mut node = Node::connect(sandbox::node_options(name), daemon, &secret).unwrap();
    loop {
        let Some(mut step) = node.next_step(Duration::from_secs(1)).unwrap() else {
            continue;
        };
        let victim = read(BUG)
            .ok()
            .and_then(|id| id.parse().ok())
            .map(quadmesh::EntityId);
        while let Some(event) = step.next_event() {
            if matches!(&event, Event::Command(it) if victim.is_some() && it.body == "poison") {
                fail();
            }
            sandbox::handle(&mut step, event).unwrap();
        }
        let check = |id| {
            if Some(id) == victim {
                fail();
            }
            Ok(())
        };
        sandbox::step_checked_entities(&mut step, check).unwrap();
        step.commit();
    }
}

struct Supervisor<'a> {
    fleet: &'a Fleet,
    nodes: Vec<Process>,
    started: usize,
}

impl Supervisor<'_> {
    /// Replaces the nodes that have ended or hang, and tells whether three are attached.
    fn supervise(&mut self) -> bool {
        let mesh = &self.fleet.mesh;
        (self.nodes)
            .retain_mut(|node| node.is_running() && !node.stderr().contains("the game hangs"));
        while self.nodes.len() < 3 {
            self.started += 1;
            let (address, folder) = (mesh.mesh_address, mesh.path(""));
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
            command.env(
                NODE,
                format!("n{} {address} {}", self.started, folder.display()),
            );
            self.nodes.push(Process::spawn(&mut command));
        }
        self.fleet.count("nodes") == 3
    }

    /// Waits until so many items are in quarantine, and all else is stepped. Returns the deaths.
    fn await_quarantine(&mut self, items: u64) -> f64 {
        let fleet = self.fleet;
        wait_for("the quarantine", || {
            self.supervise() && fleet.count("quarantined") == items
        });
        fleet.wait_until_steady("all else to be stepped", 10, || {
            fleet.count("unowned") == 0 && fleet.count("max_lag_ticks") <= 3
        });
        fleet.mesh.metric("quadmesh_node_deaths_total")
    }
}

fn costs_at_most(deaths: f64, timeouts: &str, fail: fn()) {
    be_a_node_if_asked(fail);
    let fleet = Fleet::start(&[SLOW_CLOCK, timeouts].join("\n"), &[]);
    let mut supervisor = Supervisor {
        fleet: &fleet,
        nodes: Vec::new(),
        started: 0,
    };
    wait_for("the nodes", || supervisor.supervise());
    fleet.add_wanderers(3000, "uniform");
    let mut bots = fleet.start_bots(PLAYERS, "--pattern uniform");
    let mesh = &fleet.mesh;
    let victim = mesh
        .world()
        .of_class("wanderer")
        .nth(1234)
        .unwrap()
        .id
        .clone();
    fs::write(mesh.path("written"), &victim).unwrap();
    fs::rename(mesh.path("written"), mesh.path(BUG)).unwrap();
    let for_the_entity = supervisor.await_quarantine(1);

    let mut admin = Client::connect_as_admin(mesh.clients_address, &mesh.secret()).unwrap();
    admin.lock().send_command(b"poison").unwrap();
    let for_the_command = supervisor.await_quarantine(2) - for_the_entity;
    let costs = [for_the_entity, for_the_command];
    assert!(costs.iter().all(|cost| *cost <= deaths), "{costs:?} deaths");
    let told = wait_for_value("the answer", || match admin.lock().next_event() {
        Some(client::Event::Answer { outcome, .. }) => Some(outcome),
        _ => None,
    });
    assert!(told.is_err_and(|why| why.contains("quarantine")));
    let items = mesh.get_json("/v1/quarantine")["items"].clone();
    assert_eq!(
        [&items[0]["entity"], &items[1]["kind"]],
        [&json!(victim), &json!("command")]
    );

    fs::remove_file(mesh.path(BUG)).unwrap();
    mesh.run_line("quarantine release --all").expect_success();
    supervisor.await_quarantine(0);
    fleet.wait_until_all_are_simulated();
    expect_undisturbed(&bots.stop().expect_success().json(), PLAYERS);
    drop(supervisor);
    fleet.finish();
}

#[test]
fn poison_that_panics_costs_two_nodes() {
    costs_at_most(2.0, "", || panic!("poison"));
}

#[test]
fn poison_that_aborts_costs_three_nodes() {
    // As an abort does, but it leaves no core file.
    costs_at_most(3.0, "nodes.silence_timeout = '2s'", || {
        let own = rustix::process::getpid();
        rustix::process::kill_process(own, crate::harness::Signal::KILL).unwrap();
    });
}

#[test]
fn poison_that_hangs_costs_two_nodes() {
    costs_at_most(2.0, "nodes.commit_timeout = '3s'", || {
        loop {
            thread::park()
        }
    });
}
