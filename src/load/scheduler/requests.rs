//! What can be asked of the scheduler: to accept a job, and later to cancel, publish or resume it.

use std::sync::Arc;

use super::admission;
use super::dispatch::Scheduler;
use super::end_marks::{self, EndMark};
use super::queue::{Phase, Queue};
use crate::catalog::JobFilter;
use crate::config::Config;
use crate::live::AuditEntry;
use crate::load::pipeline::rollback_target;
use crate::load::store::WorkFolder;
use crate::model::{DatasetKey, Job, JobId, JobRequest, JobState, LoadRequest, Result, Step};

pub(crate) struct Submitter<'a> {
    pub name: &'a str,
    pub idempotency_key: Option<&'a str>,
}

pub(crate) struct Submitted {
    pub job: Job,
    /// False if the request repeats one that was accepted under the same key.
    pub is_new: bool,
}

fn check_has_room(queue: &Queue, config: &Config) -> Result<()> {
    queue.check_open()?;
    if queue.phase == Phase::Stopping {
        bail!(ShuttingDown, "the server is stopping; send this again when it is back");
    }
    let waiting = queue.waiting.len();
    if waiting >= config.settings.limits.queue_length {
        bail!(TooManyRequests, "{waiting} jobs are waiting, which is limits.queue_length; try again later");
    }
    Ok(())
}

impl Scheduler {
    /// Queues a job, which survives a crash once this returns.
    pub(crate) fn submit(self: &Arc<Self>, request: JobRequest, submitter: &Submitter) -> Result<Submitted> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        let mut queue = self.queue.lock();
        if let Some(key) = submitter.idempotency_key
            && let Some(earlier) = catalog.job_with_key(key)?
        {
            let job = self.repeat(&mut queue, &earlier, &request)?;
            return Ok(Submitted { job, is_new: false });
        }
        check_has_room(&queue, &config)?;
        let mut job = admission::new_job(request, submitter.name, catalog, &config)?;
        // Behind other jobs, what can be rolled back is only known when its turn comes.
        if let JobRequest::Rollback { dataset, generation } = &job.request
            && queue.claimant(&job.claims).is_none()
        {
            rollback_target(&catalog.generations(dataset), dataset, generation.as_ref())?;
        }
        job.queue_place = queue.next_place();
        job.id = catalog.next_job_id(&config)?;
        self.store_new_job(&job, submitter.idempotency_key, &config)?;
        let load = &job.loads[0];
        tracing::info!(job = job.id.0, dataset = %load.dataset, r#type = load.kind, by = submitter.name, "job accepted");
        AuditEntry::record_job(&job, &config);
        self.enqueue(&mut queue, job.clone());
        Ok(Submitted { job, is_new: true })
    }

    /// Answers a request that has the `earlier` job's key. That job runs again if its upload was kept.
    fn repeat(self: &Arc<Self>, queue: &mut Queue, earlier: &Job, request: &JobRequest) -> Result<Job> {
        if !earlier.request.is_repeated_by(request) {
            bail!(Conflict, "this Idempotency-Key was used for another request, which is job {}", earlier.id);
        }
        let job = self.job_in(queue, earlier.id)?;
        if job.keeps_upload && !job.may_have_committed() { self.resume_in(queue, job.id) } else { Ok(job) }
    }

    /// If this fails, the job does not run, even if the catalog took it.
    fn store_new_job(&self, job: &Job, idempotency_key: Option<&str>, config: &Config) -> Result<()> {
        let (catalog, indexes) = (&self.live.catalog, config.indexes());
        // A refused job's id is given out again.
        end_marks::clear(&indexes, job.id)?;
        let stored = catalog.add_job(job, idempotency_key).and_then(|()| WorkFolder::of(config).assign_upload(job));
        if stored.is_err() {
            // The disk is failing, and the sender is told so whether or not these work.
            let _ = catalog.withdraw_job(job.id);
            let _ = end_marks::set(&indexes, job.id, EndMark::Refused);
        }
        stored
    }

    /// Of the `source` named, or else of all.
    pub(super) fn submit_full_load(
        self: &Arc<Self>,
        dataset: &DatasetKey,
        source: Option<&str>,
        by: &str,
    ) -> Result<Job> {
        let load = LoadRequest { sources: source.map(|name| vec![name.to_owned()]), ..LoadRequest::default() };
        let step = Step { dataset: dataset.clone(), load, upload: None, optional: false };
        Ok(self.submit(JobRequest::Load(Box::new(step)), &Submitter { name: by, idempotency_key: None })?.job)
    }

