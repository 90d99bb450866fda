//! Rows in a sort order, and the scan that asks for them together with its tallies.

use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::{evaluate, roots, script};
use super::documents;
use super::exactness::{EXACT_IN_DOUBLES, inexact};
use super::filter::term_prefix;
use super::index::Index;
use super::indexes::HITS;
use crate::engine::rows::RowId;
use crate::model::scan::{Derived, Field, Found, LookupTable, Page, Relevance, Scan};
use crate::model::{AttributeType, Batch, Cell, Result, Value};

/// A sort by a dimension's attribute sends a rank for each of its rows.
const RANKED_ROWS: usize = 200_000;

fn by_script(kind: &str, source: &str, params: Json, descending: bool) -> Json {
    let order = if descending { "desc" } else { "asc" };
    json!({"_script": {"type": kind, "script": script(source, params), "order": order}})
}

fn by_number(params: Json, descending: bool) -> Json {
    by_script("number", include_str!("scripts/sort_number.painless"), params, descending)
}

/// Each surrogate key's place in the order, leaving out those with no value.
fn ranks(table: &LookupTable, descending: bool) -> Result<Map<String, Json>> {
    if table.rows.len() > RANKED_ROWS {
        return Err(inexact(format_args!("sort by an attribute of a dimension with over {RANKED_ROWS} rows")));
    }
    let cells = table.rows.iter().map(|(key, row)| (table.values.cell(*row as usize), *key));
    let mut cells: Vec<_> = cells.filter(|(cell, _)| *cell != Cell::Null).collect();
    cells.sort_unstable_by(|a, b| a.0.order(b.0, descending));
    let ranked = cells.chunk_by(|a, b| a.0 == b.0).enumerate();
    Ok(ranked.flat_map(|(rank, equal)| equal.iter().map(move |(_, key)| (key.to_string(), rank.into()))).collect())
}

/// Every sort ends with the row's number.
pub(super) fn number_of(hit: &Json) -> Result<u64> {
    items(&hit["sort"]).last().and_then(Json::as_u64).ok_or_else(|| unreadable("a row's number"))
}

impl Index {
    fn sort(&self, page: &Page) -> Result<Vec<Json>> {
        let mut keys = Vec::new();
        if let Some(Relevance { words, columns }) = &page.relevance {
            let prefixes = words.iter().enumerate().map(|(at, word)| term_prefix(word, at + 1 == words.len()));
            let params = json!({
                "prefixes": prefixes.collect::<Json>(),
                "lengths": words.iter().map(String::len).collect::<Json>(),
                "fields": columns.iter().map(|field| documents::path_in("words", &field.id)).collect::<Json>(),
                "whole": Relevance::WHOLE_VALUE,
            });
            keys.push(by_script("number", include_str!("scripts/relevance.painless"), params, true));
        }
        for (field, descending) in &page.sort {
            let Some((paths, summary)) = self.compared(field)? else { continue };
            let nulls_last = by_number(json!({"fields": paths, "otherwise": 1}), false);
            let kind = summary.shape.kind;
            match (field.derived.as_deref(), &paths[..]) {
                (Some(Derived::Lookup(_, table)), _) => {
                    let params =
                        json!({"fields": paths, "ranks": ranks(table, *descending)?, "otherwise": RANKED_ROWS});
                    keys.push(by_number(params, false));
                }
                (_, [path]) => {
                    // The cluster sorts a missing number as the highest or the lowest.
                    keys.extend((summary.low == i64::MIN || summary.high == i64::MAX).then_some(nulls_last));
                    keys.push(json!({path: {"order": if *descending { "desc" } else { "asc" }, "missing": "_last"}}));
                }
                _ if kind.is_text() => keys.extend([
                    nulls_last,
                    by_script(
                        "string",
                        include_str!("scripts/sort_text.painless"),
                        json!({"fields": paths}),
                        *descending,
                    ),
                ]),
                _ if kind == AttributeType::Float || summary.magnitude() < EXACT_IN_DOUBLES => {
                    keys.extend([nulls_last, by_number(json!({"fields": paths, "otherwise": 0}), *descending)]);
                }
                _ => return Err(inexact("sort by a translated number of over 15 digits")),
            }
        }
        keys.push(json!("row"));
        Ok(keys)
    }

