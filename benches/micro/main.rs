//! Single steps of the daemon under criterion: `cargo bench --bench micro -- [FILTER]`.
//!
//! The groups are `locate`, `round` and `mesh`.

mod balance;
#[path = "../measuring/mod.rs"]
mod measuring;
mod mesh;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    balance::locating(&mut criterion);
    balance::growing(&mut criterion);
    mesh::committing(&mut criterion);
    mesh::handing_off(&mut criterion);
    mesh::encoding_snapshots(&mut criterion);
    mesh::encoding_ghosts(&mut criterion);
    criterion.final_summary();
}