    /// Queues a full load of each dataset that has a source and no job yet, dimensions before their facts.
    pub(crate) fn submit_first_loads(self: &Arc<Self>) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        if self.check_open().is_err() {
            return Ok(());
        }
        let mut datasets: Vec<_> =
            config.datasets.iter().filter(|(_, definition)| definition.enabled && definition.has_source()).collect();
        datasets.sort_by_key(|(_, definition)| definition.dimension.is_none());
        for (dataset, _) in datasets {
            let latest = JobFilter { dataset: Some(dataset), limit: Some(1), ..JobFilter::default() };
            if catalog.live(dataset).is_none() && catalog.jobs(&latest)?.is_empty() {
                self.submit_full_load(dataset, None, "first start")?;
            }
        }
        Ok(())
    }

    /// A job that is not running, if its state can be changed now.
    fn idle_job(&self, queue: &Queue, id: JobId) -> Result<Job> {
        let job = self.job_in(queue, id)?;
        queue.check_open()?;
        self.live.catalog.check_writable()?;
        Ok(job)
    }

    /// Stops a job, or discards the generations or the upload that it holds. A running job that reaches its swap
    /// first still succeeds.
    pub(crate) fn cancel(self: &Arc<Self>, id: JobId, by: &str) -> Result<Job> {
        let mut queue = self.queue.lock();
        if let Some(task) = queue.running.get(&id) {
            task.with(|job| job.cancelling = true);
            task.cancel.request();
            return Ok(task.job());
        }
        let mut job = self.idle_job(&queue, id)?;
        if !matches!(job.state, JobState::Queued | JobState::Held) && !job.keeps_upload {
            bail!(Conflict, "job {id} has already ended ({}), so there is nothing to cancel", job.state.name());
        }
        job.note_decision(by);
        // An unknown outcome stays on record, since it is why the job's folders are left alone.
        if job.may_have_committed() {
            job.keeps_upload = false;
        } else {
            job.end(JobState::Cancelled, Some(fault!(Cancelled, "the job was cancelled")));
        }
        self.endings.store_late(&job)?;
        queue.unstored.remove(&id);
        queue.waiting.retain(|task| task.id != id);
        self.events.announce(&job);
        self.dispatch(&mut queue);
        drop(queue);
        self.endings.tidy_after(&job);
        Ok(job)
    }

    /// Queues the swap of a held job.
    pub(crate) fn publish(self: &Arc<Self>, id: JobId, by: &str) -> Result<Job> {
        let mut queue = self.queue.lock();
        let mut job = self.idle_job(&queue, id)?;
        if job.state != JobState::Held {
            bail!(Conflict, "job {id}'s state is `{}`, and only a held job can be published", job.state.name());
        }
        job.note_decision(by);
        self.requeue(&mut queue, Job { publishing: true, ..job })
    }

    /// Queues a failed job again. It reads only the identifiers that it had not finished.
    pub(crate) fn resume(self: &Arc<Self>, id: JobId) -> Result<Job> {
        self.resume_in(&mut self.queue.lock(), id)
    }

    fn resume_in(self: &Arc<Self>, queue: &mut Queue, id: JobId) -> Result<Job> {
        let job = self.idle_job(queue, id)?;
        if !job.can_resume() {
            bail!(
                Conflict,
                "job {id}'s state is `{}`, and only one that failed while loading identifiers, or whose upload was \
                 kept, can be resumed",
                job.state.name()
            );
        }
        let config = self.live.config();
        admission::check_enabled(&job.request, &config)?;
        let claims = admission::claims(&job.request, &self.live.catalog, &config);
        self.requeue(queue, Job { claims, ..job })
    }

    /// If this fails, the job stays as it ended, even if the catalog took the change.
    fn requeue(self: &Arc<Self>, queue: &mut Queue, mut job: Job) -> Result<Job> {
        let (ended_as, indexes) = (EndMark::As(job.state), self.live.config().indexes());
        job.state = JobState::Queued;
        job.queue_place = queue.next_place();
        job.keeps_upload = false;
        job.error = None;
        job.finished_at = None;
        job.interruptions = 0;
        if let Err(error) = self.endings.store_late(&job) {
            let _ = end_marks::set(&indexes, job.id, ended_as);
            return Err(error);
        }
        queue.unstored.remove(&job.id);
        self.enqueue(queue, job.clone());
        Ok(job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::{Process, Service};

    #[test]
    fn jobs_keep_their_order_over_a_restart_although_the_clock_stepped_back() {
        let home = tempfile::tempdir().unwrap();
        let datasets = home.path().join("config/datasets");
        std::fs::create_dir_all(&datasets).unwrap();
        std::fs::write(datasets.join("d.toml"), "source = {file = 'd.csv'}").unwrap();
        let open = || Service::open(Config::read(home.path()).unwrap(), Process::Command).unwrap();
        let dataset = "d".parse().unwrap();

        // As a migration leaves a job that was queued while the clock was far ahead.
        let service = open();
        let mut first = service.scheduler.submit_full_load(&dataset, None, "test").unwrap();
        first.queue_place = crate::model::Time::now().0 * 2;
        service.live.catalog.save_job(&first).unwrap();
        drop(service);

        let second = open().scheduler.submit_full_load(&dataset, None, "test").unwrap();
        let third = open().scheduler.submit_full_load(&dataset, None, "test").unwrap();
        let waiting: Vec<JobId> = open().scheduler.active_jobs().iter().map(|job| job.id).collect();
        assert_eq!(waiting, [first.id, second.id, third.id]);
    }
}
