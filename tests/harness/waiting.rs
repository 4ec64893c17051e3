//! Tests wait for conditions, and never for a fixed time.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Far longer than anything should take, so that a busy machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(90);

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Returns once `condition` holds, and panics with `description` if it never does.
#[track_caller]
pub fn wait_for(description: &str, mut condition: impl FnMut() -> bool) {
    wait_for_value(description, || condition().then_some(()));
}

/// The first value that `attempt` gives.
#[track_caller]
pub fn wait_for_value<T>(description: &str, attempt: impl FnMut() -> Option<T>) -> T {
    wait_up_to(PATIENCE, description, attempt)
}

#[track_caller]
pub fn wait_up_to<T>(
    limit: Duration,
    description: &str,
    mut attempt: impl FnMut() -> Option<T>,
) -> T {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(
            start.elapsed() < limit,
            "waited {limit:?} in vain for {description}"
        );
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Hold the result through a heavy test, so that such tests of one binary run one at a time.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
