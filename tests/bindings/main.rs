//! The bindings to other languages, each in a real mesh. `scripts/test` installs their tools.

#[path = "../harness/mod.rs"]
mod harness;

mod c;
mod csharp;
mod godot;
mod header;
mod languages;
mod listing;
mod programs;
mod specimen;
mod tutorial;
