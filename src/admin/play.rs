//! `/play`: the sample game in a browser. Its files are part of the binary.

use axum::extract::Path;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};

use super::files::{Files, files, serve};
use super::problem::Problem;
use super::request::Name;

/// As the map's, but the page runs WebAssembly and dials whichever gateways its token names.
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self'; connect-src 'self' https: wss: ws:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

const FILES: Files = files![
    "play/": "built/quadmesh.js",
    "built/quadmesh.wasm.js",
    "cells.js",
    "controls.js",
    "effects.js",
    "game.js",
    "hud.js",
    "main.js",
    "minimap.js",
    "operator.js",
    "paint.js",
    "play.css",
    "round.js",
    "rules.js",
    "runner.js",
    "sprites.js"
];

/// The sample game in a browser. Its link ends in `#token=`, and a connect token or the admin token.
#[utoipa::path(
    get, path = "/play", operation_id = "play", security(),
    responses((status = OK, body = String, content_type = "text/html")),
)]
pub async fn page() -> impl IntoResponse {
    let page = Html(include_str!("play/index.html"));
    ([(CONTENT_SECURITY_POLICY, POLICY)], page)
}

pub async fn file(name: Name) -> Result<impl IntoResponse, Problem> {
    let Path(name) = name?;
    serve(FILES, &name).ok_or_else(|| Problem::not_found("the game has no such file"))
}
