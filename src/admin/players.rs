//! Looking players up, and removing them.

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::problem::Problem;
use super::request::{Name, Parameters, Shared, Upload, checked_name, no_body, page_size, parse};
use crate::daemon::PlayerReport;
use crate::model::limits::MAX_REASON_BYTES;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// How their names begin.
    #[serde(default)]
    prefix: String,
    /// The last name of the page before.
    #[serde(default)]
    after: String,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct PlayerList {
    players: Vec<PlayerReport>,
    /// Pass it as `after` for the next page, if there is one.
    next: Option<String>,
}

/// A page of the players, by name.
#[utoipa::path(
    get, path = "/v1/players", operation_id = "players", params(Search),
    responses((status = OK, body = PlayerList)),
)]
pub async fn list(
    State(api): Shared,
    search: Parameters<Search>,
) -> Result<Json<PlayerList>, Problem> {
    let Search {
        prefix,
        after,
        limit,
    } = search?.0;
    let size = page_size(limit)?;
    // One more tells whether there is another page.
    let query = |reply| Query::Players {
        found: Vec::new(),
        prefix,
        after,
        limit: size + 1,
        reply,
    };
    let mut players = api.confirmed(api.ask(query)).await??;
    let next = (players.len() > size).then(|| players[size - 1].name.clone());
    players.truncate(size);
    Ok(Json(PlayerList { players, next }))
}

pub fn no_such_player(name: &str) -> String {
    format!("there is no player named {name:?}; `quadmesh players` lists the names")
}

/// One player.
#[utoipa::path(
    get, path = "/v1/players/{name}", operation_id = "player", params(("name" = String, Path)),
    responses((status = OK, body = PlayerReport)),
)]
pub async fn show(State(api): Shared, name: Name) -> Result<Json<PlayerReport>, Problem> {
    let Path(name) = name?;
    let found = api
        .confirmed(api.ask(|reply| Query::Player(name.clone(), reply)))
        .await??;
    let missing = || Problem::not_found(no_such_player(&name));
    found.map(Json).ok_or_else(missing)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Kick {
    /// The client is told. At most 256 bytes.
    #[schema(nullable = false)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Kicked {
    kicked: String,
    had_session: bool,
    /// Whether the world has a player of that name.
    existed: bool,
}

/// End a player's session, and void their tickets and tokens.
// Someone who has never joined may hold a token, so those of an unknown name are voided too.
#[utoipa::path(
    post, path = "/v1/players/{name}/kick",
    params(("name" = String, Path)), request_body = Kick,
    responses((status = OK, body = Kicked)),
)]
pub async fn kick(State(api): Shared, name: Name, body: Upload) -> Result<Json<Kicked>, Problem> {
    let name = checked_name("a player's name", name?.0)?;
    let Kick { reason } = parse(&body?)?;
    let reason = reason.unwrap_or_else(|| "kicked by an operator".into());
    if reason.len() > MAX_REASON_BYTES {
        let message = format!("reason must be at most {MAX_REASON_BYTES} bytes long");
        return Err(Problem::bad_request(message));
    }
    tracing::info!(player = name, reason, "an operator kicks a player");
    let known = api.ask(|reply| Query::Player(name.clone(), reply)).await?;
    let player = name.clone();
    let had_session = api
        .change(api.ask(|reply| Query::Kick {
            player,
            reason,
            reply,
        }))
        .await?
        .map_err(|full| Problem::unavailable(full.to_string()))?;
    let existed = had_session || !matches!(known, Ok(None));
    Ok(Json(Kicked {
        kicked: name,
        had_session,
        existed,
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Erased {
    erased: String,
    existed: bool,
}

/// Remove a player, with their avatar and all that it carries.
// A second try succeeds too, since the first may have been saved and not answered.
#[utoipa::path(
    delete, path = "/v1/players/{name}", params(("name" = String, Path)),
    responses((status = OK, body = Erased, description = "Done and saved.")),
)]
pub async fn erase(State(api): Shared, name: Name, body: Upload) -> Result<Json<Erased>, Problem> {
    no_body(body)?;
    let name = checked_name("a player's name", name?.0)?;
    tracing::info!(player = name, "an operator erases a player");
    let existed = api
        .change(api.ask(|reply| Query::Erase(name.clone(), reply)))
        .await??
        .map_err(|full| Problem::unavailable(full.to_string()))?;
    Ok(Json(Erased {
        erased: name,
        existed,
    }))
}
