//! The columns that make a row a version of a dimension's key.

use super::stamp::Stamp;
use crate::engine::{Draft, Generation, RowSet};
use crate::model::scan::Predicate;
use crate::model::{AttributeType, Batch, Column, Result, Schema, Time, system, time};

/// One version of a key. Versions order by their starts.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Version {
    /// In microseconds.
    pub start: i64,
    pub surrogate_key: i64,
}

impl Version {
    /// A key's first version reaches back for ever.
    pub(super) fn first(surrogate_key: i64) -> Self {
        Self { start: Time::MIN.0, surrogate_key }
    }
}

/// A date or a timestamp as microseconds. `setting` is the one that names the column.
pub(super) fn instants(batch: &Batch, name: &str, setting: &str) -> Result<Vec<Option<i64>>> {
    let unit = match batch.column(name).filter(|column| !column.is_all_null()).map(|column| column.kind) {
        None | Some(AttributeType::Timestamp) => 1,
        Some(AttributeType::Date) => time::DAY,
        Some(kind) => bail!(
            SchemaChanged,
            "`{setting}` names `{name}`, which is {} and not a date or a timestamp",
            kind.with_article()
        ),
    };
    Ok(batch.numbers(name).into_iter().map(|number| number.map(|number| number * unit)).collect())
}

/// Makes the rows these current versions.
pub(super) fn set_versions(batch: &mut Batch, schema: &Schema, versions: &[Version]) {
    let keys = versions.iter().map(|version| Some(version.surrogate_key));
    let starts = versions.iter().map(|version| Some(version.start));
    batch.set(schema.surrogate_key.clone().unwrap_or_default(), Column::from_numbers(AttributeType::Integer, keys));
    batch.set(system::VALID_FROM, Column::from_numbers(AttributeType::Timestamp, starts));
    batch.fill(system::VALID_TO, AttributeType::Timestamp, Time::OPEN.0);
    batch.fill(system::CURRENT, AttributeType::Boolean, 1);
    batch.fill(system::PLACEHOLDER, AttributeType::Boolean, 0);
}

/// Gives every row of a plain dataset a surrogate key and a first version, or renames a dimension's surrogate key.
pub(in crate::load) fn become_dimension(
    base: &Generation,
    mut draft: Draft,
    schema: Schema,
    last_key: &mut i64,
    stamp: Stamp,
) -> Result<Generation> {
    for ids in base.select(&Predicate::ALWAYS)?.chunks() {
        let mut rows = base.read(&ids, |_| true)?;
        match base.schema.surrogate_key.as_ref().and_then(|name| rows.column(name)).cloned() {
            Some(keys) => rows.set(schema.surrogate_key.clone().unwrap_or_default(), keys),
            None => {
                let versions: Vec<Version> = (*last_key + 1..).take(ids.len()).map(Version::first).collect();
                *last_key += ids.len() as i64;
                set_versions(&mut rows, &schema, &versions);
                stamp.apply(&mut rows);
            }
        }
        draft.put(rows.conformed(&schema)?, &schema)?;
    }
    draft.finish(schema, &RowSet::default())
}
