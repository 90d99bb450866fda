//! From a prepared query to its answer, through the result cache.

use std::sync::Arc;
use std::time::Duration;

use super::Live;
use super::access::Caller;
use super::answer::{Answer, Basis};
use super::json::{CompleteAnswer, EncodedAnswer, Origin};
use super::leases::{Audience, Reading};
use super::prepared::{FreshAnswer, Prepared};
use super::results::{CacheKey, Request};
use super::snapshot::Snapshot;
use crate::model::query::Query;
use crate::model::{Budget, Result};

pub(crate) enum CacheLookup {
    Hit(CompleteAnswer),
    Miss(Miss),
}

/// Where the answer goes once it is computed: nowhere, if the dataset's cache is off.
pub(crate) struct Miss(Option<CacheKey>);

impl Live {
    /// The answer as a value, for an encoder other than JSON's.
    pub(crate) fn answer(&self, prepared: &Prepared) -> Result<Arc<Answer>> {
        let key = cache_key(prepared, Request::ValueForQuery(prepared.query.clone()));
        let cached =
            key.as_ref().and_then(|key| self.results.value(key)).filter(|answer| still_holds(&answer.basis, prepared));
        let (answer, origin) = match cached {
            Some(answer) => (answer, Origin::Cache),
            None => {
                let answer = Arc::new(self.compute(prepared)?);
                if let Some(key) = key
                    && is_worth_keeping(&answer.basis)
                {
                    self.results.insert_value(key, answer.clone());
                }
                (answer, Origin::Scan)
            }
        };
        if answer.cursor.is_some() {
            self.lease_live_generations(prepared, &answer.basis);
        }
        self.record_answer(prepared, origin);
        Ok(answer)
    }

    pub(crate) fn answer_in_json(&self, prepared: &Prepared) -> Result<CompleteAnswer> {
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
    ) -> Option<CompleteAnswer> {
        // Every query that names no generation and no cursor reads the same generations as the empty one.
        let prepared = self.prepare(snapshot, dataset, Query::default(), caller, budget).ok()?;
        let key = cache_key(&prepared, Request::JsonForText(text.to_vec()))?;
        let encoded = self.results.json(&key).filter(|encoded| still_holds(&encoded.basis, &prepared))?;
        self.complete(&prepared, &encoded, Origin::Cache).ok()
    }

    /// A hit is also stored under `text`, the body that the query was read from. That may be given only if the query
    /// names no generation and no cursor.
    pub(crate) fn look_up_json(&self, prepared: &Prepared, text: Option<&[u8]>) -> Result<CacheLookup> {
        let Some(key) = cache_key(prepared, Request::JsonForQuery(prepared.query.clone())) else {
            return Ok(CacheLookup::Miss(Miss(None)));
        };
        let Some(encoded) = self.results.json(&key).filter(|encoded| still_holds(&encoded.basis, prepared)) else {
            return Ok(CacheLookup::Miss(Miss(Some(key))));
        };
        if let Some(text) = text {
            debug_assert!(prepared.query.generation.is_none() && prepared.query.cursor.is_none());
            let text_key = CacheKey { request: Request::JsonForText(text.to_vec()), ..key };
            self.results.insert_json(text_key, encoded.clone());
        }
        self.complete(prepared, &encoded, Origin::Cache).map(CacheLookup::Hit)
    }

    pub(crate) fn compute_json(&self, prepared: &Prepared, miss: Miss) -> Result<CompleteAnswer> {
        let answer = self.compute(prepared)?;
        let encoded = EncodedAnswer::new(&answer, prepared.numbers(), &prepared.budget)?;
        if let Miss(Some(key)) = miss
            && is_worth_keeping(&answer.basis)
        {
            self.results.insert_json(key, encoded.clone());
        }
        self.complete(prepared, &encoded, Origin::Scan)
    }

    fn compute(&self, prepared: &Prepared) -> Result<Answer> {
        let FreshAnswer { answer, derives_columns } = prepared.compute(&self.catalog.owner)?;
        if derives_columns {
            self.recent.note(&answer.generation.dataset, &prepared.query, &prepared.caller, &answer.basis.related);
        }
        Ok(answer)
    }

    fn complete(&self, prepared: &Prepared, encoded: &EncodedAnswer, origin: Origin) -> Result<CompleteAnswer> {
        if encoded.has_cursor {
            self.lease_live_generations(prepared, &encoded.basis);
        }
        let took = self.record_answer(prepared, origin);
        encoded.complete(origin, took, &prepared.budget)
    }

    /// Keeps them open for the answer's cursor. The others got their lease when they were pinned.
    fn lease_live_generations(&self, prepared: &Prepared, basis: &Basis) {
        let snapshot = &prepared.pinned.snapshot;
        let reading = if prepared.after.is_some() { Reading::LaterPage } else { Reading::FirstPage };
        let read = basis.related.iter().filter_map(|name| prepared.pinned.would_read(name));
        for generation in &prepared.kept_by_cursor(read) {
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
    let sight = prepared.caller.sight().clone();
    // On a later page, grants also go by generations that the answer does not rest on.
    if !prepared.uses_cache || (sight.rows.is_some() && prepared.after.is_some()) {
        return None;
    }
    // A cursor names the dimensions, whether or not they were read.
    let generations =
        prepared.kept_by_cursor(std::iter::empty()).iter().map(|generation| generation.name.clone()).collect();
    Some(CacheKey { generations, config_version: prepared.pinned.snapshot.config.version, sight, request })
}

/// Whether the request would read what a cached answer did.
fn still_holds(basis: &Basis, prepared: &Prepared) -> bool {
    basis.same_during.contains(&prepared.now.0)
        && basis.related.iter().all(|name| prepared.pinned.would_read(name).is_some())
}

/// An answer that read the time of day is never right again.
fn is_worth_keeping(basis: &Basis) -> bool {
    basis.same_during.end.abs_diff(basis.same_during.start) > 1
}
