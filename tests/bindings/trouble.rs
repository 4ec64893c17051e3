//! A slow node, a poison command and a poison entity, with a node and a client in each language.
//!
//! Each has the same small game, in which a join makes an avatar and some bystanders. The client
//! sends "slow", and waits for a time rate below 1. It sends "fail", which the node fails on, and
//! waits for the rejection. It sends "poison", after which the node fails on its avatar, and waits
//! to be turned away.

use std::collections::BTreeMap;
use std::process::Command;

use crate::godot::project::{Project, server_options, token};
use crate::harness::{Mesh, PATIENT, Process, wait_for};
use crate::programs::{Program, aim, dotnet};

const BYSTANDERS: usize = 8;
/// What a node prints each time.
const FAILS: &str = "the game fails";

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    /// The node says farewell, and rejoins.
    DropsTheStep,
    /// It says farewell, and its process ends.
    Exits,
    /// The daemon must notice, by this setting.
    Silent(&'static str),
}

fn bystanders_steps(mesh: &Mesh) -> BTreeMap<String, i128> {
    let world = mesh.world();
    let pawns = world.of_class("pawn").filter(|it| it.player.is_none());
    let steps = pawns.map(|it| (it.id.clone(), it.integer("steps").unwrap()));
    steps.collect()
}

/// `node` is given a name.
#[track_caller]
fn expect_quarantine(
    failure: Failure,
    node: impl Fn(&Mesh, &str) -> Command,
    client: impl Fn(&Mesh) -> Command,
) {
    let mesh = Mesh::new(PATIENT);
    mesh.configure("world.tick_hz = 50\nstore.checkpoint_interval = '100ms'");
    let deaths_each = match failure {
        Failure::Silent(timeout) => {
            mesh.configure(timeout);
            3
        }
        _ => 2,
    };
    let _daemon = mesh.start_daemon();
    let start = |number: usize| {
        Process::spawn(node(&mesh, &format!("node-{number}")).current_dir(mesh.path("")))
    };
    let mut nodes = vec![start(0)];
    let mut replace_failed_node = || {
        let has_failed = nodes[nodes.len() - 1].stderr().contains(FAILS);
        if failure != Failure::DropsTheStep && has_failed && mesh.nodes().is_empty() {
            nodes.push(start(nodes.len()));
        }
    };
    let mut client = Process::spawn(&mut client(&mesh));
    wait_for("the client to be told of both", || {
        replace_failed_node();
        !client.is_running()
    });
    client.wait().expect_success();

    let before = bystanders_steps(&mesh);
    assert_eq!(before.len(), BYSTANDERS);
    wait_for("the bystanders to be stepped on", || {
        replace_failed_node();
        let now = bystanders_steps(&mesh);
        before.iter().all(|(id, steps)| now[id] > *steps)
    });
    assert_eq!(mesh.count("quarantined"), 2);
    let deaths = nodes.iter().map(|it| it.stderr().matches(FAILS).count());
    let deaths: usize = deaths.sum();
    assert!(deaths <= 2 * deaths_each, "it took {deaths} deaths");
}

fn aimed(mesh: &Mesh, mut command: Command, arguments: &[&str]) -> Command {
    aim(mesh, command.args(arguments));
    command
}

fn expect_in_c(failure: Failure, how: &str) {
    let program = Program::scenario("poison");
    expect_quarantine(
        failure,
        |mesh, name| aimed(mesh, program.command(), &["node", name, how]),
        |mesh| aimed(mesh, program.command(), &["client"]),
    );
}

fn expect_in_godot(failure: Failure, how: &str) {
    let project = Project::new();
    let script = |mesh: &Mesh, options: &[String]| {
        project.command(Some("poison"), &[&server_options(mesh), options].concat())
    };
    expect_quarantine(
        failure,
        |mesh, name| {
            script(
                mesh,
                &[format!("--server={name}"), format!("--failure={how}")],
            )
        },
        |mesh| script(mesh, &[format!("--ada={}", token(mesh, "ada"))]),
    );
}

#[test]
#[ignore = "needs gcc"]
fn what_makes_c_abort_its_step_is_set_aside_after_two_deaths() {
    expect_in_c(Failure::DropsTheStep, "drop");
}

#[test]
#[ignore = "needs gcc"]
fn what_makes_c_crash_is_set_aside_within_three_deaths() {
    expect_in_c(Failure::Silent("nodes.silence_timeout = '1s'"), "crash");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn what_makes_csharp_throw_is_set_aside_after_two_deaths() {
    expect_quarantine(
        Failure::Exits,
        |mesh, name| {
            let mut command = aimed(mesh, dotnet("Tests"), &["poison-node"]);
            command.arg(name);
            command
        },
        |mesh| aimed(mesh, dotnet("Tests"), &["poison-client"]),
    );
}

#[test]
#[ignore = "needs Godot"]
fn what_causes_a_script_error_in_godot_is_set_aside_after_two_deaths() {
    expect_in_godot(Failure::DropsTheStep, "error");
}

#[test]
#[ignore = "needs Godot"]
fn what_makes_godot_hang_is_set_aside_within_three_deaths() {
    expect_in_godot(Failure::Silent("nodes.commit_timeout = '1s'"), "hang");
}
