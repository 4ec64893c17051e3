//! What the benchmarks share: how they take CPU time and memory, and how they judge a figure.

#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod cases;
mod figures;
mod usage;

pub use cases::{Case, report, report_at_least, run};
pub use figures::{gigabytes_a_day, median_and_most, millis};
pub use usage::{Usage, thread_cpu};
