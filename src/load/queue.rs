//! Runs jobs in the order accepted. A job claims all its datasets at once; others load beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::Service;
use super::task::{Event, Task};
use crate::catalog::JobFilter;
use crate::model::{Code, Error, Job, JobId, Result};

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

impl Service {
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
