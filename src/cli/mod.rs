//! The command line.
//!
//! Results go to stdout, through [`print`]; logs and progress go to stderr, through [`note`]. A
//! command that fails says why in one line, and its exit status tells bad input (2) from a failure
//! while running (1).

mod arguments;
mod backup;
mod bots;
mod check;
mod classes;
mod costs;
mod demo;
mod drain;
mod entities;
mod erase;
mod events;
mod failure;
mod gateway;
mod handover;
mod http_address;
mod keygen;
mod kick;
mod logging;
mod node;
mod output;
mod paging;
mod plan;
mod players;
mod quarantine;
mod remote;
mod restore;
mod run;
mod send;
mod signals;
mod sim;
mod starting;
mod status;
mod table;
mod token;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::Failure;
use logging::set_log_level;
use output::{note, print};
use signals::stop_signal;

use crate::config::Config;
use crate::sdk::log_queue;

const EXAMPLES: &str = "\
Examples:
  quadmesh demo                         A whole mesh on this machine, with a live map
  quadmesh run                          The daemon, with ./config.toml if there is one
  quadmesh node --name a                A node that runs the sample game
  quadmesh bots --clients 100           A hundred players
  quadmesh status                       Which node holds what
  quadmesh drain a                      Move everything off a node before stopping it
  QUADMESH_WORLD__TICK_HZ=30 quadmesh check
                                        The effective config, with one key overridden

Exit status: 0 fine; 1 failed while running; 2 bad usage, config or input file.";

/// One seamless game world on many game servers.
#[derive(Parser)]
#[command(name = "quadmesh", version, after_help = EXAMPLES, propagate_version = true)]
struct Cli {
    /// The config file [default: ./config.toml if there is one, else built-in defaults]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon, sample nodes and bots on this machine, and audit the result
    Demo(demo::Args),
    /// Run the daemon
    Run(run::Args),
    /// Run a node with the sample game
    Node(node::Args),
    /// Run an extra front door for clients
    Gateway(gateway::Args),
    /// Generate load: real clients, and wanderers
    Bots(bots::Args),
    /// Run the balancer over a movement trace, offline
    Plan(plan::Args),
    /// Check that nothing is duplicated or lost, under simulated faults
    Sim(sim::Args),
    /// Show a running daemon's world and nodes
    Status(status::Args),
    /// Move everything off a node, and wait until it owns nothing; or cancel that
    Drain(drain::Args),
    /// List what befell the nodes and what operators did, newest first
    Events(events::Args),
    /// Measure bytes to clients by class and field, and a tick's time by phase
    Costs(costs::Args),
    /// List the game's classes and their fields
    Classes(classes::Args),
    /// Find entities; read one's fields, mail or history; edit, move or delete it
    Entities(entities::Args),
    /// List players, or look one up
    Players(players::Args),
    /// End a player's session, and void their tickets and tokens
    Kick(kick::Args),
    /// Remove a player, with their avatar and all that it carries
    Erase(erase::Args),
    /// Send a letter to a player, a key or an entity, exactly once
    Send(send::Args),
    /// List what was set aside for making the game fail, and release or delete it
    Quarantine(quarantine::Args),
    /// Copy the world to a file, from a running daemon or a stopped one
    Backup(backup::Args),
    /// Put a backup, or the world as it was at an earlier time, into an empty store
    Restore(restore::Args),
    /// Move the world to the standby daemon, as for an upgrade
    Handover(handover::Args),
    /// Make the secret that the daemon, its nodes and its tokens share
    Keygen(keygen::Args),
    /// Print a connect token for a player, or a bearer token for the HTTP API
    Token(token::Args),
    /// Validate the config and print the effective one
    Check(check::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(quadmesh completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Every command and flag.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    output::queue_panics();
    let outcome = dispatch(Cli::parse());
    logging::write_counts();
    let status = match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    };
    log_queue::flush();
    status
}

fn dispatch(cli: Cli) -> Result<(), Failure> {
    let config = || {
        let config = Config::load(cli.config.as_deref())?;
        logging::start(&config.log);
        Ok::<_, Failure>(config)
    };
    match cli.command {
        Command::Demo(args) => demo::run(args, &config()?),
        Command::Run(args) => run::run(args, &config()?),
        Command::Node(args) => node::run(args, &config()?),
        Command::Gateway(args) => gateway::run(args, &config()?),
        Command::Bots(args) => bots::run(args, &config()?),
        Command::Plan(args) => plan::run(args, &config()?),
        Command::Sim(args) => sim::run(args, &config()?),
        Command::Status(args) => status::run(args, config().as_ref()),
        Command::Drain(args) => drain::run(args, config().as_ref()),
        Command::Events(args) => events::run(args, config().as_ref()),
        Command::Costs(args) => costs::run(args, config().as_ref()),
        Command::Classes(args) => classes::run(args, config().as_ref()),
        Command::Entities(args) => entities::run(args, config().as_ref()),
        Command::Players(args) => players::run(args, config().as_ref()),
        Command::Kick(args) => kick::run(args, config().as_ref()),
        Command::Erase(args) => erase::run(args, config().as_ref()),
        Command::Send(args) => send::run(args, config().as_ref()),
        Command::Quarantine(args) => quarantine::run(args, config().as_ref()),
        Command::Backup(args) => backup::run(args, &config()?),
        Command::Restore(args) => restore::run(args, &config()?),
        Command::Handover(args) => handover::run(args, config().as_ref()),
        Command::Keygen(args) => keygen::run(args, &config()?),
        Command::Token(args) => token::run(args, &config()?),
        Command::Check(args) => check::run(args, &config()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "quadmesh", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}

/// Digits from the system's random numbers, for a name that no other process anywhere may have.
fn random_hex<const BYTES: usize>() -> String {
    let random = crate::transport::system_random::<BYTES>();
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `text` with all that could break a line or steer a terminal written as an escape.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_all_commands_are_consistent() {
        command().debug_assert();
    }
}
