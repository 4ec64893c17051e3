//! Connect tokens, for a game's login service.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::problem::Problem;
use super::request::{Shared, Upload, bytes_of, parse};
use crate::model::limits::MAX_TOKEN_SECONDS;
use crate::sdk::expiry;

const DEFAULT_TTL_SECONDS: u64 = 60;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenBody {
    /// The player's permanent key.
    player: String,
    #[schema(nullable = false, minimum = 1, maximum = 31622400, default = 60)]
    ttl_seconds: Option<u64>,
    /// For the game, and hidden from the client: a string's bytes, or any other value's JSON as it
    /// was sent.
    #[schema(value_type = Option<Value>, nullable = false)]
    data: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
pub struct Minted {
    token: String,
}

/// Mint a connect token.
#[utoipa::path(
    post, path = "/v1/tokens", operation_id = "token",
    request_body = TokenBody, security(("admin" = []), ("login" = [])),
    responses((status = OK, body = Minted)),
)]
pub async fn mint(State(api): Shared, body: Upload) -> Result<Json<Minted>, Problem> {
    let body: TokenBody = parse(&body?)?;
    let ttl = body.ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS);
    if !(1..=MAX_TOKEN_SECONDS).contains(&ttl) {
        let message = format!("ttl_seconds must be from 1 to {MAX_TOKEN_SECONDS}");
        return Err(Problem::bad_request(message));
    }
    let data = body.data.as_deref().map_or(Ok(Vec::new()), bytes_of)?;
    let token = api.context.minter.mint(&body.player, &data, expiry(ttl));
    let token = token.map_err(|cause| Problem::bad_request(cause.to_string()))?;
    let token = token.to_string();
    Ok(Json(Minted { token }))
}