    /// Visits the first `count` hits of a sorted search, and leaves the request ready for those that follow.
    pub(super) fn walk(
        &self,
        request: &mut Json,
        mut count: usize,
        deadline: Option<Instant>,
        mut visit: impl FnMut(&Json) -> Result<()>,
    ) -> Result<()> {
        request["track_total_hits"] = false.into();
        while count > 0 {
            request["size"] = count.min(HITS).into();
            let answer = self.search(request, deadline)?;
            let hits = items(&answer["hits"]["hits"]);
            hits.iter().try_for_each(&mut visit)?;
            hits.last().into_iter().for_each(|last| request["search_after"] = last["sort"].clone());
            count = if hits.len() < count.min(HITS) { 0 } else { count - hits.len() };
        }
        Ok(())
    }

    pub(in crate::engine) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        let (query, sort, mut ids) = (self.filter(&scan.predicate)?, self.sort(&scan.page)?, Vec::new());
        let mut request = json!({"query": query, "sort": sort, "stored_fields": "_none_"});
        // An export may take long, but must not wait long for a cluster that does not answer at all.
        self.search(&json!({"size": 0}), scan.deadline)?;
        self.walk(&mut request, count, None, |hit| number_of(hit).map(|row| ids.push(RowId::from_number(row))))?;
        Ok(ids)
    }

    /// Where the page starts in the sort order; `Null` for the beginning.
    fn start_of(&self, scan: &Scan, query: &Json, sort: &[Json]) -> Result<Json> {
        let mut request = json!({"query": query, "sort": sort, "stored_fields": "_none_"});
        let Some(row) = scan.page.after else {
            self.walk(&mut request, scan.page.offset, scan.deadline, |_| Ok(()))?;
            return Ok(request["search_after"].take());
        };
        // By its number alone, since a grant may have stopped matching it.
        request["query"] = json!({"term": {"row": row.min(i64::MAX as u64)}});
        self.walk(&mut request, 1, scan.deadline, |_| Ok(()))?;
        Some(request["search_after"].take())
            .filter(|start| !start.is_null())
            .ok_or_else(|| fault!(InvalidCursor, "the cursor does not belong to this query"))
    }

    pub(in crate::engine) fn scan(&self, scan: &Scan) -> Result<Found> {
        let (page, query) = (&scan.page, self.filter(&scan.predicate)?);
        let mut request = json!({"query": query, "size": 0, "track_total_hits": true});
        let columns = self.columns_where(&|column| is_read(&page.select, column));
        if page.limit > 0 {
            let sort = self.sort(page)?;
            let start = self.start_of(scan, &query, &sort)?;
            // One row more than the page tells whether another page follows.
            (request["size"], request["sort"]) = ((page.limit + 1).into(), sort.into());
            request["_source"] = documents::source_paths(&columns);
            if !start.is_null() {
                request["search_after"] = start;
            }
        }
        let (answer, tables) = self.search_and_tally(request, scan)?;
        let hits = items(&answer["hits"]["hits"]);
        let shown: Vec<&Json> = hits.iter().take(page.limit).collect();
        Ok(Found {
            total: answer["hits"]["total"]["value"].as_u64().ok_or_else(|| unreadable("a total"))?,
            tables,
            rows: values(&documents::to_batch(&shown, &columns)?, &page.select),
            last: shown.last().filter(|_| hits.len() > page.limit).map(|hit| number_of(hit)).transpose()?,
        })
    }

    pub(in crate::engine) fn values(&self, ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
        Ok(values(&self.read(ids, &|column| is_read(fields, column))?, fields))
    }
}

fn is_read(fields: &[Field], column: &str) -> bool {
    fields.iter().flat_map(roots).any(|root| *root.id == *column)
}

fn values(batch: &Batch, fields: &[Field]) -> Vec<Vec<Value>> {
    let value = |field: &Field, row: usize| {
        let cells = evaluate(field, &|stored| batch.column(&stored.id).iter().flat_map(|c| c.cells(row)).collect());
        let mut values = cells.iter().map(|cell| Value::from_cell(field.kind, *cell));
        match cells.len() {
            1.. if field.multi => Value::List(values.collect()),
            _ => values.next().unwrap_or(Value::Null),
        }
    };
    (0..batch.rows).map(|row| fields.iter().map(|field| value(field, row)).collect()).collect()
}
