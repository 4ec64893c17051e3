//! The parts of a request, as the routes take them: each with its fault, to be told in JSON.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::Uri;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::problem::Problem;
use super::state::ApiState;
use crate::model::limits::{MAX_NAME_BYTES, is_name};
use crate::model::{EntityId, Schema};

const DEFAULT_PAGE: usize = 100;
/// The most rows in one page of a list.
pub const MAX_PAGE: usize = 1000;

pub type Shared = State<Arc<ApiState>>;
pub type Name = Result<Path<String>, PathRejection>;
pub type Parameters<T> = Result<Query<T>, QueryRejection>;
pub type Upload = Result<Bytes, BytesRejection>;

/// Reads a body as JSON whatever its declared type, as `curl -d` declares a form.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body = match body.trim_ascii_start() {
        [] => b"{}",
        // Serde would take a list for a struct's fields in order.
        [b'{', ..] => body,
        _ => return Err(Problem::bad_request("bad body: it must be a JSON object")),
    };
    serde_json::from_slice(body).map_err(|cause| Problem::bad_request(format!("bad body: {cause}")))
}

/// Refuses a body that says anything, for a route that would ignore it.
pub fn no_body(body: Upload) -> Result<(), Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Nothing {}
    parse::<Nothing>(&body?).map(drop)
}

/// What a game is given: a string's own bytes, and any other value's JSON exactly as it was sent.
pub fn bytes_of(value: &RawValue) -> Result<Vec<u8>, Problem> {
    match value.get() {
        string if string.starts_with('"') => serde_json::from_str(string)
            .map(String::into_bytes)
            .map_err(|cause| Problem::bad_request(format!("bad string: {cause}"))),
        other => Ok(other.into()),
    }
}

/// Refuses query parameters, unless the route is one of `takers`, which check their own.
pub fn check_query(uri: &Uri, takers: &[&str]) -> Result<(), Problem> {
    let is_taker = |taker: &&str| {
        let fits = |(own, asked): (&str, &str)| own == asked || own.starts_with('{');
        let (own, asked) = (taker.split('/'), uri.path().split('/'));
        own.clone().count() == asked.clone().count() && own.zip(asked).all(fits)
    };
    let mut given = uri.query().unwrap_or_default().split(['&', '=']);
    match given.find(|name| !name.is_empty()) {
        Some(name) if !takers.iter().any(is_taker) => Err(Problem::bad_request(format!(
            "this route takes no query parameters, so remove `{name}`; \
             /v1/openapi.json says what each route takes"
        ))),
        _ => Ok(()),
    }
}

pub fn entity_id(text: &str) -> Result<EntityId, Problem> {
    let id = text.parse().map(EntityId);
    id.map_err(|_| Problem::bad_request("an entity's ID is a whole number"))
}

pub fn checked_name(what: &str, name: String) -> Result<String, Problem> {
    let rule = format!("{what} must have 1 to {MAX_NAME_BYTES} bytes and no control characters");
    is_name(&name)
        .then_some(name)
        .ok_or(Problem::bad_request(rule))
}

pub fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    match limit.unwrap_or(DEFAULT_PAGE) {
        size @ 1..=MAX_PAGE => Ok(size),
        _ => Err(Problem::bad_request(format!(
            "limit must be from 1 to {MAX_PAGE}"
        ))),
    }
}

pub fn parse_area(name: &str, text: &str) -> Result<[[f64; 2]; 2], Problem> {
    let edge = |edge: &str| {
        edge.trim()
            .parse()
            .ok()
            .filter(|edge: &f64| edge.is_finite())
    };
    let edges: Option<Vec<f64>> = text.split(',').map(edge).collect();
    match edges.as_deref() {
        Some(&[x0, y0, x1, y1]) if x0 < x1 && y0 < y1 => Ok([[x0, y0], [x1, y1]]),
        _ => Err(Problem::bad_request(format!(
            "{name} must be min x, min y, max x, max y, such as 0,0,512,512"
        ))),
    }
}

pub fn check_field(schema: &Schema, field: Option<&str>) -> Result<(), Problem> {
    let mut specs = schema.classes().iter().flat_map(|class| &class.fields);
    match field.filter(|field| specs.all(|spec| spec.name != *field)) {
        Some(field) => Err(Problem::bad_request(format!(
            "no class has a field named {field:?}"
        ))),
        None => Ok(()),
    }
}
