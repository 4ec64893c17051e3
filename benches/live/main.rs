//! A real mesh, as processes on real sockets, against its targets.
//!
//! `cargo bench --bench live -- [CASE]... [--seconds S]` exits 1 on a miss. It wants Linux and a
//! calm machine, as it runs with the default timeouts.
//!
//! | Case | Measures |
//! |---|---|
//! | `recovery`, `balance` | How fast it recovers, drains and balances. These run if none is named. |
//! | `w1`, `w2` | CPU, bytes and latency under a workload, for 20 s and 300 s. A line of JSON. |
//! | `floor` | What W1's datagrams cost on bare sockets. A line of JSON. |

mod floor;
#[path = "../../tests/harness/mod.rs"]
mod harness;
mod upheavals;
mod usage;
mod viewer;
mod workloads;

use std::process::ExitCode;

const TICK_HZ: u64 = 20;

/// Whether each of its targets was met, given the seconds that were asked for.
type Case = fn(Option<u64>) -> Vec<bool>;

const CASES: [(&str, Case); 5] = [
    ("recovery", |_| upheavals::losing_nodes()),
    ("balance", |_| upheavals::balancing()),
    ("w1", workloads::w1),
    ("w2", workloads::w2),
    ("floor", floor::floor),
];

/// Shows a figure on stderr, and returns whether it met its target.
fn report(what: &str, figure: f64, target: f64) -> bool {
    let verdict = if figure <= target { "ok" } else { "MISSED" };
    eprintln!("{what:<62} {figure:>6.2}   at most {target:<5} {verdict}");
    figure <= target
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<(Vec<Case>, Option<u64>), String> {
    let (mut cases, mut seconds) = (Vec::new(), None);
    while let Some(argument) = arguments.next() {
        if argument == "--seconds" {
            let number = arguments.next().and_then(|text| text.parse().ok());
            let number = number.filter(|number| *number > 0);
            seconds = Some(number.ok_or("--seconds takes a whole number above 0")?);
        } else if let Some((_, case)) = CASES.iter().find(|case| case.0 == argument) {
            cases.push(*case);
        } else {
            let names = CASES.map(|case| case.0).join(", ");
            return Err(format!("{argument} is no case: the cases are {names}"));
        }
    }
    if cases.is_empty() {
        cases.extend(CASES[..2].iter().map(|case| case.1));
    }
    Ok((cases, seconds))
}

/// The bots run in this process, as they do in `quadmesh bots`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        println!("run this with `cargo bench --bench live`");
        return ExitCode::SUCCESS;
    }
    match parse(
        std::env::args()
            .skip(1)
            .filter(|argument| argument != "--bench"),
    ) {
        Ok((cases, seconds)) => {
            let met: Vec<_> = cases.iter().flat_map(|case| case(seconds)).collect();
            ExitCode::from(u8::from(met.contains(&false)))
        }
        Err(problem) => {
            eprintln!("{problem}");
            ExitCode::from(2)
        }
    }
}
