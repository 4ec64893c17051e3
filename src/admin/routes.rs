//! The routes. Each handler's `utoipa::path` gives its path, and its part of `/v1/openapi.json`.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouterExt};
use utoipa_axum::routes;

use super::problem::Problem;
use super::request::{Shared, check_query};
use super::state::ApiState;
use super::{
    Limits, access, agones, backup, costs, demo, dump, edits, entities, events, handover, history,
    letters, mailbox, map, nodes, play, playback, players, quarantine, spaces, tokens,
};
use crate::daemon::report::Status;
use crate::gateway::Versions;
use crate::metrics::MEDIA_TYPE;

/// The routes that take query parameters. Any other refuses them.
const TAKE_PARAMETERS: [&str; 10] = [
    entities::PATH,
    mailbox::PATH,
    "/v1/events",
    "/v1/playback",
    history::PATH,
    "/v1/spaces",
    "/v1/cells",
    "/v1/map",
    "/v1/players",
    agones::PATH,
];

fn described_routes(limits: &Limits) -> OpenApiRouter<Arc<ApiState>> {
    OpenApiRouter::default()
        .routes(routes!(map::page))
        .routes(routes!(play::page))
        .routes(routes!(live))
        .routes(routes!(ready))
        .routes(routes!(version))
        .routes(routes!(metrics))
        .routes(routes!(openapi))
        .routes(routes!(status))
        .routes(routes!(nodes::list))
        .routes(routes!(spaces::list))
        .routes(routes!(spaces::cells))
        .routes(routes!(map::picture))
        .routes(routes!(dump::world))
        .routes(routes!(playback::frames))
        .routes(routes!(events::list))
        .routes(routes!(costs::show))
        .routes(routes!(entities::classes))
        .routes(routes!(entities::list))
        .routes(
            routes!(entities::show, edits::revise, edits::delete)
                .layer(DefaultBodyLimit::max(limits.edit_bytes)),
        )
        .routes(routes!(mailbox::show))
        .routes(routes!(history::of_entity))
        .routes(routes!(players::list))
        .routes(routes!(players::show, players::erase))
        .routes(routes!(nodes::drain, nodes::cancel_drain))
        .routes(routes!(players::kick))
        .routes(routes!(quarantine::list))
        .routes(routes!(quarantine::show, quarantine::discard))
        .routes(routes!(quarantine::release))
        .routes(routes!(letters::post).layer(DefaultBodyLimit::max(limits.letter_bytes)))
        .routes(routes!(tokens::mint))
        .routes(routes!(backup::backup))
        .routes(routes!(handover::hand_over))
        .routes(routes!(agones::scale))
}

/// The OpenAPI document.
pub fn description() -> Value {
    super::openapi::complete(described_routes(&Limits::default()).into_openapi())
}

pub fn router(api: Arc<ApiState>) -> Router {
    let demo = api.context.stunts.clone().map(demo::routes);
    Router::from(described_routes(&api.limits))
        .route("/map/{file}", get(map::file))
        .route("/play/{*file}", get(play::file))
        .merge(demo.unwrap_or_default())
        .route_layer(middleware::map_request(async |request: Request| {
            check_query(request.uri(), &TAKE_PARAMETERS).map(|()| request)
        }))
        .fallback(async || Problem::not_found("no such route; /v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .layer(DefaultBodyLimit::max(api.limits.body_bytes))
        .layer(middleware::from_fn_with_state(api.clone(), access::guard))
        .with_state(api)
}

#[derive(Serialize, ToSchema)]
struct Live {
    live: bool,
}

/// Whether the daemon is starting or its tick thread answers; 503 if not.
// A daemon that is still loading is alive. One that is ready must also answer.
#[utoipa::path(get, path = "/live", security(), responses((status = OK, body = Live)))]
async fn live(State(api): Shared) -> Result<Json<Live>, Problem> {
    if api.context.ready.load(Ordering::Acquire) || api.context.queries.is_closed() {
        api.report().await?;
    }
    Ok(Json(Live { live: true }))
}

#[derive(Serialize, ToSchema)]
struct Ready {
    ready: bool,
}

/// Whether the daemon takes nodes; 503 if not.
#[utoipa::path(get, path = "/ready", security(), responses((status = OK, body = Ready)))]
async fn ready(State(api): Shared) -> Result<Json<Ready>, Problem> {
    if api.context.ready.load(Ordering::Acquire) {
        Ok(Json(Ready { ready: true }))
    } else {
        let message = "the daemon is loading, is the standby, is stopping, or cannot save";
        Err(Problem::unavailable(message))
    }
}

/// The game versions that may connect, and where to get the current one.
// For a game's launcher, which has no credential.
#[utoipa::path(get, path = "/version", security(), responses((status = OK, body = Versions)))]
async fn version(State(api): Shared) -> Result<Json<Versions>, Problem> {
    Ok(Json(api.report().await?.versions.clone()))
}

/// Prometheus text.
#[utoipa::path(get, path = "/metrics", security(), responses((status = OK, body = String)))]
async fn metrics(State(api): Shared) -> Result<impl IntoResponse, Problem> {
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], api.scrape().await?))
}

/// This description.
#[utoipa::path(get, path = "/v1/openapi.json", security(), responses((status = OK, body = Object)))]
async fn openapi() -> impl IntoResponse {
    static TEXT: LazyLock<String> = LazyLock::new(|| format!("{:#}\n", description()));
    ([(CONTENT_TYPE, "application/json")], TEXT.as_str())
}

/// The world in a few numbers.
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Status)))]
async fn status(State(api): Shared) -> Result<Json<Status>, Problem> {
    let report = api.confirmed_if_possible(api.report()).await?;
    Ok(Json(report.status.clone()))
}
