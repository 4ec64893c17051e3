//! The transport, in memory on a seeded network and over real UDP.

#![cfg(feature = "server")]

#[path = "../harness/mod.rs"]
mod harness;

mod admission;
mod closing;
mod credentials;
mod datagrams;
mod laminar_faults;
mod messages;
mod network;
mod sockets;
mod swarm;
