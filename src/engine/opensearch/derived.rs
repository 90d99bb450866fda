//! Fields that are not stored. A translation's fallback and a bucket are computed in the cluster, by a script.
//! A dimension's attribute is computed here, from the surrogate key that the cluster filters or groups by.

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::documents;
use super::exactness::inexact;
use super::index::Index;
use super::summary::{Summary, TERM_BYTES};
use crate::model::scan::{Bucket, Derived, Field};
use crate::model::time::SECOND;
use crate::model::{AttributeType, Cell, Period, Result, Time};

/// The stored columns that a field reads, the preferred one first.
pub(super) fn roots(field: &Field) -> Vec<&Field> {
    match field.derived.as_deref() {
        None => vec![field],
        Some(Derived::Fallback(first, second)) => [roots(first), roots(second)].concat(),
        Some(Derived::Lookup(source, _) | Derived::Bucket(source, _)) => roots(source),
        // `expect_uncomputed` has refused these.
        Some(Derived::Computed(_) | Derived::Related(_)) => Vec::new(),
    }
}

/// The cluster gets no script for an expression, since it would not compute it exactly.
pub(in crate::engine) fn expect_uncomputed<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Result<()> {
    match fields.into_iter().find_map(Field::computation_name) {
        None => Ok(()),
        Some(name) => {
            let mut refusal = inexact(format_args!("compute {name}"));
            refusal.message.push_str(". Or compute it in the source's SQL");
            Err(refusal)
        }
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
            let cells = evaluate(first, stored);
            if cells.is_empty() { evaluate(second, stored) } else { cells }
        }
        Some(Derived::Lookup(keys, table)) => {
            let rows = evaluate(keys, stored).into_iter().filter_map(|key| table.row_of(key));
            rows.flat_map(|row| table.values.cells(row)).collect()
        }
        Some(Derived::Computed(_) | Derived::Related(_)) => Vec::new(),
        Some(Derived::Bucket(source, bucket)) => {
            numbers(source).filter_map(|number| bucket.of(number, source.kind)).map(Cell::Number).collect()
        }
    }
}

/// The scripts never change and take parameters, since a cluster compiles only a few a minute.
pub(super) fn script(source: &str, params: Json) -> Json {
    json!({"source": source, "params": params})
}

/// A zone's offsets from UTC over a span of time, from Liveset's own zone rules. All are in microseconds.
struct ZoneOffsets {
    /// When each offset starts to hold.
    starts: Vec<i64>,
    offsets: Vec<i64>,
}

impl ZoneOffsets {
    fn between(zone: &TimeZone, low: i64, high: i64) -> Self {
        let first = Time(low).timestamp();
        let mut starts = vec![i64::MIN];
        let mut offsets = vec![i64::from(zone.to_offset(first).seconds()) * SECOND];
        for change in zone.following(first) {
            let start = change.timestamp().as_microsecond();
            if start > high {
                break;
            }
            starts.push(start);
            offsets.push(i64::from(change.offset().seconds()) * SECOND);
        }
        Self { starts, offsets }
    }
}

/// Tells `group.painless` how to put the summarised values into buckets.
fn add_bucket_params(params: &mut Json, bucket: &Bucket, summary: &Summary) -> Result<()> {
    match bucket {
        Bucket::Ranges(ranges) => params["ranges"] = json!(ranges),
        Bucket::FloatWidth(width) => params["float_width"] = json!(width),
        Bucket::Width { factor, width, .. } => {
            if (summary.magnitude() as i128).saturating_mul(*factor).saturating_add(*width) > i64::MAX.into() {
                return Err(inexact("put numbers of this size into buckets of this width"));
            }
            params["factor"] = json!(*factor as i64);
            params["width"] = json!(*width as i64);
        }
        Bucket::Hour(zone) => {
            params["unit"] = "hour".into();
            add_zone_params(params, zone, summary);
        }
        Bucket::Calendar { period, zone, later } => {
            params["months_later"] = json!(later.months);
            params["days_later"] = json!(later.days);
            match period {
                Period::Day => params["unit"] = "day".into(),
                Period::Week => params["unit"] = "week".into(),
                Period::Months { count, first } => {
                    params["unit"] = "months".into();
                    params["months"] = json!(count);
                    params["first_month"] = json!(first);
                }
            }
            add_zone_params(params, zone, summary);
        }
    }
    Ok(())
}

fn add_zone_params(params: &mut Json, zone: &TimeZone, summary: &Summary) {
    if summary.shape.kind == AttributeType::Timestamp {
        let ZoneOffsets { starts, offsets } = ZoneOffsets::between(zone, summary.low, summary.high);
        params["starts"] = json!(starts);
        params["offsets"] = json!(offsets);
    }
}

/// The columns that the cluster reads to sort or group by a field.
pub(super) struct ComparedColumns {
    /// The preferred one first.
    pub paths: Vec<String>,
    /// Of them all.
    pub summary: Summary,
}

/// What a composite aggregation groups by for a field.
pub(super) struct GroupSource {
    pub terms: Json,
    pub key_kind: AttributeType,
}

impl Index {
    /// Those of a field's [`roots`] that the index has, with their summaries.
    pub(super) fn stored_roots<'f>(&self, field: &'f Field) -> Vec<(&'f Field, &Summary)> {
        let mut stored = Vec::new();
        for root in roots(field) {
            if let Some(summary) = self.column(&root.id) {
                stored.push((root, summary));
            }
        }
        stored
    }

    /// Refuses a field that has texts of which only the start is indexed.
    pub(super) fn expect_comparable(&self, field: &Field) -> Result<()> {
        for (root, summary) in self.stored_roots(field) {
            if summary.is_cut() {
                let name = root.id.split('\0').next().unwrap_or_default();
                return Err(inexact(format_args!("compare `{name}`, which has a value over {TERM_BYTES} bytes,")));
            }
        }
        Ok(())
    }

    /// `None` if the field is always null.
    pub(super) fn compared_columns(&self, field: &Field) -> Result<Option<ComparedColumns>> {
        self.expect_comparable(field)?;
        let roots = self.stored_roots(field);
        let Some(&(_, first)) = roots.first() else { return Ok(None) };
        let mut compared = ComparedColumns { paths: Vec::new(), summary: Summary { values: 0, ..*first } };
        for (root, summary) in roots {
            compared.paths.push(documents::path(&root.id, summary.shape.kind));
            compared.summary.join(summary);
        }
        Ok(Some(compared))
    }

    /// `None` if the field is always null.
    pub(super) fn group_source(&self, field: &Field) -> Result<Option<GroupSource>> {
        let Some(ComparedColumns { paths, summary }) = self.compared_columns(field)? else { return Ok(None) };
        let kind = summary.shape.kind;
        let mut params = json!({"fields": paths});
        if let Some(Derived::Bucket(_, bucket)) = field.derived.as_deref()
            && !is_looked_up(field)
        {
            add_bucket_params(&mut params, bucket, &summary)?;
        } else if paths.len() == 1 && (kind.is_text() || !summary.shape.multi) {
            // Lists of numbers need the script, or a row that repeats a number would be counted twice.
            let terms = json!({"field": paths[0], "missing_bucket": true});
            return Ok(Some(GroupSource { terms, key_kind: kind }));
        }
        let value_type = if kind.is_text() { "string" } else { "long" };
        let key_kind = if kind.is_text() { kind } else { AttributeType::Integer };
        let script = script(include_str!("scripts/group.painless"), params);
        let terms = json!({"script": script, "value_type": value_type, "missing_bucket": true});
        Ok(Some(GroupSource { terms, key_kind }))
    }
}
