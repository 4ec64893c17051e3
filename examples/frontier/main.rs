//! Frontier, a small survival game that uses the recipes of docs/recipes.md.
//!
//! Beside `quadmesh run`, start `cargo run --example frontier -- node NAME` once or more, and then
//! `-- herald` and `-- bots COUNT`. `-- faults SEEDS` needs no daemon.

mod game;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use quadmesh::node::{self, Step};
use quadmesh::testing::{Load, Pattern, Swarm};
use quadmesh::{Node, Position, Secret};

use game::{Frontier, Herald, Pioneer};

const USAGE: &str = "usage: frontier node NAME [ADDRESS] | herald [ADDRESS] | \
                     bots COUNT [ADDRESS [SECONDS]] | faults SEEDS [FIRST]";
const MESH: &str = "127.0.0.1:7400";
const CLIENTS: &str = "127.0.0.1:7401";

fn main() -> ExitCode {
    let outcome = run().inspect_err(|error| eprintln!("frontier: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let optional = |at: usize, default| arguments.get(at).copied().unwrap_or(default);
    match arguments[..] {
        ["node", name, ..] => {
            let mut game = Frontier::new(10);
            serve(game::options(name), optional(2, MESH), |step| {
                game.step(step)
            })
        }
        ["herald", ..] => {
            let mut herald = Herald::default();
            serve(Herald::options(), optional(1, MESH), |step| {
                herald.step(step)
            })
        }
        ["bots", count, ..] => {
            let field = [
                Position::new(0.0, 0.0, 0.0),
                Position::new(512.0, 512.0, 0.0),
            ];
            let load = Load::pattern(Pattern::Uniform, count.parse()?, field);
            let load = load.seconds(f64::from(optional(3, "30").parse::<u32>()?));
            let swarm = Swarm::new(optional(2, CLIENTS), &secret()?)?;
            let tally = swarm.run(&load, |index| Pioneer::new(index as u64));
            println!("{tally}");
            Ok(tally.verdict()?)
        }
        ["faults", seeds, ..] => {
            let (first, seeds): (u64, u64) = (optional(2, "0").parse()?, seeds.parse()?);
            game::simulation().run(first..first.saturating_add(seeds))?;
            println!("{seeds} seeds passed");
            Ok(())
        }
        _ => Err(USAGE.into()),
    }
}

fn secret() -> Result<Secret, Box<dyn Error>> {
    let text = std::fs::read_to_string("data/secret.key");
    let text = text.map_err(|cause| format!("cannot read data/secret.key: {cause}"))?;
    Ok(Secret::from_text(&text)?)
}

fn serve(
    options: node::Options,
    daemon: &str,
    mut game: impl FnMut(&mut Step<'_>) -> Result<(), node::Error>,
) -> Result<(), Box<dyn Error>> {
    let mut node = Node::connect(options, daemon, &secret()?)?;
    loop {
        if let Some(mut step) = node.next_step(Duration::from_secs(1))? {
            game(&mut step)?;
            step.commit();
        }
    }
}
