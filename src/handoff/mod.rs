//! The `handoff` module.
