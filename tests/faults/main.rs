//! Scenarios on the simulator's stage: the shipping code, under faults, in simulated time.

mod admission;
mod age;
mod backlog;
mod builds;
mod commits;
mod costs;
mod edits;
#[cfg(feature = "server")]
mod flicker;
mod islands;
mod items;
mod ledger;
mod mail;
mod memory;
mod overload;
mod ownership;
mod quarantine;
mod recovery;
mod returns;
mod scene;
#[cfg(feature = "server")]
mod simulator;
mod sleep;
mod soldiers;
mod transfers;
mod trees;
mod upgrade;
