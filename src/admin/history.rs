//! One entity's past, from the journal.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as JsonValue};
use utoipa::{IntoParams, ToSchema};

use super::Query;
use super::download::Download;
use super::problem::Problem;
use super::request::{Name, Parameters, Shared, check_field, entity_id, page_size};
use super::values::Typed;
use crate::model::{FieldSpec, Grid, Schema, Value};
use crate::store::history::{self, ChangeId, DatedChange};
use crate::world::{EntityChange, EntityState};

pub const PATH: &str = "/v1/entities/{id}/history";
/// A search that has not filled its page by then gives what it has.
const SEARCH_TIME: Duration = Duration::from_secs(5);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Only the changes of this field.
    field: Option<String>,
    /// Only the changes that add this number or text to a field, or take it out, at any depth.
    value: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct History {
    /// Newest first.
    changes: Vec<Change>,
    /// Pass it as `after` for the next page, if there is one.
    next: Option<String>,
}

/// What one commit, or the daemon, did to an entity. All but `fields` is as that left it.
#[derive(Serialize, ToSchema)]
struct Change {
    tick: u64,
    /// When it was saved, in RFC 3339.
    time: String,
    /// Whose commit it was. Null for the daemon's own changes, such as an edit.
    node: Option<String>,
    /// `spawned`, `changed` or `destroyed`.
    event: &'static str,
    class: String,
    space: Option<u32>,
    #[schema(min_items = 3, max_items = 3)]
    position: Option<[f64; 3]>,
    parent: Option<String>,
    player: Option<String>,
    /// Parked or asleep.
    parked: bool,
    /// The new value of each field that changed. For a spawn or a destruction, all of them.
    #[schema(value_type = Object)]
    fields: Map<String, JsonValue>,
    /// The value that each of those had before. Empty for a spawn, a migration or a destruction.
    #[schema(value_type = Object)]
    previous: Map<String, JsonValue>,
}

/// A page of an entity's changes within `store.history`, also of one that has been destroyed.
#[utoipa::path(
    get, path = "/v1/entities/{id}/history", operation_id = "history",
    params(("id" = String, Path), Search), responses((status = OK, body = History)),
)]
pub async fn of_entity(
    State(api): Shared,
    id: Name,
    search: Parameters<Search>,
) -> Result<Json<History>, Problem> {
    let (entity, search) = (entity_id(&id?)?, search?.0);
    let (field, after, limit) = (search.field.clone(), search.after.clone(), search.limit);
    let (limit, before) = (
        page_size(limit)?,
        after.as_deref().map(read_cursor).transpose()?,
    );
    // So that the page has every change up to the request.
    api.catch_up().await?;
    let store = api.context.store.clone();
    let find = move || {
        let wanted = |change: &EntityChange, schema: &Schema| search.wants(change, schema);
        let (wanted, deadline) = (&wanted, Instant::now() + SEARCH_TIME);
        let search = history::Search {
            entity,
            before,
            limit,
            wanted,
            deadline,
        };
        history::of_entity(&mut *store.reader(), &search)
    };
    // The store can be read before it is synced.
    let found = api
        .confirmed(Download::wait_for_turn(&api).await?.compute(find))
        .await?;
    let found = found.map_err(|error| Problem::unavailable(error.to_string()))?;
    let Some((grid, schema)) = &found.meaning else {
        return match before {
            Some(_) => Ok(Json(History {
                changes: Vec::new(),
                next: None,
            })),
            None => Err(none_kept()),
        };
    };
    check_field(schema, field.as_deref())?;
    if !found.was_seen
        && before.is_none()
        && found.next.is_none()
        && (api.ask(|reply| Query::Entity(entity, reply)).await??).is_none()
    {
        let message = format!("there is no entity {entity}, and the history has none");
        return Err(Problem::not_found(message));
    }
    let changes = found
        .changes
        .iter()
        .filter_map(|it| describe(it, grid, schema));
    let cursor = |((chain, number), at): ChangeId| format!("{chain}-{number}-{at}");
    Ok(Json(History {
        changes: changes.collect(),
        next: found.next.map(cursor),
    }))
}

fn read_cursor(text: &str) -> Result<ChangeId, Problem> {
    let numbers: Option<Vec<u64>> = text.split('-').map(|part| part.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[chain, number, at]) => Ok(((chain, number), at as usize)),
        _ => Err(Problem::bad_request(
            "after must be the `next` of an earlier page",
        )),
    }
}

pub fn none_kept() -> Problem {
    Problem::not_found("this world keeps no history: see store.history and store.history_bytes")
}

impl Search {
    fn wants(&self, change: &EntityChange, schema: &Schema) -> bool {
        let is_wanted = |it: ChangedField<'_>| {
            let count = |value: Option<&Value>, wanted| {
                value.map_or(0, |value| Typed(&it.spec.kind, value).count(wanted))
            };
            self.field.as_ref().is_none_or(|name| *name == it.spec.name)
                && (self.value.as_ref()).is_none_or(|v| count(it.before, v) != count(it.after, v))
        };
        (self.field.is_none() && self.value.is_none())
            || changed_fields(change, schema).any(is_wanted)
    }
}

/// A value is `None` while the entity does not exist, or is of another class.
struct ChangedField<'a> {
    spec: &'a FieldSpec,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

fn changed_fields<'a>(
    change: &'a EntityChange,
    schema: &'a Schema,
) -> impl Iterator<Item = ChangedField<'a>> {
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    after.or(before).into_iter().flat_map(move |latest| {
        let value = move |state: Option<&'a EntityState>, at| {
            let state = state.filter(|state| state.class == latest.class)?;
            Some(state.values.get(at).unwrap_or(&Value::Unset))
        };
        let specs = schema.fields(latest.class).iter().enumerate();
        let all = specs.map(move |(at, spec)| ChangedField {
            spec,
            before: value(before, at),
            after: value(after, at),
        });
        all.filter(|field| field.before != field.after)
    })
}

fn describe(dated: &DatedChange, grid: &Grid, schema: &Schema) -> Option<Change> {
    let change = &dated.change;
    let (event, state) = match (&change.before, &change.after) {
        (None, after) => ("spawned", after.as_ref()?),
        (Some(_), Some(after)) => ("changed", after),
        (Some(before), None) => ("destroyed", before),
    };
    let json = |pick: for<'a> fn(&ChangedField<'a>) -> Option<&'a Value>| {
        let entry = |it: ChangedField<'_>| {
            Some((
                it.spec.name.clone(),
                Typed(&it.spec.kind, pick(&it)?).json(),
            ))
        };
        changed_fields(change, schema).filter_map(entry).collect()
    };
    let position = state.spot.map(|spot| grid.position(spot.point));
    Some(Change {
        tick: change.tick.0,
        time: history::date(dated.unix_millis).to_string(),
        node: change.node.clone(),
        event,
        class: schema.class(state.class)?.name.clone(),
        space: state.spot.map(|spot| spot.space.0),
        position: position.map(|at| [at.x, at.y, at.z]),
        parent: state.parent.map(|parent| parent.to_string()),
        player: state.player.as_deref().map(str::to_owned),
        parked: state.parked,
        fields: json(|field| field.after.or(field.before)),
        previous: json(|field| field.after.and(field.before)),
    })
}
