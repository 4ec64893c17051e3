//! The `balancer` module.
