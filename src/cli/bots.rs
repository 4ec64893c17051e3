//! `quadmesh bots`: the load generator.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::arguments::{self, Connect};
use super::{Failure, print, stop_signal};
use crate::bots::{Route, Tally};
use crate::config::Config;
use crate::runtime::Swarm;
use crate::sandbox::Pattern;

/// How long a run without a trace lasts, unless told.
pub const DEFAULT_SECONDS: f64 = 30.0;
const DEFAULT_CLIENTS: u32 = 10;
const PROGRESS_SECONDS: u64 = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh bots --clients 200 --pattern border --seconds 60
  quadmesh bots --clients 0 --npcs 20000 --pattern hotspots
  quadmesh bots --trace match.csv --speed 10 --json")]
pub struct Args {
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    connect: Connect,
    /// The game version that the bots claim [default: clients.version]
    #[arg(long, value_name = "V")]
    game_version: Option<String>,
}

/// What `bots` and `demo` put into the world.
#[derive(clap::Args)]
pub struct Load {
    /// Players, each on a connection of its own [default: 10; 50 in a demo]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    pub clients: Option<u32>,
    /// Wanderers to add, which stay in the world [default: 0; 5000 in a demo with no trace]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=16_000_000))]
    pub npcs: Option<u32>,
    /// How players and wanderers move [default: uniform; hotspots in a demo]
    #[arg(long, value_name = "P", value_parser = PossibleValuesParser::new(Pattern::NAMES).try_map(|name| name.parse::<Pattern>()))]
    pub pattern: Option<Pattern>,
    /// A CSV of t,id,x,y to play: each mover is a player, in place of --clients
    #[arg(long, value_name = "F")]
    pub trace: Option<PathBuf>,
    /// The trace's columns for time, mover, x and y, where they are ambiguous
    #[arg(long, value_name = "T,ID,X,Y", requires = "trace")]
    columns: Option<String>,
    /// How many times as fast to play the trace [default: 1; 10 in a demo]
    #[arg(long, value_name = "X", value_parser = arguments::speed)]
    pub speed: Option<f64>,
    /// How long to play, or inf [default: 30, or the whole trace]
    #[arg(long, value_name = "S", value_parser = arguments::seconds)]
    seconds: Option<f64>,
    /// Picks the players' routes
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Load {
    pub fn routes(&self, config: &Config) -> Result<Vec<Route>, Failure> {
        let grid = config.grid();
        let bounds = grid.corners(grid.bounds);
        if let Some(path) = &self.trace {
            let trace = super::plan::read(path, self.columns.as_deref())?;
            return Ok(Route::from_trace(&trace, bounds, self.speed.unwrap_or(1.0)));
        }
        let mut seeds = fastrand::Rng::with_seed(self.seed);
        let route = |_| Route::pattern(self.pattern.unwrap_or_default(), seeds.u64(..), bounds);
        Ok((0..self.clients.unwrap_or(DEFAULT_CLIENTS))
            .map(route)
            .collect())
    }

    pub fn seconds(&self, routes: &[Route]) -> f64 {
        let whole = || {
            routes
                .iter()
                .map(|route| route.span()[1])
                .fold(0.0, f64::max)
        };
        self.seconds.unwrap_or_else(|| {
            if self.trace.is_some() {
                whole()
            } else {
                DEFAULT_SECONDS
            }
        })
    }

    /// Adds the wanderers, then plays the routes.
    pub fn run(&self, swarm: &Swarm, routes: Vec<Route>, progress: impl FnMut(usize)) -> Tally {
        let (stop, seconds) = (stop_signal(), self.seconds(&routes));
        let added = match self.npcs.unwrap_or(0) {
            0 => Ok(true),
            count => swarm.add_wanderers(count, self.pattern.unwrap_or_default(), &stop),
        };
        let mut tally = Tally::default();
        match added {
            Ok(true) => tally = swarm.play(routes, seconds, &stop, progress),
            Ok(false) => tracing::info!("stopped before all wanderers were added"),
            Err(why) => (tally.clients, tally.failure) = (routes.len() as u64, Some(why)),
        }
        tally
    }
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    stop_signal();
    let routes = args.load.routes(config)?;
    let swarm = Swarm {
        addresses: args.connect.or(config.clients_address())?,
        secret: config.secret().map_err(Failure::failed)?,
        game_version: args
            .game_version
            .or(config.clients.version.clone())
            .unwrap_or_default(),
        view_radius: config.clients.view_radius,
    };
    let mut seconds = 0;
    let tally = args.load.run(&swarm, routes, |playing| {
        seconds += 1;
        if seconds % PROGRESS_SECONDS == 0 {
            tracing::info!(seconds, playing, "bots are playing");
        }
    });
    if args.load.json {
        print(to_json(&tally))?;
    } else if tally.connected > 0 {
        print(summary(&tally))?;
    } else if tally.verdict().is_ok() && !stop_signal().load(std::sync::atomic::Ordering::Relaxed) {
        print(format!("added {} wanderers", args.load.npcs.unwrap_or(0)))?;
    }
    tally.verdict().map_err(Failure::failed)
}

fn latency_ms(tally: &Tally) -> [f64; 2] {
    [0.5, 0.99].map(|share| tally.latency(share).as_micros() as f64 / 1000.0)
}

pub fn to_json(tally: &Tally) -> serde_json::Value {
    let [p50, p99] = latency_ms(tally);
    json!({
        "ok": tally.verdict().is_ok(),
        "clients": tally.clients,
        "connected": tally.connected,
        "reconnects": tally.reconnects,
        "snapshots": tally.snapshots,
        "entity_updates": tally.entity_updates,
        "payload_bytes": tally.payload_bytes,
        "corrections": tally.corrections,
        "flickers": tally.flickers,
        "commands_sent": tally.commands_sent,
        "commands_answered": tally.commands_answered,
        "input_latency_ms": { "p50": p50, "p99": p99 },
        "error": tally.verdict().err(),
    })
}

pub fn summary(tally: &Tally) -> String {
    let Tally {
        clients,
        connected,
        reconnects,
        corrections,
        flickers,
        ..
    } = tally;
    let Tally {
        snapshots,
        entity_updates,
        commands_sent,
        commands_answered,
        ..
    } = tally;
    let [p50, p99] = latency_ms(tally);
    let bytes = tally.payload_bytes as f64 / (*entity_updates).max(1) as f64;
    format!(
        "players    {connected} of {clients} connected; {reconnects} reconnects, \
         {corrections} corrections, {flickers} flickers\n\
         snapshots  {snapshots}, with {entity_updates} entity updates of {bytes:.1} bytes each\n\
         commands   {commands_answered} of {commands_sent} answered\n\
         latency    {p50} ms from an input to its snapshot; {p99} ms at p99"
    )
}
