//! Mail from outside. A sender that repeats a request until it succeeds has it arrive once.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Query;
use super::problem::Problem;
use super::request::{Shared, Upload, bytes_of, checked_name, entity_id, parse};
use crate::model::Target;
use crate::world::PostError;

/// It has one of entity, key and player, and one of body and body_base64.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Letter {
    #[schema(nullable = false)]
    entity: Option<String>,
    #[schema(nullable = false)]
    key: Option<String>,
    #[schema(nullable = false)]
    player: Option<String>,
    /// A string's bytes, or any other value's JSON as it was sent.
    #[schema(value_type = Option<Value>, nullable = false)]
    body: Option<Box<RawValue>>,
    #[schema(nullable = false)]
    body_base64: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Sent {
    entity: String,
    /// It had come before, and was not sent again.
    repeated: bool,
}

/// Send a letter, exactly once.
#[utoipa::path(
    post, path = "/v1/mail", operation_id = "send",
    params(("Idempotency-Key" = String, Header, min_length = 1, max_length = 255)),
    request_body = Letter,
    responses((status = OK, body = Sent, description = "Done and saved.")),
)]
pub async fn post(
    State(api): Shared,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Json<Sent>, Problem> {
    let letter: Letter = parse(&upload?)?;
    let key = idempotency_key(&headers)?;
    let to = match (letter.entity, letter.key, letter.player) {
        (Some(id), None, None) => Target::Entity(entity_id(&id)?),
        (None, Some(key), None) => Target::key(&checked_name("key", key)?),
        (None, None, Some(name)) => Target::player(&checked_name("player", name)?),
        _ => return Err(Problem::bad_request("give one of entity, key and player")),
    };
    let body = match (letter.body, letter.body_base64) {
        (Some(body), None) => bytes_of(&body)?,
        (None, Some(text)) => (BASE64_STANDARD.decode(text))
            .map_err(|cause| Problem::bad_request(format!("bad body_base64: {cause}")))?,
        _ => return Err(Problem::bad_request("give one of body and body_base64")),
    };
    let body = body.into();
    let advice = match to {
        Target::Player(_) => "`quadmesh players` lists the players and their avatars",
        _ => "`quadmesh entities` lists the entities, each with its ID and key",
    };
    let post = api.ask(|reply| Query::Post {
        key,
        to,
        body,
        reply,
    });
    // A repeat and a refusal wait too, as what they rest on may not be saved yet.
    let posted = api.change(post).await??.map_err(|error| match error {
        PostError::Missing => Problem::not_found(format!("{error}; {advice}")),
        _ => error.into(),
    })?;
    Ok(Json(Sent {
        entity: posted.entity.to_string(),
        repeated: !posted.is_new,
    }))
}

fn idempotency_key(headers: &HeaderMap) -> Result<String, Problem> {
    let mut given = headers.get_all("idempotency-key").iter();
    let only = given.next().filter(|_| given.next().is_none());
    let text = only.and_then(|key| str::from_utf8(key.as_bytes()).ok());
    let lack = "send one Idempotency-Key header, such as an order's ID, and the same on a retry";
    text.map(str::to_owned)
        .ok_or_else(|| Problem::bad_request(lack))
}

impl From<PostError> for Problem {
    fn from(error: PostError) -> Self {
        let status = match error {
            PostError::Key => StatusCode::BAD_REQUEST,
            PostError::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            PostError::Conflict => StatusCode::CONFLICT,
            PostError::Missing => StatusCode::NOT_FOUND,
            PostError::MailboxFull | PostError::KeysFull => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}
