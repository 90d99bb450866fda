//! Build, check, back up, swap, invalidate, clean up. `ARCHITECTURE.md` argues why a crash at each step is safe.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::build::first_misbound;
use super::task::{Event, Task, announce};
use super::workspace::Workspace;
use super::{Service, build, checks, last_runs, requests, retention, rollback};
use crate::catalog::{Commit, GenerationRecord, Retired, Status};
use crate::engine::crash_point;
use crate::model::{Code, DatasetKey, Error, Job, JobRequest, JobState, Mode, Result, StepName, StepState, Time};

/// Gives the reason if the job is held.
pub(super) fn run(service: &Arc<Service>, task: &Task) -> Result<Option<Error>> {
    let mut workspace = begin(service, task)?;
    let job = task.job();
    match &job.request {
        JobRequest::Rollback { dataset, generation } => {
            task.step(StepName::Check, || rollback::choose(&mut workspace, dataset, generation.as_ref()))?
        }
        JobRequest::EditLastRun { dataset, identifiers, last_run } => {
            last_runs::edit(&mut workspace, dataset, identifiers, *last_run)?
        }
        _ if job.publishing => take_held(&mut workspace)?,
        _ => {
            task.step(StepName::Build, || build_at_low_priority(&mut workspace, &job))?;
            if let Some(reason) = task.step(StepName::Check, || checks::verdict(&workspace, &job))? {
                return hold(&workspace, reason).map(Some);
            }
        }
    }
    back_up(&mut workspace)?;
    let outgoing = task.step(StepName::Swap, || swap(&workspace))?;
    for (dataset, pending) in workspace.pending.iter().filter(|(_, pending)| pending.swaps()) {
        let replaced = outgoing.iter().find(|generation| generation.name.dataset == *dataset);
        pending.generation.announce(replaced.map(Arc::as_ref)).unwrap_or_else(|error| task.warn(error.message));
    }
    drop(workspace);
    task.step(StepName::Invalidate, || {
        outgoing.into_iter().for_each(|generation| service.live.invalidate(&generation));
        Ok(())
    })?;
    task.step(StepName::Cleanup, || {
        crash_point("removing");
        service.store.remove_retired(&job.claims)
    })?;
    Ok(None)
}

fn superseded() -> Error {
    fault!(Superseded, "a later job changed the data that this one was built on; load it again")
}

fn begin<'a>(service: &'a Service, task: &'a Task) -> Result<Workspace<'a>> {
    service.live.catalog.check_writable()?;
    let (config, mut job) = (service.live.config(), task.job());
    if service.live.catalog.job(job.id)?.is_some_and(|saved| saved.state == JobState::Cancelled) {
        return Err(superseded());
    }
    let offline: Vec<DatasetKey> = (job.request.steps().iter())
        .filter(|step| !job.publishing && requests::is_offline(step, &config))
        .map(|step| step.dataset.clone())
        .collect();
    if !job.publishing {
        job.clear_reports();
        (job.started_at, job.mode) = (Some(Time::now()), if offline.is_empty() { Mode::Online } else { Mode::Offline });
    }
    job.state = JobState::Running;
    if !offline.is_empty() {
        service.live.change(|snapshot| snapshot.offline.extend(offline));
    }
    service.live.catalog.save_job(&job)?;
    task.with(|record| *record = Job { cancelling: record.cancelling, ..job });
    for warning in service.retention_warnings(&task.job().request, &config) {
        task.warn(warning);
    }
    task.announce();
    Ok(Workspace::new(service, task))
}

/// A thread cannot raise its priority again, so the build gets its own and the swap keeps the normal one.
fn build_at_low_priority(workspace: &mut Workspace, job: &Job) -> Result<()> {
    let nice = if job.mode == Mode::Online && workspace.service.serving {
        workspace.config.settings.server.load_nice.min(19)
    } else {
        0
    };
    let build = || {
        // Only Linux sets a priority for one thread, which the threads that it starts inherit.
        if cfg!(target_os = "linux") && nice > 0 {
            let _ = rustix::process::nice(nice.into());
        }
        job.request
            .steps()
            .iter()
            .enumerate()
            .try_for_each(|(number, step)| build::build_step(workspace, number, step, job.request.micro()))?;
        workspace.warm()
    };
    std::thread::scope(|scope| scope.spawn(build).join().map_err(Error::from_panic))?
}

fn back_up(workspace: &mut Workspace) -> Result<()> {
    let Workspace { service, task, config, pending, .. } = workspace;
    let wanted: Vec<_> = pending
        .values_mut()
        .filter(|pending| pending.record.name.job == task.id && config.is_online(&pending.record.name.dataset))
        .collect();
    if wanted.is_empty() {
        task.with(|job| job.steps[StepName::Backup as usize].state = StepState::Skipped);
        return Ok(());
    }
    wanted
        .iter()
        .filter_map(|pending| config.missing_repository(&pending.record.name.dataset))
        .for_each(|warning| task.warn(warning));
    task.step(StepName::Backup, || {
        for pending in wanted {
            // A server did this when it started, and goes on doing it in the background.
            if !service.serving {
                service.store.mend_live_backup(&pending.record.name.dataset);
            }
            let backed_up = service.store.back_up(&mut pending.record, config, &task.cancel);
            backed_up.map_err(|error| error.at("the backup failed"))?;
        }
        Ok(())
    })
}

