//! Stdout and stderr, whose readers may stall: a full pipe, Ctrl-S, or a file on a hung disk.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Failure;
use super::signals::is_stopping;
use crate::sdk::log_queue;

/// How long a result waits for its reader once the process has been told to stop.
const PRINT_PATIENCE: Duration = Duration::from_secs(2);

/// Queues `text` and a newline for stderr. It never waits.
pub fn note(text: impl Display) {
    let line = format!("{text}\n");
    // A log that cannot be written must not stop the world.
    log_queue::push(Box::new(move || {
        drop(io::stderr().write_all(line.as_bytes()));
    }));
}

/// Writes `text` and a newline to stdout. A reader that has gone, as `head` does, is no failure.
/// A result is never dropped for a slow reader, unless a signal asks the process to stop.
pub fn print(text: impl Display) -> Result<(), Failure> {
    // On a terminal, what was logged before comes first.
    log_queue::flush();
    match write_unless_stopped(format!("{text}\n")) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to stdout: {cause}")))
        }
        _ => Ok(()),
    }
}

fn write_unless_stopped(text: String) -> io::Result<()> {
    let (done, outcome) = mpsc::sync_channel(1);
    std::thread::Builder::new().spawn(move || {
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(text.as_bytes());
        done.send(written.and_then(|()| stdout.flush()))
    })?;
    loop {
        match outcome.recv_timeout(PRINT_PATIENCE) {
            Ok(written) => return written,
            Err(RecvTimeoutError::Timeout) if !is_stopping() => {}
            Err(_) => return Err(io::Error::other("nothing reads it")),
        }
    }
}

/// With the usual hook, a thread that panics would wait for stderr, and the process never end.
pub fn queue_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let thread = std::thread::current();
        let name = thread.name().unwrap_or("<unnamed>");
        note(format_args!("thread '{name}' {panic}"));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            note(backtrace);
        }
        log_queue::flush();
    }));
}
