//! Runs each job on a thread of its own once its datasets are free.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::endings::{self, Ending, Endings};
use super::queue::{Phase, Queue};
use super::webhook;
use crate::catalog::JobFilter;
use crate::live::{AuditEntry, Live};
use crate::load::events::{Event, Events};
use crate::load::home::Process;
use crate::load::pipeline::Pipeline;
use crate::load::task::Task;
use crate::model::{DatasetKey, Error, Job, JobId, JobState, LogLevel, Result};

/// How long a stop waits for the running jobs to notice it.
const STOP_PATIENCE: Duration = Duration::from_secs(8);

/// `requests.rs` has what can be asked of it.
pub(crate) struct Scheduler {
    pub(super) live: Arc<Live>,
    pub(super) events: Events,
    pub(super) endings: Endings,
    pub(super) queue: Mutex<Queue>,
    /// Signalled whenever a job leaves the running state.
    job_ended: Condvar,
    pipeline: Pipeline,
}

impl Scheduler {
    pub(in crate::load) fn new(pipeline: Pipeline) -> Self {
        Self {
            live: pipeline.live.clone(),
            events: pipeline.events.clone(),
            endings: Endings { live: pipeline.live.clone(), store: pipeline.store.clone() },
            queue: Mutex::default(),
            job_ended: Condvar::new(),
            pipeline,
        }
    }

    /// Fills the queue from the catalog.
    pub(in crate::load) fn recover_jobs(&self) -> Result<()> {
        let waiting = self.endings.recover()?;
        self.queue.lock().waiting = waiting.into_iter().map(|job| Task::new(job, &self.events)).collect();
        Ok(())
    }

    /// Until [`Self::open`], no job runs and every request gets this error.
    pub(in crate::load) fn close(&self, reason: Error) {
        self.queue.lock().closed = Some(reason);
    }

    pub(in crate::load) fn open(self: &Arc<Self>) {
        let mut queue = self.queue.lock();
        queue.closed = None;
        self.dispatch(&mut queue);
    }

    pub(in crate::load) fn check_open(&self) -> Result<()> {
        self.queue.lock().check_open()
    }

    pub(crate) fn start(self: &Arc<Self>) {
        let mut queue = self.queue.lock();
        if queue.phase == Phase::NotStarted {
            queue.phase = Phase::Running;
        }
        self.dispatch(&mut queue);
    }

    /// Stops running jobs, which go back to the head of the queue for the next start.
    pub(crate) fn stop(&self) {
        let mut queue = self.queue.lock();
        queue.phase = Phase::Stopping;
        for task in queue.running.values() {
            task.cancel.request();
        }
        self.job_ended.wait_while_for(&mut queue, |queue| !queue.running.is_empty(), STOP_PATIENCE);
        self.events.send(Event::Stopping);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.queue.lock().phase == Phase::Stopping
    }

    pub(super) fn enqueue(self: &Arc<Self>, queue: &mut Queue, job: Job) {
        let task = Task::new(job, &self.events);
        task.announce();
        queue.waiting.push(task);
        self.dispatch(queue);
    }

    fn enqueue_after(self: &Arc<Self>, queue: &mut Queue, job: Job, delay: Duration) {
        let id = job.id;
        queue.resting.insert(id);
        queue.waiting.push(Task::new(job, &self.events));
        let scheduler = Arc::downgrade(self);
        std::thread::spawn(move || {
            std::thread::sleep(delay);
            if let Some(scheduler) = scheduler.upgrade() {
                let mut queue = scheduler.queue.lock();
                queue.resting.remove(&id);
                scheduler.dispatch(&mut queue);
            }
        });
    }

    pub(super) fn dispatch(self: &Arc<Self>, queue: &mut Queue) {
        for task in queue.take_due(self.live.config().settings.limits.concurrent_loads) {
            let scheduler = self.clone();
            std::thread::spawn(move || scheduler.run(&task));
        }
    }

