//! What lets several nodes stand behind one address: publication numbers, readiness, and one leader for changes.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Json, Nothing, Params};
use super::{App, State, blocking, json};
use crate::config::Ability;
use crate::live::Caller;
use crate::load::{NodeStatus, Role};
use crate::model::Result;

const PUBLICATION: HeaderName = HeaderName::from_static("liveset-publication");
const AFTER: HeaderName = HeaderName::from_static("liveset-after");

/// A request waits this many of a follower's looks for its publication, up to [`LONGEST_WAIT`].
const LOOKS_WAITED: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const WAIT_STEP: Duration = Duration::from_millis(10);

/// A route that is not listed is taken to change something.
fn any_node_answers(method: &Method, route: &str) -> bool {
    let changes_nothing_shared = matches!(
        route.strip_prefix("/api/v1/").unwrap_or(route),
        "query" | "datasets/{key}/query" | "instantsearch" | "session" | "/auth/logout" | "config/reload" | "promote"
    );
    method.is_safe() || changes_nothing_shared
}

/// Jobs are the node's own, and what it knows of itself must be readable when it is behind.
fn shows_published_state(route: &str) -> bool {
    let Some(route) = route.strip_prefix("/api/v1/") else { return false };
    !matches!(route.split('/').next(), Some("node" | "promote" | "jobs"))
}

/// Waits a little for a follower to get there.
pub(super) async fn reach_publication(app: &App, least: u64) -> Result<()> {
    let live = &app.service.live;
    let started = Instant::now();
    while let Err(behind) = live.check_has_publication(least) {
        let patience = live.config().settings.server.follow_interval.0.saturating_mul(LOOKS_WAITED).min(LONGEST_WAIT);
        if app.service.node.role() != Role::Follower || started.elapsed() > patience {
            return Err(behind);
        }
        tokio::time::sleep(WAIT_STEP).await;
    }
    Ok(())
}

fn least_publication(request: &Request) -> Result<u64> {
    let Some(value) = request.headers().get(AFTER) else { return Ok(0) };
    let number = value.to_str().ok().and_then(|text| text.trim().parse().ok());
    number.ok_or_else(|| fault!(InvalidRequest, "Liveset-After takes a number that Liveset-Publication gave"))
}

pub(super) fn from_publication(number: u64, mut response: Response) -> Response {
    response.headers_mut().entry(PUBLICATION).or_insert_with(|| number.into());
    response
}

/// Wraps every route. An answer that does not name its own publication gets the latest, which is no earlier.
pub(super) async fn keep_order(app: State, route: MatchedPath, request: Request, next: Next) -> Response {
    let answer = async {
        if !any_node_answers(request.method(), route.as_str()) {
            app.service.node.check_leads()?;
        }
        if shows_published_state(route.as_str()) {
            app.service.node.check_is_current()?;
            let least = least_publication(&request)?;
            reach_publication(&app, least).await?;
        }
        Result::<Response>::Ok(next.run(request).await)
    };
    let response = answer.await.into_response();
    from_publication(app.service.live.catalog.state().number(), response)
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    status: &'static str,
}

/// Tell whether this node should get traffic. It answers 503 if not.
#[utoipa::path(get, path = "/ready", security(()), responses((status = 200, body = Readiness)))]
pub(super) async fn ready(app: State) -> Result<Response> {
    app.service.node.check_ready()?;
    if blocking(|| app.service.scheduler.is_stopping()) {
        bail!(ShuttingDown, "the server is stopping");
    }
    Ok(json(&Readiness { status: "ready" }))
}

/// This node's role and lag. Only those who operate are told of the leader, and of a problem.
#[utoipa::path(get, path = "/node", operation_id = "node", responses((status = 200, body = NodeStatus)))]
pub(super) async fn show(app: State, caller: Caller, _: Params<Nothing>) -> Response {
    let status = app.service.node.status();
    json(&if caller.can() >= Ability::Operate { status } else { NodeStatus { leader: None, problem: None, ..status } })
}

#[derive(Serialize, ToSchema)]
struct Promoted {
    publication: u64,
    /// What was done, and what stays behind. It is empty if the node was the leader already.
    notes: Vec<String>,
}

/// Make this follower the leader. The former one commits nothing more.
#[utoipa::path(post, path = "/promote", responses((status = 200, body = Promoted)))]
pub(super) async fn promote(app: State, _: Params<Nothing>, _: Json<Nothing>) -> Result<Response> {
    let notes = blocking(|| app.service.promote())?;
    Ok(json(&Promoted { publication: app.service.live.catalog.state().number(), notes }))
}
