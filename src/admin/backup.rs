//! A backup of the running world.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::Query;
use super::download::Download;
use super::problem::Problem;
use super::request::{Shared, Upload, no_body};
use crate::store::backup::encode_with;

/// The world as of now, as a file for `quadmesh restore`.
#[utoipa::path(
    post, path = "/v1/backup", responses((status = OK, content(("application/octet-stream")))),
)]
pub async fn backup(State(api): Shared, upload: Upload) -> Result<impl IntoResponse, Problem> {
    no_body(upload)?;
    let download = Download::wait_for_turn(&api).await?;
    let (pages, archive) = api.confirmed_if_possible(api.ask(Query::Backup)).await?;
    // Its first step already reads the store, which only the download's thread may wait for.
    let body = download.start(std::iter::once_with(|| encode_with(pages, archive)).flatten())?;
    tracing::info!("an operator took a backup");
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body))
}
