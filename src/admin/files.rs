//! The scripts, styles and icons of the pages, which are part of the binary.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

/// Each file's name and text.
pub type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!($folder, $name)))),*]
    };
}
pub(super) use files;

pub fn serve(files: Files, name: &str) -> Option<impl IntoResponse + use<>> {
    let (_, text) = files.iter().find(|(own, _)| *own == name)?;
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(([(CONTENT_TYPE, kind)], *text))
}
