//! What befell the nodes, and what operators did.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::problem::Problem;
use super::request::{Parameters, Shared, entity_id, page_size};
use crate::daemon::EventSearch;
use crate::world::EventKind;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    kind: Option<EventKind>,
    node: Option<String>,
    entity: Option<String>,
    player: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct EventList {
    /// Newest first.
    events: Vec<Event>,
    /// Pass it as `after` for the next page, if there is one.
    next: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Event {
    id: u64,
    kind: EventKind,
    term: u64,
    tick: u64,
    unix_seconds: u64,
    node: Option<String>,
    entity: Option<String>,
    player: Option<String>,
    /// For people to read, such as a reason. It may be empty.
    detail: String,
}

/// A page of the stored events that fit all the filters.
#[utoipa::path(
    get, path = "/v1/events", operation_id = "events", params(Search),
    responses((status = OK, body = EventList)),
)]
pub async fn list(
    State(api): Shared,
    asked: Parameters<Search>,
) -> Result<Json<EventList>, Problem> {
    let asked = asked?.0;
    let size = page_size(asked.limit)?;
    let search = EventSearch {
        kind: asked.kind,
        node: asked.node,
        entity: asked.entity.as_deref().map(entity_id).transpose()?,
        player: asked.player.map(Into::into),
        before: asked.after,
        // One more tells whether there is another page.
        limit: size + 1,
    };
    let found = api.confirmed_if_possible(api.ask(|reply| Query::Events(search, reply)));
    let found = found.await?;
    let events = found.iter().take(size).map(|event| Event {
        id: event.id,
        kind: event.kind,
        term: event.term,
        tick: event.tick.0,
        unix_seconds: event.unix_seconds,
        node: event.about.node.clone(),
        entity: event.about.entity.map(|entity| entity.to_string()),
        player: event.about.player.as_deref().map(str::to_owned),
        detail: event.about.detail.clone(),
    });
    Ok(Json(EventList {
        events: events.collect(),
        next: (found.len() > size).then(|| found[size - 1].id),
    }))
}
