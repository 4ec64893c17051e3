//! Audits `/v1/world` again and again while a test does something else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::http::Http;
use super::world::World;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub struct Auditor {
    progress: Arc<Progress>,
    thread: Option<JoinHandle<Result<(), String>>>,
}

#[derive(Default)]
struct Progress {
    stopping: AtomicBool,
    cuts: AtomicUsize,
}

impl Auditor {
    /// A daemon that is down or not ready is passed over, so a test may restart it.
    #[must_use = "only `stop` reports a failed audit"]
    pub fn start(http: Http) -> Self {
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        Self {
            progress,
            thread: Some(thread::spawn(move || audit_until_stopped(&http, &shared))),
        }
    }

    /// Cuts that have passed so far.
    pub fn cuts(&self) -> usize {
        self.progress.cuts.load(Ordering::SeqCst)
    }

    /// Ends its pause, which is long after an answer that a frozen daemon held up.
    pub fn hurry(&self) {
        self.thread.iter().for_each(|it| it.thread().unpark());
    }

    pub fn has_failed(&self) -> bool {
        self.thread.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Audits one last cut, and says how many passed. Panics if one failed, or none was seen.
    #[track_caller]
    pub fn stop(self) -> usize {
        self.try_stop().expect("the audit of /v1/world")
    }

    pub fn try_stop(mut self) -> Result<usize, String> {
        self.progress.stopping.store(true, Ordering::SeqCst);
        let thread = self.thread.take().unwrap();
        thread.thread().unpark();
        thread.join().unwrap()?;
        match self.cuts() {
            0 => Err("no cut was seen".to_owned()),
            cuts => Ok(cuts),
        }
    }
}

impl Drop for Auditor {
    fn drop(&mut self) {
        self.progress.stopping.store(true, Ordering::SeqCst);
        // A test that failed for another reason may have failed because of this.
        if self.has_failed()
            && let Some(Ok(Err(fault))) = self.thread.take().map(JoinHandle::join)
        {
            assert!(thread::panicking(), "the audit failed: {fault}");
            eprintln!("the audit failed too: {fault}");
        }
    }
}

fn audit_until_stopped(http: &Http, progress: &Progress) -> Result<(), String> {
    loop {
        let is_last = progress.stopping.load(Ordering::SeqCst);
        let start = Instant::now();
        match http.try_get("/v1/world") {
            Ok(answer) if answer.status == 200 => {
                World::parse(&answer.body)?.audit()?;
                progress.cuts.fetch_add(1, Ordering::SeqCst);
            }
            Ok(answer) if answer.status != 503 => return Err(format!("{answer:?}")),
            Ok(_) | Err(_) => {}
        }
        if is_last {
            return Ok(());
        }
        // A large world is audited less often, which leaves the cores to the mesh.
        thread::park_timeout(SHORTEST_PAUSE.max(start.elapsed() * 8));
    }
}
