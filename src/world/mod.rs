//! The `world` module.
