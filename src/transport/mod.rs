//! The `transport` module.
