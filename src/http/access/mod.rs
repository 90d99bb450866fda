//! The one place that tells who is calling, lets them through to a route or refuses them, and records it.
//!
//! A handler takes the `Caller` that was found here. What that caller sees of a dataset is decided in `live`.

mod cookies;
mod identity;
mod provider;
mod rules;
mod sessions;
pub(super) mod sign_on;
mod tokens;

use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub(super) use self::identity::{Identity, SignOn, identify};
use self::rules::{Need, Rule};
use super::State;
use crate::live::{AuditEntry, Caller};
use crate::load::Submitter;
use crate::model::{Code, DatasetKey, Error, Result};

const IDEMPOTENCY_KEY_BYTES: usize = 200;

/// The route's `{key}`, where that is a dataset's.
async fn dataset_in_path(parts: &mut Parts, route: &str) -> Option<String> {
    let params = RawPathParams::from_request_parts(parts, &()).await.ok()?;
    let param = |wanted: &str| params.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let is_of_a_dataset = route.starts_with("/api/v1/datasets/") || param("kind") == Some("datasets");
    if is_of_a_dataset { param("key").map(str::to_owned) } else { None }
}

/// Wraps every route.
pub(super) async fn resolve(app: State, route: MatchedPath, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let rule = Rule::of(&parts.method, route.as_str());
    if rule.need == Need::Nothing {
        return next.run(Request::from_parts(parts, body)).await;
    }
    let dataset = dataset_in_path(&mut parts, route.as_str()).await;
    let method = parts.method.clone();
    let uri = parts.uri.clone();
    let identity = identify(&app.sign_on, &app.service.live.config(), &parts.headers);
    let admitted = match &identity {
        Ok(identity) => rule.need.check(&identity.caller, dataset.as_deref()).map(|()| identity.clone()),
        Err(refusal) => Err(refusal.clone()),
    };
    let response = match admitted {
        Ok(identity) => {
            parts.extensions.insert(identity);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(refusal) => refusal.into_response(),
    };

    let is_refused = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    if rule.is_audited || is_refused {
        let error = response.extensions().get::<Code>().copied();
        let dataset: Option<DatasetKey> = dataset.and_then(|key| key.parse().ok());
        let identity = identity.as_ref().ok();
        let outcome = match error {
            _ if is_refused => "refused",
            Some(_) => "failed",
            None => "ok",
        };
        let entry = AuditEntry {
            who: identity.map(|identity| identity.caller.name()),
            action: rule.action,
            dataset: dataset.as_ref(),
            outcome,
            error,
            request: Some(&format!("{method} {:.300}", uri.path())),
            as_role: identity.and_then(|identity| identity.as_role.as_deref()),
            job: None,
        };
        entry.record(&app.service.live.config());
    }
    response
}

impl<S: Sync> FromRequestParts<S> for Identity {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| fault!(Internal, "this route is open to anyone, so it has no caller"))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Identity::from_request_parts(parts, state).await?.caller)
    }
}

/// A caller who starts a job.
pub(super) struct Starter {
    pub caller: Caller,
    /// The `Idempotency-Key`, which holds for one route.
    idempotency_key: Option<String>,
}

impl Starter {
    pub(super) fn submitter(&self) -> Submitter<'_> {
        Submitter { name: self.caller.name(), idempotency_key: self.idempotency_key.as_deref() }
    }
}

impl<S: Sync> FromRequestParts<S> for Starter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, state).await?;
        let key = parts
            .headers
            .get("idempotency-key")
            .filter(|key| !key.is_empty())
            .map(|key| String::from_utf8_lossy(key.as_bytes()));
        if key.as_ref().is_some_and(|key| key.len() > IDEMPOTENCY_KEY_BYTES) {
            bail!(LimitExceeded, "an Idempotency-Key may have up to {IDEMPOTENCY_KEY_BYTES} bytes");
        }
        Ok(Self { caller, idempotency_key: key.map(|key| format!("{} {key}", parts.uri.path())) })
    }
}
