//! What goes wrong at a socket, on its way from any thread to the endpoint's counters and the log.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Port;
use super::buffers::Buffer;
use crate::model::log_later;
use crate::transport::Dropped;

/// How often the kernel is asked what it has dropped.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// The least time between two warnings of one kind from one socket.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// What has happened since the last report.
#[derive(Default)]
pub(super) struct Faults(Mutex<Unreported>);

#[derive(Default)]
struct Unreported {
    without_room: u64,
    failed: u64,
    error: Option<Failure>,
}

struct Failure {
    /// `None` for a read.
    to: Option<SocketAddr>,
    cause: io::Error,
}

impl Faults {
    pub fn found_no_room(&self, datagrams: usize) {
        self.lock().without_room += datagrams as u64;
    }

    pub fn send_failed(&self, to: SocketAddr, datagrams: usize, cause: io::Error) {
        self.lock().failed += datagrams as u64;
        self.note(Some(to), cause);
    }

    pub fn receive_failed(&self, cause: io::Error) {
        self.note(None, cause);
    }

    fn note(&self, to: Option<SocketAddr>, cause: io::Error) {
        let error = &mut self.lock().error;
        if !error.as_ref().is_some_and(Failure::is_hard) {
            *error = Some(Failure { to, cause });
        }
    }

    fn lock(&self) -> MutexGuard<'_, Unreported> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Failure {
    /// Whether the socket itself is dead, as iOS leaves those of a suspended app. Other errors,
    /// such as a missing route, concern one address, and the socket still serves the rest.
    fn is_hard(&self) -> bool {
        #[cfg(unix)]
        if rustix::io::Errno::from_io_error(&self.cause) == Some(rustix::io::Errno::BADF) {
            return true;
        }
        use ErrorKind::{BrokenPipe, ConnectionAborted, NotConnected};
        matches!(
            self.cause.kind(),
            BrokenPipe | NotConnected | ConnectionAborted
        )
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.to {
            Some(to) => write!(out, "cannot send to {to}: {}", self.cause),
            None => write!(out, "cannot receive: {}", self.cause),
        }
    }
}

/// Passes a socket's faults on.
#[derive(Default)]
pub(super) struct Reporter {
    /// The error that showed the socket to be dead.
    pub fatal: Option<String>,
    /// The kernel's count, which wraps.
    receive_drops: u32,
    sampled: Throttle,
    receive_warning: Throttle,
    send_warning: Throttle,
    error_warning: Throttle,
}

impl Reporter {
    /// Returns the latest error. Only a listener logs that: a dialer tells of it if no other address
    /// works.
    pub fn report(
        &mut self,
        now: Instant,
        (port, is_listener): (&Port, bool),
        mut count_dropped: impl FnMut(Dropped, u64),
    ) -> Option<String> {
        let faults = std::mem::take(&mut *port.faults.lock());
        let (socket, advice) = (port.address, |of: Buffer| of.advice(&port.io.options()));
        if self.sampled.allows(now, SAMPLE_INTERVAL)
            && let datagrams @ 1.. = self.take_receive_drops(port)
        {
            count_dropped(Dropped::ReceiveBufferFull, datagrams);
            if self.receive_warning.allows(now, WARNING_INTERVAL) {
                let why = advice(Buffer::Receive);
                let why = why.unwrap_or_else(|| "they come faster than they are read".into());
                log_later(move || {
                    tracing::warn!(%socket, datagrams, "arriving datagrams were dropped: {why}");
                });
            }
        }
        if let datagrams @ 1.. = faults.without_room {
            count_dropped(Dropped::SendBufferFull, datagrams);
            if self.send_warning.allows(now, WARNING_INTERVAL) {
                let why = "the network takes them more slowly than they are sent";
                let advice = advice(Buffer::Send);
                log_later(move || {
                    tracing::warn!(%socket, datagrams, advice, "outgoing datagrams were dropped: {why}");
                });
            }
        }
        if faults.failed > 0 {
            count_dropped(Dropped::SendFailed, faults.failed);
        }
        let error = faults.error?;
        if is_listener && self.error_warning.allows(now, WARNING_INTERVAL) {
            let error = error.to_string();
            log_later(move || tracing::warn!(%socket, "{error}"));
        }
        if error.is_hard() {
            self.fatal = Some(error.to_string());
        }
        Some(error.to_string())
    }

    /// How many datagrams the kernel has dropped since the last call, where it tells.
    pub fn take_receive_drops(&mut self, port: &Port) -> u64 {
        let total = port.receive_drops().unwrap_or(self.receive_drops);
        let before = std::mem::replace(&mut self.receive_drops, total);
        total.wrapping_sub(before).into()
    }
}

/// Lets something happen at most once in an interval.
#[derive(Default)]
pub struct Throttle(Option<Instant>);

impl Throttle {
    pub fn allows(&mut self, now: Instant, interval: Duration) -> bool {
        let is_due = self.0.is_none_or(|next| next <= now);
        if is_due {
            self.0 = Some(now + interval);
        }
        is_due
    }
}
