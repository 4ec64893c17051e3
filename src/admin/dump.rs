//! Cuts of the world, as JSON Lines.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::download::Download;
use super::json_lines::{Entity, Line};
use super::problem::Problem;
use super::request::{Name, Shared, entity_id};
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

/// One entity.
#[utoipa::path(
    get, path = "/v1/entities/{id}", params(("id" = String, Path)),
    responses((status = OK, body = Entity)),
)]
pub async fn entity(State(api): Shared, id: Name) -> Result<impl IntoResponse, Problem> {
    let id = entity_id(&id?)?;
    let mut dump = api
        .confirmed(api.ask(|reply| Query::Entity(id, reply)))
        .await??;
    let mut line = Vec::new();
    if dump.next_line(&mut line)? {
        Ok(([(CONTENT_TYPE, "application/json")], line))
    } else {
        Err(Problem::not_found(format!("there is no entity {id}")))
    }
}

fn next_chunk(dump: &mut dyn Dump) -> Fetched<Option<Bytes>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
    while chunk.len() < CHUNK_BYTES && dump.next_line(&mut chunk)? {
        chunk.push(b'\n');
    }
    Ok((!chunk.is_empty()).then(|| chunk.into()))
}
