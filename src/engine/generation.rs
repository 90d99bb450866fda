//! An open generation, whichever engine keeps it.

use std::sync::Arc;

use super::cache::{Hold, ScopedCache};
use super::embedded::Segments;
use super::opensearch;
use super::opensearch::{AliasTarget, Index};
use super::rows::{RowId, RowSet, Stored};
use crate::model::scan::{Field, Found, Metric, Predicate, Scan, Tally};
use crate::model::{Batch, Budget, Error, GenerationName, Name, Result, Schema, Value, system};

pub(super) enum Store {
    Embedded(Arc<Segments>),
    OpenSearch(Arc<Index>),
}

/// Calls the method that both engines have.
macro_rules! either {
    ($generation:ident.$($call:tt)+) => {
        match &$generation.store {
            Store::Embedded(segments) => segments.$($call)+,
            Store::OpenSearch(index) => index.$($call)+,
        }
    };
}

pub(crate) struct Generation {
    pub name: GenerationName,
    pub schema: Schema,
    /// For what is derived from the whole generation.
    pub cache: ScopedCache,
    pub(super) store: Store,
}

impl Generation {
    /// As a definition's `engine` would name it; `None` for the embedded one.
    pub(crate) fn engine(&self) -> Option<&str> {
        self.index().map(|index| index.description.address.engine.as_str())
    }

    pub(super) fn segments(&self) -> Option<&Arc<Segments>> {
        if let Store::Embedded(segments) = &self.store { Some(segments) } else { None }
    }

    pub(super) fn index(&self) -> Option<&Arc<Index>> {
        if let Store::OpenSearch(index) = &self.store { Some(index) } else { None }
    }

    pub(crate) fn bytes(&self) -> u64 {
        either!(self.bytes())
    }

    /// The damage that reading it has met, if any. That stays so until the generation is opened anew.
    pub(crate) fn damage(&self) -> Option<&Error> {
        either!(self.damage())
    }

    /// 0 for a generation in a cluster.
    pub(crate) fn segment_count(&self) -> usize {
        self.segments().map_or(0, |segments| segments.len())
    }

    /// The rows that a query sees unless it asks for others.
    pub(crate) fn served(&self) -> Predicate {
        let mut conditions = Vec::new();
        if self.schema.is_dimension() {
            conditions.push(Predicate::flag(system::CURRENT));
        }
        conditions.push(Predicate::flag(system::DELETED).not());
        Predicate::All(conditions)
    }

    pub(crate) fn served_rows(&self) -> Result<u64> {
        self.count(&self.served())
    }

    pub(crate) fn count(&self, predicate: &Predicate) -> Result<u64> {
        either!(self.count(predicate))
    }

    pub(crate) fn no_rows(&self) -> RowSet {
        either!(self.no_rows())
    }

    pub(crate) fn select(&self, predicate: &Predicate) -> Result<RowSet> {
        either!(self.select(predicate))
    }

    /// The rows in the order given, in the `wanted` stored columns.
    pub(crate) fn read(&self, ids: &[RowId], wanted: impl Fn(&str) -> bool) -> Result<Batch> {
        either!(self.read(ids, &wanted))
    }

    pub(crate) fn read_columns(&self, ids: &[RowId], names: &[Name]) -> Result<Batch> {
        self.read(ids, |column| names.iter().any(|name| **name == *column))
    }

    /// For each of `rows`, the stored row with the same values in `key_columns`; in a dimension, its current version.
    pub(crate) fn find(&self, key_columns: &[Name], rows: &Batch) -> Result<Vec<Option<Stored>>> {
        self.find_holding(key_columns, rows, &mut Hold::default())
    }

    /// The same, for one of many batches. What is dear to make again is left in `held`.
    pub(crate) fn find_holding(
        &self,
        key_columns: &[Name],
        rows: &Batch,
        held: &mut Hold,
    ) -> Result<Vec<Option<Stored>>> {
        match &self.store {
            Store::Embedded(segments) => segments.find(key_columns, rows, &self.schema, held),
            Store::OpenSearch(index) => index.find(key_columns, rows, &self.schema),
        }
    }

