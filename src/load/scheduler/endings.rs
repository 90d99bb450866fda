//! Decides and stores how a job ended, and takes up the jobs that a crash left without an end.

use std::sync::Arc;
use std::time::Duration;

use super::end_marks::{self, EndMark};
use crate::catalog::{Catalog, Commit};
use crate::live::Live;
use crate::load::pipeline::Outcome;
use crate::load::store::{GenerationStore, WorkFolder};
use crate::model::{Code, Job, JobState, Result};

fn put_first(job: &mut Job) {
    job.state = JobState::Queued;
    job.queue_place = i64::MIN;
}

fn warn_if_untidy(tidying: Result<()>) {
    if let Err(error) = tidying {
        tracing::warn!(%error, "could not tidy up after a job");
    }
}

/// Takes the job out of the running state, as the pipeline's result says. `was_stopped` is whether it was asked to stop.
pub(super) fn end(job: &mut Job, result: Result<Outcome>, was_stopped: bool, catalog: &Catalog) {
    match result {
        Ok(Outcome::Swapped) => job.end(JobState::Succeeded, None),
        Ok(Outcome::Held { reason }) => job.end(JobState::Held, Some(reason)),
        // After the swap, a failure is only tidying.
        Err(error) if catalog.state().has_succeeded(job) => {
            job.warnings.push(error.message);
            job.end(JobState::Succeeded, None);
        }
        // Neither this job's end nor any later one's is stored, so the next start settles them all, in order.
        Err(error) if catalog.check_writable().is_err() => {
            job.end(JobState::Failed, Some(error.coded(Code::OutcomeUnknown)))
        }
        Err(_) if was_stopped && job.cancelling => {
            job.end(JobState::Cancelled, Some(fault!(Cancelled, "the job was cancelled")))
        }
        // The server is stopping.
        Err(_) if was_stopped => put_first(job),
        Err(error) if error.code == Code::Superseded => job.end(JobState::Cancelled, Some(error)),
        // What was built is still sound, so it can be published again.
        Err(error) if job.publishing => job.end(JobState::Held, Some(error)),
        Err(error) => job.end(JobState::Failed, Some(error)),
    }
    if job.state != JobState::Queued {
        job.publishing = false;
    }
    if matches!(job.state, JobState::Failed | JobState::Cancelled) {
        for load in &mut job.loads {
            load.generation = None;
        }
    }
}

pub(super) enum Ending {
    Stored,
    Unstored,
    /// The job has failed, and is queued again.
    RetryAfter(Duration),
}

pub(super) struct Endings {
    pub live: Arc<Live>,
    pub store: Arc<GenerationStore>,
}

impl Endings {
    /// The jobs that wait, in their order. An interrupted one runs again, once, ahead of the others.
    pub(super) fn recover(&self) -> Result<Vec<Job>> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        for job in end_marks::ended_jobs(&config.indexes(), catalog)? {
            self.store_late(&job)?;
            self.tidy_after(&job);
        }
        let interrupted = catalog.jobs_in(JobState::Running)?;
        let mut queued = catalog.jobs_in(JobState::Queued)?;
        let work = WorkFolder::of(&config);
        for job in interrupted.iter().chain(&queued).filter(|job| work.has_unassigned_upload(job)) {
            work.assign_upload(job)?;
        }
        queued.sort_by_key(|job| job.queue_place);
        for mut job in interrupted {
            job.interruptions += 1;
            if job.interruptions > 1 {
                let reason =
                    fault!(Interrupted, "the process died twice while this job ran, so it was not tried again");
                job.end(if job.publishing { JobState::Held } else { JobState::Failed }, Some(reason));
                job.publishing = false;
                catalog.save_job(&job)?;
            } else {
                tracing::warn!(job = job.id.0, "running an interrupted job again");
                put_first(&mut job);
                catalog.save_job(&job)?;
                queued.insert(0, job);
            }
        }
        Ok(queued)
    }

    /// For a job that has just run. One whose outcome is unknown stays running in the catalog.
    pub(super) fn store_and_tidy(&self, job: &mut Job) -> Ending {
        match job.error_code() {
            Some(Code::OutcomeUnknown) => return Ending::Unstored,
            Some(Code::Damaged | Code::StorageFailed) => self.store.suspect(&job.claims),
            _ => {}
        }
        // Removing first frees the room that storing the failure needs on a full disk.
        if !job.may_have_committed() {
            warn_if_untidy(self.store.remove_uncommitted(job));
        }
        // A watched file is loaded again if its job failed through no fault of the file's.
        if job.had_passing_failure() {
            self.forget_watched_files(job);
        }
        if let Some(delay) = job.queue_for_retry() {
            tracing::warn!("{}", job.failed_attempts.last().map_or("", String::as_str));
            // The next attempt reads all its rows in one snapshot of its own.
            warn_if_untidy(self.store.remove_work(job));
            // Until this is stored, a start finds the job interrupted, and runs it again all the same.
            if let Err(error) = self.store(job) {
                tracing::warn!(%error, "the failed attempt could not be stored");
            }
            return Ending::RetryAfter(delay);
        }
        if let Err(error) = self.store(job) {
            tracing::error!(%error, "the job's end could not be stored yet");
            if let Err(error) = end_marks::set(&self.live.config().indexes(), job.id, EndMark::As(job.state)) {
                job.warnings.push(format!("its end is not stored ({error}), so a restart may run it again"));
            }
            return Ending::Unstored;
        }
        self.tidy_after(job);
        Ending::Stored
    }

    fn forget_watched_files(&self, job: &Job) {
        let config = self.live.config();
        for step in job.request.steps() {
            let Some(definition) = config.datasets.get(&step.dataset) else { continue };
            for source in definition.sources.iter().filter(|source| source.watch) {
                warn_if_untidy(self.live.catalog.forget_watched_files(&step.dataset, source.name.as_deref()));
            }
        }
    }

    /// If the job has ended while it held generations, this retires them.
    fn store(&self, job: &Job) -> Result<()> {
        let catalog = &self.live.catalog;
        let held = catalog.state().held_by(job);
        if held.is_empty() || !matches!(job.state, JobState::Failed | JobState::Cancelled) {
            return catalog.save_job(job);
        }
        let commit = Commit { removed: held, jobs: vec![job.clone()], ..Commit::default() };
        catalog.commit(&commit, &self.live.config())
    }

    /// For a job that may have a mark, since an earlier end could not be stored when it came.
    pub(super) fn store_late(&self, job: &Job) -> Result<()> {
        self.store(job)?;
        end_marks::clear(&self.live.config().indexes(), job.id)
    }

    /// Removes what a job whose end is stored needs no more.
    pub(super) fn tidy_after(&self, job: &Job) {
        if job.state == JobState::Cancelled {
            warn_if_untidy(self.store.remove_retired(&job.claims));
        }
        if job.state != JobState::Queued {
            warn_if_untidy(self.store.remove_work(job));
            warn_if_untidy(self.live.catalog.prune_jobs(self.live.config().settings.server.job_history));
        }
    }
}
