//! The two ways in which a job commits what it has staged: it swaps it in, or it holds it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::retention;
use crate::catalog::{Catalog, Commit, GenerationRecord, Retired, Status};
use crate::engine::Generation;
use crate::load::events::{Event, Events};
use crate::load::store::GenerationStore;
use crate::load::workspace::{Pending, Workspace};
use crate::model::{DatasetKey, Error, Job, JobId, JobRequest, JobState, Result, Time};

pub(super) fn hold(workspace: &Workspace, store: &GenerationStore, events: &Events, reason: &Error) -> Result<()> {
    let Workspace { live, task, pending, .. } = workspace;
    let mut commit = Commit::default();
    let mut datasets = Vec::new();
    for (dataset, pending) in pending.iter().filter(|(_, pending)| pending.record.name.job == task.id) {
        commit.generations.push(pending.record.clone());
        datasets.push(dataset);
    }
    supersede(&mut commit, &live.catalog, task.id, &datasets)?;
    let mut job = task.job();
    job.end(JobState::Held, Some(reason.clone()));
    let claims = job.claims.clone();
    commit_job(workspace, store, events, commit, job, || {})?;
    if let Err(error) = store.remove_retired(&claims) {
        task.warn(error.message);
    }
    Ok(())
}

/// Gives the generations that are no longer live.
pub(super) fn swap(workspace: &Workspace, store: &GenerationStore, events: &Events) -> Result<Vec<Arc<Generation>>> {
    let Workspace { live, task, pending, .. } = workspace;
    let edits_last_runs = task.with(|job| matches!(job.request, JobRequest::EditLastRun { .. }));
    let mut commit = Commit::default();
    let mut changed = Vec::new();
    for (dataset, pending) in pending {
        let mut record = GenerationRecord { status: Status::Live, ..pending.record.clone() };
        if pending.swaps() {
            record.swapped_at = Some(Time::now());
        }
        if record.name.job == task.id {
            apply_keep(&mut commit, &mut record, workspace);
        }
        if pending.swaps() || edits_last_runs {
            changed.push(dataset);
        }
        commit.expected.push((dataset.clone(), pending.expected.clone()));
        commit.generations.push(record);
    }
    supersede(&mut commit, &live.catalog, task.id, &changed)?;

    let mut job = task.job();
    job.end(JobState::Succeeded, None);
    let swapped: Vec<&Pending> = pending.values().filter(|pending| pending.swaps()).collect();
    let mut outgoing = Vec::new();
    commit_job(workspace, store, events, commit, job, || {
        live.change(|snapshot| {
            for pending in &swapped {
                let dataset = &pending.record.name.dataset;
                if let Some(replaced) = snapshot.generations.insert(dataset.clone(), pending.generation.clone()) {
                    outgoing.push(replaced);
                }
                snapshot.offline.remove(dataset);
                snapshot.damaged.remove(dataset);
            }
        });
    })?;
    for Pending { record, .. } in swapped {
        tracing::info!(generation = %record.name, rows = record.rows, "swapped");
        events.send(Event::Swap { generation: record.name.clone() });
    }
    Ok(outgoing)
}

/// Retires what `keep` no longer covers once `incoming`, which this job built, is live.
fn apply_keep(commit: &mut Commit, incoming: &mut GenerationRecord, workspace: &Workspace) {
    let dataset = &incoming.name.dataset;
    let generations = workspace.live.catalog.generations(dataset);
    let keep = workspace.config.keep(dataset);
    if let Some(warning) = retention::warning(dataset, &generations, &workspace.config) {
        workspace.task.warn(warning);
    }
    commit.removed.extend(retention::pushed_out(incoming, &generations, keep));
    if keep == 0
        && let Some(folder) = incoming.backup.take()
    {
        commit.retired.push(Retired { generation: incoming.name.clone(), folder });
    }
}

/// Cancels the other jobs that hold a generation of these datasets, since it was built on what is about to go.
fn supersede(commit: &mut Commit, catalog: &Catalog, by: JobId, datasets: &[&DatasetKey]) -> Result<()> {
    let state = catalog.state();
    let mut holders = BTreeSet::new();
    for dataset in datasets {
        for record in state.generations_of(dataset) {
            if record.status == Status::Held {
                holders.insert(record.name.job);
            }
        }
    }
    holders.remove(&by);
    for holder in holders {
        let held = state.generations().filter(|one| one.status == Status::Held && one.name.job == holder);
        commit.removed.extend(held.map(|record| record.name.clone()));
        if let Some(mut job) = catalog.job(holder)? {
            let reason = fault!(Superseded, "job {by} came later, and replaced what this job held");
            job.end(JobState::Cancelled, Some(reason));
            commit.jobs.push(job);
        }
    }
    Ok(())
}

/// Commits, with the folders that the job made to no purpose retired. Then removes what superseded jobs held.
fn commit_job(
    workspace: &Workspace,
    store: &GenerationStore,
    events: &Events,
    mut commit: Commit,
    job: Job,
    show: impl FnOnce(),
) -> Result<()> {
    let Workspace { live, config, task, .. } = workspace;
    task.cancel.check()?;
    for name in job.generation_names() {
        let is_used = commit.generations.iter().any(|record| record.name == name);
        if !is_used && live.catalog.owner.owns(&live.engines.folder(&name)) {
            commit.retired.push(Retired::index_of(&name));
        }
    }
    let superseded = commit.jobs.clone();
    commit.jobs.push(job);
    live.catalog.commit_and_show(&commit, config, show)?;
    for job in superseded {
        events.announce(&job);
        if let Err(error) = store.remove_retired(&job.claims) {
            task.warn(error.message);
        }
    }
    Ok(())
}
