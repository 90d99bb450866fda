//! A dataset's `[checks]`: what a step's result must pass, unless it is forced.

use std::collections::BTreeMap;

use crate::config::Definition;
use crate::engine::{Generation, RowSet};
use crate::load::executor::{SourceOutcome, count_by_identifier, names_in, row_counts, undefined_sources};
use crate::load::planner::{SourcePlan, StepPlan};
use crate::model::scan::Predicate;
use crate::model::{Error, Identifier, Origin, Result, RowCounts, Schema};

/// What a step has made of its dataset.
pub(super) struct Change<'a> {
    pub after: &'a Generation,
    pub rows_after: u64,
    pub counts: RowCounts,
    pub schema: &'a Schema,
    /// Rows of the base that were removed or flagged.
    pub removed: RowSet,
    /// Rows of the base that could have been, unless that is all of them.
    pub at_risk: Option<Predicate>,
    pub sources: Vec<(&'a SourcePlan, &'a SourceOutcome)>,
}

/// The rows of a dataset, a source or an identifier, around a step.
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

    // An update may move a row out of an identifier.
    let names_identifiers = !plan.scopes.is_empty();
    if change.counts.deleted == 0 && !(names_identifiers && change.counts.updated > 0) {
        return Ok(objections);
    }
    let max_shrink = definition.checks.max_shrink;
    for (source, outcome) in &change.sources {
        let what = match source.name() {
            Some(name) => format!("the source `{name}` of {dataset}"),
            None => dataset.to_string(),
        };
        let shrinkage = shrinkage_of(Predicate::from_source(source.name()), base, &change)?;
        if let Some(objection) = shrinkage.objection(&what, max_shrink) {
            objections.push(objection);
        }
        if !outcome.named.is_empty() {
            objections.extend(shrunken_identifiers(source, &outcome.named, &what, base, &change)?);
        }
    }
    if definition.has_named_sources() && plan.starts_empty {
        let what = format!("the sources that {dataset} no longer defines");
        if let Some(objection) = shrinkage_of(undefined_sources(plan), base, &change)?.objection(&what, max_shrink) {
            objections.push(objection);
        }
    }
    Ok(objections)
}

/// Those of the `rows` of the base that the step removed. `None` if no key tells them from those that it read again.
fn removed_among(rows: &Predicate, base: &Generation, change: &Change) -> Result<Option<RowSet>> {
    if base.schema.key.is_empty() || change.schema.key.is_empty() {
        return Ok(None);
    }
    Ok(Some(change.removed.clone().without(&base.select(&rows.clone().not())?)))
}

fn shrinkage_of(rows: Predicate, base: &Generation, change: &Change) -> Result<Shrinkage> {
    let count =
        |generation: &Generation, among: Predicate| generation.count(&Predicate::All(vec![among, rows.clone()]));
    let before = count(base, base.served())?;
    Ok(Shrinkage {
        before,
        after: count(change.after, change.after.served())?,
        removed: removed_among(&rows, base, change)?.map_or(0, |removed| removed.len()),
        at_risk: change.at_risk.clone().map_or(Ok(before), |at_risk| count(base, at_risk))?,
    })
}

/// To columns that the source no longer has, or whose type changed without being declared.
fn schema_objections(before: &Schema, change: &Change, definition: &Definition) -> Vec<Error> {
    let mut objections = Vec::new();
    for (plan, outcome) in &change.sources {
        for name in &outcome.vanished {
            objections
                .push(plan.source.blame(fault!(SchemaChanged, "the column `{name}` has vanished from the source")));
        }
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

/// `owner` is what messages call the source.
fn shrunken_identifiers(
    plan: &SourcePlan,
    named: &[Identifier],
    owner: &str,
    base: &Generation,
    change: &Change,
) -> Result<Vec<Error>> {
    let (definition, of_source) = (&plan.step.definition, Predicate::from_source(plan.name()));
    let before = row_counts(base, plan)?;
    let after = row_counts(change.after, plan)?;
    let at_risk = match &change.at_risk {
        Some(rows) => count_by_identifier(base, Predicate::All(vec![rows.clone(), of_source.clone()]), definition)?,
        None => before.clone(),
    };
    let removed = match removed_among(&of_source, base, change)? {
        Some(rows) => count_rows_by_identifier(base, &rows, definition)?,
        None => BTreeMap::new(),
    };
    let mut objections = Vec::new();
    for identifier in named {
        let of = |counts: &BTreeMap<Identifier, u64>| counts.get(identifier).copied().unwrap_or(0);
        let shrinkage =
            Shrinkage { before: of(&before), after: of(&after), removed: of(&removed), at_risk: of(&at_risk) };
        let what = format!("identifier `{identifier}` of {owner}");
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
