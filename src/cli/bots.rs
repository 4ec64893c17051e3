//! `quadmesh bots`: the load generator.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::arguments::{self, Connect};
use super::starting::secret_soon;
use super::{Failure, print, stop_signal};
use crate::bots::{self, SampleBehaviour, Tally};
use crate::config::{Clients, Config};
use crate::runtime::Swarm;
use crate::sandbox::{Npc, Pattern};

const DEFAULT_CLIENTS: u32 = 10;
const MAX_BOTS: i64 = 100_000;
const MAX_NPCS: i64 = 16_000_000;
const PROGRESS_SECONDS: u64 = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh bots --clients 200 --pattern border --seconds 60
  quadmesh bots --clients 0 --npcs 20000 --pattern hotspots
  quadmesh bots --npcs 5000 --class soldier
  quadmesh bots --clients 0 --npcs 1000000 --class tree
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
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_BOTS))]
    pub clients: Option<u32>,
    /// Entities to add, which stay in the world [default: 0; 5000 in a demo with no trace]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_NPCS))]
    pub npcs: Option<u32>,
    /// The class of those entities
    #[arg(long, value_name = "C", default_value = Npc::default().name(), value_parser = PossibleValuesParser::new(Npc::ALL.map(Npc::name)).try_map(|name| Npc::named(&name).ok_or("no such class")))]
    class: Npc,
    /// How players and those entities move [default: uniform; hotspots in a demo]
    #[arg(long, value_name = "P", value_parser = PossibleValuesParser::new(Pattern::NAMES).try_map(|name| name.parse::<Pattern>()))]
    pub pattern: Option<Pattern>,
    /// A CSV of t,id,x,y to play: each mover is a player, in place of --clients
    #[arg(long, value_name = "FILE", conflicts_with = "clients")]
    pub trace: Option<PathBuf>,
    /// The trace's columns for time, mover, x and y, where they are ambiguous
    #[arg(long, value_name = "TIME,ID,X,Y", requires = "trace")]
    columns: Option<String>,
    /// How many times as fast the players move [default: 1; 10 for a demo's trace]
    #[arg(long, value_name = "X", value_parser = arguments::positive)]
    pub speed: Option<f64>,
    /// How long to play, or inf [default: 30, or the whole trace; inf for a demo on a terminal]
    #[arg(long, value_name = "S", value_parser = arguments::seconds)]
    pub seconds: Option<f64>,
    /// Picks the players' routes
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Load {
    /// How the players move.
    pub fn players(&self, config: &Config) -> Result<bots::Load, Failure> {
        let grid = config.grid();
        let bounds = grid.corners(grid.bounds);
        let players = match &self.trace {
            Some(path) => {
                let trace = super::plan::read(path, self.columns.as_deref())?;
                bots::Load::parsed_trace(trace, bounds)
            }
            None => {
                let clients = self.clients.unwrap_or(DEFAULT_CLIENTS);
                bots::Load::pattern(self.pattern.unwrap_or_default(), clients, bounds)
            }
        };
        let players = players.speed(self.speed.unwrap_or(1.0));
        let seconds = self.seconds.unwrap_or(players.length());
        Ok(players.seed(self.seed).seconds(seconds))
    }

    /// Adds the entities, then has the players play the sample game.
    pub fn run(
        &self,
        swarm: &Swarm,
        players: &bots::Load,
        clients: &Clients,
        progress: impl FnMut(usize),
    ) -> Tally {
        let stop = stop_signal();
        let (count, pattern) = (self.npcs.unwrap_or(0), self.pattern.unwrap_or_default());
        let added = match count == 0 && players.routes().is_empty() {
            true => Ok(true),
            false => swarm.add_npcs(self.class, count, pattern, &stop),
        };
        let version = clients.version.as_deref().unwrap_or_default();
        let behaviour = |index| SampleBehaviour::new(clients.view_radius, version, index as u64);
        let mut tally = Tally::default();
        match added {
            Ok(true) => tally = swarm.run_until(players, behaviour, &stop, progress),
            Ok(false) => tracing::info!("stopped before all {}s were added", self.class.name()),
            Err(why) => (tally.clients, tally.failure) = (players.routes().len() as u64, Some(why)),
        }
        tally
    }
}

/// A result, with how the trace was read if there is one.
pub fn with_reading(mut result: Value, players: &bots::Load) -> Value {
    if let Some(reading) = players.reading() {
        result["trace"] = json!(reading);
    }
    result
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    stop_signal();
    let players = args.load.players(config)?;
    let addresses = args.connect.or(config.front_doors());
    let secret = secret_soon(config).map_err(Failure::failed)?;
    let swarm = Swarm::new(&addresses[..], &secret).map_err(Failure::usage)?;
    let mut clients = config.clients.clone();
    clients.version = args.game_version.or(clients.version);
    let mut seconds = 0;
    let tally = args.load.run(&swarm, &players, &clients, |playing| {
        seconds += 1;
        if seconds % PROGRESS_SECONDS == 0 {
            tracing::info!(seconds, playing, "bots are playing");
        }
    });
    if args.load.json {
        print(with_reading(tally.to_json(), &players))?;
    } else if tally.connected > 0 {
        print(&tally)?;
        players.reading().map(print).transpose()?;
    } else if tally.verdict().is_ok() && !stop_signal().load(Ordering::Relaxed) {
        let Load { npcs, class, .. } = args.load;
        print(format!("added {} {}s", npcs.unwrap_or(0), class.name()))?;
    }
    tally.verdict().map_err(Failure::failed)
}
