//! Editing, moving and deleting one entity.
//!
//! A refusal waits for a save too: it may answer a repeat, whose first try is not saved yet.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as JsonValue};
use utoipa::ToSchema;

use super::json_lines::Entity;
use super::problem::Problem;
use super::request::{Name, Shared, Upload, entity_id, no_body, parse};
use super::state::ApiState;
use super::values::{self, Typed};
use super::{AskedEdit, Query, entities};
use crate::daemon::Listing;
use crate::model::{ClassSpec, EntityId, SpaceId, Value};
use crate::world::{EditError, EntityEdit, FieldEdit, Revision, WorldDump};

/// It has one or more of fields, position and space.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Patch {
    /// The whole new value of each, in the form in which it is read.
    #[serde(default)]
    #[schema(value_type = Object)]
    fields: Map<String, JsonValue>,
    /// x and y, and z unless that is to stay.
    #[schema(nullable = false, min_items = 2, max_items = 3)]
    position: Option<Vec<f64>>,
    #[schema(nullable = false)]
    space: Option<u32>,
    /// Change nothing, and answer 409, unless these fields still have these values.
    #[serde(default)]
    #[schema(value_type = Object)]
    expect: Map<String, JsonValue>,
}

/// Set an entity's fields, or move it with all that it carries.
#[utoipa::path(
    patch, path = "/v1/entities/{id}", operation_id = "edit_entity",
    params(("id" = String, Path)), request_body = Patch,
    responses((status = OK, body = Entity, description = "Done and saved.")),
)]
pub async fn revise(State(api): Shared, id: Name, body: Upload) -> Result<Response, Problem> {
    let (id, patch): (_, Patch) = (entity_id(&id?)?, parse(&body?)?);
    let revise = async {
        let found = api.ask(|reply| Query::Entity(id, reply)).await??;
        let found = found.ok_or(EditError::Missing(id));
        match found.and_then(|found| patch.to_revision(&found.dump)) {
            Ok(revision) => make(&api, id, EntityEdit::Revise(revision)).await,
            Err(refusal) => Ok(Err(refusal)),
        }
    };
    let edited = api.change(revise).await??;
    tracing::info!(entity = %id, "an operator has edited an entity");
    Ok(entities::only(&edited))
}

#[derive(Serialize, ToSchema)]
pub struct DeletedEntity {
    deleted: String,
}

/// Destroy an entity. What it carries stays, and its unread messages go back to their senders.
#[utoipa::path(
    delete, path = "/v1/entities/{id}", operation_id = "delete_entity",
    params(("id" = String, Path)),
    responses((status = OK, body = DeletedEntity, description = "Done and saved.")),
)]
pub async fn delete(
    State(api): Shared,
    id: Name,
    body: Upload,
) -> Result<Json<DeletedEntity>, Problem> {
    let id = entity_id(&id?)?;
    no_body(body)?;
    api.change(make(&api, id, EntityEdit::Delete)).await??;
    tracing::info!(entity = %id, "an operator has deleted an entity");
    let deleted = id.to_string();
    Ok(Json(DeletedEntity { deleted }))
}

async fn make(
    api: &ApiState,
    entity: EntityId,
    edit: EntityEdit,
) -> Result<Result<Listing, EditError>, Problem> {
    let asked = Box::new(AskedEdit {
        entity,
        edit,
        // So that the tick thread's answer, which says that nothing has changed, comes in time.
        deadline: Instant::now() + api.limits.answer * 4 / 5,
    });
    Ok(api.ask(|reply| Query::Edit(asked, reply)).await??)
}

impl Patch {
    /// `dump` holds the entity alone.
    fn to_revision(&self, dump: &WorldDump) -> Result<Revision, EditError> {
        let invalid = |why: &str| EditError::Invalid(why.into());
        if self.fields.is_empty() && self.position.is_none() && self.space.is_none() {
            return Err(invalid("give fields, a position or a space"));
        }
        let entity = &dump.entities[0];
        let class = dump.schema.class(entity.class);
        let class = class.ok_or(EditError::Missing(entity.id))?;
        let now = |at: usize| dump.values(entity).get(at).unwrap_or(&Value::Unset);
        let text = |at: usize, value| Typed(&class.fields[at].kind, value).json_text();

        let set = parse_fields(class, &self.fields)?;
        // Equal JSON may be unequal values, such as a member that is unset and one that is absent.
        let mut expected = Vec::new();
        for (at, value) in &parse_fields(class, &self.expect)? {
            if Typed(&class.fields[*at].kind, value).json_text() != text(*at, now(*at)) {
                return Err(EditError::unexpected(&class.fields[*at].name));
            }
            expected.push((*at, now(*at).clone()));
        }
        let steps = (self.position.iter().flatten()).map(|units| dump.grid.steps(*units));
        let (ground, height) = match Vec::from_iter(steps)[..] {
            [] if self.position.is_none() => (None, None),
            [x, y] => (Some([x, y]), None),
            [x, y, z] => (Some([x, y]), Some(z)),
            _ => return Err(invalid("position must be [x, y] or [x, y, z]")),
        };
        let place = [
            (self.position.as_ref()).map(|it| format!("moved to {it:?}")),
            self.space.map(|space| format!("moved to space {space}")),
        ];
        let fields = set.iter();
        let fields =
            fields.map(|(at, new)| format!("{} = {}", class.fields[*at].name, text(*at, new)));
        Ok(Revision {
            class: entity.class,
            summary: Vec::from_iter(place.into_iter().flatten().chain(fields)).join("; "),
            set,
            expected,
            space: self.space.map(SpaceId),
            ground,
            height,
        })
    }
}

fn parse_fields(
    class: &ClassSpec,
    given: &Map<String, JsonValue>,
) -> Result<Vec<FieldEdit>, EditError> {
    let field = |(name, json): (&String, _)| {
        let at = class.field(name).ok_or_else(|| {
            let known = Vec::from_iter(class.fields.iter().map(|it| it.name.as_str())).join(", ");
            format!(
                "the class {:?} has no field {name:?}; it has {known}",
                class.name
            )
        })?;
        let path = format!("the field {name}");
        Ok((at, values::parse(&class.fields[at].kind, json, &path)?))
    };
    let fields = given.iter().map(field);
    fields.collect::<Result<_, _>>().map_err(EditError::Invalid)
}

impl From<EditError> for Problem {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Missing(_) => Self::not_found(error.to_string()),
            EditError::Invalid(why) => Self::bad_request(why),
            EditError::Conflict(why) => Self(StatusCode::CONFLICT, why),
            EditError::Owned(_) => Self::unavailable(format!(
                "{error}, so nothing has changed; the game may be holding it, as for a trade, or \
                 the world may be paused"
            )),
        }
    }
}