/// Cancels the other jobs that hold a generation of these datasets, since it was built on what is about to go.
fn supersede(workspace: &Workspace, datasets: &[&DatasetKey], commit: &mut Commit) -> Result<()> {
    let (catalog, id) = (&workspace.service.live.catalog, workspace.task.id);
    let state = catalog.state();
    let mut held = BTreeSet::new();
    for record in datasets.iter().filter_map(|dataset| state.dataset(dataset)) {
        held.extend(record.generations.iter().filter(|one| one.status == Status::Held).map(|one| one.name.job));
    }
    held.remove(&id);
    for other in held {
        let theirs = state.generations().filter(|one| one.status == Status::Held && one.name.job == other);
        commit.removed.extend(theirs.map(|record| record.name.clone()));
        if let Some(mut job) = catalog.job(other)? {
            let reason = fault!(Superseded, "job {id} came later, and replaced what this job held");
            job.end(JobState::Cancelled, Some(reason));
            commit.jobs.push(job);
        }
    }
    Ok(())
}

/// Commits, with the folders that the job made to no purpose retired. Then removes what superseded jobs held.
fn commit(workspace: &Workspace, mut commit: Commit, own: Job, then: impl FnOnce()) -> Result<()> {
    let Workspace { service, config, task, .. } = workspace;
    for name in own.generation_names() {
        let is_used = commit.generations.iter().any(|record| record.name == name);
        if !is_used && service.live.catalog.owner.owns(&service.live.engines.folder(&name)) {
            commit.retired.push(Retired::index_of(&name));
        }
    }
    let cancelled = commit.jobs.clone();
    commit.jobs.push(own);
    service.live.catalog.commit(&commit, config, then)?;
    for job in cancelled {
        announce(&job, &service.events);
        service.store.remove_retired(&job.claims).unwrap_or_else(|error| task.warn(error.message));
    }
    Ok(())
}

fn hold(workspace: &Workspace, reason: Error) -> Result<Error> {
    let built: Vec<_> = workspace
        .pending
        .values()
        .map(|pending| &pending.record)
        .filter(|record| record.name.job == workspace.task.id)
        .collect();
    let mut changes =
        Commit { generations: built.iter().map(|record| (*record).clone()).collect(), ..Commit::default() };
    supersede(workspace, &built.iter().map(|record| &record.name.dataset).collect::<Vec<_>>(), &mut changes)?;
    let mut job = workspace.task.job();
    job.end(JobState::Held, Some(reason.clone()));
    workspace.task.cancel.check()?;
    let claims = job.claims.clone();
    commit(workspace, changes, job, || {})?;
    workspace.service.store.remove_retired(&claims).unwrap_or_else(|error| workspace.task.warn(error.message));
    Ok(reason)
}

fn take_held(workspace: &mut Workspace) -> Result<()> {
    let service = workspace.service;
    for name in workspace.task.job().generation_names() {
        if let Some(record) = service.live.catalog.generation(&name) {
            // Its definition says what the swap keeps.
            workspace.config.definition(&name.dataset)?;
            let expected = record.parent.clone();
            workspace.stage(service.store.open_verified(&record)?, record, expected).may_orphan = true;
        }
    }
    if workspace.pending.is_empty() || first_misbound(workspace, |_| true)?.is_some() {
        return Err(superseded());
    }
    checks::refuse_orphans(workspace)
        .map_err(|error| if error.code == Code::OrphanedFacts { error.coded(Code::Superseded) } else { error })?;
    workspace.warm()
}

/// Retires what `keep` no longer covers once `incoming`, which this job built, is live.
fn apply_keep(workspace: &Workspace, incoming: &mut GenerationRecord, commit: &mut Commit) {
    let dataset = &incoming.name.dataset;
    let (generations, keep) = (workspace.service.live.catalog.generations(dataset), workspace.config.keep(dataset));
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

/// Gives the generations that are no longer live.
fn swap(workspace: &Workspace) -> Result<Vec<Arc<crate::engine::Generation>>> {
    let Workspace { service, task, pending, .. } = workspace;
    let swapped: Vec<_> = pending.values().filter(|pending| pending.swaps()).collect();
    let mut changes = Commit::default();
    for (dataset, pending) in pending {
        let mut record = GenerationRecord { status: Status::Live, ..pending.record.clone() };
        if pending.swaps() {
            record.swapped_at = Some(Time::now());
        }
        if record.name.job == task.id {
            apply_keep(workspace, &mut record, &mut changes);
        }
        changes.expected.push((dataset.clone(), pending.expected.clone()));
        changes.generations.push(record);
    }
    let mut job = task.job();
    let edits = matches!(job.request, JobRequest::EditLastRun { .. });
    let outdated: Vec<_> = if edits {
        pending.keys().collect()
    } else {
        swapped.iter().map(|pending| &pending.record.name.dataset).collect()
    };
    supersede(workspace, &outdated, &mut changes)?;
    job.end(JobState::Succeeded, None);
    task.cancel.check()?;
    let mut outgoing = Vec::new();
    commit(workspace, changes, job, || {
        service.live.change(|snapshot| {
            for pending in &swapped {
                let dataset = &pending.record.name.dataset;
                outgoing.extend(snapshot.generations.insert(dataset.clone(), pending.generation.clone()));
                snapshot.offline.remove(dataset);
                snapshot.damaged.remove(dataset);
            }
        });
    })?;
    for pending in swapped {
        tracing::info!(generation = %pending.record.name, rows = pending.record.rows, "swapped");
        let _ = service.events.send(Event::Swap { generation: pending.record.name.clone() });
    }
    Ok(outgoing)
}
