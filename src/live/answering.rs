//! From a prepared query to its answer, through the result cache.

use std::sync::Arc;
use std::time::Duration;

use super::Live;
use super::access::Caller;
use super::answer::Answer;
use super::json::{AnswerJson, EncodedAnswer, Origin};
use super::leases::{Audience, Reading};
use super::prepared::Prepared;
use super::results::{CacheKey, Request};
use super::snapshot::Snapshot;
use crate::model::query::Query;
use crate::model::{Budget, Result};

pub(crate) enum CacheLookup {
    Hit(AnswerJson),
    Miss(Miss),
}

/// Where the answer goes once it is computed: nowhere, if the dataset's cache is off.
pub(crate) struct Miss(Option<CacheKey>);

impl Live {
    /// The answer as a value, for an encoder other than JSON's.
    pub(crate) fn answer(&self, prepared: &Prepared) -> Result<Arc<Answer>> {
        let key = cache_key(prepared, Request::ValueForQuery(prepared.query.clone()));
        let cached = key.as_ref().and_then(|key| self.results.value(key));
        let (answer, origin) = match cached {
            Some(answer) => (answer, Origin::Cache),
            None => {
                let answer = Arc::new(prepared.compute(&self.catalog.owner)?);
                if let Some(key) = key {
                    self.results.insert_value(key, answer.clone());
                }
                (answer, Origin::Scan)
            }
        };
        if answer.cursor.is_some() {
            self.lease_live_generations(prepared);
        }
        self.record_answer(prepared, origin);
        Ok(answer)
    }

    pub(crate) fn answer_in_json(&self, prepared: &Prepared) -> Result<AnswerJson> {
        match self.look_up_json(prepared, None)? {
            CacheLookup::Hit(json) => Ok(json),
            CacheLookup::Miss(miss) => self.compute_json(prepared, miss),
        }
    }

    /// The answer from the live generations, if [`Self::look_up_json`] has had a hit for this very text.
    pub(crate) fn look_up_text(
        &self,
        snapshot: &Arc<Snapshot>,
        dataset: &str,
        text: &[u8],
        caller: &Caller,
        budget: &Budget,
    ) -> Option<AnswerJson> {
        // Every query that names no generation and no cursor reads the same generations as the empty one.
        let prepared = self.prepare(snapshot, dataset, Query::default(), caller, budget).ok()?;
        let key = cache_key(&prepared, Request::JsonForText(text.to_vec()))?;
        let encoded = self.results.json(&key)?;
        self.complete(&prepared, &encoded, Origin::Cache).ok()
    }

    /// A hit is also stored under `text`, the body that the query was read from. That may be given only if the query
    /// names no generation and no cursor.
    pub(crate) fn look_up_json(&self, prepared: &Prepared, text: Option<&[u8]>) -> Result<CacheLookup> {
        let Some(key) = cache_key(prepared, Request::JsonForQuery(prepared.query.clone())) else {
            return Ok(CacheLookup::Miss(Miss(None)));
        };
        let Some(encoded) = self.results.json(&key) else {
            return Ok(CacheLookup::Miss(Miss(Some(key))));
        };
        if let Some(text) = text {
            debug_assert!(prepared.query.generation.is_none() && prepared.query.cursor.is_none());
            let text_key = CacheKey { request: Request::JsonForText(text.to_vec()), ..key };
            self.results.insert_json(text_key, encoded.clone());
        }
        self.complete(prepared, &encoded, Origin::Cache).map(CacheLookup::Hit)
    }

    pub(crate) fn compute_json(&self, prepared: &Prepared, miss: Miss) -> Result<AnswerJson> {
        let answer = prepared.compute(&self.catalog.owner)?;
        let encoded = EncodedAnswer::new(&answer, prepared.numbers(), &prepared.budget)?;
        if let Miss(Some(key)) = miss {
            self.results.insert_json(key, encoded.clone());
        }
        self.complete(prepared, &encoded, Origin::Scan)
    }

    fn complete(&self, prepared: &Prepared, encoded: &EncodedAnswer, origin: Origin) -> Result<AnswerJson> {
        if encoded.has_cursor {
            self.lease_live_generations(prepared);
        }
        let took = self.record_answer(prepared, origin);
        encoded.complete(origin, took, &prepared.budget)
    }

    /// Keeps them open for the answer's cursor. The others got their lease when they were pinned.
    fn lease_live_generations(&self, prepared: &Prepared) {
        let snapshot = &prepared.snapshot;
        let reading = if prepared.after.is_some() { Reading::LaterPage } else { Reading::FirstPage };
        for generation in prepared.pinned.all() {
            if snapshot.is_live(&generation.name) {
                self.leases.renew(generation, snapshot.cursor_lifetime(), reading, Audience::Anyone);
            }
        }
    }

    /// Counts the answer in the metrics, and gives the time that it took.
    fn record_answer(&self, prepared: &Prepared, origin: Origin) -> Duration {
        match origin {
            Origin::Cache => self.metrics.cache_hits.inc(),
            Origin::Scan => self.metrics.cache_misses.inc(),
        };
        let took = prepared.started.elapsed();
        self.metrics.query_seconds.observe(took.as_secs_f64());
        took
    }
}

/// `None` where the dataset's cache is off.
fn cache_key(prepared: &Prepared, request: Request) -> Option<CacheKey> {
    if !prepared.uses_cache {
        return None;
    }
    let mut generations = prepared.pinned.names();
    let mut row_filter = None;
    if let Some(grant) = &prepared.grant {
        row_filter = Some(grant.row_filter.clone());
        if let Some(live_dimensions) = &grant.live_dimensions {
            generations.extend(live_dimensions.iter().map(|dimension| dimension.name.clone()));
        }
    }
    Some(CacheKey { generations, config_version: prepared.snapshot.config.version, row_filter, request })
}
