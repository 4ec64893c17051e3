//! What the bytes to clients and the time of a tick are spent on.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::Problem;
use super::request::Shared;
use crate::daemon::Phase;
use crate::daemon::report::TrafficReport;

/// Running totals. The difference of two readings gives rates.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Costs {
    /// The largest first.
    pub traffic: Vec<TrafficReport>,
    pub phases: Vec<PhaseTime>,
    /// How many ticks the phases' times are for.
    pub ticks: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PhaseTime {
    pub phase: String,
    pub seconds: f64,
}

/// Bytes to clients by class and field, and the tick thread's time by phase.
#[utoipa::path(get, path = "/v1/costs", operation_id = "costs", responses((status = OK, body = Costs)))]
pub async fn show(State(api): Shared) -> Result<Json<Costs>, Problem> {
    let report = api.report().await?;
    if report.status.role != "active" {
        return Err(Problem::no_world());
    }
    let (mut traffic, (ticks, times)) = (report.traffic.clone(), api.context.metrics.tick_totals());
    traffic.sort_by_key(|part| std::cmp::Reverse(part.bytes));
    let phases = Phase::NAMES
        .iter()
        .zip(times)
        .map(|(name, took)| PhaseTime {
            phase: (*name).into(),
            seconds: took.as_secs_f64(),
        });
    Ok(Json(Costs {
        traffic,
        phases: phases.collect(),
        ticks,
    }))
}
