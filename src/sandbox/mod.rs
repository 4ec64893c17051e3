//! The `sandbox` module.
