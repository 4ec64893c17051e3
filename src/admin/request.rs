//! The parts of a request, as the routes take them: each with its fault, to be told in JSON.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection};
use axum::extract::{Path, State};
use serde::de::DeserializeOwned;

use super::desk::Desk;
use super::problem::Problem;

pub type Shared = State<Arc<Desk>>;
pub type Name = Result<Path<String>, PathRejection>;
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
