//! The webhook of an Agones FleetAutoscaler. Agones sends no credential, so it changes nothing
//! and tells one number.

use axum::Json;
use axum::extract::State;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use super::request::{Parameters, Shared, Upload, parse};
use crate::daemon::report::{NodeReport, NodeStatus, Report};

pub const PATH: &str = "/v1/agones/scale";

/// A webhook policy has no bounds of its own, so they come in its URL.
#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    #[param(minimum = 1, maximum = 65535)]
    min: Option<u16>,
    #[param(minimum = 1, maximum = 65535)]
    max: Option<u16>,
}

#[derive(Deserialize, ToSchema)]
struct Review {
    request: Request,
    #[serde(rename = "response")]
    #[schema(value_type = Option<Scale>)]
    _response: Option<IgnoredAny>,
}

#[derive(Deserialize, ToSchema)]
struct Request {
    uid: String,
    #[serde(default)]
    status: FleetStatus,
}

#[derive(Default, Deserialize, ToSchema)]
struct FleetStatus {
    #[serde(default)]
    replicas: u32,
}

#[derive(Serialize, ToSchema)]
struct Scale {
    uid: String,
    scale: bool,
    replicas: usize,
}

/// The webhook of an Agones FleetAutoscaler. It changes nothing.
#[utoipa::path(
    post, path = "/v1/agones/scale", security(), params(Bounds), request_body = Review,
    responses((status = OK, body = Review, description = "The same review, with its response.")),
)]
pub async fn scale(
    State(api): Shared,
    bounds: Parameters<Bounds>,
    body: Upload,
) -> Result<Json<Value>, Problem> {
    let (Bounds { min, max }, body) = (bounds?.0, body?);
    let (min, max) = (min.unwrap_or(1), max.unwrap_or(u16::MAX));
    if min == 0 || min > max {
        return Err(Problem::bad_request("min must be from 1 to max"));
    }
    let Review { request, .. } = parse(&body)?;
    let current = request.status.replicas as usize;
    let report = api.report().await?;
    let replicas = replicas(&report, current, [min.into(), max.into()]);
    let mut review: Value = parse(&body)?;
    let (uid, scale) = (request.uid, replicas != current);
    review["response"] = json!(Scale {
        uid,
        scale,
        replicas
    });
    Ok(Json(review))
}

fn replicas(report: &Report, current: usize, [min, max]: [usize; 2]) -> usize {
    if report.status.role != "active" {
        return current;
    }
    let wanted = report.status.wanted_nodes.clamp(min, max);
    let count = |test: fn(&NodeReport) -> bool| {
        let with_cells = report.nodes.iter().filter(|node| node.capacity > 0.0);
        with_cells.filter(|node| test(node)).count()
    };
    let staying = count(|node| node.state == NodeStatus::Active && !node.retiring);
    let retiring = count(|node| node.state != NodeStatus::Drained && node.retiring);
    match staying + retiring {
        // The daemon has just started, and the fleet is about to come back.
        0 => wanted.max(current),
        // Agones counts retiring servers against the fleet, so their successors need room.
        _ if staying < wanted => wanted + retiring,
        _ => wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANY: [usize; 2] = [1, 100];

    fn fleet(wanted: usize, staying: usize, retiring: usize) -> Report {
        let mut report = Report::default();
        (report.status.role, report.status.wanted_nodes) = ("active".into(), wanted);
        report.nodes = Vec::from_iter((0..staying + retiring).map(|number| NodeReport {
            state: NodeStatus::Active,
            capacity: 1.0,
            retiring: number >= staying,
            ..NodeReport::default()
        }));
        report
    }

    #[test]
    fn the_fleet_follows_the_wanted_number_within_its_bounds() {
        assert_eq!(replicas(&fleet(5, 3, 0), 3, ANY), 5);
        assert_eq!(replicas(&fleet(2, 3, 0), 3, ANY), 2);
        assert_eq!(replicas(&fleet(9, 3, 0), 3, [2, 4]), 4);
        assert_eq!(replicas(&fleet(1, 3, 0), 3, [2, 4]), 2);
    }

    #[test]
    fn a_retiring_node_gets_a_successor_only_if_it_is_needed() {
        assert_eq!(replicas(&fleet(3, 3, 1), 4, ANY), 3);
        assert_eq!(replicas(&fleet(3, 0, 3), 3, ANY), 6);
        assert_eq!(replicas(&fleet(9, 0, 4), 4, [1, 4]), 8);
    }

    #[test]
    fn a_standby_or_a_daemon_without_nodes_shrinks_nothing() {
        assert_eq!(replicas(&fleet(1, 0, 0), 7, ANY), 7);
        assert_eq!(replicas(&fleet(1, 0, 0), 0, [2, 4]), 2);
        let mut standby = fleet(0, 0, 0);
        standby.status.role = "standby".into();
        assert_eq!(replicas(&standby, 7, [9, 9]), 7);
    }
}
