//! The rows that a job changed, found by comparing its generation with the one before.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Live;
use super::access::Caller;
use super::answer::{Column, Table};
use super::json::{AnswerJson, encode_changes};
use super::leases::Reading;
use super::names::{Context, Names};
use super::pinning::{Pinned, Pinning};
use crate::engine::{Generation, RowId, Stored};
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Budget, Cell, Job, JobId, LoadReport, Result, Time, system};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeKind {
    Inserted,
    Updated,
    Deleted,
}

/// Whether the other generation serves a row with the same key.
#[derive(Clone, Copy, PartialEq)]
enum InOther {
    Served,
    NotServed,
}

impl Live {
    /// One page as JSON. Deleted rows are shown as they were, the others as they became, and updated ones both ways.
    pub(crate) fn changes(
        &self,
        job: &Job,
        load: &LoadReport,
        kind: ChangeKind,
        positions: Range<usize>,
        caller: &Caller,
        budget: &Budget,
    ) -> Result<AnswerJson> {
        let Some(name) = &load.generation else {
            return encode_changes(&Table::new(Vec::new(), 0, Vec::new()), None, None, budget);
        };
        let snapshot = self.snapshot();
        let pinning = Pinning { live: self, snapshot: &snapshot, caller };
        let after = pinning.by_name(name, Reading::FirstPage)?;
        let before = match &load.previous_generation {
            Some(name) => Some(pinning.by_name(name, Reading::FirstPage)?),
            None => None,
        };
        let granted = |generation: &Arc<Generation>| {
            let pinned = Pinned::among_live(generation.clone(), &snapshot);
            Context::new(&pinned, caller, budget, Time::now()).names().granted()
        };
        let sides = Sides {
            before: before.as_deref(),
            after: &after,
            granted_before: before.as_ref().map(granted).transpose()?,
            granted_after: granted(&after)?,
        };
        // Only the list that everyone would get is kept for the next page.
        let (cached, own);
        let ids: &[RowId] = if caller.sees_all_of(&name.dataset) {
            cached = after.cache.get(&format!("changes {} {kind:?}", job.id).into(), || {
                let ids = sides.changed_rows(job.id, kind)?;
                let bytes = size_of_val(&ids[..]);
                Ok((ids, bytes))
            })?;
            &cached
        } else {
            own = sides.changed_rows(job.id, kind)?;
            &own
        };
        let shown = match &before {
            Some(before) if kind == ChangeKind::Deleted => before,
            _ => &after,
        };
        let read = |generation: &Arc<Generation>, ids: &[RowId]| {
            let pinned = Pinned::among_live(generation.clone(), &snapshot);
            stored_values(&Context::new(&pinned, caller, budget, Time::now()).names(), ids)
        };
        let end = positions.end.min(ids.len());
        let page_ids = &ids[positions.start.min(end)..end];
        let page = Table { total: ids.len() as u64, ..read(shown, page_ids)? };
        let mut previous = None;
        if kind == ChangeKind::Updated
            && !page_ids.is_empty()
            && let Some(before) = &before
        {
            let old_ids: Vec<RowId> =
                counterparts(&after, page_ids, before)?.iter().flatten().map(|row| row.id).collect();
            previous = Some(read(before, &old_ids)?);
        }
        let cursor = if end < ids.len() && !positions.is_empty() { Some(end.to_string()) } else { None };
        encode_changes(&page, previous.as_ref(), cursor.as_deref(), budget)
    }
}

fn stored_values(names: &Names, ids: &[RowId]) -> Result<Table> {
    let mut columns = Vec::new();
    let mut fields = Vec::new();
    for name in names.stored_names() {
        let field = names.field(&name)?;
        columns.push(Column::showing(name, &field));
        fields.push(field);
    }
    let rows = names.generation.values(ids, &fields, usize::MAX, names.context.budget)?;
    Ok(Table::new(columns, ids.len() as u64, rows))
}

/// A job's two generations. To the caller, a row outside their grant is absent from either.
struct Sides<'a> {
    before: Option<&'a Generation>,
    after: &'a Generation,
    granted_before: Option<Predicate>,
    granted_after: Predicate,
}

impl Sides<'_> {
    /// Rows of `before` for deleted ones, and of `after` for the others.
    fn changed_rows(&self, job: JobId, kind: ChangeKind) -> Result<Vec<RowId>> {
        let written_by_job = Predicate::between(Field::stored(system::JOB, AttributeType::Integer), job.0, job.0);
        let written = Predicate::All(vec![self.granted_after.clone(), written_by_job]);
        let before = self.before.zip(self.granted_before.as_ref());
        match (kind, before) {
            (ChangeKind::Inserted, _) => compare(self.after, written, before, InOther::NotServed),
            (ChangeKind::Updated, _) => compare(self.after, written, before, InOther::Served),
            (ChangeKind::Deleted, Some((before, granted))) => {
                compare(before, granted.clone(), Some((self.after, &self.granted_after)), InOther::NotServed)
            }
            (ChangeKind::Deleted, None) => Ok(Vec::new()),
        }
    }
}

/// The served rows of `from` that match, and whose key is as `wanted` among the granted rows of `other`.
fn compare(
    from: &Generation,
    matching: Predicate,
    other: Option<(&Generation, &Predicate)>,
    wanted: InOther,
) -> Result<Vec<RowId>> {
    let granted =
        other.filter(|(_, granted)| !granted.is_always()).map(|(other, granted)| other.select(granted)).transpose()?;
    let mut found = Vec::new();
    for ids in from.select(&Predicate::All(vec![from.served(), matching]))?.chunks() {
        let counterparts = match other {
            Some((other, _)) => counterparts(from, &ids, other)?,
            None => vec![None; ids.len()],
        };
        for (id, counterpart) in ids.into_iter().zip(counterparts) {
            let in_other = match counterpart {
                Some(row) if !row.flagged && granted.as_ref().is_none_or(|granted| granted.contains(row.id)) => {
                    InOther::Served
                }
                _ => InOther::NotServed,
            };
            if in_other == wanted {
                found.push(id);
            }
        }
    }
    Ok(found)
}

/// The rows of `other` with the keys of these. Rows from before `_source` are those of the first source.
fn counterparts(from: &Generation, ids: &[RowId], other: &Generation) -> Result<Vec<Option<Stored>>> {
    let identity = from.schema.identity();
    let mut rows = from.read_columns(ids, &identity)?;
    match (&from.schema.first_source, &other.schema.first_source) {
        (None, Some(first)) if !from.schema.key.is_empty() => {
            rows.set_source(first);
            other.find(&[&[system::SOURCE.into()], &identity[..]].concat(), &rows)
        }
        (Some(first), None) if !from.schema.key.is_empty() => {
            let mut found = other.find(from.schema.key_in_source(), &rows)?;
            for (row, counterpart) in found.iter_mut().enumerate() {
                if rows.cell(system::SOURCE, row) != Cell::Text(first) {
                    *counterpart = None;
                }
            }
            Ok(found)
        }
        _ => other.find(&identity, &rows),
    }
}
