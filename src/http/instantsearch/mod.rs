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
use super::extract::Text;
use super::results::write_results;
use super::{State, json_bytes};
use crate::live::{Answer, AnswerJson, Caller, Live, Snapshot};
use crate::model::query::Query;
use crate::model::{Budget, Error, Result, Under, limits};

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
pub(super) async fn search(app: State, caller: Caller, body: Text) -> Result<Response> {
    let searches: Searches = body.parse()?;
    if searches.requests.len() > limits::LIST_ITEMS {
        return Err(fault!(LimitExceeded, "a batch may have up to {} requests", limits::LIST_ITEMS).under("requests"));
    }
    let answering = app.querying(body.budget, move |live, budget| {
        let batch = Batch { live, snapshot: live.snapshot(), caller, budget, started: Instant::now() };
        batch.results(searches.requests)
    });
    answering.await.map(json_bytes)
}

struct Batch<'a> {
    live: &'a Live,
    snapshot: Arc<Snapshot>,
    caller: Caller,
    budget: &'a Budget,
    started: Instant,
}

impl Batch<'_> {
    /// The JSON of [`SearchResults`]. Only one result at a time is a tree of values, which takes many times its text.
    fn results(&self, searches: Vec<Search>) -> Result<AnswerJson> {
        write_results(searches, self.budget, |position, search, out| {
            let budget = self.budget.for_part();
            // A longer path would be within the query that was made here, which the caller never saw.
            let result = self.result(search, &budget).map_err(Error::without_path).under(position).under("requests")?;
            serde_json::to_writer(out, &result).expect("writing to a Vec cannot fail");
            Ok(())
        })
    }

    fn result(&self, search: Search, budget: &Budget) -> Result<Json> {
        let (key, order) = match search.index.split_once(':') {
            Some((key, order)) => (key, Some(order)),
            None => (search.index.as_str(), None),
        };
        let dataset = self.live.prepare(&self.snapshot, key, Query::default(), &self.caller, self.budget)?;
        let mut params = SearchParams::parse(search.params)?;
        params.query = params.query.or(search.query);
        let filter = refinements::filter(&params, &dataset)?;
        let selection = Query { search: params.query.clone(), filter: Some(filter), ..Query::default() };

        if let Some(attribute) = search.facet.as_ref().or(params.facet_name.as_ref()) {
            let facet_search = FacetSearch { attribute, params: &params };
            let answer = self.answer(key, facet_search.query(selection))?;
            return facet_search.encode(&answer, self.started, budget);
        }
        let hit_search = HitSearch::new(&search.index, &params, &dataset);
        let answer = self.answer(key, hit_search.query(selection, order)?)?;
        hit_search.encode(&answer, self.started, budget)
    }

    fn answer(&self, key: &str, query: Query) -> Result<Arc<Answer>> {
        self.live.answer(&self.live.prepare(&self.snapshot, key, query, &self.caller, self.budget)?)
    }
}
