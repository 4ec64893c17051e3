//! Spreads a tick's work over the threads that a state machine was handed.
//!
//! No result may depend on the number of threads or on their timing. So each job has its own
//! input and output, and the outputs are joined in the order of the jobs.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The most threads that a daemon or a gateway can be given.
pub const MAX_THREADS: usize = 256;

/// Those who start threads implement this, so that the state machines start none.
pub trait Threads: Send + Sync {
    /// The caller of [`Self::run`] included.
    fn count(&self) -> usize;

    /// Calls `job` once with each number below `jobs`, and returns when all calls have ended.
    fn run(&self, jobs: usize, job: &(dyn Fn(usize) + Sync));
}

/// The default has only the caller's thread.
#[derive(Clone, Default)]
pub struct Pool {
    threads: Option<Arc<dyn Threads>>,
    ignores_grain: bool,
}

impl Pool {
    pub fn new(threads: Arc<dyn Threads>) -> Self {
        Self {
            threads: Some(threads),
            ignores_grain: false,
        }
    }

    /// Splits even the least work, so that a small simulated world runs the code of a large one.
    #[must_use]
    pub fn ignoring_grain(self) -> Self {
        Self {
            ignores_grain: true,
            ..self
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.as_ref().map_or(1, |threads| threads.count())
    }

    /// Into how many jobs to split so much work. `grain` is the least that is worth a job: waking
    /// a thread costs tens of microseconds, so it should take a few hundred.
    fn jobs(&self, work: usize, grain: usize) -> usize {
        let grain = if self.ignores_grain { 1 } else { grain };
        (work / grain).clamp(1, self.threads())
    }

    /// Cuts `items` into one run for each job, all of about the same `work`.
    pub fn split<'a, T>(
        &self,
        mut items: &'a mut [T],
        grain: usize,
        work: impl Fn(&T) -> usize,
    ) -> Vec<&'a mut [T]> {
        if self.threads() == 1 {
            return vec![items];
        }
        let mut left: usize = items.iter().map(&work).sum();
        let mut runs = Vec::new();
        for jobs_left in (2..=self.jobs(left, grain)).rev() {
            let (mut len, mut taken) = (0, 0);
            while taken < left.div_ceil(jobs_left) {
                taken += work(&items[len]);
                len += 1;
            }
            if len == items.len() {
                break;
            }
            runs.extend(items.split_off_mut(..len));
            left -= taken;
        }
        runs.push(items);
        runs
    }

    /// Runs one job for each input. The results are in the order of the inputs.
    pub fn map<T: Send, R: Send>(
        &self,
        inputs: impl IntoIterator<Item = T>,
        job: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let Some(threads) = &self.threads else {
            return inputs.into_iter().map(job).collect();
        };
        let cells = Vec::from_iter(inputs.into_iter().map(|it| Mutex::new((Some(it), None))));
        let run = |at: usize| {
            let (input, result) = &mut *cells[at].lock().unwrap_or_else(PoisonError::into_inner);
            *result = input.take().map(&job);
        };
        match cells.len() {
            0 => {}
            1 => run(0),
            jobs => threads.run(jobs, &run),
        }
        let results = cells.into_iter().map(|cell| cell.into_inner().ok()?.1);
        results.map(|it| it.expect("each job has run")).collect()
    }

    /// [`Self::split`] and [`Self::map`], for items that all take the same work.
    pub fn map_runs<T: Send, R: Send>(
        &self,
        items: &mut [T],
        grain: usize,
        job: impl Fn(&mut [T]) -> R + Sync,
    ) -> Vec<R> {
        self.map(self.split(items, grain, |_| 1), job)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Pool({})", self.threads())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the last job first, on the caller's thread.
    struct Backwards(usize);

    impl Threads for Backwards {
        fn count(&self) -> usize {
            self.0
        }

        fn run(&self, jobs: usize, job: &(dyn Fn(usize) + Sync)) {
            (0..jobs).rev().for_each(job);
        }
    }

    fn backwards(threads: usize) -> Pool {
        Pool::new(Arc::new(Backwards(threads)))
    }

    #[test]
    fn work_is_split_evenly_and_only_above_the_grain() {
        let lengths = |pool: &Pool, work: &[usize], grain| {
            let mut work = work.to_vec();
            pool.map(pool.split(&mut work, grain, |it| *it), |run| run.len())
        };
        let pool = backwards(4);
        assert_eq!(lengths(&pool, &[1; 10], 1), [3, 3, 2, 2]);
        assert_eq!(lengths(&pool, &[1; 10], 5), [5, 5]);
        assert_eq!(lengths(&pool, &[1; 10], 6), [10]);
        assert_eq!(lengths(&pool, &[90, 1, 1, 1, 1], 1), [1, 2, 1, 1]);
        assert_eq!(lengths(&pool, &[0, 9], 1), [2]);
        assert_eq!(lengths(&pool, &[], 1), [0]);
        assert_eq!(lengths(&pool.ignoring_grain(), &[1; 2], 6), [1, 1]);
        assert_eq!(lengths(&Pool::default(), &[1; 10], 1), [10]);
    }
}
