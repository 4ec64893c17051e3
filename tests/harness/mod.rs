//! What the tests of the `quadmesh` binary share.
//!
//! Everything runs on free loopback ports in a temporary folder, and no child process outlives
//! its test. Include it with `#[path = "../harness/mod.rs"] mod harness;`.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod auditor;
pub mod browser;
mod fleet;
mod http;
mod mesh;
mod postgres;
mod process;
mod relay;
mod thread_node;
mod waiting;
mod web_client;
pub mod web_peer;
mod world;

pub use auditor::Auditor;
pub use fleet::{Fleet, PATIENT, expect_undisturbed};
pub use http::{Http, Response, metric};
pub use mesh::Mesh;
pub use postgres::{Database, PASSWORD, Postgres};
pub use process::{Output, Process};
pub use relay::{Faults, Relay, RelayCounts};
pub use rustix::process::Signal;
pub use thread_node::ThreadNode;
pub use waiting::{PATIENCE, take_turn, wait_for, wait_for_value, wait_up_to};
pub use web_client::{WebClient, WebLink};
pub use world::{Entity, World};
