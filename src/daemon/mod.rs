//! The daemon, as a state machine.

pub mod report;
