//! Finding entities and reading them, whether they are awake, asleep, parked or in quarantine.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::json_lines::Entity;
use super::problem::Problem;
use super::request::{Name, Parameters, Shared, check_field, entity_id, page_size, parse_area};
use super::state::ApiState;
use super::values::Typed;
use crate::daemon::{EntitySearch, Listing};
use crate::model::{ClassId, EntityId, SpaceId};
use crate::world::{DumpedEntity, EditError, WorldDump};

pub const PATH: &str = "/v1/entities";
/// A page that is not full by then, or at this size, ends with what it has.
const PAGE_TIME: Duration = Duration::from_secs(5);
const PAGE_BYTES: usize = 4 << 20;
/// Entities whose values are looked through at a time.
const SLICE: usize = 256;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    class: Option<String>,
    key: Option<String>,
    /// Those that this node owns.
    node: Option<String>,
    space: Option<u32>,
    /// Those in this box: min x, min y, max x, max y.
    #[serde(rename = "box")]
    #[param(example = "0,0,512,512")]
    area: Option<String>,
    /// Those that have this number or text anywhere in their fields.
    value: Option<String>,
    /// Look for `value` in this field alone.
    field: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct EntityList {
    /// By rising ID.
    #[schema(value_type = Vec<Entity>)]
    entities: Vec<Box<RawValue>>,
    /// Pass it as `after` for the next page, if there is one.
    next: Option<String>,
}

/// A page of the entities that fit all the filters. It may be short or empty although more follow.
#[utoipa::path(
    get, path = "/v1/entities", operation_id = "entities", params(Search),
    responses((status = OK, body = EntityList)),
)]
pub async fn list(
    State(api): Shared,
    asked: Parameters<Search>,
) -> Result<Json<EntityList>, Problem> {
    let asked = asked?.0;
    if asked.field.is_some() && asked.value.is_none() {
        return Err(Problem::bad_request(
            "give the value to look for in that field",
        ));
    }
    api.confirmed(fill_page(&api, &asked)).await.map(Json)
}

async fn fill_page(api: &ApiState, asked: &Search) -> Result<EntityList, Problem> {
    let (size, deadline) = (page_size(asked.limit)?, Instant::now() + PAGE_TIME);
    let after = asked.after.as_deref().map(entity_id).transpose()?;
    let area = asked.area.as_deref().map(|it| parse_area("box", it));
    let mut search = EntitySearch {
        class: asked.class.clone(),
        field: asked.field.clone(),
        key: asked.key.clone(),
        node: asked.node.clone(),
        space: asked.space.map(SpaceId),
        area: area.transpose()?,
        after: after.unwrap_or(EntityId::WORLD).max(EntityId::WORLD),
        limit: (asked.value.as_ref()).map_or(SLICE.min(size + 1), |_| SLICE),
    };
    let (mut page, mut bytes, mut last) = (EntityList::default(), 0, search.after);
    loop {
        let slice = api.ask(|reply| Query::Search(search.clone(), reply));
        let (found, next) = match slice.await? {
            // The next page gets the error, and this one keeps what it has.
            Err(_) if page.next.is_some() => return Ok(page),
            slice => slice?,
        };
        asked.check_names(&found)?;
        for entity in (found.dump.entities.iter()).filter(|it| asked.has_value(&found.dump, it)) {
            if page.entities.len() == size || bytes > PAGE_BYTES {
                page.next = Some(last.to_string());
                return Ok(page);
            }
            let json = to_raw_value(&Entity::of((&found.dump, &found.nodes), entity));
            (bytes, last) = (
                bytes + json.as_ref().map_or(0, |it| it.get().len()),
                entity.id,
            );
            page.entities.extend(json);
        }
        page.next = next.map(|next| next.to_string());
        match next {
            Some(next) if Instant::now() < deadline => search.after = next,
            _ => return Ok(page),
        }
    }
}

impl Search {
    /// A misspelt name must not look like a world without such entities.
    fn check_names(&self, Listing { dump, nodes }: &Listing) -> Result<(), Problem> {
        let classes = &dump.schema.classes()[usize::from(ClassId::WORLD.0) + 1..];
        if let Some(name) =
            (self.class.as_ref()).filter(|it| classes.iter().all(|c| c.name != **it))
        {
            let message = format!("there is no class {name:?}; `quadmesh classes` lists them");
            return Err(Problem::bad_request(message));
        }
        if let Some(name) = (self.node.as_ref()).filter(|it| nodes.values().all(|n| n != *it)) {
            return Err(super::nodes::missing(name));
        }
        check_field(&dump.schema, self.field.as_deref())
    }

    fn has_value(&self, dump: &WorldDump, entity: &DumpedEntity) -> bool {
        self.value.as_ref().is_none_or(|wanted| {
            let fields = (dump.schema.fields(entity.class).iter()).zip(dump.values(entity));
            let mut fields =
                fields.filter(|it| self.field.as_ref().is_none_or(|f| *f == it.0.name));
            fields.any(|(spec, value)| Typed(&spec.kind, value).count(wanted) > 0)
        })
    }
}

/// One entity.
#[utoipa::path(
    get, path = "/v1/entities/{id}", operation_id = "entity", params(("id" = String, Path)),
    responses((status = OK, body = Entity)),
)]
pub async fn show(State(api): Shared, id: Name) -> Result<Response, Problem> {
    let id = entity_id(&id?)?;
    let found = api.confirmed(api.ask(|reply| Query::Entity(id, reply)));
    Ok(only(&found.await??.ok_or(EditError::Missing(id))?))
}

/// The answer for a listing of one entity.
pub fn only(Listing { dump, nodes }: &Listing) -> Response {
    let entity = dump.entities.first();
    Json(entity.map(|entity| Entity::of((dump, nodes), entity))).into_response()
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ClassList {
    pub classes: Vec<Class>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Class {
    pub name: String,
    pub version: u32,
    pub fields: Vec<Field>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Field {
    pub name: String,
    /// As Rust spells it, with a record's members in braces.
    #[serde(rename = "type")]
    pub kind: String,
    /// `Everyone`, `Group`, `Player`, `Nodes` or `Owner`.
    pub audience: String,
}

/// Each version of each class that a node has declared.
#[utoipa::path(get, path = "/v1/classes", responses((status = OK, body = ClassList)))]
pub async fn classes(State(api): Shared) -> Result<Json<ClassList>, Problem> {
    let schema = api.ask(Query::Schema).await?;
    let declared = schema.classes().iter().filter(|it| !it.name.is_empty());
    let classes = declared.map(|class| Class {
        name: class.name.clone(),
        version: class.version,
        fields: Vec::from_iter(class.fields.iter().map(|field| Field {
            name: field.name.clone(),
            kind: field.kind.to_string(),
            audience: format!("{:?}", field.audience),
        })),
    });
    let classes = classes.collect();
    Ok(Json(ClassList { classes }))
}
