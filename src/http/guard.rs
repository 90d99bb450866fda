//! Keeps other web pages out, and lets in the origins that `cors_origins` lists.
//!
//! A browser reaches loopback, and sends remembered Basic credentials, on behalf of any page. So a request that
//! a page may have made must come from the console's own origin, and with no `[auth]` must name a loopback host.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::State;
use crate::config::{Settings, WebAddress};
use crate::live::AuditEntry;
use crate::model::Result;

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// A link, a provider or a frame elsewhere may lead to these. None of them holds data.
fn is_entrance(path: &str) -> bool {
    matches!(path, "/" | "/auth/login" | "/auth/callback") || path.starts_with("/embed/")
}

/// Where an admitted request comes from.
#[derive(PartialEq)]
enum Sender {
    /// The console, or a client that is not a browser.
    Own,
    /// A page whose origin `cors_origins` lists.
    ListedOrigin,
}

fn admit(request: &Request, settings: &Settings) -> Result<Sender> {
    // Load balancers ask by any name, and the answer tells nothing.
    if matches!(request.uri().path(), "/health" | "/ready") {
        return Ok(Sender::Own);
    }
    let host = text(request.headers(), header::HOST);
    let origin = text(request.headers(), header::ORIGIN);
    if let Some(host) = host.filter(|host| settings.auth.is_none() && !is_loopback(host)) {
        bail!(Forbidden, "with no [auth], Liveset answers only under a loopback name such as localhost, not `{host}`");
    }
    let public_origin = settings.server.public_url.as_ref().map(WebAddress::origin);
    if origin.is_some() && origin == public_origin.as_deref() {
        return Ok(Sender::Own);
    }
    if let Some(origin) = origin {
        let covers = |listed: &String| listed == "*" || listed.trim_end_matches('/').eq_ignore_ascii_case(origin);
        if settings.server.cors_origins.iter().any(covers) {
            return Ok(Sender::ListedOrigin);
        }
    }
    let is_own = match (text(request.headers(), "sec-fetch-site"), origin) {
        (Some("same-origin" | "none"), _) if settings.auth.is_some() || origin.is_none() => true,
        (_, Some(origin)) => origin.split_once("://").map(|(_, authority)| authority) == host,
        (Some(_), None) => request.method() == Method::GET && is_entrance(request.uri().path()),
        (None, None) => true,
    };
    if !is_own {
        let origin = origin.unwrap_or("of another site");
        bail!(
            Forbidden,
            "requests from the origin `{origin}` are refused; list it in server.cors_origins to allow them"
        );
    }
    Ok(Sender::Own)
}

fn preflight_answer() -> Response {
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE"),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "authorization, content-type, content-encoding, idempotency-key, if-match, if-none-match, liveset-role, \
             liveset-claims, liveset-after",
        ),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}

/// Excel and Power BI wait to be asked for Basic. The console must not be, or the browser shows its own prompt.
fn challenge_for(request: &Request) -> HeaderValue {
    let is_from_a_script = request.headers().get("sec-fetch-mode").is_some_and(|mode| mode != "navigate");
    let asks_basic = request.method() == Method::GET && !is_from_a_script;
    HeaderValue::from_static(if asks_basic { "Basic realm=\"Liveset\"" } else { "Bearer" })
}

pub(super) async fn guard(app: State, mut request: Request, next: Next) -> Response {
    let sender = admit(&request, &app.service.live.config().settings);
    let listed_origin = request.headers().get(header::ORIGIN).filter(|_| sender == Ok(Sender::ListedOrigin)).cloned();
    let challenge = challenge_for(&request);
    if listed_origin.is_some() && text(request.headers(), "sec-fetch-site") != Some("same-origin") {
        // Another page must bring a token. It may not act on whoever has signed on.
        request.headers_mut().remove(header::COOKIE);
    }
    let mut response = match sender {
        Err(refusal) => {
            let entry = AuditEntry {
                action: "cross_origin",
                outcome: "refused",
                error: Some(refusal.code),
                ..AuditEntry::default()
            };
            entry.record(&app.service.live.config());
            refusal.into_response()
        }
        Ok(Sender::ListedOrigin) if request.method() == Method::OPTIONS => preflight_answer(),
        Ok(_) => next.run(request).await,
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    if let Some(origin) = listed_origin {
        let exposed =
            HeaderValue::from_static("retry-after, content-disposition, etag, liveset-generation, liveset-publication");
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        headers.insert(header::VARY, HeaderValue::from_static("origin"));
    }
    response
}
