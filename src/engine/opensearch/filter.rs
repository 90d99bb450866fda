//! A predicate in the cluster's query language.

use std::ops::{Bound, RangeBounds};

use serde_json::{Map, Value as Json, json};

use super::documents::{self, to_json};
use super::exactness::inexact;
use super::index::Index;
use super::summary::TERM_BYTES;
use crate::model::scan::{Derived, Field, Predicate, Test};
use crate::model::{AttributeType, Cell, Result, float_bits};

fn nothing() -> Json {
    json!({"match_none": {}})
}

pub(super) fn all_of(mut parts: Vec<Json>) -> Json {
    match parts.len() {
        _ if parts.contains(&nothing()) => nothing(),
        1 => parts.remove(0),
        _ => json!({"bool": {"filter": parts}}),
    }
}

/// Lists of terms on one field are joined, since a cluster allows only so many clauses.
fn any_of(parts: Vec<Json>) -> Json {
    let (mut terms, mut clauses) = (Map::new(), Vec::new());
    for mut part in parts.into_iter().filter(|part| *part != nothing()) {
        let Some(Json::Object(lists)) = part.get_mut("terms") else {
            clauses.push(part);
            continue;
        };
        for (path, list) in lists {
            if let (Json::Array(known), Json::Array(more)) = (terms.entry(path).or_insert(json!([])), list) {
                known.append(more);
            }
        }
    }
    clauses.extend(terms.into_iter().map(|(path, list)| json!({"terms": {path: list}})));
    match clauses.len() {
        0 => nothing(),
        1 => clauses.remove(0),
        _ => json!({"bool": {"should": clauses, "minimum_should_match": 1}}),
    }
}

fn passes(test: &Test, cell: Cell) -> bool {
    match (test, cell) {
        (Test::Present, _) => true,
        (Test::Numbers(ranges), Cell::Number(number)) => {
            ranges.iter().any(|(low, high)| (*low..=*high).contains(&number))
        }
        (Test::Texts(ranges), Cell::Text(text)) => ranges.iter().any(|(low, high)| {
            RangeBounds::<str>::contains(&(low.as_ref().map(String::as_str), high.as_ref().map(String::as_str)), text)
        }),
        (Test::Like(like), Cell::Text(text)) => like.matches(text),
        _ => false,
    }
}

fn numbers(path: &str, kind: AttributeType, (mut first, mut last): (i64, i64)) -> Json {
    if kind == AttributeType::Float {
        // Beyond these lie the infinities and NaNs, which JSON cannot spell; -1 stands for -0.0, which is never stored.
        (first, last) = (first.max(float_bits(f64::MIN)), last.min(float_bits(f64::MAX)));
        (first, last) = (first + i64::from(first == -1), last - i64::from(last == -1));
    }
    let [low, high] = [first, last].map(|number| to_json(Cell::Number(number), kind));
    match first.cmp(&last) {
        std::cmp::Ordering::Less => json!({"range": {path: {"gte": low, "lte": high}}}),
        std::cmp::Ordering::Equal => json!({"terms": {path: [low]}}),
        std::cmp::Ordering::Greater => nothing(),
    }
}

fn texts(path: &str, range: &(Bound<String>, Bound<String>)) -> Json {
    if let (Bound::Included(low), Bound::Included(high)) = range
        && low == high
    {
        return json!({"terms": {path: [low]}});
    }
    let mut limits = json!({});
    for (bound, included, excluded) in [(&range.0, "gte", "gt"), (&range.1, "lte", "lt")] {
        match bound {
            Bound::Included(text) => limits[included] = text.as_str().into(),
            Bound::Excluded(text) => limits[excluded] = text.as_str().into(),
            Bound::Unbounded => {}
        }
    }
    json!({"range": {path: limits}})
}

/// The start of the terms that stand for a word.
pub(super) fn term_prefix(word: &str, is_prefix: bool) -> String {
    format!("{word}{}", if is_prefix { "" } else { " " })
}

impl Index {
    pub(super) fn filter(&self, predicate: &Predicate) -> Result<Json> {
        let each = |parts: &[Predicate]| parts.iter().map(|part| self.filter(part)).collect::<Result<_>>();
        Ok(match predicate {
            Predicate::All(parts) => all_of(each(parts)?),
            Predicate::Any(parts) => any_of(each(parts)?),
            Predicate::Not(inner) => match self.filter(inner)? {
                inner if inner == nothing() => all_of(Vec::new()),
                inner => json!({"bool": {"must_not": inner}}),
            },
            Predicate::Test(field, test) => self.test(field, test)?,
        })
    }

    fn test(&self, field: &Field, test: &Test) -> Result<Json> {
        let on = |field: &Field| Predicate::Test(field.clone(), test.clone());
        match field.derived.as_deref() {
            None => self.test_stored(field, test),
            Some(Derived::Fallback(first, second)) => self.filter(&Predicate::Any(vec![
                on(first),
                Predicate::All(vec![Predicate::missing(first.clone()), on(second)]),
            ])),
            Some(Derived::Lookup(keys, table)) => {
                let passing = |row: &u32| table.values.cells(*row as usize).any(|cell| passes(test, cell));
                let found: Vec<i64> = table.rows.iter().filter(|(_, row)| passing(row)).map(|(key, _)| *key).collect();
                Ok(json!({"terms": {documents::path(&keys.id, keys.kind): found}}))
            }
            Some(Derived::Bucket(..)) => Err(inexact("filter on a bucket")),
        }
    }

    fn test_stored(&self, field: &Field, test: &Test) -> Result<Json> {
        let Some(summary) = self.column(&field.id) else { return Ok(nothing()) };
        let (kind, path) = (summary.shape.kind, &documents::path(&field.id, summary.shape.kind));
        // The start of a long value decides how it compares with a shorter one.
        let is_long = |bound: &Bound<String>| matches!(bound, Bound::Included(text) | Bound::Excluded(text) if text.len() + 4 > TERM_BYTES);
        if matches!(test, Test::Like(_))
            || matches!(test, Test::Texts(ranges) if ranges.iter().any(|(low, high)| is_long(low) || is_long(high)))
        {
            self.compared(field)?;
        }
        Ok(match test {
            Test::Present => json!({"exists": {"field": path}}),
            Test::Numbers(ranges) => any_of(ranges.iter().map(|range| numbers(path, kind, *range)).collect()),
            Test::Texts(ranges) => any_of(ranges.iter().map(|range| texts(path, range)).collect()),
            Test::Like(like) => json!({"wildcard": {path: like.as_wildcards()}}),
            Test::Word { word, prefix } => {
                json!({"prefix": {documents::path_in("words", &field.id): term_prefix(word, *prefix)}})
            }
        })
    }
}
