//! What a load asks of an index: sets of rows, rows by their numbers, and rows by their keys.

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::script;
use super::documents;
use super::filter::all_of;
use super::index::Index;
use super::indexes::HITS;
use super::page::number_of;
use super::summary::Summary;
use crate::engine::mask::Mask;
use crate::engine::rows::{RowId, RowSet, Stored};
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Batch, Budget, Key, Name, Result, Schema, limits, system};

const CHUNK_ROWS: u64 = limits::SEGMENT_ROWS as u64;
/// A cluster allows 1,024 clauses in a query unless told otherwise.
const MOST_CLAUSES: usize = 400;
/// A chunk takes 2,048 buckets, and a cluster allows 65,535 in an answer.
const CHUNKS_AT_A_TIME: usize = 16;

fn clauses(predicate: &Predicate) -> usize {
    match predicate {
        Predicate::All(operands) | Predicate::Any(operands) => operands.iter().map(clauses).sum(),
        Predicate::Not(inner) => clauses(inner),
        Predicate::Test(..) | Predicate::Related(_) => 1,
    }
}

/// The matching rows among some consecutive row numbers.
struct Span {
    first_number: u64,
    rows: u64,
    /// The sum of their weights, if those were asked for.
    weight: u64,
}

impl Span {
    fn read(bucket: &Json) -> Option<Self> {
        Some(Self {
            first_number: bucket["key"].as_f64()? as u64,
            rows: bucket["doc_count"].as_u64()?,
            weight: bucket["weights"]["value"].as_f64().unwrap_or(0.0) as u64,
        })
    }
}

