//! The console's files, embedded in the binary.

use axum::http::header;
use axum::response::{IntoResponse, Response};

#[derive(rust_embed::Embed)]
#[folder = "src/console/assets"]
struct Assets;

/// Nothing runs but the console's own scripts, and those cannot turn text into markup.
fn respond(media_type: &str, frame_ancestors: &str, body: impl IntoResponse) -> Response {
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors {frame_ancestors}; require-trusted-types-for 'script'"
    );
    let charset = if media_type.starts_with("text/") { "; charset=utf-8" } else { "" };
    let varying = [(header::CONTENT_SECURITY_POLICY, policy), (header::CONTENT_TYPE, format!("{media_type}{charset}"))];
    ([(header::CACHE_CONTROL, "no-cache"), (header::REFERRER_POLICY, "no-referrer")], varying, body).into_response()
}

pub(crate) fn asset(path: &str) -> Option<Response> {
    if path.contains("..") {
        return None;
    }
    let file = Assets::get(path)?;
    Some(respond(file.metadata.mimetype(), "'none'", file.data.clone()))
}

/// The origins have no character that is special in a page or a policy.
pub(crate) fn embedded_page(origins: &[String], needs_token: bool) -> Option<Response> {
    let origins = origins.join(" ");
    let template = String::from_utf8(Assets::get("embed.html")?.data.into_owned()).ok()?;
    let page = template.replace("ORIGINS", &origins).replace("NEEDS_TOKEN", &needs_token.to_string());
    Some(respond("text/html", &origins, page))
}
