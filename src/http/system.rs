//! Routes about the server itself.

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Json, Nothing, Params};
use super::{State, blocking, json, json_bytes};
use crate::load::{Finding, Role};
use crate::model::{DatasetKey, JobState, Result};

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Tell that the server answers.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, body = Health)))]
pub(super) async fn health() -> Response {
    json(&Health { status: "ok" })
}

/// Metrics for Prometheus. Needs the admin or the read token.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(app: State) -> Result<Response> {
    let text = blocking(|| {
        let active = app.service.scheduler.active_jobs();
        let held = app.service.live.catalog.jobs_in(JobState::Held)?;
        let count =
            |state: JobState| (state.name(), active.iter().chain(&held).filter(|job| job.state == state).count());
        let waiting = [JobState::Queued, JobState::Running, JobState::Held].map(count);
        let node = app.service.node.status();
        app.service.live.exposition(&waiting, node.role == Role::Leader, node.lag_seconds)
    })?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

/// This description of the API.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = 200, body = Object)))]
pub(super) async fn openapi(app: State) -> Response {
    json_bytes(app.spec.clone().into_bytes())
}

/// The console.
#[utoipa::path(get, path = "/", security(()), responses((status = 200, body = String, content_type = "text/html")))]
pub(super) async fn console() -> Result<Response> {
    crate::console::asset("index.html").ok_or_else(|| fault!(NotFound, "this build has no console"))
}

pub(super) async fn asset(method: Method, uri: Uri) -> Result<Response> {
    let asset = uri
        .path()
        .strip_prefix("/console/")
        .filter(|_| method == Method::GET || method == Method::HEAD)
        .and_then(crate::console::asset);
    asset.ok_or_else(|| {
        fault!(
            NotFound,
            "there is no route {method} {}; the API is under /api/v1, and /openapi.json lists it",
            uri.path()
        )
    })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Suspects {
    /// Those whose indexes and backups are to be verified.
    datasets: Vec<DatasetKey>,
}

#[derive(Serialize, ToSchema)]
struct Findings {
    findings: Vec<Finding>,
}

/// Verify the catalog, the latest publication and some datasets, and mend what is damaged.
#[utoipa::path(post, path = "/mend", request_body = Suspects, responses((status = 200, body = Findings)))]
pub(super) async fn mend(app: State, _: Params<Nothing>, Json(suspects): Json<Suspects>) -> Result<Response> {
    let config = app.service.live.config();
    let state = app.service.live.catalog.state();
    for dataset in suspects.datasets.iter().filter(|dataset| state.dataset(dataset).is_none()) {
        config.definition(dataset)?;
    }
    Ok(json(&Findings { findings: blocking(|| crate::load::mend(&app.service, &suspects.datasets))? }))
}
