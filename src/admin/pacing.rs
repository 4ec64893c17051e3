//! How callers take turns at the tick thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};

/// Runs one piece of work at a time, in order of arrival, and no more often than once in a gap.
pub struct Line {
    gap: Duration,
    /// The earliest time of the next turn. Tokio's mutex is fair.
    next: tokio::sync::Mutex<Instant>,
}

impl Line {
    pub fn new(gap: Duration) -> Self {
        let next = Instant::now().into();
        Self { gap, next }
    }

    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut next = self.next.lock().await;
        if *next > Instant::now() {
            sleep_until(*next).await;
        }
        *next = Instant::now() + self.gap;
        work.await
    }
}

/// A line in which all who wait share the next turn, so a crowd waits no longer than one caller.
/// Nobody is given a value whose making began before they asked.
pub struct SharedLine<T> {
    line: Line,
    next: Mutex<Arc<OnceCell<T>>>,
}

impl<T: Clone> SharedLine<T> {
    pub fn new(gap: Duration) -> Self {
        let (line, next) = (Line::new(gap), Mutex::default());
        Self { line, next }
    }

    pub async fn run(&self, work: impl Future<Output = T>) -> T {
        let value = self.next().clone();
        // Each layer of `async` would hold another copy of it, and the thread's stack a few of all.
        let make = Box::pin(async {
            *self.next() = Arc::default();
            work.await
        });
        value.get_or_init(|| self.line.run(make)).await.clone()
    }

    fn next(&self) -> MutexGuard<'_, Arc<OnceCell<T>>> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
