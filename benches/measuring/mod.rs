//! What the benchmarks share: how they take CPU time and memory, and how they judge a figure.

#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod cases;
mod usage;

pub use cases::{Case, report, run};
pub use usage::{Usage, process_cpu, thread_cpu};
