//! Queries, alone or several from one instant.

use std::time::Instant;

use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{Json, Nothing, Params, Segment, Text};
use super::openapi::{Answer, Answers};
use super::{State, json_bytes};
use crate::live::{CacheLookup, Caller};
use crate::model::query::Query;
use crate::model::{Result, Under, limits, parse_json};

/// Query a dataset.
#[utoipa::path(post, path = "/datasets/{key}/query", operation_id = "query", params(("key" = String, Path)), request_body = Query, responses((status = 200, body = Answer)))]
pub(super) async fn one(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    _: Params<Nothing>,
    Text(text): Text,
) -> Result<Response> {
    let live = &app.service.live;
    let snapshot = live.snapshot();
    if let Some(answer) = live.look_up_text(&snapshot, &key, &text, &caller) {
        return Ok(json_bytes(answer));
    }
    let query: Query = parse_json(&text)?;
    if query.dataset.as_ref().is_some_and(|named| *named != key) {
        return Err(fault!(InvalidQuery, "`dataset` differs from the dataset in the path").under("dataset"));
    }
    if query.generation.is_some() || query.cursor.is_some() {
        // Preparing may have to open a generation, so it counts as the query's work.
        let answer = app.querying(|| live.answer_in_json(&live.prepare(&snapshot, &key, query, &caller)?))?;
        return Ok(json_bytes(answer));
    }
    let prepared = live.prepare(&snapshot, &key, query, &caller)?;
    let answer = match live.look_up_json(&prepared, Some(&text)) {
        CacheLookup::Hit(answer) => answer,
        CacheLookup::Miss(miss) => app.querying(|| live.compute_json(&prepared, miss))?,
    };
    Ok(json_bytes(answer))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Queries {
    /// Each names its `dataset`.
    queries: Vec<Query>,
}

/// Answer several queries from one instant.
#[utoipa::path(post, path = "/query", operation_id = "queries", request_body = Queries, responses((status = 200, body = Answers)))]
pub(super) async fn several(
    app: State,
    caller: Caller,
    _: Params<Nothing>,
    Json(Queries { queries }): Json<Queries>,
) -> Result<Response> {
    if queries.len() > limits::LIST_ITEMS {
        return Err(fault!(LimitExceeded, "a batch may have up to {} queries", limits::LIST_ITEMS).under("queries"));
    }
    let live = &app.service.live;
    let started = Instant::now();
    let snapshot = live.snapshot();
    let answer_one = |mut query: Query| {
        let Some(dataset) = query.dataset.take() else { bail!(InvalidQuery, "it needs `dataset`") };
        let prepared = live.prepare(&snapshot, &dataset, query, &caller)?.in_batch_since(started);
        live.answer_in_json(&prepared)
    };
    app.querying(|| {
        let mut out = br#"{"results":["#.to_vec();
        for (position, query) in queries.into_iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            let answer = answer_one(query).map_err(|error| error.at(format_args!("queries[{position}]")));
            out.extend(answer.under(position).under("queries")?);
        }
        out.extend(b"]}");
        Ok(json_bytes(out))
    })
}
