//! Cuts of the world, as JSON Lines.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::download::Download;
use super::json_lines::Line;
use super::problem::Problem;
use super::request::Shared;
use super::{Dump, Query};
use crate::daemon::Fetched;

const CHUNK_BYTES: usize = 64 << 10;

/// One consistent cut, as JSON Lines: a Cut, then each Entity.
#[utoipa::path(
    get, path = "/v1/world",
    responses((status = OK, body = Line, content_type = "application/x-ndjson")),
)]
pub async fn world(State(api): Shared) -> Result<impl IntoResponse, Problem> {
    let download = Download::wait_for_turn(&api).await?;
    let mut dump = api.confirmed(api.ask(Query::World)).await?;
    let body = download.start(std::iter::from_fn(move || {
        next_chunk(&mut *dump).transpose()
    }))?;
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], body))
}

fn next_chunk(dump: &mut dyn Dump) -> Fetched<Option<Bytes>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
    while chunk.len() < CHUNK_BYTES && dump.next_line(&mut chunk)? {
        chunk.push(b'\n');
    }
    Ok((!chunk.is_empty()).then(|| chunk.into()))
}
