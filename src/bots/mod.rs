//! The `bots` module.
