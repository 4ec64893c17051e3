//! The live map: its files, which are part of the binary, and the pictures that it polls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::{Html, IntoResponse};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::files::{Files, files, serve};
use super::problem::Problem;
use super::request::{Name, Parameters, Shared, parse_area};
use super::{Query, spaces};
use crate::daemon::report::{MapReport, Status};
use crate::model::SpaceId;

const FILES: Files = files![
    "page/": "actions.js",
    "api.js",
    "camera.js",
    "charts.js",
    "controls.js",
    "costs.js",
    "dialog.js",
    "difference.js",
    "dom.js",
    "events.js",
    "history.js",
    "icon.svg",
    "inspector.js",
    "json.js",
    "losses.js",
    "mailbox.js",
    "main.js",
    "map.css",
    "merge.js",
    "moves.js",
    "nodes.js",
    "notices.js",
    "paint.js",
    "palette.js",
    "panels.css",
    "playback.js",
    "polling.js",
    "quarantine.js",
    "scene.js",
    "search.js",
    "spaces.js",
    "stage.js",
    "summary.js",
    "tabs.js",
    "unlock.js",
    "warnings.js"
];

/// The live map.
#[utoipa::path(
    get, path = "/", security(),
    responses((status = OK, body = String, content_type = "text/html")),
)]
pub async fn page() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

pub async fn file(name: Name) -> Result<impl IntoResponse, Problem> {
    let Path(name) = name?;
    serve(FILES, &name).ok_or_else(|| Problem::not_found("the map has no such file"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Viewport {
    #[serde(default)]
    #[param(default = 0)]
    space: u32,
    /// Show the crowd of this box alone: min x, min y, max x, max y.
    #[param(example = "0,0,512,512")]
    area: Option<String>,
}

/// All that the map shows. It draws its charts from the differences between totals.
#[derive(Serialize, ToSchema)]
pub struct Picture {
    #[serde(flatten)]
    map: MapReport,
    status: Status,
    totals: Totals,
}

#[derive(Serialize, ToSchema)]
struct Totals {
    /// By reason.
    handoffs: BTreeMap<&'static str, u64>,
    splits: u64,
    merges: u64,
    ticks: u64,
    missed_ticks: u64,
    tick_seconds: f64,
}

/// One picture for the live map. It serves that page alone, and may change in any release.
#[utoipa::path(
    get, path = "/v1/map", operation_id = "map",
    params(Viewport), extensions(("x-internal" = json!(true))),
    responses((status = OK, body = Picture)),
)]
pub async fn picture(
    State(api): Shared,
    viewport: Parameters<Viewport>,
) -> Result<Json<Picture>, Problem> {
    let viewport = viewport?;
    let space = SpaceId(viewport.space);
    let area = viewport.area.as_deref().map(|it| parse_area("area", it));
    let area = area.transpose()?;
    let map = api
        .confirmed_if_possible(api.ask(|reply| Query::Map { space, area, reply }))
        .await?;
    let map = map.ok_or_else(|| spaces::missing(space))?;
    let report = Arc::unwrap_or_clone(api.report().await?);
    let (ticks, times) = api.context.metrics.tick_totals();
    Ok(Json(Picture {
        map,
        status: report.status,
        totals: Totals {
            handoffs: report.counters.handoffs,
            splits: report.counters.splits,
            merges: report.counters.merges,
            ticks,
            missed_ticks: report.counters.missed_ticks,
            tick_seconds: times.iter().map(Duration::as_secs_f64).sum(),
        },
    }))
}
