//! The `quadmesh` program.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    quadmesh::cli::main()
}
