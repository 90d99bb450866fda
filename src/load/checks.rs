//! What must hold before a swap.

use foldhash::HashSet;

use super::build::first_misbound;
use super::workspace::Workspace;
use crate::engine::Generation;
use crate::model::scan::{Field, Metric, Predicate};
use crate::model::{AttributeType, DatasetKey, Error, Job, Lookup, Name, Result, Value};

/// The reason to hold the job, if there is one.
pub(super) fn verdict(workspace: &Workspace, job: &Job) -> Result<Option<Error>> {
    refuse_orphans(workspace)?;
    refuse_stranded_facts(workspace)?;
    let steps = job.request.steps();
    let Some(first) = workspace.objections.first() else {
        let asked = steps.iter().any(|step| step.load.hold);
        return Ok(
            asked.then(|| fault!(Held, "it was asked to wait; publish job {} to swap it in, or cancel it", job.id))
        );
    };
    let reasons =
        workspace.objections.iter().take(10).map(|objection| objection.message.as_str()).collect::<Vec<_>>().join("; ");
    // Pushed rows are often followed by more, which would silently cancel a held job.
    if steps.iter().any(|step| step.upload.is_some() && !step.load.hold) {
        return Err(Error::new(first.code, format!("{reasons}. Send the rows again with `force` if this is right")));
    }
    Ok(Some(Error::new(first.code, format!("{reasons}. If this is right, publish job {}; if not, cancel it", job.id))))
}

/// Rows by their value of a surrogate key, flagged ones and closed versions too.
pub(super) fn surrogate_keys(generation: &Generation, column: &Name) -> Result<Vec<(i128, i128)>> {
    let rows = generation.tally(
        Predicate::ALWAYS,
        vec![Field::stored(column.clone(), AttributeType::Integer)],
        vec![Metric::COUNT],
    )?;
    let pair = |row: Vec<Value>| {
        if let [Value::Number(key), Value::Number(rows)] = row[..] { Some((key.units, rows.units)) } else { None }
    };
    Ok(rows.into_iter().filter_map(pair).collect())
}

/// Nothing may leave a fact without its dimension row, and `force` does not change that.
pub(super) fn refuse_orphans(workspace: &Workspace) -> Result<()> {
    let is_suspect = |dataset: &DatasetKey| workspace.pending.get(dataset).is_some_and(|pending| pending.may_orphan);
    let may_orphan = |facts: &DatasetKey, lookup: &Lookup| is_suspect(facts) || is_suspect(&lookup.dataset);
    for dataset in workspace.facts_with(may_orphan) {
        let unreadable = |damage: Error| damage.at(format_args!("the facts in {dataset} cannot be checked"));
        let Some(facts) = workspace.generation(&dataset).map_err(unreadable)? else { continue };
        for lookup in facts.schema.lookups.iter().filter(|lookup| may_orphan(&dataset, lookup)) {
            refuse_orphans_of(&facts, lookup, workspace.generation(&lookup.dataset)?.as_deref())?;
        }
    }
    Ok(())
}

/// Facts with no definition cannot be bound again, so a dimension may not open a version that they would move to.
fn refuse_stranded_facts(workspace: &Workspace) -> Result<()> {
    let Some(facts) = first_misbound(workspace, |facts| !workspace.config.datasets.contains_key(facts))? else {
        return Ok(());
    };
    bail!(
        OrphanedFacts,
        "this would leave rows of {facts} on a version that is not the one of their date, and {facts} has no valid \
         definition to bind them again with. Put config/datasets/{facts}.toml back, or run `liveset drop {facts}`"
    )
}

pub(super) fn refuse_orphans_of(facts: &Generation, lookup: &Lookup, dimension: Option<&Generation>) -> Result<()> {
    let mut known = HashSet::default();
    if let Some(dimension) = dimension
        && let Some(column) = &dimension.schema.surrogate_key
    {
        known.extend(surrogate_keys(dimension, column)?.into_iter().map(|(key, _)| key));
    }
    let orphans: Vec<_> =
        surrogate_keys(facts, &lookup.surrogate_key)?.into_iter().filter(|(key, _)| !known.contains(key)).collect();
    let Some((first, _)) = orphans.first() else { return Ok(()) };
    let (rows, facts, dimension) =
        (orphans.iter().map(|(_, rows)| rows).sum::<i128>(), &facts.name.dataset, &lookup.dataset);
    bail!(
        OrphanedFacts,
        "this would leave {rows} row(s) of {facts} without their row of {dimension}, such as those whose {} is {first}. \
             Change {facts} first or in the same plan; rows that {dimension} only flags as deleted still count",
        lookup.surrogate_key
    )
}
