//! Makes one large allocation a crash. libFuzzer's own limit needs a sanitizer, and a limit on
//! resident memory misses pages that are never touched.

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

/// The most that the table of a node's handles can take, which a short commit may ask for.
const MAX_ALLOCATION: usize = 32 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: each call either goes to `MiMalloc` unchanged, or fails with null as any allocation may.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            // SAFETY: the caller keeps the same contract.
            ..=MAX_ALLOCATION => unsafe { MiMalloc.alloc(layout) },
            _ => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: every block came from `MiMalloc`, with this layout.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
