//! `quadmesh plan`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{Failure, arguments, print, stop_signal};
use crate::bots::trace::Trace;
use crate::config::Config;
use crate::plan::{self, MAX_NODES, Plan, Planner, Stage};

const EXAMPLES: &str = "\
Examples:
  quadmesh plan --trace match.csv --nodes 8
  quadmesh plan --trace match.csv --nodes 8 --radius 100 --html plan.html --out nodes.csv
  quadmesh plan --trace log.tsv --nodes 4 --columns when,pawn,pos_x,pos_z --json

The world is the config's if --config is given, else the trace's bounding box.";

/// A plan that is done sooner shows no progress.
const QUIET: Duration = Duration::from_millis(300);
/// How often progress is logged when stderr is no terminal.
const LOG_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A table of a time, a mover's ID and a position, such as a CSV of t,id,x,y
    #[arg(long, value_name = "FILE")]
    trace: PathBuf,
    /// How many nodes share the world
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_NODES)))]
    nodes: u16,
    /// The ghost radius, in the trace's units; the handoff margin scales with it
    /// [default: world.ghost_radius]
    #[arg(long, value_name = "R", value_parser = arguments::positive, allow_negative_numbers = true)]
    radius: Option<f64>,
    /// The trace's columns, by name or by number from 1, if its header leaves them in doubt
    #[arg(long, value_name = "TIME,ID,X,Y")]
    columns: Option<String>,
    /// Write each row's node, as a CSV of t,id,node
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write a page that plays the trace under its cells
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    check_outputs(&args)?;
    let trace = read(&args.trace, args.columns.as_deref())?;
    let stage = stage(&args, config, &trace);
    let plan = play(&trace, &stage)?;
    if let Some(path) = &args.out {
        write(path, |file| plan::assignments(&trace, &plan, file))?;
    }
    if let Some(path) = &args.html {
        let title = args.trace.file_name().unwrap_or_default().to_string_lossy();
        let page = plan::page(&title, &stage, &plan);
        write(path, |mut file| file.write_all(page.as_bytes()))?;
    }
    match args.json {
        true => print(serde_json::json!(plan.summary)),
        false => print(&plan.summary),
    }
}

/// Refuses, before any work, an output that has no folder or would replace another of the files.
fn check_outputs(args: &Args) -> Result<(), Failure> {
    let mut taken = Vec::from_iter(args.trace.canonicalize().map(|it| (it, "--trace")));
    for (path, flag) in [(&args.out, "--out"), (&args.html, "--html")] {
        let Some(path) = path else { continue };
        let refusal = |cause| Failure::usage(format!("{flag} {}: {cause}", path.display()));
        let folder = Path::new(".").join(path).with_file_name("").canonicalize();
        let folder = folder.map_err(|cause| refusal(format!("cannot open its folder: {cause}")))?;
        let new = folder.join(path.file_name().unwrap_or_default());
        let real = path.canonicalize().unwrap_or(new);
        if real.is_dir() {
            return Err(refusal("this is a folder; name a file".to_owned()));
        }
        if let Some((_, other)) = taken.iter().find(|it| it.0 == real) {
            return Err(refusal(format!("this is the same file as {other}")));
        }
        taken.push((real, flag));
    }
    Ok(())
}

pub(super) fn read(path: &Path, columns: Option<&str>) -> Result<Trace, Failure> {
    let name = path.display();
    let bytes =
        fs::read(path).map_err(|cause| Failure::usage(format!("cannot read {name}: {cause}")))?;
    Trace::parse(&bytes, columns).map_err(|cause| Failure::usage(format!("{name}: {cause}")))
}

fn write(path: &Path, fill: impl FnOnce(File) -> io::Result<()>) -> Result<(), Failure> {
    let failure = |cause| Failure::failed(format!("cannot write {}: {cause}", path.display()));
    File::create(path).and_then(fill).map_err(failure)
}

fn stage(args: &Args, config: &Config, trace: &Trace) -> Stage {
    let (world, balancer) = (&config.world, &config.balancer);
    let radius = args.radius.unwrap_or(world.ghost_radius);
    let margin = radius * (world.handoff_margin / world.ghost_radius);
    let grid = config.explicit.then(|| config.grid());
    let mut stage = Stage::new(trace, grid, args.nodes, radius, margin);
    stage.mover_load = (1.0 + balancer.player_load) as f32;
    stage.settings =
        config.balancer_settings(stage.settings.ghost_radius, stage.settings.handoff_margin);
    stage
}

fn play(trace: &Trace, stage: &Stage) -> Result<Plan, Failure> {
    let (stop, rows) = (stop_signal(), trace.rows.len());
    let style = ProgressStyle::with_template("planning {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::with_draw_target(Some(rows as u64), ProgressDrawTarget::stderr())
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (mut planner, mut logged) = (Planner::new(trace, stage), Instant::now());
    while let Some(done) = planner.step() {
        if stop.load(Ordering::Relaxed) {
            return Err(Failure::failed("stopped; nothing was written"));
        }
        if bar.is_hidden() && logged.elapsed() > LOG_EVERY {
            tracing::info!("planning: {}% of {rows} rows", 100 * done / rows);
            logged = Instant::now();
        } else if bar.elapsed() > QUIET {
            bar.set_position(done as u64);
        }
    }
    bar.finish_and_clear();
    Ok(planner.finish())
}
