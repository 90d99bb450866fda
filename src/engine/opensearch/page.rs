//! Rows in a sort order, and the scan that asks for them together with its tallies.

use serde_json::{Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::{evaluate, roots};
use super::documents;
use super::index::Index;
use super::indexes::HITS;
use crate::engine::rows::RowId;
use crate::model::scan::{Field, Found, Scan};
use crate::model::{Batch, Budget, Result, Value};

/// Every sort ends with the row's number.
pub(super) fn number_of(hit: &Json) -> Result<u64> {
    items(&hit["sort"]).last().and_then(Json::as_u64).ok_or_else(|| unreadable("a row's number"))
}

impl Index {
    /// Visits the first `count` hits of a sorted search, and leaves the request ready for those that follow.
    pub(super) fn walk(
        &self,
        request: &mut Json,
        mut count: usize,
        budget: &Budget,
        mut visit: impl FnMut(&Json) -> Result<()>,
    ) -> Result<()> {
        request["track_total_hits"] = false.into();
        while count > 0 {
            let size = count.min(HITS);
            request["size"] = size.into();
            let answer = self.search(request, budget)?;
            let hits = items(&answer["hits"]["hits"]);
            for hit in hits {
                visit(hit)?;
            }
            if let Some(last) = hits.last() {
                request["search_after"] = last["sort"].clone();
            }
            if hits.len() < size {
                break;
            }
            count -= hits.len();
        }
        Ok(())
    }

    pub(in crate::engine) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        let query = self.filter(&scan.predicate)?;
        let sort = self.sort(&scan.page)?;
        let mut request = json!({"query": query, "sort": sort, "stored_fields": "_none_"});
        // An export may take long, but must not wait long for a cluster that does not answer at all.
        self.search(&json!({"size": 0}), &scan.budget)?;
        let mut ids = Vec::new();
        self.walk(&mut request, count, &Budget::default(), |hit| {
            ids.push(RowId::from_number(number_of(hit)?));
            Ok(())
        })?;
        Ok(ids)
    }

    /// Where the page starts in the sort order; `Null` for the beginning.
    fn start_of(&self, scan: &Scan, query: &Json, sort: &[Json]) -> Result<Json> {
        let mut request = json!({"query": query, "sort": sort, "stored_fields": "_none_"});
        let Some(row) = scan.page.after else {
            self.walk(&mut request, scan.page.offset, &scan.budget, |_| Ok(()))?;
            return Ok(request["search_after"].take());
        };
        // By its number alone, since a grant may have stopped matching it.
        request["query"] = json!({"term": {"row": row.min(i64::MAX as u64)}});
        self.walk(&mut request, 1, &scan.budget, |_| Ok(()))?;
        let start = request["search_after"].take();
        if start.is_null() {
            bail!(InvalidCursor, "the cursor does not belong to this query");
        }
        Ok(start)
    }

    pub(in crate::engine) fn scan(&self, scan: &Scan) -> Result<Found> {
        let page = &scan.page;
        let query = self.filter(&scan.predicate)?;
        let mut request = json!({"query": query, "size": 0, "track_total_hits": true});
        let columns = self.columns_where(&|column| is_read(&page.select, column));
        if page.limit > 0 {
            let sort = self.sort(page)?;
            let start = self.start_of(scan, &query, &sort)?;
            // One row more than the page tells whether another page follows.
            request["size"] = (page.limit + 1).into();
            request["sort"] = sort.into();
            request["_source"] = documents::source_paths(&columns);
            if !start.is_null() {
                request["search_after"] = start;
            }
        }
        let (answer, tables) = self.search_and_tally(request, scan)?;
        let hits = items(&answer["hits"]["hits"]);
        let shown: Vec<&Json> = hits.iter().take(page.limit).collect();
        let total = answer["hits"]["total"]["value"].as_u64().ok_or_else(|| unreadable("a total"))?;
        let rows = values(&documents::to_batch(&shown, &columns)?, &page.select);
        let mut last = None;
        if hits.len() > page.limit
            && let Some(hit) = shown.last()
        {
            last = Some(number_of(hit)?);
        }
        Ok(Found { total, tables, rows, last })
    }

    pub(in crate::engine) fn values(&self, ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
        Ok(values(&self.read(ids, &|column| is_read(fields, column))?, fields))
    }
}

fn is_read(fields: &[Field], column: &str) -> bool {
    fields.iter().flat_map(roots).any(|root| *root.id == *column)
}

fn values(batch: &Batch, fields: &[Field]) -> Vec<Vec<Value>> {
    (0..batch.rows).map(|row| fields.iter().map(|field| value(batch, field, row)).collect()).collect()
}

fn value(batch: &Batch, field: &Field, row: usize) -> Value {
    let cells = evaluate(field, &|stored| match batch.column(&stored.id) {
        Some(column) => column.cells(row).collect(),
        None => Vec::new(),
    });
    if cells.is_empty() {
        Value::Null
    } else if field.multi {
        Value::List(cells.into_iter().map(|cell| Value::from_cell(field.kind, cell)).collect())
    } else {
        Value::from_cell(field.kind, cells[0])
    }
}
