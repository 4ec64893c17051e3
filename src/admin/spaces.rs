//! The spaces, of which there may be thousands, and their cells.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::problem::Problem;
use super::request::{Parameters, Shared, page_size};
use crate::daemon::report::{CellReport, SpaceList};
use crate::model::SpaceId;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// An ID, or a part of a label in either case.
    #[serde(default)]
    find: String,
    /// The last ID of the page before.
    after: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

/// A page of the spaces, by ID.
#[utoipa::path(
    get, path = "/v1/spaces", operation_id = "spaces", params(Search),
    responses((status = OK, body = SpaceList)),
)]
pub async fn list(
    State(api): Shared,
    search: Parameters<Search>,
) -> Result<Json<SpaceList>, Problem> {
    let Search { find, after, limit } = search?.0;
    let (after, limit) = (after.map(SpaceId), page_size(limit)?);
    Ok(Json(
        api.confirmed_if_possible(api.ask(|reply| Query::Spaces {
            find,
            after,
            limit,
            reply,
        }))
        .await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Within {
    /// This one alone.
    space: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct CellList {
    cells: Vec<CellReport>,
}

/// The leaves of every space's quadtree.
#[utoipa::path(get, path = "/v1/cells", params(Within), responses((status = OK, body = CellList)))]
pub async fn cells(
    State(api): Shared,
    within: Parameters<Within>,
) -> Result<Json<CellList>, Problem> {
    let space = within?.space.map(SpaceId);
    let cells = api.ask(|reply| Query::Cells(space, reply)).await?;
    match space {
        Some(space) if cells.is_empty() => Err(missing(space)),
        _ => Ok(Json(CellList { cells })),
    }
}

pub fn missing(space: SpaceId) -> Problem {
    Problem::not_found(format!("there is no space {}", space.0))
}
