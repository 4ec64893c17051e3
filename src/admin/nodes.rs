//! The nodes, and their drains.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::Query;
use super::problem::Problem;
use super::request::{Name, Shared, Upload, no_body};
use crate::daemon::Cancellation;
use crate::daemon::report::NodeReport;

#[derive(Serialize, ToSchema)]
pub struct NodeList {
    nodes: Vec<NodeReport>,
}

/// The attached nodes.
#[utoipa::path(get, path = "/v1/nodes", operation_id = "nodes", responses((status = OK, body = NodeList)))]
pub async fn list(State(api): Shared) -> Result<Json<NodeList>, Problem> {
    let nodes = api.report().await?.nodes.clone();
    Ok(Json(NodeList { nodes }))
}

pub fn missing(node: &str) -> Problem {
    Problem::not_found(format!(
        "no node named {node:?} is attached; `quadmesh status` lists the nodes"
    ))
}

#[derive(Serialize, ToSchema)]
pub struct Draining {
    draining: String,
}

/// Start moving everything off a node.
#[utoipa::path(
    post, path = "/v1/nodes/{name}/drain", params(("name" = String, Path)),
    responses((status = OK, body = Draining)),
)]
pub async fn drain(
    State(api): Shared,
    name: Name,
    body: Upload,
) -> Result<Json<Draining>, Problem> {
    let Path(node) = name?;
    no_body(body)?;
    let asked = api.ask(|reply| Query::Drain(node.clone(), reply));
    if !api.confirmed_if_possible(asked).await? {
        return Err(missing(&node));
    }
    tracing::info!(node, "an operator asked for a drain");
    Ok(Json(Draining { draining: node }))
}

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    active: String,
    was_draining: bool,
}

/// Cancel an operator's drain, so that the node takes load again.
#[utoipa::path(
    delete, path = "/v1/nodes/{name}/drain", params(("name" = String, Path)),
    responses((status = OK, body = Cancelled)),
)]
pub async fn cancel_drain(
    State(api): Shared,
    name: Name,
    body: Upload,
) -> Result<Json<Cancelled>, Problem> {
    let Path(node) = name?;
    no_body(body)?;
    let asked = api.ask(|reply| Query::CancelDrain(node.clone(), reply));
    match api.confirmed_if_possible(asked).await? {
        Cancellation::NoSuchNode => Err(missing(&node)),
        Cancellation::NodesOwn => Err(Problem(
            StatusCode::CONFLICT,
            format!("the node {node:?} is stopping of its own accord, so its drain goes on"),
        )),
        outcome => Ok(Json(Cancelled {
            active: node,
            was_draining: outcome == Cancellation::Done,
        })),
    }
}
