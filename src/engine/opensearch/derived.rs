//! Fields that are not stored. A translation's fallback and a bucket are computed in the cluster, by a script.
//! A dimension's attribute is computed here, from the surrogate key that the cluster filters or groups by.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::documents;
use super::exactness::inexact;
use super::index::Index;
use super::summary::{Summary, TERM_BYTES};
use crate::model::scan::{Bucket, Derived, Field};
use crate::model::time::SECOND;
use crate::model::{AttributeType, Cell, Result, Time};

/// The stored columns that a field reads, the preferred one first.
pub(super) fn roots(field: &Field) -> Vec<&Field> {
    match field.derived.as_deref() {
        None => vec![field],
        Some(Derived::Fallback(first, second)) => [roots(first), roots(second)].concat(),
        Some(Derived::Lookup(source, _) | Derived::Bucket(source, _)) => roots(source),
    }
}

pub(super) fn is_looked_up(field: &Field) -> bool {
    match field.derived.as_deref() {
        Some(Derived::Lookup(..)) => true,
        Some(Derived::Bucket(source, _)) => is_looked_up(source),
        _ => false,
    }
}

/// A field's values in a row whose `stored` values are given.
pub(super) fn evaluate<'a>(field: &'a Field, stored: &dyn Fn(&Field) -> Vec<Cell<'a>>) -> Vec<Cell<'a>> {
    let numbers = |source| evaluate(source, stored).into_iter().filter_map(Cell::number);
    match field.derived.as_deref() {
        None => stored(field),
        Some(Derived::Fallback(first, second)) => {
            Some(evaluate(first, stored)).filter(|cells| !cells.is_empty()).unwrap_or_else(|| evaluate(second, stored))
        }
        Some(Derived::Lookup(keys, table)) => numbers(keys)
            .filter_map(|key| table.rows.get(&key))
            .flat_map(|row| table.values.cells(*row as usize))
            .collect(),
        Some(Derived::Bucket(source, bucket)) => {
            numbers(source).filter_map(|number| bucket.of(number, source.kind)).map(Cell::Number).collect()
        }
    }
}

/// The scripts never change and take parameters, since a cluster compiles only a few a minute.
pub(super) fn script(source: &str, params: Json) -> Json {
    json!({"source": source, "params": params})
}

/// When each of a zone's offsets starts, and the offsets, from Liveset's own zone rules.
fn offsets(zone: &TimeZone, low: i64, high: i64) -> (Vec<i64>, Vec<i64>) {
    let start: Timestamp = Time(low).timestamp();
    let changes = zone.following(start).map(|change| (change.timestamp().as_microsecond(), change.offset()));
    let all = [(i64::MIN, zone.to_offset(start))].into_iter().chain(changes.take_while(|(at, _)| *at <= high));
    all.map(|(at, offset)| (at, i64::from(offset.seconds()) * SECOND)).unzip()
}

impl Index {
    /// The paths of the columns that a field reads, and a summary of them all; `None` if they are always null.
    pub(super) fn compared(&self, field: &Field) -> Result<Option<(Vec<String>, Summary)>> {
        let mut found: Option<(Vec<String>, Summary)> = None;
        for (root, summary) in roots(field).into_iter().filter_map(|root| Some((root, self.column(&root.id)?))) {
            if summary.is_cut() {
                let name = root.id.split('\0').next().unwrap_or_default();
                return Err(inexact(format_args!("compare `{name}`, which has a value over {TERM_BYTES} bytes,")));
            }
            let (paths, all) = found.get_or_insert((Vec::new(), Summary { values: 0, ..*summary }));
            paths.push(documents::path(&root.id, summary.shape.kind));
            all.join(summary);
        }
        Ok(found)
    }

    /// What a composite aggregation groups by for a field, and the type of its keys; `None` if it is always null.
    pub(super) fn group_source(&self, field: &Field) -> Result<Option<(Json, AttributeType)>> {
        let Some((paths, summary)) = self.compared(field)? else { return Ok(None) };
        let (kind, mut params) = (summary.shape.kind, json!({"fields": paths}));
        match field.derived.as_deref() {
            Some(Derived::Bucket(_, bucket)) if !is_looked_up(field) => match bucket {
                Bucket::Ranges(ranges) => params["ranges"] = json!(ranges),
                Bucket::FloatWidth(width) => params["float_width"] = json!(width),
                Bucket::Width { factor, width, .. } => {
                    if (summary.magnitude() as i128).saturating_mul(*factor).saturating_add(*width) > i64::MAX.into() {
                        return Err(inexact("put numbers of this size into buckets of this width"));
                    }
                    (params["factor"], params["width"]) = (json!(*factor as i64), json!(*width as i64));
                }
                Bucket::Calendar(unit, zone) => {
                    params["unit"] = unit.name().into();
                    if kind == AttributeType::Timestamp {
                        let (starts, offsets) = offsets(zone, summary.low, summary.high);
                        (params["starts"], params["offsets"]) = (json!(starts), json!(offsets));
                    }
                }
            },
            // A row that repeats a number would otherwise be counted twice.
            _ if paths.len() == 1 && (kind.is_text() || !summary.shape.multi) => {
                return Ok(Some((json!({"field": paths[0], "missing_bucket": true}), kind)));
            }
            _ => {}
        }
        let (value_type, kind) = if kind.is_text() { ("string", kind) } else { ("long", AttributeType::Integer) };
        let script = script(include_str!("scripts/group.painless"), params);
        Ok(Some((json!({"script": script, "value_type": value_type, "missing_bucket": true}), kind)))
    }
}
