//! The mail and the timers that wait for one entity.

use axum::Json;
use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::problem::Problem;
use super::request::{Name, Parameters, Shared, entity_id, page_size};
use crate::model::Mail;
use crate::world::EditError;

pub const PATH: &str = "/v1/entities/{id}/mailbox";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Front {
    /// How many of the oldest to show.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Mailbox {
    /// What is in quarantine, and then the rest in the order of reading.
    pub mail: Vec<WaitingMail>,
    /// How much there is in all.
    pub waiting: usize,
    pub timers: Vec<WaitingTimer>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WaitingMail {
    pub kind: String,
    /// The entity that sent it.
    pub sender: Option<String>,
    pub body_base64: Option<String>,
    /// The last tick at which it may be read.
    pub deadline: Option<u64>,
    /// Whether the entity's node has it, and has yet to commit that the game has read it.
    pub delivered: bool,
    /// Its ID in quarantine.
    pub quarantine_item: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WaitingTimer {
    pub name: String,
    pub tick: u64,
}

/// An entity's unread mail, and its timers. Entity 1 is the world's own mailbox.
#[utoipa::path(
    get, path = "/v1/entities/{id}/mailbox", operation_id = "mailbox",
    params(("id" = String, Path), Front), responses((status = OK, body = Mailbox)),
)]
pub async fn show(
    State(api): Shared,
    id: Name,
    front: Parameters<Front>,
) -> Result<Json<Mailbox>, Problem> {
    let (id, limit) = (entity_id(&id?)?, page_size(front?.limit)?);
    let found = api.confirmed(api.ask(|reply| Query::Mailbox(id, limit, reply)));
    let found = found.await??.ok_or(EditError::Missing(id))?;
    let describe = |mail: &Mail, delivered, quarantine_item| WaitingMail {
        kind: mail.kind().into(),
        sender: mail.sender().map(|sender| sender.to_string()),
        body_base64: mail.body().map(|body| BASE64_STANDARD.encode(body)),
        deadline: mail.deadline().map(|tick| tick.0),
        delivered,
        quarantine_item,
    };
    let set_aside = (found.quarantined.iter()).map(|(id, mail)| describe(mail, false, Some(*id)));
    let unread = found.mail.iter().enumerate();
    let unread = unread.map(|(at, mail)| describe(mail, at < found.given, None));
    let timers = found.timers.iter().map(|timer| WaitingTimer {
        name: timer.name.to_string(),
        tick: timer.at.0,
    });
    Ok(Json(Mailbox {
        mail: set_aside.chain(unread).take(limit).collect(),
        waiting: found.quarantined.len() + found.waiting,
        timers: timers.collect(),
    }))
}
