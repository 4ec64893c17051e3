//! What an operator relies on: the commands, the HTTP API, the metrics, `deploy/` and the map.

#![cfg(feature = "server")]

#[path = "../harness/mod.rs"]
mod harness;

mod access;
mod agones;
mod commands;
mod crowds;
mod entities;
mod estate;
mod events;
mod held_back;
mod interface;
mod limits;
mod map;
mod openapi;
mod outside;
mod prometheus;
mod quarantine;
mod running;
mod sidecar;
mod spaces;
mod stand_in;

/// A name that runs a script if any page takes it for markup.
const HOSTILE: &str = "<img src=x onerror=alert(1)>";
