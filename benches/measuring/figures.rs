//! Figures that are worked out from samples.

use std::time::Duration;

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// There must be at least one sample.
pub fn median_and_most(samples: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let mut sorted = Vec::from_iter(samples);
    sorted.sort_by(f64::total_cmp);
    [sorted[sorted.len() / 2], sorted[sorted.len() - 1]]
}

/// Extrapolates from the bytes of a short span.
pub fn gigabytes_a_day(bytes: f64, seconds: f64) -> f64 {
    bytes / seconds * 86_400.0 / 1e9
}
