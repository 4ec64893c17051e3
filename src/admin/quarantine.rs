//! Looking at what is in quarantine, and letting it out.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use super::Query;
use super::json_lines::Fields;
use super::problem::Problem;
use super::request::{Name, Shared, Upload, no_body};
use crate::daemon::report::{QuarantineItem, QuarantineList};

/// All that is in quarantine, oldest first.
#[utoipa::path(
    get, path = "/v1/quarantine", operation_id = "quarantine",
    responses((status = OK, body = QuarantineList)),
)]
pub async fn list(State(api): Shared) -> Result<Json<QuarantineList>, Problem> {
    let items = api.confirmed(api.ask(Query::Quarantine)).await?;
    Ok(Json(QuarantineList { items }))
}

#[derive(Serialize, ToSchema)]
struct InspectedItem<'a> {
    #[serde(flatten)]
    item: QuarantineItem,
    /// Those of `entity`. Null for the world's mailbox.
    #[schema(value_type = Option<Object>, required)]
    fields: Option<Fields<'a>>,
}

/// One item in quarantine, with its entity's fields.
#[utoipa::path(
    get, path = "/v1/quarantine/{id}", operation_id = "quarantine_item",
    params(("id" = u64, Path)), responses((status = OK, body = InspectedItem)),
)]
pub async fn show(State(api): Shared, id: Name) -> Result<Response, Problem> {
    let id = item_id(id)?;
    let found = api
        .confirmed(api.ask(|reply| Query::QuarantineItem(id, reply)))
        .await?;
    let (item, cut) = found.ok_or_else(|| Problem::not_found(not_in_quarantine(id)))?;
    let fields = cut.entities.first().map(|entity| Fields::of(&cut, entity));
    Ok(Json(InspectedItem { item, fields }).into_response())
}

#[derive(Serialize, ToSchema)]
pub struct Released {
    released: u64,
}

/// Let the game try an entity or a piece of mail again.
#[utoipa::path(
    post, path = "/v1/quarantine/{id}/release", params(("id" = u64, Path)),
    responses((status = OK, body = Released, description = "Done and saved.")),
)]
pub async fn release(state: Shared, id: Name, body: Upload) -> Result<Json<Released>, Problem> {
    let released = resolve(state, id, body, Query::Release).await?;
    Ok(Json(Released { released }))
}

#[derive(Serialize, ToSchema)]
pub struct Deleted {
    deleted: u64,
}

/// Destroy an entity in quarantine, or send a piece of mail back.
#[utoipa::path(
    delete, path = "/v1/quarantine/{id}", params(("id" = u64, Path)),
    responses((status = OK, body = Deleted, description = "Done and saved.")),
)]
pub async fn discard(state: Shared, id: Name, body: Upload) -> Result<Json<Deleted>, Problem> {
    let deleted = resolve(state, id, body, Query::Discard).await?;
    Ok(Json(Deleted { deleted }))
}

/// A 404 waits for a save too: it may answer a repeat, whose first try is not saved yet.
async fn resolve(
    State(api): Shared,
    id: Name,
    body: Upload,
    query: fn(u64, oneshot::Sender<bool>) -> Query,
) -> Result<u64, Problem> {
    let id = item_id(id)?;
    no_body(body)?;
    let existed = api.change(api.ask(|reply| query(id, reply))).await?;
    let missing = || Problem::not_found(not_in_quarantine(id));
    existed.then_some(id).ok_or_else(missing)
}

fn item_id(id: Name) -> Result<u64, Problem> {
    let rule = "the ID of an item in quarantine is a whole number";
    id?.parse().map_err(|_| Problem::bad_request(rule))
}

pub fn not_in_quarantine(id: impl std::fmt::Display) -> String {
    format!("no item in quarantine has the ID {id}; `quadmesh quarantine` lists them")
}
