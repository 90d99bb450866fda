//! The `delete_by_query` operation: each row of its result names an attribute, a value and an operator.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::model::filter::{Comparison, Limit};
use crate::model::scan::{Field, Predicate};
use crate::model::{Name, Result, Schema, find_name};
use crate::source::RawBatch;

struct Criterion {
    attribute: String,
    comparison: Comparison,
}

/// The rows, of a generation with this schema, that any row of the result names.
pub(super) fn named_rows(result: &[RawBatch], schema: &Schema, zone: &TimeZone) -> Result<Predicate> {
    let mut any = Vec::new();
    for criterion in criteria(result)? {
        any.push(predicate(&criterion, schema, zone).map_err(|error| error.at("delete_by_query"))?);
    }
    Ok(Predicate::Any(any))
}

/// A warning for a result that matched no row, if one of its `LIKE` patterns may have been meant as a prefix.
pub(super) fn missing_wildcard(result: &[RawBatch]) -> Result<Option<String>> {
    for Criterion { attribute, comparison } in criteria(result)? {
        if let Comparison::Like(pattern) = comparison
            && !pattern.contains('%')
        {
            return Ok(Some(format!(
                "delete_by_query matched no row: `{attribute}` LIKE `{pattern}` has no `%`, so it must match a whole \
                 value; to match how values start, add `%` to it in the rule's SQL"
            )));
        }
    }
    Ok(None)
}

/// A column is found by its name, or else in its `usual` place.
fn cell<'a>(batch: &'a RawBatch, row: usize, name: &str, usual: usize) -> Option<&'a str> {
    let column = find_name(name, batch.columns.iter().map(|column| column.name.as_str())).unwrap_or(usual);
    if column < batch.columns.len() { batch.cell(row, column) } else { None }
}

fn criteria(result: &[RawBatch]) -> Result<Vec<Criterion>> {
    // Equal values are gathered, so that many of them cost one pass.
    let mut equal = BTreeMap::<String, Vec<String>>::new();
    let mut others = Vec::new();
    for batch in result {
        for row in 0..batch.rows() {
            let Some(attribute) = cell(batch, row, "attribute_name", 0).map(str::to_owned) else { continue };
            let Some(value) = cell(batch, row, "attribute_value", 1).map(str::to_owned) else { continue };
            let comparison = match cell(batch, row, "operator", 2).unwrap_or("=").trim().to_uppercase().as_str() {
                "=" | "EQ" | "EQUALS" => {
                    equal.entry(attribute).or_default().push(value);
                    continue;
                }
                "LIKE" => Comparison::Like(value),
                "<" => Comparison::Within(vec![Limit::new("lt", value)]),
                "<=" => Comparison::Within(vec![Limit::new("lte", value)]),
                ">" => Comparison::Within(vec![Limit::new("gt", value)]),
                ">=" => Comparison::Within(vec![Limit::new("gte", value)]),
                other => {
                    let (source, line) = (&batch.source, batch.lines[row]);
                    bail!(SourceFailed, "{source} row {line}: the operator `{other}` is not =, LIKE, <, <=, > or >=");
                }
            };
            others.push(Criterion { attribute, comparison });
        }
    }
    let equal =
        equal.into_iter().map(|(attribute, values)| Criterion { attribute, comparison: Comparison::OneOf(values) });
    Ok(equal.chain(others).collect())
}

/// A translated attribute matches in any of its languages.
fn predicate(
    Criterion { attribute: name, comparison }: &Criterion,
    schema: &Schema,
    zone: &TimeZone,
) -> Result<Predicate> {
    let attribute = schema.require(name.trim())?;
    let test = comparison.test_now(attribute.kind, zone).map_err(|error| error.at(format_args!("`{name}`")))?;
    let in_column = |id: Name| Predicate::Test(Field { id, ..Field::of(attribute) }, test.clone());
    Ok(Predicate::Any(schema.columns_of(attribute).into_iter().map(in_column).collect()))
}
