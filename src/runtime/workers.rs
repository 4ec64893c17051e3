//! The threads that share a tick's work with the tick thread. They sleep between jobs.

use std::io;
use std::sync::Arc;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::pool::{Pool, Threads};

struct Workers(ThreadPool);

impl Threads for Workers {
    fn count(&self) -> usize {
        self.0.current_num_threads() + 1
    }

    fn run(&self, jobs: usize, job: &(dyn Fn(usize) + Sync)) {
        self.0.in_place_scope(|scope| {
            (1..jobs).for_each(|at| scope.spawn(move |_| job(at)));
            job(0);
        });
    }
}

/// `threads` counts the thread that will use the pool. The others end with its last clone.
pub fn start_pool(threads: usize) -> io::Result<Pool> {
    if threads <= 1 {
        return Ok(Pool::default());
    }
    let workers = ThreadPoolBuilder::new()
        .num_threads(threads - 1)
        .thread_name(|index| format!("work-{}", index + 1))
        .build()
        .map_err(|cause| io::Error::other(format!("cannot start {threads} threads: {cause}")))?;
    Ok(Pool::new(Arc::new(Workers(workers))))
}
