//! The header, and the wall against panics. `tests/bindings` runs C programs against the library.

use std::ffi::CStr;
use std::path::Path;

#[allow(dead_code, reason = "only the wall is tested")]
#[path = "../src/status.rs"]
mod status;

use status::{QmStatus, guard, qm_error_message};

#[test]
fn the_committed_header_is_what_cbindgen_makes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let (mut made, path) = (Vec::new(), root.join("include/quadmesh.h"));
    let bindings = builder.with_src(root.join("src/lib.rs")).generate();
    bindings.unwrap().write(&mut made);
    if std::env::var_os("QUADMESH_BLESS").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    assert!(
        std::fs::read(&path).unwrap() == made,
        "quadmesh.h is stale; run QUADMESH_BLESS=1 cargo test --workspace --test abi"
    );
}

#[test]
fn a_panic_becomes_a_status_and_a_long_message_is_cut_between_characters() {
    let status = guard(|| panic!("{}", "é".repeat(1000)));
    assert_eq!(status, QmStatus::Internal);
    // SAFETY: the message ends with a NUL, and no other call fails meanwhile.
    let message = unsafe { CStr::from_ptr(qm_error_message()) };
    assert!(
        message
            .to_str()
            .unwrap()
            .starts_with("a bug in quadmesh: éé")
    );
}
