//! The `handoff` module.

pub mod rule;
