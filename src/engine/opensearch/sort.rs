//! A page's sort order in the cluster's query language.

use serde_json::{Map, Value as Json, json};

use super::derived::{ComparedColumns, script};
use super::documents;
use super::exactness::{EXACT_IN_DOUBLES, inexact};
use super::filter::term_prefix;
use super::index::Index;
use crate::model::scan::{Derived, Field, LookupKey, LookupTable, Page, Relevance};
use crate::model::{AttributeType, Cell, Result};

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

impl Index {
    pub(super) fn sort(&self, page: &Page) -> Result<Vec<Json>> {
        let mut keys = Vec::new();
        for (place, (field, descending)) in page.sort.iter().enumerate() {
            if let Some(relevance) = &page.relevance
                && relevance.place == place
            {
                keys.push(by_relevance(relevance));
            }
            if let Some(columns) = self.compared_columns(field)? {
                let direction = if *descending { Direction::Descending } else { Direction::Ascending };
                keys.extend(by_field(field, columns, direction)?);
            }
        }
        if let Some(relevance) = &page.relevance
            && relevance.place == page.sort.len()
        {
            keys.push(by_relevance(relevance));
        }
        keys.push(json!("row"));
        Ok(keys)
    }
}
