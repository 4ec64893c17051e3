//! Errors, all in one JSON shape: `{"error": "..."}`.

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorBody {
    error: String,
}

#[derive(Clone)]
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.into())
    }

    pub fn wrong_method() -> Self {
        let message = "this route takes another method";
        Self(StatusCode::METHOD_NOT_ALLOWED, message.into())
    }

    pub fn no_world() -> Self {
        Self::unavailable(
            "the daemon is the standby, is stopping, or has changed its term; try again",
        )
    }

    pub fn stopping() -> Self {
        Self::unavailable("the daemon is stopping")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        let mut response = (status, Json(ErrorBody { error })).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        let headers = response.headers_mut();
        headers.insert(name, HeaderValue::from_static(value));
        response
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self(rejection.status(), rejection.body_text())
            }
        }
    )*};
}

from_rejections!(BytesRejection, PathRejection, QueryRejection);

impl From<crate::world::archive::ArchiveError> for Problem {
    fn from(error: crate::world::archive::ArchiveError) -> Self {
        Self::unavailable(error.to_string())
    }
}
