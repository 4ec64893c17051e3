//! The `quadmesh` program.

#![forbid(unsafe_code)]

/// It asks for huge pages, without which a prefetch waits for the page tables.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    quadmesh::cli::main()
}
