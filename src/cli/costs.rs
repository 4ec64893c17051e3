//! `quadmesh costs`.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;
use ureq::http::Method;

use super::remote::Where;
use super::table::{Column, table};
use super::{Failure, arguments, print};
use crate::admin::Costs;
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  quadmesh costs --over 30s")]
pub struct Args {
    /// How long to measure
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = arguments::time)]
    over: u64,
    /// Print one JSON object, with `traffic` and `phases`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

#[derive(Serialize)]
struct Rate {
    class: String,
    field: String,
    bytes_per_second: f64,
    share: f64,
}

#[derive(Serialize)]
struct Time {
    phase: String,
    seconds_per_tick: f64,
}

const RATES: [Column<Rate>; 4] = [
    ("CLASS", |rate| rate.class.clone()),
    ("FIELD", |rate| rate.field.clone()),
    ("BYTES/S", |rate| format!("{:.0}", rate.bytes_per_second)),
    ("SHARE", |rate| format!("{:.1}%", 100.0 * rate.share)),
];

const TIMES: [Column<Time>; 2] = [
    ("PHASE", |time| time.phase.clone()),
    ("MS/TICK", |time| {
        format!("{:.3}", 1e3 * time.seconds_per_tick)
    }),
];

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    let read = || daemon.call::<Costs>(Method::GET, "/v1/costs");
    let (before, began) = (read()?, Instant::now());
    std::thread::sleep(Duration::from_secs(args.over));
    let (after, seconds) = (read()?, began.elapsed().as_secs_f64());
    let (rates, times) = (rates(&before, &after, seconds), times(&before, &after));
    if args.json {
        return print(json!({ "traffic": rates, "phases": times }));
    }
    match rates.is_empty() {
        true => print("Nothing was sent to clients.\n")?,
        false => print(table(&rates, &RATES, 2) + "\n")?,
    }
    print(table(&times, &TIMES, 1))
}

/// The largest first.
fn rates(before: &Costs, after: &Costs, seconds: f64) -> Vec<Rate> {
    let rates = after.traffic.iter().map(|now| {
        let mut earlier = before.traffic.iter();
        let then = earlier.find(|it| (&it.class, &it.field) == (&now.class, &now.field));
        let bytes = now.bytes.saturating_sub(then.map_or(0, |it| it.bytes));
        Rate {
            class: now.class.clone(),
            field: now.field.clone(),
            bytes_per_second: bytes as f64 / seconds,
            share: 0.0,
        }
    });
    let mut rates = Vec::from_iter(rates.filter(|rate| rate.bytes_per_second > 0.0));
    let all: f64 = rates.iter().map(|rate| rate.bytes_per_second).sum();
    (rates.iter_mut()).for_each(|rate| rate.share = rate.bytes_per_second / all);
    rates.sort_by(|a, b| b.share.total_cmp(&a.share));
    rates
}

/// The largest first.
fn times(before: &Costs, after: &Costs) -> Vec<Time> {
    let ticks = after.ticks.saturating_sub(before.ticks).max(1) as f64;
    let times = (before.phases.iter().zip(&after.phases)).map(|(then, now)| Time {
        phase: now.phase.clone(),
        seconds_per_tick: (now.seconds - then.seconds).max(0.0) / ticks,
    });
    let mut times = Vec::from_iter(times);
    times.sort_by(|a, b| b.seconds_per_tick.total_cmp(&a.seconds_per_tick));
    times
}
