//! The steps of a job, in their order.

use std::sync::Arc;

use super::{checks, commits, model_use, retention, rollback, steps};
use crate::config::Config;
use crate::engine::crash_point;
use crate::live::Live;
use crate::load::build::first_misbound;
use crate::load::events::Events;
use crate::load::home::Process;
use crate::load::last_runs::edit_last_runs;
use crate::load::store::GenerationStore;
use crate::load::task::Task;
use crate::load::workspace::Workspace;
use crate::model::{
    Code, DatasetKey, Error, Job, JobRequest, JobState, LoadType, Mode, Result, Step, StepName, StepState, Time,
};

/// The highest nice value that Linux has.
const LOWEST_PRIORITY: u8 = 19;

pub(in crate::load) struct Pipeline {
    pub live: Arc<Live>,
    pub store: Arc<GenerationStore>,
    pub events: Events,
    pub process: Process,
}

/// How a job that did not fail has ended.
pub(in crate::load) enum Outcome {
    Swapped,
    Held { reason: Error },
}

/// Whether the step is a full load of all of its dataset, with that dataset's toggles off.
pub(in crate::load) fn takes_dataset_offline(step: &Step, config: &Config) -> bool {
    let scopes = config.definition(&step.dataset).and_then(|definition| definition.scopes(&step.load));
    let is_whole = scopes.is_ok_and(|scopes| scopes.is_empty()) && step.load.source_names().is_empty();
    step.upload.is_none() && step.load.kind == LoadType::Full && is_whole && !config.is_online(&step.dataset)
}

fn superseded() -> Error {
    fault!(Superseded, "a later job changed the data that this one was built on; load it again")
}

impl Pipeline {
    pub(in crate::load) fn run(&self, task: &Task) -> Result<Outcome> {
        self.begin(task)?;
        let mut workspace = Workspace::new(&self.live, task);
        let job = task.job();
        match &job.request {
            JobRequest::Rollback { dataset, generation } => task.step(StepName::Check, || {
                rollback::stage(&mut workspace, &self.store, dataset, generation.as_ref())?;
                self.warm(&workspace)
            })?,
            JobRequest::EditLastRun { dataset, source, identifiers, last_run } => {
                edit_last_runs(&mut workspace, dataset, source.as_deref(), identifiers, *last_run)?
            }
            _ if job.publishing => self.stage_held(&mut workspace, &job)?,
            _ => {
                task.step(StepName::Build, || self.build(&mut workspace, &job))?;
                if let Some(reason) = task.step(StepName::Check, || checks::verdict(&workspace, &job))? {
                    commits::hold(&workspace, &self.store, &self.events, &reason)?;
                    return Ok(Outcome::Held { reason });
                }
            }
        }
        self.back_up(&mut workspace)?;
        let outgoing = task.step(StepName::Swap, || commits::swap(&workspace, &self.store, &self.events))?;
        for (dataset, pending) in workspace.pending.iter().filter(|(_, pending)| pending.swaps()) {
            let replaced = outgoing.iter().find(|generation| generation.name.dataset == *dataset);
            if let Err(error) = pending.generation.announce(replaced.map(Arc::as_ref)) {
                task.warn(error.message);
            }
        }
        drop(workspace);
        task.step(StepName::Invalidate, || {
            for generation in outgoing {
                self.live.invalidate(&generation);
            }
            Ok(())
        })?;
        task.step(StepName::Cleanup, || {
            crash_point("removing");
            self.store.remove_retired(&job.claims)
        })?;
        Ok(Outcome::Swapped)
    }