impl Index {
    pub(super) fn columns_where(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<(&Name, &Summary)> {
        self.description.columns.iter().filter(|(name, _)| wanted(name)).collect()
    }

    /// The row numbers that were given out in a chunk.
    fn chunk_rows(&self, chunk: u64) -> usize {
        (self.description.next_row - chunk * CHUNK_ROWS).min(CHUNK_ROWS) as usize
    }

    pub(in crate::engine) fn no_rows(&self) -> RowSet {
        let chunks = self.description.next_row.div_ceil(CHUNK_ROWS);
        RowSet((0..chunks).map(|chunk| Mask::none(self.chunk_rows(chunk))).collect())
    }

    pub(in crate::engine) fn count(&self, predicate: &Predicate) -> Result<u64> {
        let request = json!({"query": self.filter(predicate)?, "size": 0, "track_total_hits": true});
        let answer = self.search(&request, &Budget::default())?;
        answer["hits"]["total"]["value"].as_u64().ok_or_else(|| unreadable("a total"))
    }

    /// A predicate with too many clauses for one query is taken apart, and the rows are combined here.
    pub(in crate::engine) fn select(&self, predicate: &Predicate) -> Result<RowSet> {
        let is_large = clauses(predicate) > MOST_CLAUSES;
        match predicate {
            Predicate::Not(inner) if is_large => self.select_all_but(inner),
            Predicate::All(operands) if is_large => {
                self.select_all_but(&Predicate::Any(operands.iter().cloned().map(Predicate::not).collect()))
            }
            Predicate::Any(operands) if is_large => {
                let mut rows = self.no_rows();
                for half in operands.chunks(operands.len().div_ceil(2)) {
                    let selected = match half {
                        [only] => self.select(only)?,
                        _ => self.select(&Predicate::Any(half.to_vec()))?,
                    };
                    rows.add(&selected);
                }
                Ok(rows)
            }
            _ => self.select_matching(self.filter(predicate)?),
        }
    }

    fn select_all_but(&self, predicate: &Predicate) -> Result<RowSet> {
        Ok(self.select(&Predicate::ALWAYS)?.without(&self.select(predicate)?))
    }

    /// The spans of `length` row numbers that have matching rows. `weight` is a script.
    fn spans(&self, query: &Json, length: u64, weight: Option<Json>) -> Result<Vec<Span>> {
        let mut histogram = json!({"histogram": {"field": "row", "interval": length, "min_doc_count": 1}});
        if let Some(weight) = weight {
            histogram["aggs"] = json!({"weights": {"sum": {"script": weight}}});
        }
        let answer =
            self.search(&json!({"query": query, "size": 0, "aggs": {"spans": histogram}}), &Budget::default())?;
        let buckets = answer["aggregations"]["spans"]["buckets"].as_array().ok_or_else(|| unreadable("its buckets"))?;
        buckets.iter().map(|bucket| Span::read(bucket).ok_or_else(|| unreadable("its buckets"))).collect()
    }

    /// Asks for one bit for each row, and only in the chunks where some rows match and some do not.
    fn select_matching(&self, query: Json) -> Result<RowSet> {
        let mut rows = self.no_rows();
        if query.get("match_none").is_some() {
            return Ok(rows);
        }
        let mut mixed_chunks = Vec::new();
        for span in self.spans(&query, CHUNK_ROWS, None)? {
            let first = span.first_number;
            let chunk = first / CHUNK_ROWS;
            let chunk_rows = self.chunk_rows(chunk);
            if span.rows == chunk_rows as u64 {
                rows.0[chunk as usize] = Mask::all(chunk_rows);
            } else {
                mixed_chunks.push(json!({"range": {"row": {"gte": first, "lt": first + CHUNK_ROWS}}}));
            }
        }
        for chunks in mixed_chunks.chunks(CHUNKS_AT_A_TIME) {
            let query = all_of(vec![query.clone(), json!({"bool": {"should": chunks}})]);
            let bit_of_row = script("1L << (doc['row'].value & 31)", json!({}));
            for span in self.spans(&query, 32, Some(bit_of_row))? {
                for bit in 0..32 {
                    if span.weight >> bit & 1 == 1 {
                        rows.insert(RowId::from_number(span.first_number + bit));
                    }
                }
            }
        }
        Ok(rows)
    }

    pub(in crate::engine) fn read(&self, ids: &[RowId], wanted: &dyn Fn(&str) -> bool) -> Result<Batch> {
        let columns = self.columns_where(wanted);
        let mut batches = Vec::new();
        for ids in ids.chunks(HITS) {
            let numbers: Vec<u64> = ids.iter().map(|id| id.number()).collect();
            let source = documents::source_paths(&columns);
            let request =
                json!({"query": {"terms": {"row": numbers}}, "size": ids.len(), "sort": ["row"], "_source": source});
            let answer = self.search(&request, &Budget::default())?;
            let mut hit_by_number = HashMap::default();
            for hit in items(&answer["hits"]["hits"]) {
                hit_by_number.insert(number_of(hit)?, hit);
            }
            let mut hits = Vec::new();
            for number in &numbers {
                hits.push(*hit_by_number.get(number).ok_or_else(|| unreadable("a row that it should have"))?);
            }
            batches.push(documents::to_batch(&hits, &columns)?);
        }
        Batch::concat(batches)
    }

    /// The matching rows with their keys; in a dimension, only current versions.
    fn stored(&self, query: Json, schema: &Schema) -> Result<Vec<(String, Stored)>> {
        let current = if schema.is_dimension() { Predicate::flag(system::CURRENT) } else { Predicate::ALWAYS };
        let paths = Stored::COLUMNS.map(|name| documents::path(name, AttributeType::Integer));
        let fields: Json = paths.iter().map(String::as_str).chain(["key", "hash"]).collect();
        let query = all_of(vec![query, self.filter(&current)?]);
        let mut request =
            json!({"query": query, "sort": ["row"], "stored_fields": "_none_", "docvalue_fields": fields});
        let mut found = Vec::new();
        self.walk(&mut request, usize::MAX, &Budget::default(), |hit| {
            let id = RowId::from_number(number_of(hit)?);
            let value_at = |path: &str| &hit["fields"][path][0];
            let key = value_at("key").as_str().ok_or_else(|| unreadable("a key"))?;
            let hash = value_at("hash").as_i64().ok_or_else(|| unreadable("a key"))?;
            let numbers = paths.each_ref().map(|path| value_at(path).as_i64());
            found.push((key.to_owned(), Stored::new(id, hash, numbers)));
            Ok(())
        })?;
        Ok(found)
    }

    /// Each row's key as a document spells it.
    fn spelt_keys(&self, rows: &Batch, key_columns: &[Name]) -> Vec<Option<String>> {
        let (_, secret) = &self.description.key;
        Key::of_rows_under(secret, rows, key_columns).iter().map(|key| key.map(|key| key.to_string())).collect()
    }

    pub(in crate::engine) fn find(
        &self,
        key_columns: &[Name],
        rows: &Batch,
        schema: &Schema,
    ) -> Result<Vec<Option<Stored>>> {
        let keys = self.spelt_keys(rows, key_columns);
        let (indexed_key_columns, _) = &self.description.key;
        let found = if key_columns == indexed_key_columns {
            self.find_by_indexed_keys(&keys, schema)?
        } else {
            self.find_by_columns(key_columns, rows, schema)?
        };
        Ok(keys.iter().map(|key| found.get(key.as_ref()?).copied()).collect())
    }

    fn find_by_indexed_keys(&self, keys: &[Option<String>], schema: &Schema) -> Result<HashMap<String, Stored>> {
        let mut found = HashMap::default();
        // With fewer hits than a request asks for, no second request is needed.
        for keys in keys.chunks(HITS - 1) {
            let keys: Vec<&String> = keys.iter().flatten().collect();
            found.extend(self.stored(json!({"terms": {"key": keys}}), schema)?);
        }
        Ok(found)
    }

    /// For a dataset whose key has changed. Gives, by their new keys, the rows that have in each key column a value
    /// that one of `rows` has.
    fn find_by_columns(&self, key_columns: &[Name], rows: &Batch, schema: &Schema) -> Result<HashMap<String, Stored>> {
        let mut tests = Vec::new();
        for name in key_columns {
            if let Some(attribute) = schema.exact(name)
                && let Some(column) = rows.column(name)
                && let Ok(column) = column.cast(attribute.kind)
            {
                tests.push(Predicate::one_of(Field::of(attribute), (0..rows.rows).map(|row| column.cell(row))));
            } else {
                tests.push(Predicate::NEVER);
            }
        }
        let candidates = self.stored(self.filter(&Predicate::All(tests))?, schema)?;
        let ids: Vec<_> = candidates.iter().map(|(_, row)| row.id).collect();
        let batch = self.read(&ids, &|column| key_columns.iter().any(|name| **name == *column))?;
        let mut found = HashMap::default();
        for (new_key, (_, row)) in self.spelt_keys(&batch, key_columns).into_iter().zip(candidates) {
            if let Some(new_key) = new_key {
                found.insert(new_key, row);
            }
        }
        Ok(found)
    }
}
