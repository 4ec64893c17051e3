//! Cuts of the world, turned into text only as fast as their readers take it.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::desk::Desk;
use super::problem::Problem;
use super::request::entity_id;
use super::{Dump, Query};

/// Other requests get a turn after this much.
const CHUNK_BYTES: usize = 64 << 10;

pub async fn world(State(desk): State<Arc<Desk>>) -> Result<impl IntoResponse, Problem> {
    let place = desk.dumps.clone().acquire_owned().await;
    let reading = Reading {
        _place: place.map_err(|_| Problem::unavailable("the daemon is stopping"))?,
        dump: desk.ask(Query::World).await?,
        deadline: Instant::now() + desk.limits.dump,
    };
    let chunks = futures_util::stream::try_unfold(Some(reading), Reading::next_chunk);
    let kind = [(CONTENT_TYPE, "application/x-ndjson")];
    Ok((kind, Body::from_stream(chunks)))
}

pub async fn entity(
    State(desk): State<Arc<Desk>>,
    id: Result<Path<String>, PathRejection>,
) -> Result<impl IntoResponse, Problem> {
    let id = entity_id(&id?)?;
    let dump = desk.ask(|reply| Query::Entity(id, reply)).await?;
    let mut line = Vec::new();
    if dump.is_some_and(|mut dump| dump.next_line(&mut line)) {
        Ok(([(CONTENT_TYPE, "application/json")], line))
    } else {
        Err(Problem::not_found(format!("there is no entity {id}")))
    }
}

struct Reading {
    dump: Box<dyn Dump>,
    deadline: Instant,
    _place: OwnedSemaphorePermit,
}

impl Reading {
    /// An error breaks the connection, so a reader cannot take a part for the whole.
    async fn next_chunk(reading: Option<Self>) -> io::Result<Option<(Vec<u8>, Option<Self>)>> {
        let Some(mut reading) = reading else {
            return Ok(None);
        };
        tokio::task::yield_now().await;
        if Instant::now() > reading.deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
        while chunk.len() < CHUNK_BYTES {
            if !reading.dump.next_line(&mut chunk) {
                return Ok(Some((chunk, None)));
            }
            if chunk.last() != Some(&b'\n') {
                chunk.push(b'\n');
            }
        }
        Ok(Some((chunk, Some(reading))))
    }
}
