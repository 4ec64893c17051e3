//! `quadmesh sim`.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use indicatif::ProgressBar;
use serde_json::json;

use super::{Failure, print, set_log_level, stop_signal};
use crate::config::{Config, LogLevel};
use crate::pool::{MAX_THREADS, Pool};
use crate::runtime::start_pool;
use crate::sim::{self, Fault, Outcome};

const EXAMPLES: &str = "\
Examples:
  quadmesh sim --seed 1 --seeds 2000
  QUADMESH_LOG__LEVEL=debug quadmesh sim --seed 417     Log the faults of one seed

It brings its own small world, so the config's settings play no part.";

const MAX_SEEDS: u64 = 10_000_000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The first seed
    #[arg(long, value_name = "N")]
    seed: u64,
    /// How many seeds to run
    #[arg(long, value_name = "K", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: u64,
    /// Split the ticks of each daemon and gateway among N threads; the digest stays the same
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS as i64))]
    threads: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    fn replay(&self, seed: u64) -> String {
        match self.threads {
            1 => format!("quadmesh sim --seed {seed}"),
            threads => format!("quadmesh sim --seed {seed} --threads {threads}"),
        }
    }
}

/// The sum of any number of seeds, in any order.
#[derive(Default)]
struct Total {
    seeds: u64,
    sum: Outcome,
    /// Each with what went wrong.
    failed: BTreeMap<u64, String>,
}

thread_local! {
    static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

pub fn run(args: Args, config: &Config) -> Result<(), Failure> {
    if args.seed.checked_add(args.seeds - 1).is_none() {
        let most = u64::MAX;
        return Err(Failure::usage(format!(
            "the last seed must be at most {most}"
        )));
    }
    // Every fault is cause for a warning, and here they are the point.
    if !matches!(config.log.level, LogLevel::Debug | LogLevel::Trace) {
        set_log_level(LogLevel::Error);
    }
    let pool = start_pool(args.threads.into()).map_err(Failure::failed)?;
    let total = play_all(&args, &pool, &stop_signal());
    report(&total, &args)?;
    match total.failed.first_key_value() {
        Some((seed, why)) => Err(Failure::failed(format!(
            "seed {seed}: {why}; to replay it: {}",
            args.replay(*seed)
        ))),
        None if total.seeds < args.seeds => Err(Failure::failed(format!(
            "stopped after {} of {} seeds",
            total.seeds, args.seeds
        ))),
        None => Ok(()),
    }
}

fn play_all(args: &Args, pool: &Pool, stop: &AtomicBool) -> Total {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("a panic");
        let place = panic.location().map(|at| format!(" ({at})"));
        LAST_PANIC.set(format!("{message}{}", place.unwrap_or_default()));
    }));
    let (next, progress) = (AtomicU64::new(0), ProgressBar::new(args.seeds));
    let total = std::sync::Mutex::new(Total::default());
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|at| *at < args.seeds && !stop.load(Ordering::Relaxed)) {
            let seed = args.seed + index;
            let play = || sim::play(Instant::now(), seed, pool.clone());
            let outcome = panic::catch_unwind(AssertUnwindSafe(play));
            let mut total = total.lock().expect("no seed panics with the lock held");
            total.add(seed, outcome.map_err(|panic| describe(&*panic)));
            progress.inc(1);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 0..args.seeds.min(cores as u64) {
            scope.spawn(work);
        }
    });
    progress.finish_and_clear();
    panic::set_hook(usual_hook);
    total
        .into_inner()
        .expect("no seed panics with the lock held")
}

/// The hook has noted a panic of this thread. One of the pool's comes with only its message.
fn describe(panic: &(dyn Any + Send)) -> String {
    let noted = Some(LAST_PANIC.take()).filter(|it| !it.is_empty());
    let message = noted.or_else(|| panic.downcast_ref::<String>().cloned());
    message.unwrap_or_else(|| {
        panic
            .downcast_ref::<&str>()
            .unwrap_or(&"a panic")
            .to_string()
    })
}

impl Total {
    fn add(&mut self, seed: u64, outcome: Result<Outcome, String>) {
        self.seeds += 1;
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(why) => return drop(self.failed.insert(seed, why)),
        };
        self.sum.digest = self.sum.digest.wrapping_add(outcome.digest);
        for (sum, counts) in [
            (&mut self.sum.faults, outcome.faults),
            (&mut self.sum.handoffs, outcome.handoffs),
        ] {
            for (kind, count) in counts {
                *sum.entry(kind).or_default() += count;
            }
        }
    }
}

fn report(total: &Total, args: &Args) -> Result<(), Failure> {
    let Total { seeds, sum, failed } = total;
    let digest = format!("{:016x}", sum.digest);
    let kinds = Fault::ALL.iter().map(|kind| kind.name());
    let faults = kinds.map(|kind| (kind, sum.faults.get(kind).copied().unwrap_or(0)));
    if args.json {
        return print(json!({
            "ok": failed.is_empty() && *seeds == args.seeds,
            "seeds": seeds,
            "failed": failed.keys().collect::<Vec<_>>(),
            "digest": digest,
            "faults": faults.collect::<BTreeMap<_, _>>(),
            "handoffs": sum.handoffs,
            "errors": failed,
        }));
    }
    for (kind, count) in faults {
        print(format_args!("{count:>9}  {}", kind.replace('_', " ")))?;
    }
    for (seed, why) in failed {
        print(format_args!("failed: {}  # {why}", args.replay(*seed)))?;
    }
    let (passed, handoffs) = (
        seeds - failed.len() as u64,
        sum.handoffs.values().sum::<u64>(),
    );
    print(format_args!(
        "{passed} of {seeds} seeds passed, with {handoffs} handoffs; digest {digest}"
    ))
}
