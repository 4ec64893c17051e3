//! A backup of the running world.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::Query;
use super::download::Download;
use super::problem::Problem;
use super::request::{Shared, Upload, no_body};
use crate::store::backup::encode;

/// The world as of now, as a file for `quadmesh restore`.
#[utoipa::path(
    post, path = "/v1/backup", responses((status = OK, content(("application/octet-stream")))),
)]
pub async fn backup(State(api): Shared, upload: Upload) -> Result<impl IntoResponse, Problem> {
    no_body(upload)?;
    let download = Download::wait_for_turn(&api).await?;
    let pages = api.confirmed_if_possible(api.ask(Query::Backup)).await?;
    let body = download.start(encode(pages))?;
    tracing::info!("an operator took a backup");
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body))
}
