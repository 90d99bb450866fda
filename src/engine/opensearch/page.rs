//! Rows in a sort order, and the scan that asks for them together with its tallies.

use serde_json::{Map, Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::{ComparedColumns, evaluate, roots, script};
use super::documents;
use super::exactness::{EXACT_IN_DOUBLES, inexact};
use super::filter::term_prefix;
use super::index::Index;
use super::indexes::HITS;
use crate::engine::rows::RowId;
use crate::model::scan::{Derived, Field, Found, LookupKey, LookupTable, Page, Relevance, Scan};
use crate::model::{AttributeType, Batch, Budget, Cell, Result, Value};

/// A sort by a dimension's attribute sends a rank for each of its rows.
const RANKED_ROWS: usize = 200_000;

#[derive(Clone, Copy)]
enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::Ascending => "asc",
            Self::Descending => "desc",
        }
    }
}

fn by_script(kind: &str, source: &str, params: Json, direction: Direction) -> Json {
    json!({"_script": {"type": kind, "script": script(source, params), "order": direction.name()}})
}

fn by_number(params: Json, direction: Direction) -> Json {
    by_script("number", include_str!("scripts/sort_number.painless"), params, direction)
}

fn by_relevance(relevance: &Relevance) -> Json {
    let Relevance { terms, columns, .. } = relevance;
    let params = json!({
        "prefixes": terms.iter().map(term_prefix).collect::<Json>(),
        "lengths": terms.iter().map(|term| term.text.len()).collect::<Json>(),
        "fields": columns.iter().map(|field| documents::path_in("words", &field.id)).collect::<Json>(),
        "whole": Relevance::WHOLE_VALUE,
    });
    by_script("number", include_str!("scripts/relevance.painless"), params, Direction::Descending)
}

/// The sort keys that order rows by a field, with nulls last.
fn by_field(field: &Field, columns: ComparedColumns, direction: Direction) -> Result<Vec<Json>> {
    let ComparedColumns { paths, summary } = columns;
    if let Some(Derived::Lookup(_, table)) = field.derived.as_deref() {
        let params = json!({"fields": paths, "ranks": ranks(table, direction)?, "otherwise": RANKED_ROWS});
        return Ok(vec![by_number(params, Direction::Ascending)]);
    }
    let nulls_last = by_number(json!({"fields": paths, "otherwise": 1}), Direction::Ascending);
    if let [path] = &paths[..] {
        let by_value = json!({path: {"order": direction.name(), "missing": "_last"}});
        // The cluster sorts a missing number as the highest or the lowest.
        let can_tie_with_null = summary.low == i64::MIN || summary.high == i64::MAX;
        return Ok(if can_tie_with_null { vec![nulls_last, by_value] } else { vec![by_value] });
    }
    let kind = summary.shape.kind;
    let by_value = if kind.is_text() {
        by_script("string", include_str!("scripts/sort_text.painless"), json!({"fields": paths}), direction)
    } else if kind == AttributeType::Float || summary.magnitude() < EXACT_IN_DOUBLES {
        by_number(json!({"fields": paths, "otherwise": 0}), direction)
    } else {
        return Err(inexact("sort by a translated number of over 15 digits"));
    };
    Ok(vec![nulls_last, by_value])
}

/// Each key's place in the order, leaving out those with no value.
fn ranks(table: &LookupTable, direction: Direction) -> Result<Map<String, Json>> {
    if table.rows.len() > RANKED_ROWS {
        return Err(inexact(format_args!("sort by an attribute of a related dataset with over {RANKED_ROWS} rows")));
    }
    let mut cells_and_keys = Vec::new();
    for (key, row) in &table.rows {
        let cell = table.values.cell(*row as usize);
        if cell != Cell::Null {
            cells_and_keys.push((cell, key));
        }
    }
    let descending = matches!(direction, Direction::Descending);
    cells_and_keys.sort_unstable_by(|(a, _), (b, _)| a.order(*b, descending));
    let mut ranks = Map::new();
    for (rank, equal) in cells_and_keys.chunk_by(|(a, _), (b, _)| a == b).enumerate() {
        for (_, key) in equal {
            let text = match key {
                LookupKey::Number(number) => number.to_string(),
                LookupKey::Text(text) => text.to_string(),
            };
            ranks.insert(text, rank.into());
        }
    }
    Ok(ranks)
}

/// Every sort ends with the row's number.
pub(super) fn number_of(hit: &Json) -> Result<u64> {
    items(&hit["sort"]).last().and_then(Json::as_u64).ok_or_else(|| unreadable("a row's number"))
}

impl Index {
    fn sort(&self, page: &Page) -> Result<Vec<Json>> {
        let mut keys = Vec::new();
        for (place, (field, descending)) in page.sort.iter().enumerate() {
            keys.extend(page.relevance.iter().filter(|relevance| relevance.place == place).map(by_relevance));
            if let Some(columns) = self.compared_columns(field)? {
                let direction = if *descending { Direction::Descending } else { Direction::Ascending };
                keys.extend(by_field(field, columns, direction)?);
            }
        }
        keys.extend(page.relevance.iter().filter(|relevance| relevance.place == page.sort.len()).map(by_relevance));
        keys.push(json!("row"));
        Ok(keys)
    }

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
