//! Queries, alone or several from one instant.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::HeaderValue;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{Nothing, Params, Segment, Text};
use super::nodes::{from_publication, reach_publication};
use super::openapi::{Answer, Answers};
use super::results::write_results;
use super::{State, json_bytes};
use crate::live::{AnswerJson, CacheLookup, Caller, CompleteAnswer, Live, Snapshot};
use crate::model::query::Query;
use crate::model::{Budget, Result, Time, Under, limits};

/// Query a dataset.
#[utoipa::path(post, path = "/datasets/{key}/query", operation_id = "query", params(("key" = String, Path)), request_body = Query, responses((status = 200, body = Answer)))]
pub(super) async fn one(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    _: Params<Nothing>,
    body: Text,
) -> Result<Response> {
    let live = &app.service.live;
    let (publication, snapshot) = live.numbered_snapshot();
    if let Some(answer) = live.look_up_text(&snapshot, &key, &body.bytes, &caller, &body.budget) {
        return Ok(respond(publication, answer));
    }
    let query: Query = body.parse()?;
    if query.dataset.as_ref().is_some_and(|named| *named != key) {
        return Err(fault!(InvalidQuery, "`dataset` differs from the dataset in the path").under("dataset"));
    }
    if query.generation.is_some() || query.cursor.is_some() {
        reach_publication(&app, live.publication_of_cursor(&query)).await?;
        let (publication, snapshot) = live.numbered_snapshot();
        // Preparing may have to open a generation, so it counts as the query's work.
        let answering = app.querying(body.budget, move |live, budget| {
            live.answer_in_json(&live.prepare(&snapshot, &key, query, &caller, budget)?)
        });
        return Ok(respond(publication, answering.await?));
    }
    let prepared = live.prepare(&snapshot, &key, query, &caller, &body.budget)?;
    let answer = match live.look_up_json(&prepared, Some(&body.bytes))? {
        CacheLookup::Hit(answer) => answer,
        CacheLookup::Miss(miss) => app.querying(body.budget, move |live, _| live.compute_json(&prepared, miss)).await?,
    };
    Ok(respond(publication, answer))
}

/// The two parts are sent as they are, so a cached answer is never copied.
fn respond(publication: u64, CompleteAnswer { opening, ending }: CompleteAnswer) -> Response {
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (CONTENT_LENGTH, (opening.len() + ending.len()).into()),
    ];
    let parts = [Bytes::from_owner(opening), ending.into()].map(Ok::<_, Infallible>);
    from_publication(publication, (headers, Body::from_stream(futures_util::stream::iter(parts))).into_response())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Queries {
    /// Each names its `dataset`.
    queries: Vec<Query>,
}

/// Answer several queries from one instant.
#[utoipa::path(post, path = "/query", operation_id = "queries", request_body = Queries, responses((status = 200, body = Answers)))]
pub(super) async fn several(app: State, caller: Caller, _: Params<Nothing>, body: Text) -> Result<Response> {
    let Queries { queries } = body.parse()?;
    if queries.len() > limits::LIST_ITEMS {
        return Err(fault!(LimitExceeded, "a batch may have up to {} queries", limits::LIST_ITEMS).under("queries"));
    }
    let live = &app.service.live;
    reach_publication(&app, queries.iter().map(|query| live.publication_of_cursor(query)).max().unwrap_or(0)).await?;
    let (publication, snapshot) = live.numbered_snapshot();
    let answering =
        app.querying(body.budget, move |live, budget| answer_all(live, &snapshot, queries, &caller, budget));
    Ok(from_publication(publication, json_bytes(answering.await?)))
}

fn answer_all(
    live: &Live,
    snapshot: &Arc<Snapshot>,
    queries: Vec<Query>,
    caller: &Caller,
    budget: &Budget,
) -> Result<AnswerJson> {
    let now = Time::now();
    let answer = |mut query: Query| {
        let Some(dataset) = query.dataset.take() else { bail!(InvalidQuery, "it needs `dataset`") };
        live.answer_in_json(&live.prepare(snapshot, &dataset, query, caller, budget)?.at(now))
    };
    write_results(queries, budget, |position, query, out| {
        let answered = answer(query).map_err(|error| error.at(format_args!("queries[{position}]")));
        answered.under(position).under("queries")?.write_to(out);
        Ok(())
    })
}
