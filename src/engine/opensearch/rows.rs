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
use crate::model::{AttributeType, Batch, Key, Name, Result, Schema, limits, system};

const PART: u64 = limits::SEGMENT_ROWS as u64;
/// A cluster allows 1,024 clauses in a query unless told otherwise, and 65,535 buckets in an answer.
const CLAUSES: usize = 400;
const PARTS_AT_A_TIME: usize = 16;

fn clauses(predicate: &Predicate) -> usize {
    match predicate {
        Predicate::All(parts) | Predicate::Any(parts) => parts.iter().map(clauses).sum(),
        Predicate::Not(inner) => clauses(inner),
        Predicate::Test(..) => 1,
    }
}

impl Index {
    pub(super) fn columns_where(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<(&Name, &Summary)> {
        self.description.columns.iter().filter(|(name, _)| wanted(name)).collect()
    }

    fn part_rows(&self, part: u64) -> usize {
        (self.description.next_row - part * PART).min(PART) as usize
    }

    pub(in crate::engine) fn no_rows(&self) -> RowSet {
        RowSet((0..self.description.next_row.div_ceil(PART)).map(|part| Mask::none(self.part_rows(part))).collect())
    }

    pub(in crate::engine) fn count(&self, predicate: &Predicate) -> Result<u64> {
        let answer =
            self.search(&json!({"query": self.filter(predicate)?, "size": 0, "track_total_hits": true}), None)?;
        answer["hits"]["total"]["value"].as_u64().ok_or_else(|| unreadable("a total"))
    }

    pub(in crate::engine) fn select(&self, predicate: &Predicate) -> Result<RowSet> {
        let is_large = clauses(predicate) > CLAUSES;
        let others = |predicate: Predicate| Ok(self.select(&Predicate::ALWAYS)?.without(&self.select(&predicate)?));
        match predicate {
            Predicate::Not(inner) if is_large => others((**inner).clone()),
            Predicate::All(parts) if is_large => {
                others(Predicate::Any(parts.iter().cloned().map(Predicate::not).collect()))
            }
            Predicate::Any(parts) if is_large => {
                parts.chunks(parts.len().div_ceil(2)).try_fold(self.no_rows(), |mut rows, half| {
                    rows.add(&self.select(&if let [only] = half {
                        only.clone()
                    } else {
                        Predicate::Any(half.to_vec())
                    })?);
                    Ok(rows)
                })
            }
            _ => self.select_matching(self.filter(predicate)?),
        }
    }

    /// The rows by spans of their numbers: each span's first number, its count, and the sum of its `weights`.
    fn spans(&self, query: &Json, span: u64, weights: Option<Json>) -> Result<Vec<(u64, u64, u64)>> {
        let mut spans = json!({"histogram": {"field": "row", "interval": span, "min_doc_count": 1}});
        weights.into_iter().for_each(|weights| spans["aggs"] = json!({"weights": {"sum": {"script": weights}}}));
        let answer = self.search(&json!({"query": query, "size": 0, "aggs": {"spans": spans}}), None)?;
        let span = |bucket: &Json| {
            let weights = bucket["weights"]["value"].as_f64().unwrap_or(0.0);
            Some((bucket["key"].as_f64()? as u64, bucket["doc_count"].as_u64()?, weights as u64))
        };
        let buckets = answer["aggregations"]["spans"]["buckets"].as_array();
        buckets.and_then(|buckets| buckets.iter().map(span).collect()).ok_or_else(|| unreadable("its buckets"))
    }

    /// Asks for one bit for each row, and only in the parts that match neither wholly nor not at all.
    fn select_matching(&self, query: Json) -> Result<RowSet> {
        let (mut rows, mut mixed) = (self.no_rows(), Vec::new());
        if query.get("match_none").is_some() {
            return Ok(rows);
        }
        for (first, count, _) in self.spans(&query, PART, None)? {
            match self.part_rows(first / PART) {
                all if all as u64 == count => rows.0[(first / PART) as usize] = Mask::all(all),
                _ => mixed.push(json!({"range": {"row": {"gte": first, "lt": first + PART}}})),
            }
        }
        for parts in mixed.chunks(PARTS_AT_A_TIME) {
            let query = all_of(vec![query.clone(), json!({"bool": {"should": parts}})]);
            for (first, _, bits) in self.spans(&query, 32, Some(script("1L << (doc['row'].value & 31)", json!({}))))? {
                (0..32).filter(|bit| bits >> bit & 1 == 1).for_each(|bit| rows.insert(RowId::from_number(first + bit)));
            }
        }
        Ok(rows)
    }

    pub(in crate::engine) fn read(&self, ids: &[RowId], wanted: &dyn Fn(&str) -> bool) -> Result<Batch> {
        let (columns, mut batches) = (self.columns_where(wanted), Vec::new());
        for ids in ids.chunks(HITS) {
            let numbers: Vec<u64> = ids.iter().map(|id| id.number()).collect();
            let source = documents::source_paths(&columns);
            let request =
                json!({"query": {"terms": {"row": numbers}}, "size": ids.len(), "sort": ["row"], "_source": source});
            let answer = self.search(&request, None)?;
            let found = items(&answer["hits"]["hits"]).iter().map(|hit| Ok((number_of(hit)?, hit)));
            let found: HashMap<u64, &Json> = found.collect::<Result<_>>()?;
            let hits: Option<Vec<_>> = numbers.iter().map(|number| found.get(number).copied()).collect();
            batches.push(documents::to_batch(&hits.ok_or_else(|| unreadable("a row that it should have"))?, &columns)?);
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
        self.walk(&mut request, usize::MAX, None, |hit| {
            let (id, first) = (RowId::from_number(number_of(hit)?), |path: &str| &hit["fields"][path][0]);
            let (key, hash) = first("key").as_str().zip(first("hash").as_i64()).ok_or_else(|| unreadable("a key"))?;
            found.push((key.to_owned(), Stored::new(id, hash, paths.each_ref().map(|path| first(path).as_i64()))));
            Ok(())
        })?;
        Ok(found)
    }

    pub(in crate::engine) fn find(&self, parts: &[Name], rows: &Batch, schema: &Schema) -> Result<Vec<Option<Stored>>> {
        let (own_parts, secret) = &self.description.key;
        let spelt = |rows: &Batch| -> Vec<Option<String>> {
            Key::of_rows_under(secret, rows, parts).iter().map(|key| key.map(|key| key.to_string())).collect()
        };
        let (keys, mut found) = (spelt(rows), HashMap::default());
        if parts == own_parts {
            for keys in keys.chunks(HITS - 1) {
                found
                    .extend(self.stored(json!({"terms": {"key": keys.iter().flatten().collect::<Vec<_>>()}}), schema)?);
            }
        } else {
            // The dataset's key has changed, so the candidates are found by each part, and then compared.
            let mut tests = Vec::new();
            for (part, attribute) in parts.iter().map(|part| (part, schema.exact(part))) {
                let column =
                    attribute.zip(rows.column(part)).and_then(|(own, column)| Some((own, column.cast(own.kind).ok()?)));
                tests.push(column.map_or(Predicate::NEVER, |(own, column)| {
                    Predicate::one_of(Field::of(own), (0..rows.rows).map(|row| column.cell(row)))
                }));
            }
            let candidates: Vec<Stored> =
                self.stored(self.filter(&Predicate::All(tests))?, schema)?.into_iter().map(|(_, row)| row).collect();
            let ids: Vec<_> = candidates.iter().map(|row| row.id).collect();
            let theirs = spelt(&self.read(&ids, &|column| parts.iter().any(|part| **part == *column))?);
            found.extend(theirs.into_iter().zip(candidates).filter_map(|(key, row)| Some((key?, row))));
        }
        Ok(keys.iter().map(|key| found.get(key.as_ref()?).copied()).collect())
    }
}
