//! A predicate in the cluster's query language.

use std::ops::{Bound, RangeBounds};

use serde_json::{Map, Value as Json, json};

use super::derived;
use super::documents::{self, to_json};
use super::exactness::inexact;
use super::index::Index;
use super::summary::TERM_BYTES;
use crate::model::scan::{Derived, Field, Predicate, Term, Test};
use crate::model::{AttributeType, Cell, Result, float_bits};

fn nothing() -> Json {
    json!({"match_none": {}})
}

pub(super) fn all_of(mut queries: Vec<Json>) -> Json {
    if queries.contains(&nothing()) {
        return nothing();
    }
    if queries.len() == 1 {
        return queries.remove(0);
    }
    json!({"bool": {"filter": queries}})
}

/// Lists of terms on one field are joined, since a cluster allows only so many clauses.
fn any_of(queries: Vec<Json>) -> Json {
    let mut terms = Map::new();
    let mut clauses = Vec::new();
    for mut query in queries {
        if query == nothing() {
            continue;
        }
        let Some(Json::Object(lists)) = query.get_mut("terms") else {
            clauses.push(query);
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

/// For the values of a dimension, which are tested here and not in the cluster.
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

fn number_range(path: &str, kind: AttributeType, mut first: i64, mut last: i64) -> Json {
    if kind == AttributeType::Float {
        // Beyond these lie the infinities and NaNs, which JSON cannot spell.
        first = first.max(float_bits(f64::MIN));
        last = last.min(float_bits(f64::MAX));
        // -1 stands for -0.0, which is never stored.
        if first == -1 {
            first = 0;
        }
        if last == -1 {
            last = -2;
        }
    }
    let [low, high] = [first, last].map(|number| to_json(Cell::Number(number), kind));
    match first.cmp(&last) {
        std::cmp::Ordering::Less => json!({"range": {path: {"gte": low, "lte": high}}}),
        std::cmp::Ordering::Equal => json!({"terms": {path: [low]}}),
        std::cmp::Ordering::Greater => nothing(),
    }
}

fn text_range(path: &str, range: &(Bound<String>, Bound<String>)) -> Json {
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

/// The indexed start of a long text decides how it compares with a shorter one, but not with a pattern or a long one.
fn needs_whole_texts(test: &Test) -> bool {
    let is_long = |bound: &Bound<String>| match bound {
        // A text is cut at a character's boundary, up to four bytes early.
        Bound::Included(text) | Bound::Excluded(text) => text.len() + 4 > TERM_BYTES,
        Bound::Unbounded => false,
    };
    match test {
        Test::Like(_) => true,
        Test::Texts(ranges) => ranges.iter().any(|(low, high)| is_long(low) || is_long(high)),
        Test::Present | Test::Numbers(_) | Test::Word(_) => false,
    }
}

/// The start of the terms that stand for a word. In a term, a space and a length follow the word.
pub(super) fn term_prefix(Term { text, is_prefix }: &Term) -> String {
    format!("{text}{}", if *is_prefix { "" } else { " " })
}

impl Index {
    pub(super) fn filter(&self, predicate: &Predicate) -> Result<Json> {
        let each = |operands: &[Predicate]| operands.iter().map(|operand| self.filter(operand)).collect::<Result<_>>();
        Ok(match predicate {
            Predicate::All(operands) => all_of(each(operands)?),
            Predicate::Any(operands) => any_of(each(operands)?),
            Predicate::Not(inner) => match self.filter(inner)? {
                inner if inner == nothing() => all_of(Vec::new()),
                inner => json!({"bool": {"must_not": inner}}),
            },
            Predicate::Test(field, test) => self.test(field, test)?,
            Predicate::Related(_) => return Err(inexact("follow this relation")),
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
                let found =
                    table.rows.iter().filter(|(_, row)| passing(row)).map(|(key, _)| to_json(key.cell(), keys.kind));
                if keys.kind.is_text() {
                    self.expect_comparable(keys)?;
                }
                Ok(json!({"terms": {documents::path(&keys.id, keys.kind): found.collect::<Json>()}}))
            }
            Some(Derived::Computed(_) | Derived::Related(_)) => {
                derived::expect_uncomputed([field])?;
                Err(inexact("follow this relation"))
            }
            Some(Derived::Bucket(..)) => {
                Err(inexact("count `distinct`, `median` or `per` over several periods or buckets at once"))
            }
        }
    }

    fn test_stored(&self, field: &Field, test: &Test) -> Result<Json> {
        let Some(summary) = self.column(&field.id) else { return Ok(nothing()) };
        let kind = summary.shape.kind;
        let path = &documents::path(&field.id, kind);
        if needs_whole_texts(test) {
            self.expect_comparable(field)?;
        }
        Ok(match test {
            Test::Present => json!({"exists": {"field": path}}),
            Test::Numbers(ranges) => {
                any_of(ranges.iter().map(|(first, last)| number_range(path, kind, *first, *last)).collect())
            }
            Test::Texts(ranges) => any_of(ranges.iter().map(|range| text_range(path, range)).collect()),
            Test::Like(like) => json!({"wildcard": {path: like.as_wildcards()}}),
            Test::Word(term) => match self.old_texts_with(field, summary, term)? {
                Some(texts) => json!({"terms": {path: texts}}),
                None => json!({"prefix": {documents::path_in("words", &field.id): term_prefix(term)}}),
            },
        })
    }
}
