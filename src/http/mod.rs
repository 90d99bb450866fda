//! The HTTP API: a thin edge over `live` and `load`.

mod access;
mod config;
mod dashboards;
mod datasets;
mod embedding;
mod events;
mod exports;
mod extract;
mod flat;
mod gate;
mod guard;
mod instantsearch;
mod job_access;
mod jobs;
mod last_runs;
mod loads;
mod nodes;
mod openapi;
mod plans;
mod queries;
mod results;
mod router;
mod server;
mod session;
mod system;
mod waiting;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
pub(crate) use router::router;
use serde::Serialize;
pub(crate) use server::serve;
use utoipa::ToSchema;

use self::gate::Gate;
use crate::live::Live;
use crate::load::Service;
use crate::model::{Budget, Cancel, DatasetKey, Error, Result};

pub(crate) struct App {
    service: Arc<Service>,
    sign_on: access::SignOn,
    queries: Gate,
    exports: Gate,
    uploads: Gate,
    event_streams: Gate,
    spec: String,
}

type State = axum::extract::State<Arc<App>>;

impl App {
    /// The key of the defined dataset that a path names.
    fn dataset_key(&self, name: &str) -> Result<DatasetKey> {
        let config = self.service.live.config();
        let (key, _) = config.dataset(name)?;
        Ok(key.clone())
    }

    /// Runs a query on another thread. If the client leaves, this future is dropped, which stops the work.
    async fn querying<T: Send + 'static>(
        &self,
        budget: Budget,
        work: impl FnOnce(&Live, &Budget) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let limit = self.service.live.config().settings.limits.queries_in_flight;
        let pass = self.queries.enter(limit, "queries at a time (limits.queries_in_flight)")?;
        let _waiting = CancelOnDrop(budget.abandoned.clone());
        let service = self.service.clone();
        let working = tokio::task::spawn_blocking(move || {
            let _pass = pass;
            work(&service.live, &budget)
        });
        working.await.unwrap_or_else(|failure| match failure.try_into_panic() {
            Ok(panic) => Err(Error::from_panic(panic)),
            Err(_) => Err(fault!(ShuttingDown, "the server is stopping")),
        })
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}

fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

fn json_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Response {
    let bytes = Bytes::from_owner(bytes);
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], bytes).into_response()
}

fn json(value: &impl Serialize) -> Response {
    axum::Json(value).into_response()
}

#[derive(Serialize, ToSchema)]
struct Failure {
    error: Error,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("{self}");
        }
        // The audit reads the code from the answer.
        let mut response = (status, axum::Extension(self.code), axum::Json(Failure { error: self })).into_response();
        if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
