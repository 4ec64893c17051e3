//! What the fuzzer runs. `scripts/fuzz` builds it with libFuzzer, and `cargo test --test fuzz`
//! without.
//!
//! An input is a script of records. A finding is a panic, a timeout or one large allocation.

mod allocator;
mod archive;
#[allow(dead_code, reason = "it serves the protocol's tests too")]
#[path = "../../tests/protocol/bare.rs"]
mod bare;
mod browser;
mod cleartext;
mod commits;
mod datagrams;
#[allow(dead_code, unused_imports, reason = "it serves the example too")]
#[path = "../../examples/frontier/game/mod.rs"]
mod game;
mod journal;
mod links;
mod mutation;
mod puppet;
mod recording;
mod roles;
mod script;
mod store;
#[cfg(test)]
mod tests;
mod tokens;
mod traces;
mod web;
#[path = "../../tests/harness/web_peer.rs"]
mod web_peer;

use std::path::PathBuf;

pub use archive::ARCHIVE;
pub use commits::COMMITS;
pub use datagrams::DATAGRAMS;
pub use journal::JOURNAL;
pub use links::{SNAPSHOTS, TO_DAEMON, TO_GATEWAY, TO_NODE};
pub use mutation::ByteMutator;
pub use store::STORE;
pub use tokens::TOKENS;
pub use traces::TRACES;
pub use web::WEB;

use script::Record;

pub struct Target {
    /// Valid scripts, from quadmesh's own encoders.
    seeds: fn() -> Vec<Vec<Record>>,
    /// Counts something that happens only behind all of the parser's checks.
    play: fn(&[Record]) -> u64,
    /// Whether a record gets past the outermost decoder. Most mutations keep that so.
    decodes: fn(&Record) -> bool,
}

impl Target {
    pub fn run(&self, input: &[u8]) -> u64 {
        (self.play)(&script::read(input))
    }

    /// Writes them to the folder that `FUZZ_SEEDS` names, if it is set.
    pub fn write_seeds(&self) {
        let Some(folder) = std::env::var_os("FUZZ_SEEDS").map(PathBuf::from) else {
            return;
        };
        for (number, seed) in (self.seeds)().iter().enumerate() {
            let file = folder.join(format!("seed-{number}"));
            std::fs::write(file, script::write(seed)).expect("FUZZ_SEEDS names a folder");
        }
    }
}

/// Makes a program of a [`Target`].
#[macro_export]
macro_rules! target {
    ($target:expr) => {
        libfuzzer_sys::fuzz_target!(init: $target.write_seeds(), |input: &[u8]| {
            $target.run(input);
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
            let mutated = $target.mutate(&data[..size], seed.into(), libfuzzer_sys::fuzzer_mutate);
            let size = mutated.len().min(room);
            data[..size].copy_from_slice(&mutated[..size]);
            size
        });
    };
}
