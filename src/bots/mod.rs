//! The `bots` module.

#[cfg(feature = "server")]
pub mod trace;
