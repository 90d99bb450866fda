//! A dataset's `[checks]`: what a step's result must pass, unless it is forced.

use std::collections::BTreeMap;

use crate::config::Definition;
use crate::engine::{Generation, RowSet};
use crate::load::executor::{count_by_identifier, names_in, row_counts};
use crate::load::planner::StepPlan;
use crate::model::scan::Predicate;
use crate::model::{Error, Identifier, Name, Origin, Result, RowCounts, Schema};

/// What a step has made of its dataset.
pub(super) struct Change<'a> {
    pub after: &'a Generation,
    pub rows_after: u64,
    pub schema: &'a Schema,
    /// Columns that the source no longer has.
    pub vanished: Vec<Name>,
    pub counts: RowCounts,
    /// Rows of the base that were removed or flagged.
    pub removed: RowSet,
    /// Rows of the base that could have been, unless that is all of them.
    pub at_risk: Option<Predicate>,
    /// The identifiers that the request named.
    pub named: Vec<Identifier>,
}

/// The rows of a dataset or an identifier, around a step.
struct Shrinkage {
    before: u64,
    after: u64,
    /// Only a key tells which rows were removed. Without one, the counts are compared.
    removed: u64,
    /// Archived rows and placeholders stay whatever the source says, so the share is of the others.
    at_risk: u64,
}

impl Shrinkage {
    fn objection(&self, what: &str, max_shrink: f64) -> Option<Error> {
        let Self { before, after, .. } = *self;
        let net = before.saturating_sub(after);
        let lost = self.removed.max(net);
        let whole = self.at_risk.max(lost);
        if lost as f64 / whole.max(1) as f64 <= max_shrink {
            return None;
        }
        let detail = if whole < before {
            format!(", losing {lost} of the {whole} that the source can delete,")
        } else if lost > net {
            format!(", losing {lost} of them,")
        } else {
            ",".to_owned()
        };
        Some(fault!(
            CheckFailed,
            "{what} would go from {before} rows to {after}{detail} which is more than checks.max_shrink ({max_shrink}) allows"
        ))
    }
}

pub(super) fn objections(plan: &StepPlan, base: Option<&Generation>, change: Change) -> Result<Vec<Error>> {
    let StepPlan { dataset, definition, .. } = plan;
    let mut objections = Vec::new();
    let (rows, min_rows) = (change.rows_after, definition.checks.min_rows);
    if rows < min_rows {
        objections
            .push(fault!(CheckFailed, "{dataset} would have {rows} rows, fewer than checks.min_rows ({min_rows})"));
    }
    let Some(base) = base else { return Ok(objections) };
    objections.extend(schema_objections(&base.schema, &change, definition));

    let has_keys = !base.schema.key.is_empty() && !change.schema.key.is_empty();
    let removed = has_keys.then_some(&change.removed);
    let before = base.served_rows()?;
    let shrinkage = Shrinkage {
        before,
        after: rows,
        removed: removed.map_or(0, RowSet::len),
        at_risk: change.at_risk.as_ref().map_or(Ok(before), |rows| base.count(rows))?,
    };
    if let Some(objection) = shrinkage.objection(dataset.as_str(), definition.checks.max_shrink) {
        objections.push(objection);
    }
    if !change.named.is_empty() && change.counts.deleted + change.counts.updated > 0 {
        objections.extend(shrunken_identifiers(plan, base, &change, removed)?);
    }
    Ok(objections)
}

/// To columns that the source no longer has, or whose type changed without being declared.
fn schema_objections(before: &Schema, change: &Change, definition: &Definition) -> Vec<Error> {
    let mut objections = Vec::new();
    for name in &change.vanished {
        objections.push(fault!(SchemaChanged, "the column `{name}` has vanished from the source"));
    }
    for old in before.attributes.iter().filter(|old| old.settled && old.origin == Origin::Source) {
        let Some(new) = change.schema.exact(&old.name) else { continue };
        if !new.kind.is_like(old.kind) && definition.declared(&old.name).kind.is_none() {
            let (name, from, to) = (&old.name, old.kind, new.kind);
            objections
                .push(fault!(SchemaChanged, "the column `{name}` has changed type in the source, from {from} to {to}"));
        }
    }
    objections
}

fn shrunken_identifiers(
    plan: &StepPlan,
    base: &Generation,
    change: &Change,
    removed: Option<&RowSet>,
) -> Result<Vec<Error>> {
    let definition = &plan.definition;
    let before = row_counts(base, definition)?;
    let after = row_counts(change.after, definition)?;
    let at_risk = match &change.at_risk {
        Some(rows) => count_by_identifier(base, rows.clone(), definition)?,
        None => before.clone(),
    };
    let removed = match removed {
        Some(rows) => count_rows_by_identifier(base, rows, definition)?,
        None => BTreeMap::new(),
    };
    let mut objections = Vec::new();
    for identifier in &change.named {
        let of = |counts: &BTreeMap<Identifier, u64>| counts.get(identifier).copied().unwrap_or(0);
        let shrinkage =
            Shrinkage { before: of(&before), after: of(&after), removed: of(&removed), at_risk: of(&at_risk) };
        let what = format!("identifier `{identifier}` of {}", plan.dataset);
        if let Some(objection) = shrinkage.objection(&what, definition.checks.max_shrink) {
            objections.push(objection);
        }
    }
    Ok(objections)
}

fn count_rows_by_identifier(
    generation: &Generation,
    rows: &RowSet,
    definition: &Definition,
) -> Result<BTreeMap<Identifier, u64>> {
    let controllers = names_in(&generation.schema, definition.controllers());
    let mut counts = BTreeMap::new();
    for ids in rows.chunks() {
        let (identifiers, of_row) = Identifier::of_rows(&generation.read_columns(&ids, &controllers)?, &controllers);
        let mut rows = vec![0; identifiers.len()];
        for place in of_row {
            rows[place as usize] += 1;
        }
        for (identifier, rows) in identifiers.into_iter().zip(rows) {
            *counts.entry(identifier).or_insert(0) += rows;
        }
    }
    Ok(counts)
}
