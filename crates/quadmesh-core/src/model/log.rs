//! How code that runs inside a game logs, without waiting for the game's subscriber or stderr.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

/// Writes one log line, and may block for as long as the log's reader does.
pub type LogJob = Box<dyn FnOnce() + Send>;

static RUNNER: OnceLock<fn(LogJob)> = OnceLock::new();

/// Says who runs the jobs of [`log_later`] in this process. Only the first call counts.
pub fn set_log_runner(runner: fn(LogJob)) {
    RUNNER.get_or_init(|| runner);
}

/// Hands `job` to the runner. With none, as in a simulation or a browser, it runs at once.
pub fn log_later(job: impl FnOnce() + Send + 'static) {
    match RUNNER.get() {
        Some(runner) => runner(Box::new(job)),
        None => job(),
    }
}

/// Tells a game's developer of a refusal that no call can return. A game with no
/// `tracing` subscriber would never hear of it, so that one is told on stderr.
#[cold]
pub fn report_refusal(call: &str, why: impl Display) {
    let message = format!("{call}: {why}");
    log_later(move || {
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{message}");
        } else {
            // A game goes on without its stderr.
            let _ = writeln!(std::io::stderr(), "quadmesh: {message}");
        }
    });
}
