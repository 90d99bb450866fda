//! The HTTP API: a thin edge over `live` and `load`.

mod auth;
mod datasets;
mod events;
mod exports;
mod extract;
mod flat;
mod guard;
mod instantsearch;
mod jobs;
mod loads;
mod openapi;
mod plans;
mod queries;
mod server;
mod system;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
pub(crate) use server::serve;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::load::Service;
use crate::model::{Error, Result};

pub(crate) struct App {
    service: Arc<Service>,
    /// Whether requests come from this process's own command line, which could read the files anyway.
    in_process: bool,
    queries: Gate,
    exports: Gate,
    uploads: Gate,
    event_streams: Gate,
    spec: String,
}

type State = axum::extract::State<Arc<App>>;

pub(crate) fn router(service: Arc<Service>, in_process: bool) -> Router {
    let api = OpenApiRouter::new()
        .routes(routes!(datasets::list))
        .routes(routes!(datasets::show, datasets::remove))
        .routes(routes!(queries::one))
        .routes(routes!(queries::several))
        .routes(routes!(exports::export))
        .routes(routes!(flat::rows, loads::push))
        .routes(routes!(flat::groups))
        .routes(routes!(instantsearch::search))
        .routes(routes!(loads::load))
        .routes(routes!(loads::rollback))
        .routes(routes!(loads::last_runs, loads::edit_last_run))
        .routes(routes!(plans::list))
        .routes(routes!(plans::run))
        .routes(routes!(plans::pause))
        .routes(routes!(plans::resume))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::show))
        .routes(routes!(jobs::changes))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::publish))
        .routes(routes!(jobs::resume))
        .routes(routes!(events::stream))
        .routes(routes!(system::reload))
        .routes(routes!(system::mend))
        .routes(routes!(system::session))
        .routes(routes!(system::dashboards));
    let (routes, spec) = OpenApiRouter::new()
        .nest("/api/v1", api)
        .routes(routes!(system::health))
        .routes(routes!(system::metrics))
        .routes(routes!(system::openapi))
        .routes(routes!(system::console))
        .split_for_parts();
    let (queries, exports, uploads, event_streams) = Default::default();
    let app =
        Arc::new(App { service, in_process, queries, exports, uploads, event_streams, spec: openapi::finish(spec) });
    routes
        .fallback(system::asset)
        .method_not_allowed_fallback(async || {
            fault!(MethodNotAllowed, "this route does not take that method; /openapi.json lists the routes")
        })
        .layer(CatchPanicLayer::custom(|panic| Error::from_panic(panic).into_response()))
        .layer(axum::middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}

/// Counts work in flight, and refuses what is too much rather than letting it wait.
#[derive(Default)]
struct Gate(Arc<AtomicUsize>);

struct Pass(Arc<AtomicUsize>);

impl Gate {
    fn enter(&self, limit: usize, what: &str) -> Result<Pass> {
        let (before, pass) = (self.0.fetch_add(1, Ordering::Relaxed), Pass(self.0.clone()));
        if before >= limit {
            bail!(TooManyRequests, "the limit of {limit} {what} is reached; try again in a moment");
        }
        Ok(pass)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl App {
    /// Runs a query on this thread, while another takes over its connections.
    fn querying<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let limit = self.service.live.config().settings.limits.queries_in_flight;
        let _pass = self.queries.enter(limit, "queries at a time (limits.queries_in_flight)")?;
        blocking(work)
    }
}

fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

fn json_bytes(bytes: Vec<u8>) -> Response {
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
        let mut response = (status, axum::Json(Failure { error: self })).into_response();
        if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
