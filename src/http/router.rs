//! Every route, and what wraps them all.

use std::sync::Arc;

use axum::Router;
use axum::response::IntoResponse;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::gate::Gate;
use super::{
    App, access, config, dashboards, datasets, embedding, events, exports, flat, guard, instantsearch, jobs, last_runs,
    loads, nodes, openapi, plans, queries, session, system,
};
use crate::load::{Process, Service};
use crate::model::Error;

pub(crate) fn router(service: Arc<Service>, process: Process) -> Router {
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
        .routes(routes!(last_runs::last_runs, last_runs::edit_last_run))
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
        .routes(routes!(config::reload))
        .routes(routes!(config::show, config::write, config::remove))
        .routes(routes!(config::change_settings))
        .routes(routes!(system::mend))
        .routes(routes!(nodes::show))
        .routes(routes!(nodes::promote))
        .routes(routes!(session::show, session::sign_in))
        .routes(routes!(dashboards::list));
    let (routes, spec) = OpenApiRouter::new()
        .nest("/api/v1", api)
        .routes(routes!(system::health))
        .routes(routes!(nodes::ready))
        .routes(routes!(system::metrics))
        .routes(routes!(system::openapi))
        .routes(routes!(system::console))
        .routes(routes!(embedding::page))
        .routes(routes!(access::sign_on::methods))
        .routes(routes!(access::sign_on::login))
        .routes(routes!(access::sign_on::callback))
        .routes(routes!(access::sign_on::logout))
        .split_for_parts();
    let app = Arc::new(App {
        service,
        sign_on: access::SignOn::new(process),
        queries: Gate::default(),
        exports: Gate::default(),
        uploads: Gate::default(),
        event_streams: Gate::default(),
        spec: openapi::finish(spec),
    });
    routes
        .route_layer(axum::middleware::from_fn_with_state(app.clone(), nodes::keep_order))
        .route_layer(axum::middleware::from_fn_with_state(app.clone(), access::resolve))
        .fallback(system::asset)
        .method_not_allowed_fallback(async || {
            fault!(MethodNotAllowed, "this route does not take that method; /openapi.json lists the routes")
        })
        .layer(CatchPanicLayer::custom(|panic| Error::from_panic(panic).into_response()))
        .layer(axum::middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}
