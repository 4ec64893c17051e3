//! The `sdk` module.

pub mod socket;
