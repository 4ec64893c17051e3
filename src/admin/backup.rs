//! A backup of the running world. It is a `POST`, so it needs the admin token on any listener.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use tokio::time::Instant;

use super::Query;
use super::desk::Desk;
use super::problem::Problem;
use crate::store::backup::encode;

pub async fn backup(State(desk): State<Arc<Desk>>) -> Result<impl IntoResponse, Problem> {
    let stopping = || Problem::unavailable("the daemon is stopping");
    let place = desk.dumps.clone().acquire_owned().await;
    let place = place.map_err(|_| stopping())?;
    let pages = desk.ask(Query::Backup).await?.await;
    let pages = pages
        .map_err(|_| stopping())?
        .map_err(Problem::unavailable)?;
    tracing::info!("an operator took a backup");
    let deadline = Instant::now() + desk.limits.dump;
    let pieces = encode(pages).map(move |piece| {
        let _held = &place;
        let in_time = (Instant::now() < deadline).then_some(piece);
        in_time.ok_or(io::Error::from(io::ErrorKind::TimedOut))
    });
    let kind = [(CONTENT_TYPE, "application/octet-stream")];
    Ok((kind, Body::from_stream(futures_util::stream::iter(pieces))))
}
