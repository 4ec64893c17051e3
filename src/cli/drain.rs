//! `quadmesh drain`.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::remote::Where;
use super::starting::patiently;
use super::{Failure, arguments, print, printable, status, stop_signal};
use crate::config::Config;
use crate::daemon::report::{NodeReport, NodeStatus};

const POLL: Duration = Duration::from_millis(50);
const PROGRESS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh drain eu-3 && systemctl stop quadmesh-node@eu-3
  quadmesh drain eu-3 --cancel")]
pub struct Args {
    /// The node, as `status` names it
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// Stop waiting after this long, with exit status 1. The drain goes on
    #[arg(long, value_name = "TIME", value_parser = arguments::time)]
    timeout: Option<u64>,
    /// Cancel the drain, so that the node takes load again
    #[arg(long, conflicts_with = "timeout")]
    cancel: bool,
    #[command(flatten)]
    daemon: Where,
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let (daemon, stop) = (args.daemon.find(config)?, stop_signal());
    let name = printable(&args.name);
    if args.cancel {
        return match daemon.cancel_drain(&args.name)? {
            true => print(format_args!("{name} takes load again")),
            false => print(format_args!("{name} was not draining")),
        };
    }
    // The node may be starting too.
    let is_missing = |fleet: &Vec<NodeReport>| fleet.iter().all(|node| node.name != args.name);
    patiently(
        || daemon.nodes(),
        |fleet| !fleet.as_ref().is_ok_and(is_missing),
    )?;
    daemon.drain(&args.name)?;
    let started = Instant::now();
    let patience = args.timeout.map_or(Duration::MAX, Duration::from_secs);
    let mut next_word = started + PROGRESS;
    loop {
        let fleet = daemon.nodes()?;
        let Some(node) = fleet.iter().find(|node| node.name == args.name) else {
            return print(format_args!("{name} has left"));
        };
        let left = node.entities;
        match node.state {
            NodeStatus::Drained => return print(format_args!("{name} is drained")),
            NodeStatus::Draining => {}
            // A script must not go on to stop a node that works.
            NodeStatus::Active => {
                let why = "its drain was cancelled, or it has left and joined again";
                return Err(Failure::failed(format!("{name} is active: {why}")));
            }
        }
        let held_back = || -> Result<String, Failure> {
            let all = daemon.status()?.held_back.into_iter();
            let own = all.filter(|it| it.node.as_ref() == Some(&args.name));
            Ok(own
                .map(|it| format!("; held back are {}", status::describe(&it)))
                .collect())
        };
        if stop.load(Ordering::Relaxed) || started.elapsed() > patience {
            let message = format!(
                "{name} still owns {left} entities{}; the drain goes on",
                held_back()?
            );
            return Err(Failure::failed(message));
        }
        if Instant::now() >= next_word {
            next_word += PROGRESS;
            if fleet.iter().any(|node| node.state == NodeStatus::Active) {
                tracing::info!(node = args.name, left, "draining{}", held_back()?);
            } else {
                tracing::warn!(
                    node = args.name,
                    left,
                    "no other node can take its entities yet"
                );
            }
        }
        std::thread::sleep(POLL);
    }
}
