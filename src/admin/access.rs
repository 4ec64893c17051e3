//! Who may ask what. Every request passes here first, so a new route is closed by default.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::agones;
use super::problem::Problem;
use super::state::ApiState;

/// The map runs its own scripts alone, talks to this server alone, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(api): State<Arc<ApiState>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&api, &request) {
        Ok(()) => {
            let answered = tokio::time::timeout(api.limits.request, next.run(request)).await;
            let late =
                |_| Problem::unavailable("the request took too long, or its turn never came");
            answered.map_err(late).into_response()
        }
        Err(problem) => problem.into_response(),
    };
    for (name, value) in HEADERS {
        // A page may have a policy of its own.
        let header = response.headers_mut().entry(name);
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A page from elsewhere can point its own name at loopback, but cannot hide that name.
pub fn check_host(loopback: bool, headers: &HeaderMap) -> Result<(), Problem> {
    if loopback && !headers.get_all(HOST).iter().all(names_loopback) {
        let message = "the Host header must be localhost or a loopback address";
        return Err(Problem(StatusCode::FORBIDDEN, message.into()));
    }
    Ok(())
}

fn admit(api: &ApiState, request: &Request) -> Result<(), Problem> {
    let headers = request.headers();
    check_host(api.loopback, headers)?;
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    let path = request.uri().path();
    // Loopback earns no trust: other users of the machine and reverse proxies come from there too.
    let is_public = !path.starts_with("/v1") || path == "/v1/openapi.json";
    if (reads && is_public) || path == agones::PATH {
        return Ok(());
    }
    let message = match headers.get(AUTHORIZATION).and_then(bearer) {
        Some(token) if api.context.secret.admits_admin(token.as_bytes()) => return Ok(()),
        Some(token) if api.context.secret.admits_login(token.as_bytes()) => {
            let message = "the login token can mint connect tokens, and nothing else";
            let mints = path == "/v1/tokens";
            return mints
                .then_some(())
                .ok_or(Problem(StatusCode::FORBIDDEN, message.into()));
        }
        Some(_) => "that is not this daemon's admin token",
        None => "send `Authorization: Bearer TOKEN`, with the token from `quadmesh token --admin`",
    };
    tracing::debug!(path, "refused a request without the admin token");
    Err(Problem(StatusCode::UNAUTHORIZED, message.into()))
}

fn bearer(authorization: &HeaderValue) -> Option<&str> {
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn names_loopback(host: &HeaderValue) -> bool {
    let Ok(authority) = Authority::try_from(host.as_bytes()) else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    let address = name.parse::<IpAddr>();
    let local = name.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback());
    local && !authority.as_str().contains('@')
}
