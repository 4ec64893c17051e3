//! Moving the world to the standby.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::Query;
use super::download::Download;
use super::problem::Problem;
use super::request::{Shared, Upload, no_body};
use crate::store::{Lessor, Location, StoreError};

/// It bounds how long the database may take over the question.
const LEASE: Duration = Duration::from_secs(10);
/// How long a standby has to catch up, as after it has just handed over itself.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

#[derive(Serialize, ToSchema)]
pub struct HandedOver {
    handed_over: bool,
}

fn wait_for_standby(mut lessor: Lessor) -> Result<bool, StoreError> {
    let began = Instant::now();
    while !lessor.has_standby()? {
        if began.elapsed() > PATIENCE {
            return Ok(false);
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}

/// Make the standby the active daemon, and this one its standby.
#[utoipa::path(
    post, path = "/v1/handover",
    responses((status = OK, body = HandedOver, description = "The standby has the lease.")),
)]
pub async fn hand_over(State(api): Shared, upload: Upload) -> Result<Json<HandedOver>, Problem> {
    no_body(upload)?;
    let refuse = |why: &str| Problem(StatusCode::CONFLICT, why.into());
    let Location::Database(database) = api.context.store.clone() else {
        return Err(refuse(
            "only a world in PostgreSQL (store.url) can have a standby",
        ));
    };
    api.mark().await?;
    let ask = move || wait_for_standby(Lessor::new(&database, LEASE, None));
    let has_standby = Download::wait_for_turn(&api).await?.compute(ask).await?;
    if !has_standby.map_err(|error| Problem::unavailable(error.to_string()))? {
        return Err(refuse(
            "no standby has caught up with this world; start one, or see its log",
        ));
    }
    tracing::info!("an operator asked for a handover");
    api.ask(Query::Handover)
        .await?
        .map_err(Problem::unavailable)?;
    Ok(Json(HandedOver { handed_over: true }))
}
