//! Makes an older generation live again, with its last runs.

use super::workspace::Workspace;
use super::{Service, checks};
use crate::catalog::{GenerationRecord, Status};
use crate::config::Config;
use crate::model::{DatasetKey, GenerationName, Result};

/// The dataset, and those that a plan may have swapped with it by the time a rollback runs.
pub(super) fn companions(service: &Service, dataset: &DatasetKey, config: &Config) -> Vec<DatasetKey> {
    let plans =
        config.plans.values().map(|plan| plan.steps.iter().map(|step| step.0.dataset.clone()).collect::<Vec<_>>());
    let planned = plans.filter(|members| members.contains(dataset)).flatten();
    let swapped = service.live.catalog.live(dataset).into_iter().flat_map(|live| live.plan_members);
    planned.chain(swapped).chain([dataset.clone()]).collect()
}

/// The generation named; else the one that was live before, or failing that the newest older one.
pub(super) fn target<'a>(
    generations: &'a [GenerationRecord],
    dataset: &DatasetKey,
    named: Option<&GenerationName>,
) -> Result<&'a GenerationRecord> {
    let kept = || generations.iter().filter(|record| record.status == Status::Kept);
    let Some(live) = generations.iter().find(|record| record.status == Status::Live) else {
        bail!(Conflict, "{dataset} has not been loaded yet, so there is nothing to roll back");
    };
    let Some(name) = named else {
        let parent = kept().find(|record| Some(&record.name) == live.parent.as_ref());
        let older = kept().filter(|record| record.name.job < live.name.job).max_by_key(|record| record.name.job);
        return parent.or(older).ok_or_else(|| {
            fault!(
                Conflict,
                "{dataset} has no generation older than {}; `keep` says how many are kept, and only with online loads",
                live.name
            )
        });
    };
    match generations.iter().find(|record| record.name == *name) {
        _ if name.dataset != *dataset => bail!(InvalidRequest, "{name} is not a generation of {dataset}"),
        Some(record) if record.status == Status::Kept => Ok(record),
        Some(record) if record.status == Status::Live => bail!(Conflict, "{name} is already live"),
        Some(_) => bail!(Conflict, "{name} is held; publish job {} to make it live", name.job),
        None => bail!(GenerationGone, "generation {name} is gone"),
    }
}

/// Stages the dataset's older generation, and those of the plan that swapped with it.
pub(super) fn choose(workspace: &mut Workspace, dataset: &DatasetKey, named: Option<&GenerationName>) -> Result<()> {
    let service = workspace.service;
    let generations = service.live.catalog.generations(dataset);
    let (chosen, live) = (target(&generations, dataset, named)?, &generations[0]);
    let mut steps = vec![(chosen.clone(), live.clone())];
    if live.parent.as_ref() == Some(&chosen.name) {
        match plan_members(workspace, live) {
            Ok(members) => steps.extend(members),
            Err(reason) => workspace.task.warn(format!("only {dataset} was rolled back, not its whole plan: {reason}")),
        }
    }
    for (position, (older, live)) in steps.into_iter().enumerate() {
        let (name, rows) = (older.name.clone(), older.rows);
        let older = GenerationRecord { rolled_back: true, ..older };
        workspace.stage(service.store.open_verified(&older)?, older, Some(live.name.clone())).may_orphan = true;
        if position > 0 {
            workspace.report_also(&name.dataset, "rollback", |report| report.rows_before = Some(live.rows));
            continue;
        }
        workspace.task.with(|job| {
            let report = &mut job.loads[0];
            (report.generation, report.previous_generation) = (Some(name), Some(live.name));
            (report.rows_before, report.rows_after) = (Some(live.rows), Some(rows));
        });
    }
    checks::refuse_orphans(workspace)?;
    workspace.warm()
}

/// For each other dataset that the plan swapped: its generation before the plan, and its live one.
/// Or why the plan cannot go back as one.
fn plan_members(
    workspace: &Workspace,
    live: &GenerationRecord,
) -> Result<Vec<(GenerationRecord, GenerationRecord)>, String> {
    let catalog = &workspace.service.live.catalog;
    let mut members = Vec::new();
    for member in live.plan_members.iter().filter(|member| **member != live.name.dataset) {
        let Some(theirs) = catalog.live(member) else { continue };
        if theirs.name.job > live.name.job {
            return Err(format!("{member} has moved on to {}", theirs.name));
        }
        if theirs.name.job < live.name.job {
            continue;
        }
        let claimed = workspace.task.with(|job| job.claims.contains(member));
        match theirs.parent.as_ref().and_then(|parent| catalog.generation(parent)) {
            Some(older) if claimed => members.push((older, theirs)),
            _ => return Err(format!("{member} has no generation from before it")),
        }
    }
    Ok(members)
}
