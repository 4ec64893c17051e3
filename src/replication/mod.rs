//! The `replication` module.
