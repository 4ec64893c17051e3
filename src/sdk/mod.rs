//! The `sdk` module.
