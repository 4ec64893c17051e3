//! The recent past of an area, for the map to play.

use std::time::{Duration, Instant, UNIX_EPOCH};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::download::Download;
use super::history;
use super::problem::Problem;
use super::request::{Parameters, Shared, parse_area};
use crate::model::SpaceId;
use crate::store::playback::{self, Playback, Request};

const MAX_SECONDS: u64 = 600;
/// What has not been replayed by then is left out.
const PLAYBACK_TIME: Duration = Duration::from_secs(10);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Span {
    #[serde(default)]
    #[param(default = 0)]
    space: u32,
    /// Min x, min y, max x, max y.
    #[param(example = "0,0,512,512")]
    area: Option<String>,
    #[param(minimum = 1, maximum = 600, default = 60)]
    seconds: Option<u64>,
    /// When it ends, in milliseconds of Unix time. By default, now.
    until: Option<u64>,
}

/// Past frames for the live map. It serves that page alone, and may change in any release.
#[utoipa::path(
    get, path = "/v1/playback", operation_id = "playback",
    params(Span), extensions(("x-internal" = json!(true))),
    responses((status = OK, body = Playback)),
)]
pub async fn frames(State(api): Shared, span: Parameters<Span>) -> Result<Response, Problem> {
    let span = span?.0;
    let area = span.area.as_deref().map(|it| parse_area("area", it));
    let (area, seconds) = (area.transpose()?, span.seconds.unwrap_or(60));
    if !(1..=MAX_SECONDS).contains(&seconds) {
        let message = format!("seconds must be from 1 to {MAX_SECONDS}");
        return Err(Problem::bad_request(message));
    }
    api.catch_up().await?;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let (until, store) = (
        span.until.unwrap_or(now).min(now),
        api.context.store.clone(),
    );
    let play = move || {
        let request = Request {
            space: SpaceId(span.space),
            area,
            unix_millis: until.saturating_sub(1000 * seconds)..=until,
            deadline: Instant::now() + PLAYBACK_TIME,
        };
        // Megabytes of JSON are written here too, and not on the thread that answers the probes.
        let played = playback::play(&mut *store.reader(), &request);
        played.map(|it| it.map(|playback| axum::Json(playback).into_response()))
    };
    let played = api.confirmed(Download::wait_for_turn(&api).await?.compute(play));
    let played = (played.await?).map_err(|error| Problem::unavailable(error.to_string()))?;
    played.ok_or_else(history::none_kept)
}
