//! The rows that a job changed, found by comparing its generation with the one before.

use std::io::Write;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::answering::write_rows;
use super::names::Names;
use super::{Caller, Live};
use crate::engine::{Generation, RowId};
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Job, LoadReport, Result, system};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeKind {
    Inserted,
    Updated,
    Deleted,
}

/// Rows of `from` that match, and whose key `other` serves or does not.
fn compare(
    from: &Generation,
    matching: Predicate,
    other: Option<&Generation>,
    served_there: bool,
) -> Result<Vec<RowId>> {
    let (identity, mut found) = (from.schema.identity(), Vec::new());
    for ids in from.select(&Predicate::All(vec![from.served(), matching]))?.chunks() {
        let stored = match other {
            Some(other) => other.find(&identity, &from.read_columns(&ids, &identity)?)?,
            None => vec![None; ids.len()],
        };
        found.extend(
            ids.into_iter()
                .zip(stored)
                .filter(|(_, stored)| stored.is_some_and(|row| !row.flagged) == served_there)
                .map(|(id, _)| id),
        );
    }
    Ok(found)
}

impl Live {
    /// One page as JSON. Deleted rows are shown as they were, the others as they became.
    pub(crate) fn changes(
        &self,
        job: &Job,
        load: &LoadReport,
        kind: ChangeKind,
        offset: usize,
        limit: usize,
        caller: &Caller,
    ) -> Result<Vec<u8>> {
        let Some(name) = &load.generation else {
            return Ok(br#"{"total":0,"rows":[],"cursor":null}"#.into());
        };
        let snapshot = self.snapshot();
        let after = self.pinned(&snapshot, name, caller, false)?;
        let before =
            load.previous_generation.as_ref().map(|name| self.pinned(&snapshot, name, caller, false)).transpose()?;
        let written = Predicate::between(Field::stored(system::JOB, AttributeType::Integer), job.id.0, job.id.0);
        let shown = before.as_deref().filter(|_| kind == ChangeKind::Deleted).unwrap_or(&after);
        let ids = after.shelf.get(&format!("changes {} {kind:?}", job.id).into(), || {
            let ids = match (kind, &before) {
                (ChangeKind::Deleted, None) => Vec::new(),
                (ChangeKind::Deleted, Some(before)) => compare(before, Predicate::ALWAYS, Some(&after), false)?,
                _ => compare(&after, written, before.as_deref(), kind == ChangeKind::Updated)?,
            };
            let bytes = size_of_val(&ids[..]);
            Ok((ids, bytes))
        })?;
        let fields = Names { generation: shown, dimensions: &[], language: None, zone: jiff::tz::TimeZone::UTC };
        let columns: Vec<String> = shown.schema.attributes.iter().map(|attribute| attribute.name.to_string()).collect();
        let select: Vec<Field> = columns.iter().map(|name| fields.field(name)).collect::<Result<_>>()?;
        let end = offset.saturating_add(limit).min(ids.len());
        let mut out = format!(r#"{{"total":{},"rows":"#, ids.len()).into_bytes();
        write_rows(&columns, &shown.values(&ids[offset.min(end)..end], &select)?, false, &mut out);
        let cursor = if end < ids.len() && limit > 0 { format!("\"{end}\"") } else { "null".to_owned() };
        let _ = write!(out, r#","cursor":{cursor}}}"#);
        Ok(out)
    }
}
