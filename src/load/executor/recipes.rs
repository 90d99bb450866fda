//! Notes which rows now follow the definition, and says so wherever old and new rows are side by side.

use super::identifiers::row_counts;
use super::surroundings::Surroundings;
use crate::load::merge::Merged;
use crate::load::outdated::changed_settings;
use crate::load::planner::{Effect, Readings};
use crate::model::scan::Predicate;
use crate::model::{Part, Recipes, Renewal, Result, Schema, system};

pub(super) fn recipes_after(
    around: Surroundings,
    readings: &Readings,
    merged: &Merged,
    schema: &Schema,
) -> Result<Recipes> {
    let Surroundings { plan, base, reporter, .. } = around;
    let mut recipes = plan.state.recipes.clone();
    if plan.step.push.is_some() && plan.step.replaces() {
        return Ok(Recipes::default());
    }
    let changed = changed_settings(&recipes, &plan.recipe);
    if let Some(changed) = changed.as_ref().filter(|_| plan.rereads) {
        reporter.warn(format!("every row was read, and not only the changes, since {changed}"));
    }
    let mut part: Part = None;
    if !plan.coverage().is_whole() {
        part = Some(readings.finished.iter().filter_map(|finished| finished.unit.identifier.clone()).collect());
        if let Some(base) = base.filter(|_| changed.is_some()) {
            recipes.narrow(&plan.recipe, &row_counts(base, plan)?.into_keys().collect());
        }
    }
    let writes_rows = plan.step.behaviour.effect != Effect::CompareKeys;
    if writes_rows && plan.step.push.is_none() {
        let mut renewal = if plan.reads_every_row() { Renewal::All } else { Renewal::Some };
        if let Some(changed) = changed.filter(|_| renewal == Renewal::All) {
            let leftovers = count_leftovers(around, merged)?;
            if leftovers > 0 {
                reporter.warn(format!(
                    "{leftovers} row(s) that the source no longer gives stay as they were, although {changed}"
                ));
                renewal = Renewal::AllButLeftovers;
            }
        }
        recipes.note_reading(&plan.recipe, plan.recipe.with_types_of(schema), &part, renewal);
    }
    if readings.compared.is_some() {
        recipes.note_comparison(&part);
    }
    if let Some(changed) = changed_settings(&recipes, &plan.recipe).filter(|_| writes_rows) {
        let dataset = &plan.step.dataset;
        reporter.warn(format!("{dataset} still has rows from before {changed}; a full load brings them up to date"));
    }
    Ok(recipes)
}

/// The rows that the load covers, and has neither read again nor removed.
fn count_leftovers(around: Surroundings, merged: &Merged) -> Result<u64> {
    let Some(base) = around.base else { return Ok(0) };
    let covered = around.plan.rows_within(&around.plan.coverage(), &base.schema);
    let rows =
        base.select(&Predicate::All(vec![base.served(), Predicate::flag(system::PLACEHOLDER).not(), covered]))?;
    Ok(rows.without(&merged.read_again).without(&merged.removed).len())
}
