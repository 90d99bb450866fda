//! Keeps facts and dimensions in step within a job: placeholders for new keys, and facts that must be bound again.

use crate::load::merge::{Binder, Dimension, Stamp};
use crate::load::workspace::Workspace;
use crate::model::scan::Predicate;
use crate::model::{DatasetKey, Lookup, Result, Schema};

/// For these dimensions, as the job sees them.
pub(super) fn binder<'a>(workspace: &Workspace, datasets: impl Iterator<Item = &'a DatasetKey>) -> Result<Binder> {
    let mut dimensions = Vec::new();
    for dataset in datasets {
        let generation = workspace.generation(dataset)?;
        if generation.as_ref().is_some_and(|generation| !generation.schema.is_dimension()) {
            bail!(Conflict, "{dataset} was last loaded before it became a dimension; load it again first");
        }
        dimensions.push(Dimension {
            dataset: dataset.clone(),
            definition: workspace.config.definition(dataset)?.clone(),
            generation,
            last_key: workspace.live.catalog.last_surrogate_key(dataset)?,
        });
    }
    Binder::new(dimensions)
}

/// Writes the placeholders into their dimensions, which then go live with the facts.
pub(super) fn add_placeholders(workspace: &mut Workspace, binder: Binder, stamp: Stamp) -> Result<()> {
    for placeholders in binder.into_placeholders() {
        let dataset = &placeholders.dataset;
        workspace.live.catalog.use_surrogate_keys(dataset, placeholders.last_key)?;
        let draft = workspace.draft(dataset, placeholders.generation.clone())?;
        workspace.adopt(placeholders.write(draft, stamp)?)?;
        workspace.report_also(dataset, "placeholders", |report| report.rows.inserted = placeholders.count());
    }
    Ok(())
}

/// Facts that a step did not read again still need the lookups that are new since the `base`, those whose dimension
/// has lost rows, and after a rollback those by date, since versions may have been opened after their generation.
pub(super) fn bind_unread_facts(
    workspace: &mut Workspace,
    base: &Schema,
    facts: &DatasetKey,
    was_rolled_back: bool,
    stamp: Stamp,
) -> Result<()> {
    let suspects = workspace.pending.iter().filter(|(_, pending)| pending.may_orphan);
    let with_lost_rows: Vec<DatasetKey> = suspects.map(|(dataset, _)| dataset.clone()).collect();
    let is_outdated = |lookup: &Lookup| {
        !base.lookups.contains(lookup)
            || with_lost_rows.contains(&lookup.dataset)
            || (was_rolled_back && lookup.at.is_some())
    };
    rebind(workspace, facts, is_outdated, stamp).map(drop)
}

/// For the facts that follow the dimension by date.
pub(super) fn move_facts_to_new_versions(
    workspace: &mut Workspace,
    dimension: &DatasetKey,
    stamp: Stamp,
) -> Result<()> {
    for facts in workspace.task.job().claims {
        let moved = rebind(workspace, &facts, |lookup| lookup.dataset == *dimension && lookup.at.is_some(), stamp)?;
        if moved > 0 {
            workspace.report_also(&facts, "rebind", |report| report.rows.updated = moved);
        }
    }
    Ok(())
}

/// Binds all of a dataset's facts again through the `chosen` lookups, and rewrites those that move. Gives their number.
fn rebind(
    workspace: &mut Workspace,
    dataset: &DatasetKey,
    chosen: impl Fn(&Lookup) -> bool,
    stamp: Stamp,
) -> Result<u64> {
    let Some(facts) = workspace.generation(dataset)? else { return Ok(0) };
    let schema = &facts.schema;
    if !schema.lookups.iter().any(&chosen) {
        return Ok(0);
    }
    let mut binder =
        binder(workspace, schema.lookups.iter().filter(|lookup| chosen(lookup)).map(|lookup| &lookup.dataset))?;
    let mut draft = workspace.draft(dataset, Some(facts.clone()))?;
    let mut moved = facts.no_rows();
    for ids in facts.select(&Predicate::ALWAYS)?.chunks() {
        workspace.task.cancel.check()?;
        let moves = binder.moves(&facts, &ids)?;
        let mut rewritten = facts.read(&moves.ids, |_| true)?;
        for (name, column) in moves.keys.columns {
            rewritten.set(name, column);
        }
        stamp.apply(&mut rewritten);
        draft.put(rewritten, schema)?;
        for id in moves.ids {
            moved.insert(id);
        }
    }
    if moved.len() > 0 {
        workspace.adopt(draft.finish(schema.clone(), &moved)?)?;
        add_placeholders(workspace, binder, stamp)?;
    }
    Ok(moved.len())
}

/// One of the `chosen` datasets in which publishing what the workspace holds would leave a fact on a version that
/// is not the one of its date.
pub(in crate::load) fn first_misbound(
    workspace: &Workspace,
    chosen: impl Fn(&DatasetKey) -> bool,
) -> Result<Option<DatasetKey>> {
    let is_pending = |dataset: &DatasetKey| workspace.pending.contains_key(dataset);
    let may_move = |facts: &DatasetKey, lookup: &Lookup| {
        chosen(facts) && lookup.at.is_some() && is_pending(&lookup.dataset) != is_pending(facts)
    };
    for dataset in workspace.facts_with(may_move) {
        let Some(facts) = workspace.generation(&dataset)? else { continue };
        let dated = facts.schema.lookups.iter().filter(|lookup| may_move(&dataset, lookup));
        let mut binder = binder(workspace, dated.map(|lookup| &lookup.dataset))?;
        for ids in facts.select(&Predicate::ALWAYS)?.chunks() {
            if !binder.moves(&facts, &ids)?.ids.is_empty() {
                return Ok(Some(dataset));
            }
        }
    }
    Ok(None)
}
