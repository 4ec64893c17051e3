//! The threads that share a tick's work with the tick thread. They sleep between jobs.
//!
//! A thread of rayon's that finds no work yields some dozens of times before it sleeps, which takes
//! as long as a job. So each is kept in a call that blocks at a [`Gate`] until there is a job for
//! it, and each job leaves such a call behind.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::pool::{Pool, Threads};

struct Workers {
    pool: ThreadPool,
    gate: Arc<Gate>,
}

/// A semaphore.
#[derive(Default)]
struct Gate {
    permits: Mutex<usize>,
    opened: Condvar,
}

impl Gate {
    fn permits(&self) -> MutexGuard<'_, usize> {
        self.permits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass(&self) {
        let permits = self.opened.wait_while(self.permits(), |it| *it == 0);
        *permits.unwrap_or_else(PoisonError::into_inner) -= 1;
    }
}

impl Workers {
    /// Has one more thread wait at the gate. Called on a thread of the pool, that is as a rule the
    /// same one, as soon as its job has ended.
    fn park_one(&self) {
        let gate = self.gate.clone();
        self.pool.spawn(move || gate.pass());
    }

    fn wake(&self, count: usize) {
        *self.gate.permits() += count;
        match count < self.pool.current_num_threads() {
            true => (0..count).for_each(|_| self.gate.opened.notify_one()),
            false => self.gate.opened.notify_all(),
        }
    }
}

impl Threads for Workers {
    fn count(&self) -> usize {
        self.pool.current_num_threads() + 1
    }

    fn run(&self, jobs: usize, job: &(dyn Fn(usize) + Sync)) {
        // While it waited for its own jobs, a thread of the pool could end up at the gate.
        if self.pool.current_thread_index().is_some() {
            return (0..jobs).for_each(job);
        }
        self.pool.in_place_scope(|scope| {
            for at in 1..jobs {
                scope.spawn(move |_| {
                    job(at);
                    self.park_one();
                });
            }
            self.wake(jobs - 1);
            job(0);
        });
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.wake(self.pool.current_num_threads());
    }
}

/// `threads` counts the thread that will use the pool. The others end with its last clone.
pub fn start_pool(threads: usize) -> io::Result<Pool> {
    if threads <= 1 {
        return Ok(Pool::default());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads - 1)
        .thread_name(|index| format!("work-{}", index + 1))
        .build()
        .map_err(|cause| io::Error::other(format!("cannot start {threads} threads: {cause}")))?;
    let gate = Arc::default();
    let workers = Workers { pool, gate };
    (1..threads).for_each(|_| workers.park_one());
    Ok(Pool::new(Arc::new(workers)))
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn all_threads_work_at_once_even_after_a_panic_and_a_job_may_use_the_pool() {
        let pool = start_pool(4).unwrap();
        let fail = || pool.map(0..4, |at| assert_ne!(at, 2));
        assert!(catch_unwind(AssertUnwindSafe(fail)).is_err());
        for jobs in [4, 2, 3].repeat(50) {
            let all = Barrier::new(jobs);
            let leaders = pool.map(0..jobs, |_| all.wait().is_leader());
            assert_eq!(leaders.iter().filter(|it| **it).count(), 1);
        }
        let sums = pool.map(0..9, |at| pool.map(0..3, |it| it + at).iter().sum::<u32>());
        assert_eq!(sums, [3, 6, 9, 12, 15, 18, 21, 24, 27]);
    }
}
