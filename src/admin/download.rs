//! Large bodies and slow searches: dumps, backups and the history.
//!
//! Each is written on a thread of its own, which gives way to the tick thread and works only as
//! fast as the reader takes it. One that ends early breaks the connection, so that a reader cannot
//! take a part for the whole.

use std::io;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::problem::Problem;
use super::state::ApiState;
use crate::daemon::Fetched;

/// How far the writer may be ahead of the connection.
const PIECES_AHEAD: usize = 4;
/// A download that keeps this pace is never cut off, however large the world.
const SLOWEST_BYTES_PER_SECOND: f64 = 4e6;

/// The right to hold one copy of the world.
pub struct Download {
    place: OwnedSemaphorePermit,
    time_limit: Duration,
}

impl Download {
    pub async fn wait_for_turn(api: &ApiState) -> Result<Self, Problem> {
        let place = api.dumps.clone().acquire_owned().await;
        Ok(Self {
            place: place.map_err(|_| Problem::stopping())?,
            time_limit: api.limits.dump,
        })
    }

    /// Does slow work that gives one answer, such as reading the store.
    pub async fn compute<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        self.spawn(move || drop(reply.send(work())))?;
        answer.await.map_err(|_| Problem::stopping())
    }

    fn spawn(self, work: impl FnOnce() + Send + 'static) -> Result<(), Problem> {
        let thread = std::thread::Builder::new().name("download".into());
        let spawned = thread.spawn(move || {
            let _place = self.place;
            give_way();
            work();
        });
        let no_thread = |cause| Problem::unavailable(format!("cannot start a thread: {cause}"));
        spawned.map(drop).map_err(no_thread)
    }

    pub fn start(
        self,
        pieces: impl Iterator<Item = Fetched<Bytes>> + Send + 'static,
    ) -> Result<Body, Problem> {
        let mut deadline = Instant::now() + self.time_limit;
        // `None` marks the end.
        let (sender, mut receiver) = mpsc::channel(PIECES_AHEAD);
        self.spawn(move || {
            for piece in pieces.map(Some).chain([None]) {
                let piece = match piece.transpose() {
                    Ok(piece) => piece,
                    Err(error) => {
                        return tracing::error!(%error, "a dump or a backup was cut short");
                    }
                };
                let bytes = piece.as_ref().map_or(0, Bytes::len);
                deadline += Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_PER_SECOND);
                if Instant::now() > deadline || sender.blocking_send(piece).is_err() {
                    break;
                }
            }
        })?;
        let body = futures_util::stream::poll_fn(move |cx| {
            receiver.poll_recv(cx).map(|received| match received {
                Some(piece) => piece.map(Ok),
                None => Some(Err(io::Error::other("the download was cut short"))),
            })
        });
        Ok(Body::from_stream(body))
    }
}

/// Only Linux keeps a priority for each thread. Elsewhere this would slow the whole daemon.
fn give_way() {
    // That leaves it a tenth of a busy core. With the least priority it could miss its deadline.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}
