//! Makes an older generation live again, with its last runs.

use super::checks;
use crate::catalog::{Catalog, GenerationRecord, Status};
use crate::config::Config;
use crate::load::store::GenerationStore;
use crate::load::workspace::Workspace;
use crate::model::{DatasetKey, GenerationName, Result};

/// One dataset's part of a rollback.
struct StepBack {
    from: GenerationRecord,
    to: GenerationRecord,
}

/// The dataset, and those that a plan may have swapped with it by the time a rollback runs.
pub(in crate::load) fn companions(dataset: &DatasetKey, catalog: &Catalog, config: &Config) -> Vec<DatasetKey> {
    let mut companions = vec![dataset.clone()];
    for plan in config.plans.values() {
        if plan.steps.iter().any(|step| step.0.dataset == *dataset) {
            companions.extend(plan.steps.iter().map(|step| step.0.dataset.clone()));
        }
    }
    if let Some(live) = catalog.live(dataset) {
        companions.extend(live.plan_members);
    }
    companions
}

/// The generation named; else the one that was live before, or failing that the newest older one.
pub(in crate::load) fn target<'a>(
    generations: &'a [GenerationRecord],
    dataset: &DatasetKey,
    named: Option<&GenerationName>,
) -> Result<&'a GenerationRecord> {
    let Some(live) = generations.iter().find(|record| record.status == Status::Live) else {
        bail!(Conflict, "{dataset} has not been loaded yet, so there is nothing to roll back");
    };
    let Some(name) = named else {
        let kept = || generations.iter().filter(|record| record.status == Status::Kept);
        let parent = kept().find(|record| Some(&record.name) == live.parent.as_ref());
        let newest_older = kept().filter(|record| record.name.job < live.name.job).max_by_key(|record| record.name.job);
        let Some(older) = parent.or(newest_older) else {
            bail!(
                Conflict,
                "{dataset} has no generation older than {}; `keep` says how many are kept, and only with online loads",
                live.name
            );
        };
        return Ok(older);
    };
    if name.dataset != *dataset {
        bail!(InvalidRequest, "{name} is not a generation of {dataset}");
    }
    let Some(record) = generations.iter().find(|record| record.name == *name) else {
        bail!(GenerationGone, "generation {name} is gone");
    };
    match record.status {
        Status::Kept => Ok(record),
        Status::Live => bail!(Conflict, "{name} is already live"),
        Status::Held => bail!(Conflict, "{name} is held; publish job {} to make it live", name.job),
    }
}

/// Stages the dataset's older generation, and those of the plan that swapped with it.
pub(super) fn stage(
    workspace: &mut Workspace,
    store: &GenerationStore,
    dataset: &DatasetKey,
    named: Option<&GenerationName>,
) -> Result<()> {
    let (catalog, task) = (&workspace.live.catalog, workspace.task);
    let generations = catalog.generations(dataset);
    let to = target(&generations, dataset, named)?.clone();
    let own = StepBack { from: generations[0].clone(), to };
    let mut others = Vec::new();
    if own.from.parent.as_ref() == Some(&own.to.name) {
        match plan_members(&own.from, catalog, &task.job().claims) {
            Ok(members) => others = members,
            Err(reason) => task.warn(format!("only {dataset} was rolled back, not its whole plan: {reason}")),
        }
    }

    stage_step(workspace, store, &own)?;
    task.with(|job| {
        let report = &mut job.loads[0];
        report.previous_generation = Some(own.from.name);
        report.rows_before = Some(own.from.rows);
        report.generation = Some(own.to.name);
        report.rows_after = Some(own.to.rows);
    });
    for step in others {
        stage_step(workspace, store, &step)?;
        workspace.report_also(&step.to.name.dataset, "rollback", |report| report.rows_before = Some(step.from.rows));
    }
    checks::refuse_orphans(workspace)
}

fn stage_step(workspace: &mut Workspace, store: &GenerationStore, step: &StepBack) -> Result<()> {
    let record = GenerationRecord { rolled_back: true, ..step.to.clone() };
    let generation = store.open_verified(&record)?;
    let pending = workspace.stage(generation, record, Some(step.from.name.clone()));
    pending.may_orphan = true;
    Ok(())
}

/// The step back of each other dataset that the plan of `live` swapped, or why the plan cannot go back as one.
fn plan_members(live: &GenerationRecord, catalog: &Catalog, claims: &[DatasetKey]) -> Result<Vec<StepBack>, String> {
    let mut steps = Vec::new();
    for member in live.plan_members.iter().filter(|member| **member != live.name.dataset) {
        let Some(theirs) = catalog.live(member) else { continue };
        if theirs.name.job > live.name.job {
            return Err(format!("{member} has moved on to {}", theirs.name));
        }
        if theirs.name.job < live.name.job {
            continue;
        }
        match theirs.parent.as_ref().and_then(|parent| catalog.generation(parent)) {
            Some(older) if claims.contains(member) => steps.push(StepBack { from: theirs, to: older }),
            _ => return Err(format!("{member} has no generation from before it")),
        }
    }
    Ok(steps)
}
