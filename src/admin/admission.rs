//! Lets in every probe, and a bounded number of other requests.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::http::Request;
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;

use super::Limits;
use super::occupancy::{OpenConnection, RequestInProgress, RequestKind};
use super::problem::Problem;

const PROBES: [&str; 3] = ["/live", "/ready", "/metrics"];
/// How long the body of a refused request is read. Closing a connection with unread bytes resets
/// it, and the caller may then never see the refusal.
const DISCARD_PATIENCE: Duration = Duration::from_millis(100);

/// What answers the requests of one connection.
pub fn service(
    connection: OpenConnection,
    router: Router,
    limits: Limits,
) -> impl Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> {
    let router = TowerToHyperService::new(router);
    service_fn(move |request: Request<Incoming>| {
        let path = request.uri().path();
        let probe = PROBES.into_iter().find(|probe| *probe == path);
        let kind = probe.map_or(RequestKind::Api, RequestKind::Probe);
        let (in_progress, router) = (connection.begin_request(kind), router.clone());
        async move {
            match in_progress {
                Some(_request) => {
                    let response = router.call(request).await?;
                    Ok(response.map(|body| Body::new(Answer { body, _request })))
                }
                // It shares the work of those before it, so it costs only its connection.
                None if probe.is_some() => router.call(request).await,
                None => Ok(refuse(request.into_body(), limits).await),
            }
        }
    })
}

async fn refuse(body: Incoming, limits: Limits) -> Response {
    let discard = to_bytes(Body::new(body), limits.letter_bytes);
    let _ = tokio::time::timeout(DISCARD_PATIENCE, discard).await;
    let message = format!("{} requests are in progress; try again", limits.requests);
    Problem::unavailable(message).into_response()
}

/// A request is in progress until the last of its answer is handed over, as a dump takes long.
struct Answer {
    body: Body,
    _request: RequestInProgress,
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
