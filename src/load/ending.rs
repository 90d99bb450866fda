//! Runs a job to its end and stores that end, and takes up the jobs that a crash left without one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::end_marks::End;
use super::store::WorkFolder;
use super::task::Task;
use super::{Service, end_marks, pipeline, watch, webhook};
use crate::catalog::Commit;
use crate::model::{Code, Error, Job, JobState, Result};

fn put_first(job: &mut Job) {
    job.state = JobState::Queued;
    job.queue_place = i64::MIN;
}

fn warn_of_leftovers(removal: Result<()>) {
    if let Err(error) = removal {
        tracing::warn!(%error, "some leftovers could not be removed");
    }
}

impl Service {
    /// An interrupted job runs again, once, ahead of the queue.
    pub(super) fn recover_jobs(&self) -> Result<()> {
        let catalog = &self.live.catalog;
        for job in end_marks::ended_jobs(&self.live.config().indexes(), catalog)? {
            self.store_late_end(&job)?;
            self.tidy_after(&job);
        }
        let (interrupted, mut queued) = (catalog.jobs_in(JobState::Running)?, catalog.jobs_in(JobState::Queued)?);
        let work = WorkFolder::of(&self.live.config());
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
                continue;
            }
            tracing::warn!(job = job.id.0, "running an interrupted job again");
            put_first(&mut job);
            catalog.save_job(&job)?;
            queued.insert(0, job);
        }
        self.queue.lock().waiting = queued.into_iter().map(|job| Task::new(job, &self.events)).collect();
        Ok(())
    }

    /// Stores a job that has left the running state. If it has ended while it held generations, that retires them.
    pub(super) fn store_end(&self, job: &Job) -> Result<()> {
        let catalog = &self.live.catalog;
        let held = catalog.state().held_by(job);
        if held.is_empty() || !matches!(job.state, JobState::Failed | JobState::Cancelled) {
            return catalog.save_job(job);
        }
        let commit = Commit { removed: held, jobs: vec![job.clone()], ..Commit::default() };
        catalog.commit(&commit, &self.live.config(), || {})
    }

    pub(super) fn run(self: &Arc<Self>, task: &Arc<Task>) {
        let _in_job = tracing::info_span!("job", job = task.id.0).entered();
        let result = catch_unwind(AssertUnwindSafe(|| pipeline::run(self, task)))
            .unwrap_or_else(|panic| Err(Error::from_panic(panic)));
        let mut job = task.job();
        let committed = self.live.catalog.state().has_succeeded(&job);
        match result {
            Ok(None) => job.end(JobState::Succeeded, None),
            Ok(Some(reason)) => job.end(JobState::Held, Some(reason)),
            // After the swap, a failure is only tidying.
            Err(error) if committed => {
                job.warnings.push(error.message);
                job.end(JobState::Succeeded, None);
            }
            // Neither this job's end nor any later one's is stored, so the next start settles them all, in order.
            Err(error) if self.live.catalog.check_writable().is_err() => {
                job.end(JobState::Failed, Some(error.coded(Code::OutcomeUnknown)))
            }
            Err(_) if task.cancel.is_requested() && !job.cancelling => put_first(&mut job),
            Err(_) if task.cancel.is_requested() => {
                job.end(JobState::Cancelled, Some(fault!(Cancelled, "the job was cancelled")))
            }
            Err(error) if error.code == Code::Superseded => job.end(JobState::Cancelled, Some(error)),
            // What was built is still sound, so it can be published again.
            Err(error) if job.publishing => job.end(JobState::Held, Some(error)),
            Err(error) => job.end(JobState::Failed, Some(error)),
        }
        self.settle(task, job);
    }

    /// Tidies up after a job, stores its end and releases its claims.
    fn settle(self: &Arc<Self>, task: &Task, mut job: Job) {
        job.publishing &= job.state == JobState::Queued;
        if matches!(job.state, JobState::Failed | JobState::Cancelled) {
            job.loads.iter_mut().for_each(|load| load.generation = None);
        }
        if matches!(job.error_code(), Some(Code::Damaged | Code::StorageFailed)) {
            self.store.suspect(&job.claims);
        }
        let is_stored = self.store_and_tidy(&mut job);
        if self.live.snapshot().offline.iter().any(|dataset| job.claims.contains(dataset)) {
            self.live.change(|snapshot| snapshot.offline.retain(|dataset| !job.claims.contains(dataset)));
        }
        let (state, error) = (job.state.name(), job.error.as_ref().map(|error| error.message.as_str()));
        match job.state {
            JobState::Failed | JobState::Held => tracing::warn!(state, error, "job ended"),
            _ => {
                tracing::info!(state, rows_read = job.loads.iter().map(|load| load.rows.read).sum::<u64>(), "job ended")
            }
        }
        if job.state != JobState::Queued {
            self.live.metrics.job_ended(&job);
        }
        let notification = webhook::notify(&self.live.config(), &job);
        if !self.serving {
            self.live.engines.finish_removals();
            notification.map(|thread| thread.join());
        }
        let mut queue = self.queue.lock();
        if !is_stored {
            queue.unsaved.insert(job.id, job.clone());
        }
        task.with(|record| *record = job);
        queue.running.remove(&task.id);
        task.announce();
        self.job_ended.notify_all();
        self.dispatch(&mut queue);
    }

    /// Tells whether the job's end is stored. One whose outcome is unknown stays running, for the next start to settle.
    fn store_and_tidy(&self, job: &mut Job) -> bool {
        if job.error_code() == Some(Code::OutcomeUnknown) {
            return false;
        }
        // Removing first frees the room that storing the failure needs on a full disk.
        if !job.may_have_committed() {
            warn_of_leftovers(self.store.remove_uncommitted(job));
        }
        warn_of_leftovers(watch::forget_if_unread(self, job));
        if let Err(error) = self.store_end(job) {
            tracing::error!(%error, "the job's end could not be stored yet");
            if let Err(error) = end_marks::set(&self.live.config().indexes(), job.id, End::As(job.state)) {
                job.warnings.push(format!("its end is not stored ({error}), so a restart may run it again"));
            }
            return false;
        }
        self.tidy_after(job);
        true
    }

    pub(super) fn save_unsaved(&self) {
        if self.live.catalog.check_writable().is_err() {
            return;
        }
        let mut queue = self.queue.lock();
        let stored: Vec<_> = queue.unsaved.extract_if(.., |_, job| self.store_late_end(job).is_ok()).collect();
        drop(queue);
        for (_, job) in stored {
            self.tidy_after(&job);
        }
    }

    /// For a job that may have a mark, since its end could not be stored when it came.
    pub(super) fn store_late_end(&self, job: &Job) -> Result<()> {
        self.store_end(job)?;
        end_marks::clear(&self.live.config().indexes(), job.id)
    }

    /// Removes what a job whose end is stored needs no more.
    pub(super) fn tidy_after(&self, job: &Job) {
        if job.state == JobState::Cancelled {
            warn_of_leftovers(self.store.remove_retired(&job.claims));
        }
        if job.state != JobState::Queued {
            let history = self.live.config().settings.server.job_history;
            warn_of_leftovers(self.store.remove_work(job).and(self.live.catalog.prune_jobs(history)));
        }
    }
}
