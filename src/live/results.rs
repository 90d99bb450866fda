//! The result cache.

use std::sync::Arc;

use super::access::Sight;
use super::answer::{Answer, Basis};
use super::json::EncodedAnswer;
use crate::model::query::Query;
use crate::model::{GenerationName, bytes_of_json, bytes_of_object};

/// What an entry takes beyond its request, grants and answer.
const ENTRY_BYTES: usize = 300;

/// With the answer's own [`Basis`], everything that it depends on. A slow query can only store its result under the
/// generations that it read, so no later request can get it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    pub generations: Vec<GenerationName>,
    pub config_version: u64,
    pub sight: Sight,
    pub request: Request,
}

/// What was asked, and in which form the answer is wanted.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Request {
    /// A request's body. Parsing it would cost more than finding its answer.
    JsonForText(Vec<u8>),
    /// The same however the query was spaced and ordered.
    JsonForQuery(Arc<Query>),
    ValueForQuery(Arc<Query>),
}

#[derive(Clone)]
enum Cached {
    Json(EncodedAnswer),
    Value(Arc<Answer>),
}

pub(super) struct ResultCache(moka::sync::Cache<CacheKey, Cached, foldhash::fast::RandomState>);

impl ResultCache {
    pub(super) fn new(bytes: u64) -> Self {
        Self(moka::sync::Cache::builder().max_capacity(bytes).weigher(weigh).build_with_hasher(Default::default()))
    }

    pub(super) fn json(&self, key: &CacheKey) -> Option<EncodedAnswer> {
        match self.0.get(key)? {
            Cached::Json(encoded) => Some(encoded),
            Cached::Value(_) => None,
        }
    }

    pub(super) fn value(&self, key: &CacheKey) -> Option<Arc<Answer>> {
        match self.0.get(key)? {
            Cached::Value(answer) => Some(answer),
            Cached::Json(_) => None,
        }
    }

    pub(super) fn insert_json(&self, key: CacheKey, encoded: EncodedAnswer) {
        self.0.insert(key, Cached::Json(encoded));
    }

    pub(super) fn insert_value(&self, key: CacheKey, answer: Arc<Answer>) {
        self.0.insert(key, Cached::Value(answer));
    }

    pub(super) fn invalidate(&self, generation: &GenerationName) {
        for (key, cached) in &self.0 {
            let basis: &Basis = match &cached {
                Cached::Json(encoded) => &encoded.basis,
                Cached::Value(answer) => &answer.basis,
            };
            if key.generations.contains(generation) || basis.related.contains(generation) {
                self.0.invalidate(&*key);
            }
        }
    }

    pub(super) fn settle(&self) {
        self.0.run_pending_tasks();
    }
}

fn weigh(key: &CacheKey, cached: &Cached) -> u32 {
    let request = match &key.request {
        Request::JsonForText(text) => text.len(),
        // As a tree of JSON, a query takes somewhat more than it does itself.
        Request::JsonForQuery(query) | Request::ValueForQuery(query) => {
            bytes_of_json(&serde_json::to_value(query).unwrap_or_default())
        }
    };
    let grants: usize = key.sight.rows.as_ref().map_or(0, |filters| filters.values().map(bytes_of_object).sum());
    let answer = match cached {
        Cached::Json(encoded) => encoded.bytes(),
        Cached::Value(answer) => answer.bytes(),
    };
    (ENTRY_BYTES + request + grants + answer).try_into().unwrap_or(u32::MAX)
}
