//! The Rust client of docs/web.md.

use std::fs;

use crate::harness::{take_turn, wait_for};
use crate::manual::{block, paste, start_orchard, workplace};
use crate::{in_checkout, open, site, token};

#[test]
#[ignore = "needs Rust for WebAssembly, and wasm-bindgen; scripts/test-web runs it"]
fn a_rust_client_with_the_tutorials_shared_code_walks_over_the_border_in_a_browser() {
    let (_turn, workplace) = (take_turn(), workplace());
    let project = workplace.path().join("picker");
    fs::create_dir_all(project.join("src")).unwrap();
    // The lock file keeps wasm-bindgen at the version of the program.
    for (from, to) in [
        ("examples/orchard/src/game.rs", "src/game.rs"),
        ("Cargo.lock", "Cargo.lock"),
    ] {
        fs::copy(in_checkout(from), project.join(to)).unwrap();
    }
    for file in ["Cargo.toml", "src/lib.rs", "picker.html"] {
        fs::write(project.join(file), block(&format!("in `{file}`"))).unwrap();
    }
    let build = format!("unset CARGO_TARGET_DIR\n{}", block("Build it"));
    paste(&build, &project);

    let (mesh, _processes) = start_orchard();
    let site = site::serve_folder(project);
    let _browser = open(&format!("{site}/picker.html#{}", token(&mesh, "ann")));
    wait_for("ann to walk over the border", || {
        let ann = mesh.get("/v1/players/ann");
        ann.status == 200 && {
            let ann = ann.json();
            ann["position"][0].as_f64() > Some(4200.0) && ann["node"] == "east"
        }
    });
}
