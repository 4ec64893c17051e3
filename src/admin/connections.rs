//! Accepts every connection, and closes those that stall in either direction or are evicted.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Sleep, sleep, timeout};

use super::occupancy::Occupancy;
use super::tls::{Stream, negotiate};
use super::{Limits, admission};

/// Accepting fails while the process has no file descriptor to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The same if an evicted connection is about to free one.
const EVICTION_PAUSE: Duration = Duration::from_millis(1);
/// Evicted connections that are yet to close. Accepting waits for them, so it cannot run so far
/// ahead that it evicts newcomers whose requests have not been looked at.
const MAX_CLOSING: usize = 32;
const MAX_BUFFERED_BYTES: usize = 128 << 10;

pub async fn accept(
    (listener, tls): (TcpListener, Option<Arc<ServerConfig>>),
    router: Router,
    limits: Limits,
) {
    let places = Arc::new(Semaphore::new(limits.connections + MAX_CLOSING));
    let occupancy = Occupancy::new(limits);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits.silence)
        .max_header_size(limits.head_bytes)
        .max_buf_size(MAX_BUFFERED_BYTES)
        .half_close(true);
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept an HTTP connection");
                match occupancy.evict() {
                    true => sleep(EVICTION_PAUSE).await,
                    false => sleep(ACCEPT_PAUSE).await,
                }
                continue;
            }
        };
        // Without it the end of a response is late, and nothing worse.
        let _ = stream.set_nodelay(true);
        let (open, evicted) = occupancy.open();
        let service = admission::service(open, router.clone(), limits);
        let (http, tls) = (http.clone(), tls.clone());
        let connection = async move {
            let stream = TokioIo::new(Impatient {
                stream: timeout(limits.silence, negotiate(stream, peer, tls)).await??,
                patience: limits.silence,
                stalled: None,
            });
            let served = http.serve_connection(stream, service).await;
            served.map_err(io::Error::other)
        };
        tokio::spawn(async move {
            tokio::select! {
                // An evicted connection must begin no request, whose answer would be lost.
                biased;
                _ = evicted => tracing::debug!("closed an idle HTTP connection to make room"),
                ended = connection => if let Err(cause) = ended {
                    tracing::debug!(%cause, "an HTTP connection ended early");
                },
            }
            drop(place);
        });
    }
}

/// A stream whose writes fail when the peer has taken nothing for too long.
struct Impatient {
    stream: Box<dyn Stream>,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl Impatient {
    fn watch<T>(&mut self, cx: &mut Context, poll: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            self.stalled = None;
            return poll;
        }
        let patience = self.patience;
        let stalled = self
            .stalled
            .get_or_insert_with(|| Box::pin(sleep(patience)));
        ready!(stalled.as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch(cx, written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_flush(cx) {
            Poll::Pending => self.watch(cx, Poll::Pending),
            // Plain TCP's is always ready, so it shows no progress.
            flushed => flushed,
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let shut = Pin::new(&mut self.stream).poll_shutdown(cx);
        self.watch(cx, shut)
    }
}
