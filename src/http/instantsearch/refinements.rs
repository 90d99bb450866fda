//! A search's refinements, as a filter.

use serde_json::{Value as Json, json};

use super::params::SearchParams;
use crate::live::Prepared;
use crate::model::Result;
use crate::model::query::Filter;

/// How many of a refinement's colons are tried as the end of an attribute's name.
const COLONS_TRIED: usize = 10;
/// The longer signs come first, since the shorter ones are within them.
const SIGNS: [(&str, &str); 6] = [("<=", "lte"), (">=", "gte"), ("!=", "ne"), ("<", "lt"), (">", "gt"), ("=", "eq")];

/// `dataset` tells which attributes there are.
pub(super) fn filter(params: &SearchParams, dataset: &Prepared) -> Result<Filter> {
    // Ignoring these would show rows that the page meant to leave out.
    if !is_empty(&params.filters) || !is_empty(&params.tag_filters) {
        bail!(InvalidQuery, "`filters` and `tagFilters` are not supported; use `facetFilters` and `numericFilters`");
    }
    let facets = combine(&params.facet_filters, "$and", &|text| facet_refinement(text, dataset))?;
    let numbers = combine(&params.numeric_filters, "$and", &numeric_refinement)?;
    Ok(Filter::from_iter([("$and".to_owned(), Json::Array(vec![facets, numbers]))]))
}

fn is_empty(given: &Json) -> bool {
    match given {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(entries) => entries.is_empty(),
        _ => false,
    }
}

/// All of a list's entries must hold, and any entry of a list within it.
fn combine(given: &Json, combinator: &str, refinement: &dyn Fn(&str) -> Result<Json>) -> Result<Json> {
    if is_empty(given) {
        return Ok(json!({}));
    }
    match given {
        Json::String(text) => refinement(text),
        Json::Array(entries) => {
            let mut filters = Vec::new();
            for entry in entries {
                filters.push(combine(entry, "$or", refinement)?);
            }
            Ok(json!({combinator: filters}))
        }
        other => bail!(InvalidQuery, "`{other}` is not a refinement"),
    }
}

/// `attribute:value`, `attribute:-value` for all but it, or `attribute:\-value` for one that starts with a dash.
fn facet_refinement(text: &str, dataset: &Prepared) -> Result<Json> {
    let Some(colon) = end_of_attribute(text, dataset) else {
        bail!(InvalidQuery, "`{text}` is not `attribute:value`");
    };
    let attribute = &text[..colon];
    let value = &text[colon + 1..];
    match value.strip_prefix('-') {
        Some(excluded) => Ok(json!({"$not": {attribute: unescaped(excluded)}})),
        None => Ok(json!({attribute: unescaped(value)})),
    }
}

/// A name may hold colons too, so this is the first colon that follows an attribute's name, else the first of all.
fn end_of_attribute(text: &str, dataset: &Prepared) -> Option<usize> {
    for (colon, _) in text.match_indices(':').take(COLONS_TRIED) {
        if dataset.kind_of(&text[..colon]).is_ok() {
            return Some(colon);
        }
    }
    text.find(':')
}

fn unescaped(value: &str) -> &str {
    if value.starts_with("\\-") { &value[1..] } else { value }
}

/// `attribute>=5`, or `attribute:1 TO 5`.
fn numeric_refinement(text: &str) -> Result<Json> {
    if let Some((attribute, range)) = text.rsplit_once(':')
        && let Some((low, high)) = range.split_once(" TO ")
    {
        return Ok(json!({attribute.trim(): {"gte": low.trim(), "lte": high.trim()}}));
    }
    for (sign, operator) in SIGNS {
        if let Some((attribute, value)) = text.rsplit_once(sign) {
            return Ok(json!({attribute.trim(): {operator: value.trim()}}));
        }
    }
    bail!(InvalidQuery, "`{text}` is not a numeric refinement, such as `price>=5`")
}
