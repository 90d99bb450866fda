//! The search protocol that InstantSearch.js speaks.

mod facet_search;
mod highlight;
mod hits;
mod params;
mod refinements;
mod values;

use std::sync::Arc;
use std::time::Instant;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use self::facet_search::FacetSearch;
use self::hits::HitSearch;
use self::params::SearchParams;
use super::{State, extract, json};
use crate::live::{Answer, Caller, Live, Snapshot};
use crate::model::query::Query;
use crate::model::{Error, Result, Under, limits};

#[derive(Deserialize, ToSchema)]
pub(super) struct Searches {
    requests: Vec<Search>,
}

#[derive(Deserialize, ToSchema)]
struct Search {
    /// A dataset's key, or `KEY:attribute:asc` or `KEY:attribute:desc` for a sorted one.
    #[serde(rename = "indexName")]
    index: String,
    /// An object, or the same as a query string.
    #[serde(default)]
    params: Json,
    /// With `type: "facet"`: the attribute whose values are searched.
    facet: Option<String>,
    query: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SearchResults {
    #[schema(value_type = Vec<Object>)]
    results: Vec<Json>,
}

/// Answer InstantSearch.js, the whole batch from one instant.
#[utoipa::path(post, path = "/instantsearch", request_body = Searches, responses((status = 200, body = SearchResults)))]
pub(super) async fn search(
    app: State,
    caller: Caller,
    extract::Json(searches): extract::Json<Searches>,
) -> Result<Response> {
    if searches.requests.len() > limits::LIST_ITEMS {
        return Err(fault!(LimitExceeded, "a batch may have up to {} requests", limits::LIST_ITEMS).under("requests"));
    }
    let live = &app.service.live;
    let batch = Batch { live, snapshot: live.snapshot(), caller, started: Instant::now() };
    let results = app.querying(|| {
        let mut results = Vec::new();
        for (position, search) in searches.requests.into_iter().enumerate() {
            // A longer path would be within the query that was made here, which the caller never saw.
            results.push(batch.result(search).map_err(Error::without_path).under(position).under("requests")?);
        }
        Ok(results)
    })?;
    Ok(json(&SearchResults { results }))
}

struct Batch<'a> {
    live: &'a Live,
    snapshot: Arc<Snapshot>,
    caller: Caller,
    started: Instant,
}

impl Batch<'_> {
    fn result(&self, search: Search) -> Result<Json> {
        let (key, order) = match search.index.split_once(':') {
            Some((key, order)) => (key, Some(order)),
            None => (search.index.as_str(), None),
        };
        let dataset = self.live.prepare(&self.snapshot, key, Query::default(), &self.caller)?;
        let mut params = SearchParams::parse(search.params)?;
        params.query = params.query.or(search.query);
        let filter = refinements::filter(&params, &dataset)?;
        let selection = Query { search: params.query.clone(), filter: Some(filter), ..Query::default() };

        if let Some(attribute) = search.facet.as_ref().or(params.facet_name.as_ref()) {
            let facet_search = FacetSearch { attribute, params: &params };
            let answer = self.answer(key, facet_search.query(selection))?;
            return Ok(facet_search.encode(&answer, self.started));
        }
        let hit_search = HitSearch::new(&search.index, &params, &dataset);
        let answer = self.answer(key, hit_search.query(selection, order)?)?;
        Ok(hit_search.encode(&answer, self.started))
    }

    fn answer(&self, key: &str, query: Query) -> Result<Arc<Answer>> {
        let prepared = self.live.prepare(&self.snapshot, key, query, &self.caller)?;
        self.live.answer(&prepared.in_batch_since(self.started))
    }
}
