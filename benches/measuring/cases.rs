//! The command line of a benchmark with targets: `[CASE]... [--seconds S]`.

use std::process::ExitCode;

/// Whether each of its targets was met, given the seconds that were asked for.
pub type Case = fn(Option<u64>) -> Vec<bool>;

/// Shows a figure on stderr, and returns whether it met its target.
pub fn report(what: &str, figure: f64, target: f64) -> bool {
    judge(what, figure, "at most", target, figure <= target)
}

/// The same for a figure that is to be high.
pub fn report_at_least(what: &str, figure: f64, target: f64) -> bool {
    judge(what, figure, "at least", target, figure >= target)
}

fn judge(what: &str, figure: f64, bound: &str, target: f64, is_met: bool) -> bool {
    let verdict = if is_met { "ok" } else { "MISSED" };
    eprintln!("{what:<62} {figure:>8.3}   {bound} {target:<5} {verdict}");
    is_met
}

/// Runs the named cases in the order of the list, or else its first `by_default`.
/// The status is 1 if a target was missed.
pub fn run(cases: &[(&str, Case)], by_default: usize) -> ExitCode {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        println!("run this with `cargo bench`");
        return ExitCode::SUCCESS;
    }
    let known: Vec<_> = cases.iter().map(|case| case.0).collect();
    let (mut named, seconds) = match parse(&known) {
        Ok(asked) => asked,
        Err(problem) => {
            eprintln!("{problem}");
            return ExitCode::from(2);
        }
    };
    if named.is_empty() {
        named.extend(&known[..by_default]);
    }
    let chosen = cases.iter().filter(|case| named.contains(&case.0));
    let met: Vec<_> = chosen.flat_map(|case| case.1(seconds)).collect();
    ExitCode::from(u8::from(met.contains(&false)))
}

fn parse<'a>(known: &[&'a str]) -> Result<(Vec<&'a str>, Option<u64>), String> {
    let mut arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let (mut named, mut seconds) = (Vec::new(), None);
    while let Some(argument) = arguments.next() {
        if argument == "--seconds" {
            let number = arguments.next().and_then(|text| text.parse().ok());
            let number = number.filter(|number| *number > 0);
            seconds = Some(number.ok_or("--seconds takes a whole number above 0")?);
        } else if let Some(name) = known.iter().find(|name| **name == argument) {
            named.push(*name);
        } else {
            let names = known.join(", ");
            return Err(format!("{argument} is no case: the cases are {names}"));
        }
    }
    Ok((named, seconds))
}
