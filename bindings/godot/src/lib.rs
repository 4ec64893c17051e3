//! quadmesh for Godot 4: a game server and a client as scene nodes, and entities as scenes.
//!
//! Any signal, setter or method that the extension calls can call it back, or free any node. So:
//! - A method that can run a script takes `gd_self`, and binds its object only to copy from it.
//! - No `RefCell` is borrowed while a script runs, but for the two links, which are only ever
//!   *tried* from a script.
//! - Nodes are kept as instance IDs, and looked up again after each call into a script.

mod arguments;
mod client;
mod entity;
mod property;
mod scene;
mod server;

use godot::prelude::*;

struct Quadmesh;

// SAFETY: this is the library's only entry point, and it overrides nothing.
#[gdextension]
unsafe impl ExtensionLibrary for Quadmesh {}
