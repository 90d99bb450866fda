//! Runs jobs in the order accepted. A job claims all its datasets at once; others load beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::end_marks::End;
use super::store::WorkFolder;
use super::task::{Event, Task};
use super::{Service, end_marks, pipeline, watch, webhook};
use crate::catalog::{Commit, JobFilter};
use crate::model::{Code, Error, Job, JobId, JobState, Result};

#[derive(Default)]
pub(super) struct Queue {
    pub waiting: Vec<Arc<Task>>,
    pub running: BTreeMap<JobId, Arc<Task>>,
    /// Jobs whose end the catalog could not store yet, as on a full disk.
    pub unsaved: BTreeMap<JobId, Job>,
    /// Why the start has not finished, if it has not. Until it has, no job is accepted or run.
    pub closed: Option<Error>,
    started: bool,
    pub stopping: bool,
}

impl Queue {
    pub(super) fn task(&self, id: JobId) -> Option<&Arc<Task>> {
        self.running.get(&id).or_else(|| self.waiting.iter().find(|task| task.id == id))
    }

    /// A place behind every job here. A running job may still be stored as queued.
    pub(super) fn next_place(&self) -> i64 {
        let places = self.waiting.iter().chain(self.running.values()).map(|task| task.with(|job| job.queue_place));
        places.max().map_or(0, |last| last + 1)
    }

    pub(super) fn check_open(&self) -> Result<()> {
        match &self.closed {
            Some(reason) => Err(reason.clone().coded(Code::StorageFailed)),
            None => Ok(()),
        }
    }

    fn job(&self, id: JobId) -> Option<Job> {
        self.task(id).map(|task| task.job()).or_else(|| self.unsaved.get(&id).cloned())
    }
}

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
        for job in interrupted.iter().chain(&queued) {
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

    pub(super) fn takes_jobs(&self) -> bool {
        self.queue.lock().closed.is_none()
    }

    pub(crate) fn start(self: &Arc<Self>) {
        let mut queue = self.queue.lock();
        queue.started = true;
        self.dispatch(&mut queue);
    }

    pub(super) fn enqueue(self: &Arc<Self>, queue: &mut MutexGuard<Queue>, job: Job) {
        let task = Task::new(job, &self.events);
        task.announce();
        queue.waiting.push(task);
        self.dispatch(queue);
    }

    pub(super) fn dispatch(self: &Arc<Self>, queue: &mut MutexGuard<Queue>) {
        let slots = if queue.started && !queue.stopping && queue.closed.is_none() {
            self.live.config().settings.limits.concurrent_loads
        } else {
            0
        };
        let mut claimed: BTreeSet<_> =
            queue.running.values().flat_map(|task| task.with(|job| job.claims.clone())).collect();
        for task in std::mem::take(&mut queue.waiting) {
            // A job that must wait keeps later ones off its datasets too.
            let claims = task.with(|job| job.claims.clone());
            let free = claims.iter().all(|dataset| !claimed.contains(dataset));
            claimed.extend(claims);
            if !free || queue.running.len() >= slots {
                queue.waiting.push(task);
                continue;
            }
            queue.running.insert(task.id, task.clone());
            let service = self.clone();
            std::thread::spawn(move || service.run(&task));
        }
    }

    fn run(self: &Arc<Self>, task: &Arc<Task>) {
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
            Err(error) if error.code == Code::OutcomeUnknown => job.end(JobState::Failed, Some(error)),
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

    pub(super) fn job_in(&self, queue: &Queue, id: JobId) -> Result<Job> {
        queue
            .job(id)
            .map_or_else(|| self.live.catalog.job(id), |job| Ok(Some(job)))?
            .ok_or_else(|| fault!(UnknownJob, "there is no job {id}"))
    }

    pub(crate) fn job(&self, id: JobId) -> Result<Job> {
        self.job_in(&self.queue.lock(), id)
    }

    /// Newest first, with the progress of those that run.
    pub(crate) fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        let queue = self.queue.lock();
        Ok(self.live.catalog.jobs(filter)?.into_iter().map(|stored| queue.job(stored.id).unwrap_or(stored)).collect())
    }

    /// Queued and running jobs, oldest first.
    pub(crate) fn active_jobs(&self) -> Vec<Job> {
        let queue = self.queue.lock();
        queue.running.values().chain(&queue.waiting).map(|task| task.job()).collect()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.queue.lock().stopping
    }

    /// Stops running jobs, which go back to the head of the queue for the next start.
    pub(crate) fn stop(&self) {
        let mut queue = self.queue.lock();
        queue.stopping = true;
        queue.running.values().for_each(|task| task.cancel.request());
        self.job_ended.wait_while_for(&mut queue, |queue| !queue.running.is_empty(), Duration::from_secs(8));
        let _ = self.events.send(Event::Stopping);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn jobs_keep_their_order_over_a_restart_although_the_clock_stepped_back() {
        let home = tempfile::tempdir().unwrap();
        let datasets = home.path().join("config/datasets");
        std::fs::create_dir_all(&datasets).unwrap();
        std::fs::write(datasets.join("d.toml"), "source = {file = 'd.csv'}").unwrap();
        let open = || Service::open(Config::read(home.path()).unwrap(), false).unwrap();
        let dataset = "d".parse().unwrap();

        // As a migration leaves a job that was queued while the clock was far ahead.
        let service = open();
        let mut first = service.submit_full_load(&dataset, "test").unwrap();
        first.queue_place = crate::model::Time::now().0 * 2;
        service.live.catalog.save_job(&first).unwrap();
        drop(service);

        let second = open().submit_full_load(&dataset, "test").unwrap();
        let third = open().submit_full_load(&dataset, "test").unwrap();
        let waiting: Vec<JobId> = open().queue.lock().waiting.iter().map(|task| task.id).collect();
        assert_eq!(waiting, [first.id, second.id, third.id]);
    }
}
