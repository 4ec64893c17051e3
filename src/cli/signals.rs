//! Signals, in forms that any loop can poll.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A flag that the first SIGINT or SIGTERM sets. A second one ends the process at once.
///
/// The signals are caught from the first call on, so call it before starting what needs
/// an orderly end.
pub fn stop_signal() -> Arc<AtomicBool> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        if let Err(cause) = watch(STOP.clone()) {
            tracing::warn!(%cause, "cannot catch signals, so they will stop this process abruptly");
        }
    });
    STOP.clone()
}

/// Reads that flag, without starting to catch the signals.
pub fn is_stopping() -> bool {
    STOP.load(Ordering::Relaxed)
}

fn watch(stop: Arc<AtomicBool>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        listen()?
    };
    let wait = async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.swap(true, Ordering::SeqCst) {
                std::process::exit(1);
            }
        }
    };
    let thread = std::thread::Builder::new().name("signals".into());
    thread.spawn(move || runtime.block_on(wait)).map(drop)
}

#[cfg(unix)]
fn listen() -> io::Result<(Signal, Signal)> {
    Ok((
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    ))
}

#[cfg(windows)]
fn listen() -> io::Result<(windows::CtrlC, windows::CtrlBreak)> {
    Ok((windows::ctrl_c()?, windows::ctrl_break()?))
}

/// SIGHUP, where there is one.
pub struct Hangups {
    #[cfg(unix)]
    signal: Signal,
    runtime: tokio::runtime::Runtime,
}

impl Hangups {
    pub fn catch() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let _inside = runtime.enter();
        // Once this is caught, a limit on the store's size is a failed write, and no crash.
        #[cfg(unix)]
        let _ = signal(rustix::process::Signal::XFSZ.as_raw().into())?;
        Ok(Self {
            #[cfg(unix)]
            signal: signal(SignalKind::hangup())?,
            runtime,
        })
    }

    /// Returns whether one came within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        #[cfg(unix)]
        let hangup = self.signal.recv();
        #[cfg(not(unix))]
        let hangup = std::future::pending::<()>();
        self.runtime
            .block_on(async { tokio::time::timeout(timeout, hangup).await.is_ok() })
    }
}
