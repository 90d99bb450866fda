//! What must hold of a whole job before its swap. Each step has passed its dataset's own checks by then.

use foldhash::HashSet;

use crate::engine::Generation;
use crate::load::build::first_misbound;
use crate::load::workspace::Workspace;
use crate::model::scan::{Field, Metric, Predicate};
use crate::model::{AttributeType, DatasetKey, Error, Job, Lookup, Name, Result, Value};

/// How many objections a job's error lists.
const LISTED_OBJECTIONS: usize = 10;

/// The reason to hold the job, if there is one.
pub(super) fn verdict(workspace: &Workspace, job: &Job) -> Result<Option<Error>> {
    refuse_orphans(workspace)?;
    refuse_stranded_facts(workspace)?;
    let (id, steps) = (job.id, job.request.steps());
    let Some(first) = workspace.objections.first() else {
        let is_asked = steps.iter().any(|step| step.load.hold);
        return Ok(is_asked.then(|| fault!(Held, "it was asked to wait; publish job {id} to swap it in, or cancel it")));
    };
    let listed = workspace.objections.iter().take(LISTED_OBJECTIONS);
    let reasons = listed.map(|objection| objection.message.as_str()).collect::<Vec<_>>().join("; ");
    // Pushed rows are often followed by more, which would silently cancel a held job.
    if steps.iter().any(|step| step.upload.is_some() && !step.load.hold) {
        return Err(Error::new(first.code, format!("{reasons}. Send the rows again with `force` if this is right")));
    }
    Ok(Some(Error::new(first.code, format!("{reasons}. If this is right, publish job {id}; if not, cancel it"))))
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

/// One value of a surrogate key, and the rows that have it.
pub(in crate::load) struct KeyCount {
    pub key: i128,
    rows: i128,
}

/// Flagged rows and closed versions count too.
pub(in crate::load) fn surrogate_keys(generation: &Generation, column: &Name) -> Result<Vec<KeyCount>> {
    let by = vec![Field::stored(column.clone(), AttributeType::Integer)];
    let mut counts = Vec::new();
    for group in generation.tally(Predicate::ALWAYS, by, vec![Metric::COUNT])? {
        if let [Value::Number(key), Value::Number(rows)] = group[..] {
            counts.push(KeyCount { key: key.units, rows: rows.units });
        }
    }
    Ok(counts)
}

pub(in crate::load) fn refuse_orphans_of(
    facts: &Generation,
    lookup: &Lookup,
    dimension: Option<&Generation>,
) -> Result<()> {
    let mut known = HashSet::default();
    if let Some(dimension) = dimension
        && let Some(column) = &dimension.schema.surrogate_key
    {
        known.extend(surrogate_keys(dimension, column)?.into_iter().map(|count| count.key));
    }
    let mut orphans = surrogate_keys(facts, &lookup.surrogate_key)?;
    orphans.retain(|count| !known.contains(&count.key));
    let Some(KeyCount { key: first, .. }) = orphans.first() else { return Ok(()) };
    let rows: i128 = orphans.iter().map(|count| count.rows).sum();
    let (facts, dimension, column) = (&facts.name.dataset, &lookup.dataset, &lookup.surrogate_key);
    bail!(
        OrphanedFacts,
        "this would leave {rows} row(s) of {facts} without their row of {dimension}, such as those whose {column} is \
         {first}. Change {facts} first or in the same plan; rows that {dimension} only flags as deleted still count"
    )
}
