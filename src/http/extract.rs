//! Reads the parts of a request, with errors in the API's own shape.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::App;
use crate::model::{Budget, Error, Result, parse_json, with_suggestion};

/// The longest wait for the next bytes of a body.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// About how often a request's text is copied on its way to a plan, and what each of its values takes in all.
const PARSED_COPIES: usize = 6;
const PARSED_VALUE_BYTES: usize = 300;
/// What a `%` adds to a pattern.
const PATTERN_PART_BYTES: usize = 800;

/// In place of parameters or a body that a route has no use for, so that what a caller puts there is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// A route's one variable part.
pub(super) struct Segment(pub String);

impl FromRequestParts<Arc<App>> for Segment {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Path(text) =
            Path::from_request_parts(parts, app).await.map_err(|_| fault!(NotFound, "the path is not valid UTF-8"))?;
        Ok(Self(text))
    }
}

/// The query string.
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self> {
        let rejection = match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => return Ok(Self(query.0)),
            Err(rejection) => rejection.body_text(),
        };
        // axum puts a sentence of its own before the cause, and an unknown parameter's name before the words on it.
        let mut cause = rejection.split_once(": ").map_or(rejection.as_str(), |(_, cause)| cause);
        if let Some(start) = cause.find("unknown ") {
            cause = &cause[start..];
        }
        bail!(InvalidRequest, "in the query string, {}", with_suggestion(cause))
    }
}

/// A parameter that is empty counts as absent.
pub(super) fn non_empty(parameter: Option<String>) -> Option<String> {
    parameter.filter(|text| !text.is_empty())
}

/// A body that may be no larger than a limit, and may not stall.
pub(super) struct Limited {
    chunks: BodyDataStream,
    bytes_left: u64,
    megabytes: u64,
    /// The setting that holds the limit.
    setting: &'static str,
}

impl Limited {
    pub(super) fn new(headers: &HeaderMap, body: Body, megabytes: u64, setting: &'static str) -> Result<Self> {
        let bytes_left = megabytes.saturating_mul(1 << 20);
        let limited = Self { chunks: body.into_data_stream(), bytes_left, megabytes, setting };
        let announced =
            headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        if announced.is_some_and(|length| length > bytes_left) {
            return Err(limited.too_large());
        }
        Ok(limited)
    }

    fn too_large(&self) -> Error {
        fault!(TooLarge, "the body is larger than the limit of {} MB ({})", self.megabytes, self.setting)
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>> {
        let chunk = match tokio::time::timeout(BODY_TIMEOUT, self.chunks.next()).await {
            Ok(Some(Ok(chunk))) => chunk,
            Ok(None) => return Ok(None),
            Ok(Some(Err(cause))) => bail!(InvalidRequest, "the body ended early: {cause}"),
            Err(_) => bail!(InvalidRequest, "the body stalled for {BODY_TIMEOUT:?}"),
        };
        let length = chunk.len() as u64;
        if length > self.bytes_left {
            return Err(self.too_large());
        }
        self.bytes_left -= length;
        Ok(Some(chunk))
    }
}

/// A whole body, of up to `limits.body_mb`.
pub(super) struct Text {
    pub bytes: Vec<u8>,
    /// It holds the body's memory, and its time counts from the body's end.
    pub budget: Budget,
}

impl FromRequest<Arc<App>> for Text {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let live = &app.service.live;
        let limits = &live.config().settings.limits;
        let (parts, body) = request.into_parts();
        let mut body = Limited::new(&parts.headers, body, limits.body_mb, "limits.body_mb")?;
        let mut budget = live.budget();
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await? {
            budget.keep(budget.reserve_at_once(chunk.len()).map_err(|error| error.at("the body"))?);
            bytes.extend_from_slice(&chunk);
        }
        budget.time = Instant::now().checked_add(limits.query_time.0);
        Ok(Self { bytes, budget })
    }
}

impl Text {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        reserve_for_parsing(&self.bytes, &self.budget).map_err(|error| error.at("the body"))?;
        parse_json(&self.bytes)
    }
}

/// Keeps memory for the tree of values that a request's text gives, and for the plan that is made of it.
pub(super) fn reserve_for_parsing(text: &[u8], budget: &Budget) -> Result<()> {
    let values = memchr::memchr3_iter(b',', b':', b'[', text).count();
    let pattern_parts = memchr::memchr_iter(b'%', text).count() + memchr::memmem::find_iter(text, br"\u0025").count();
    let bytes = text.len() * PARSED_COPIES + values * PARSED_VALUE_BYTES + pattern_parts * PATTERN_PART_BYTES;
    budget.keep(budget.reserve_at_once(bytes)?);
    Ok(())
}

/// A JSON body, whatever its content type says. An empty one is `{}`.
pub(super) struct Json<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        Text::from_request(request, app).await?.parse().map(Self)
    }
}