    /// Stores that the job is running, and takes its datasets offline if it has to.
    fn begin(&self, task: &Task) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        catalog.check_writable()?;
        let mut job = task.job();
        if catalog.job(job.id)?.is_some_and(|stored| stored.state == JobState::Cancelled) {
            return Err(superseded());
        }
        job.state = JobState::Running;
        // A held job that is published keeps the report of its build.
        if !job.publishing {
            let offline_steps = job.request.steps().iter().filter(|step| takes_dataset_offline(step, &config));
            let offline: Vec<DatasetKey> = offline_steps.map(|step| step.dataset.clone()).collect();
            job.clear_reports();
            job.started_at = Some(Time::now());
            job.mode = if offline.is_empty() { Mode::Online } else { Mode::Offline };
            if !offline.is_empty() {
                self.live.change(|snapshot| snapshot.offline.extend(offline));
            }
        }
        catalog.save_job(&job)?;
        let warnings = [job.request.warnings(), retention::warnings(&job.request, catalog, &config)].concat();
        task.with(|shown| *shown = Job { cancelling: shown.cancelling, ..job });
        for warning in warnings {
            task.warn(warning);
        }
        task.announce();
        Ok(())
    }

    /// A thread cannot raise its priority again, so the build gets its own and the swap keeps the normal one.
    fn build(&self, workspace: &mut Workspace, job: &Job) -> Result<()> {
        let yields_to_queries = job.mode == Mode::Online && self.process == Process::Server;
        let nice = workspace.config.settings.server.load_nice.min(LOWEST_PRIORITY);
        let build = || {
            // Only Linux sets a priority for one thread, which the threads that it starts inherit.
            if cfg!(target_os = "linux") && yields_to_queries && nice > 0 {
                let _ = rustix::process::nice(nice.into());
            }
            steps::build_steps(workspace, &job.request)?;
            model_use::judge(workspace, &job.request);
            self.warm(workspace)
        };
        std::thread::scope(|scope| scope.spawn(build).join().map_err(Error::from_panic))?
    }

    /// Decodes what the first queries and the next small load will need.
    fn warm(&self, workspace: &Workspace) -> Result<()> {
        if self.process == Process::Command {
            return Ok(());
        }
        let snapshot = self.live.snapshot();
        for (dataset, pending) in &workspace.pending {
            if let Some(live) = snapshot.generations.get(dataset) {
                pending.generation.warm(live)?;
            }
            let definition = workspace.config.definition(dataset)?;
            if definition.sources.iter().any(|source| source.journal.is_some())
                || !definition.incremental.changed.0.is_empty()
            {
                pending.generation.warm_keys()?;
            }
        }
        self.live.rehearse(&workspace.incoming(), || workspace.task.cancel.check())
    }

    /// Stages what the job built before it was held, if that still fits the other datasets.
    fn stage_held(&self, workspace: &mut Workspace, job: &Job) -> Result<()> {
        for name in job.generation_names() {
            let Some(record) = self.live.catalog.generation(&name) else { continue };
            // Its definition says what the swap keeps.
            workspace.config.definition(&name.dataset)?;
            let expected = record.parent.clone();
            let generation = self.store.open_verified(&record)?;
            let pending = workspace.stage(generation, record, expected);
            pending.may_orphan = true;
        }
        if workspace.pending.is_empty() || first_misbound(workspace, |_| true)?.is_some() {
            return Err(superseded());
        }
        match checks::refuse_orphans(workspace) {
            Err(error) if error.code == Code::OrphanedFacts => Err(error.coded(Code::Superseded)),
            Err(error) => Err(error),
            Ok(()) => self.warm(workspace),
        }
    }

    fn back_up(&self, workspace: &mut Workspace) -> Result<()> {
        let Workspace { task, config, pending, .. } = workspace;
        let mut records: Vec<_> = pending.values_mut().map(|pending| &mut pending.record).collect();
        records.retain(|record| record.name.job == task.id && config.is_online(&record.name.dataset));
        if records.is_empty() {
            task.with(|job| job.steps[StepName::Backup as usize].state = StepState::Skipped);
            return Ok(());
        }
        for record in &records {
            if let Some(warning) = config.missing_repository(&record.name.dataset) {
                task.warn(warning);
            }
        }
        task.step(StepName::Backup, || {
            for record in records {
                self.store.back_up(record, config, &task.cancel).map_err(|error| error.at("the backup failed"))?;
            }
            Ok(())
        })
    }
}