    fn run(self: &Arc<Self>, task: &Task) {
        LogLevel::set_for_thread(task.with(|job| job.request.log_level()));
        let _in_job = tracing::info_span!("job", job = task.id.0).entered();
        let ran = catch_unwind(AssertUnwindSafe(|| self.pipeline.run(task)));
        let result = ran.unwrap_or_else(|panic| Err(Error::from_panic(panic)));
        let mut job = task.job();
        endings::end(&mut job, result, task.cancel.is_requested(), &self.live.catalog);
        let ending = self.endings.store_and_tidy(&mut job);
        if self.live.snapshot().offline.iter().any(|dataset| job.claims.contains(dataset)) {
            self.live.change(|snapshot| snapshot.offline.retain(|dataset| !job.claims.contains(dataset)));
        }
        if !matches!(ending, Ending::RetryAfter(_)) {
            self.tell_of_end(&job);
        }

        let mut queue = self.queue.lock();
        match ending {
            Ending::Stored => {}
            Ending::Unstored => {
                queue.unstored.insert(job.id, job.clone());
            }
            Ending::RetryAfter(delay) => self.enqueue_after(&mut queue, job.clone(), delay),
        }
        task.with(|shown| *shown = job);
        queue.running.remove(&task.id);
        task.announce();
        self.job_ended.notify_all();
        self.dispatch(&mut queue);
    }

    /// Tells the log, the metrics, the audit and the webhook.
    fn tell_of_end(&self, job: &Job) {
        let state = job.state.name();
        if matches!(job.state, JobState::Failed | JobState::Held) {
            tracing::warn!(state, error = job.error.as_ref().map(|error| error.message.as_str()), "job ended");
        } else {
            tracing::info!(state, rows_read = job.loads.iter().map(|load| load.rows.read).sum::<u64>(), "job ended");
        }
        if job.state != JobState::Queued {
            self.live.metrics.job_ended(job);
            AuditEntry::record_job(job, &self.live.config());
        }
        let delivery = webhook::notify(&self.live.config(), job);
        // A command exits once its job has ended, so nothing can be left for later.
        if self.pipeline.process == Process::Command {
            self.live.engines.finish_removals();
            if let Some(thread) = delivery {
                let _ = thread.join();
            }
        }
    }

    pub(in crate::load) fn store_unstored_ends(&self) {
        if self.live.catalog.check_writable().is_err() {
            return;
        }
        let mut queue = self.queue.lock();
        let stored: Vec<_> = queue.unstored.extract_if(.., |_, job| self.endings.store_late(job).is_ok()).collect();
        drop(queue);
        for (_, job) in stored {
            self.endings.tidy_after(&job);
        }
    }

    /// Does the work if no job may write the dataset, and lets none start meanwhile.
    pub(in crate::load) fn while_unclaimed<T>(
        &self,
        dataset: &DatasetKey,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let queue = self.queue.lock();
        queue.check_open()?;
        if let Some(job) = queue.claimant(std::slice::from_ref(dataset)) {
            bail!(Conflict, "job {job} may still write {dataset}; wait for it, or cancel it");
        }
        work()
    }

    pub(super) fn job_in(&self, queue: &Queue, id: JobId) -> Result<Job> {
        match queue.job(id) {
            Some(job) => Ok(job),
            None => self.live.catalog.job(id)?.ok_or_else(|| fault!(UnknownJob, "there is no job {id}")),
        }
    }

    pub(crate) fn job(&self, id: JobId) -> Result<Job> {
        self.job_in(&self.queue.lock(), id)
    }

    /// Newest first, with the progress of those that run.
    pub(crate) fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        let queue = self.queue.lock();
        Ok(self.live.catalog.jobs(filter)?.into_iter().map(|stored| queue.job(stored.id).unwrap_or(stored)).collect())
    }

    /// Those that run, then those that wait, in their order.
    pub(crate) fn active_jobs(&self) -> Vec<Job> {
        self.queue.lock().tasks().map(|task| task.job()).collect()
    }
}
