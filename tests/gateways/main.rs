//! Extra gateways, failover and overload: on the simulator's stage, and as real processes.

#[cfg(all(feature = "server", unix))]
#[path = "../harness/mod.rs"]
mod harness;

mod failover;
mod features;
mod game;
mod mirrors;
mod outages;
mod overload;
#[cfg(all(feature = "server", unix))]
mod processes;
mod sessions;
#[cfg(all(feature = "server", unix))]
mod web;

// What holds for a player at the daemon holds for one behind a gateway: `game` puts them there.
#[path = "../players/interest.rs"]
mod interest;
#[path = "../players/proposals.rs"]
mod proposals;
#[path = "../players/snapshots.rs"]
mod snapshots;
#[path = "../players/spy.rs"]
mod spy;