    pub(crate) fn scan(&self, scan: &Scan) -> Result<Found> {
        self.expect_computable(|| scan.fields())?;
        either!(self.scan(scan))
    }

    /// Indexed words that differ from this one by a typo or two. OpenSearch gives none.
    pub(crate) fn near_words(&self, columns: &[Field], word: &str, budget: &Budget) -> Result<Vec<String>> {
        self.segments().map_or(Ok(Vec::new()), |segments| segments.near_words(columns, word, budget))
    }

    /// The embedded engine computes any, so they are not even listed for it.
    pub(crate) fn expect_computable<'a>(&self, fields: impl FnOnce() -> Vec<&'a Field>) -> Result<()> {
        if self.segments().is_some() { Ok(()) } else { opensearch::expect_uncomputed(fields()) }
    }

    /// The metrics of the matching rows, for every combination of `by`.
    pub(crate) fn tally(&self, predicate: Predicate, by: Vec<Field>, metrics: Vec<Metric>) -> Result<Vec<Vec<Value>>> {
        let tally = Tally { by, metrics, limit: usize::MAX, ..Tally::default() };
        let mut found = self.scan(&Scan::of_tallies(predicate, vec![tally], Budget::default()))?;
        Ok(found.tables.remove(0).rows)
    }

    /// The first `count` matching rows in the page's order, whatever its own limit.
    pub(crate) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        self.expect_computable(|| scan.fields())?;
        either!(self.sorted(scan, count))
    }

    /// May refuse several rows whose texts take more than `most_bytes`. The budget keeps their memory.
    pub(crate) fn values(
        &self,
        ids: &[RowId],
        fields: &[Field],
        most_bytes: usize,
        budget: &Budget,
    ) -> Result<Vec<Vec<Value>>> {
        match &self.store {
            Store::Embedded(segments) => segments.values(ids, fields, most_bytes, budget),
            Store::OpenSearch(index) => {
                opensearch::expect_uncomputed(fields)?;
                let rows = index.values(ids, fields)?;
                budget.keep(budget.reserve(rows.iter().map(|row| Value::bytes_of_row(row)).sum())?);
                Ok(rows)
            }
        }
    }

    /// Prepares for [`Self::find`], so that the first small load after a large one is quick too.
    pub(crate) fn warm_keys(&self) -> Result<()> {
        if let Some(segments) = self.segments() {
            segments.warm_keys(&self.schema)?;
        }
        Ok(())
    }

    /// Decodes what queries have used of `earlier`, so that the first queries after a swap are not slow.
    pub(crate) fn warm(&self, earlier: &Self) -> Result<()> {
        if let (Some(ours), Some(theirs)) = (self.segments(), earlier.segments()) {
            ours.warm(theirs)?;
        }
        Ok(())
    }

    /// Frees what was cached and `successor` does not share.
    pub(crate) fn cool(&self, successor: &Self) {
        self.cache.clear();
        if let (Some(ours), Some(theirs)) = (self.segments(), successor.segments()) {
            ours.cool(theirs);
        }
    }

    /// Frees the columns that were derived from `other`.
    pub(crate) fn forget_what_read(&self, other: &GenerationName) {
        if let Some(segments) = self.segments() {
            segments.forget_what_read(other);
        }
    }

    /// Tells other users of the engine that this is live, in the place of `outgoing`. No query depends on it.
    pub(crate) fn announce(&self, outgoing: Option<&Self>) -> Result<()> {
        if let Some(index) = self.index() {
            index.move_alias(&self.name.dataset, AliasTarget::ThisIndex)?;
        }
        if let Some(outgoing) = outgoing
            && outgoing.engine() != self.engine()
            && let Some(index) = outgoing.index()
        {
            index.move_alias(&self.name.dataset, AliasTarget::NoIndex)?;
        }
        Ok(())
    }
}
