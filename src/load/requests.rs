//! Accepts jobs, and what is asked of them later.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::end_marks::End;
use super::store::WorkFolder;
use super::task::announce;
use super::{Service, end_marks, retention, rollback};
use crate::catalog::JobFilter;
use crate::config::Config;
use crate::model::{DatasetKey, Job, JobId, JobRequest, JobState, LoadRequest, LoadType, Mode, Result, Step};

pub(crate) struct Submitter<'a> {
    pub name: &'a str,
    pub idempotency_key: Option<&'a str>,
}

impl<'a> Submitter<'a> {
    pub(crate) fn named(name: &'a str) -> Self {
        Self { name, idempotency_key: None }
    }
}

/// Whether the step takes its dataset offline: a full load of all of it, with its toggles off.
pub(super) fn is_offline(step: &Step, config: &Config) -> bool {
    let whole = config
        .definition(&step.dataset)
        .and_then(|definition| definition.scopes(&step.load))
        .is_ok_and(|scopes| scopes.is_empty());
    step.upload.is_none() && step.load.kind == LoadType::Full && whole && !config.is_online(&step.dataset)
}

/// The datasets that a load of `dataset` may write: its dimensions get placeholders, and facts that follow
/// it by date are bound again. Since facts claim their dimensions, a dimension's job sees no facts change.
fn claims_of(dataset: &DatasetKey, config: &Config) -> Vec<DatasetKey> {
    let dimensions = config
        .datasets
        .get(dataset)
        .into_iter()
        .flat_map(|definition| &definition.lookups)
        .map(|lookup| &lookup.dataset);
    let follows = |lookup: &crate::config::LookupDefinition| lookup.dataset == *dataset && lookup.at.is_some();
    let facts =
        config.datasets.iter().filter(|(_, definition)| definition.lookups.iter().any(follows)).map(|(key, _)| key);
    dimensions.chain(facts).chain([dataset]).cloned().collect()
}

impl Service {
    fn claims(&self, request: &JobRequest, config: &Config) -> Result<Vec<DatasetKey>> {
        let datasets = match request {
            JobRequest::EditLastRun { dataset, .. } => return Ok(vec![dataset.clone()]),
            JobRequest::Rollback { dataset, .. } => rollback::companions(self, dataset, config),
            request => request.steps().iter().map(|step| step.dataset.clone()).collect(),
        };
        Ok(datasets
            .iter()
            .flat_map(|dataset| claims_of(dataset, config))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }

    /// What the job's swaps would remove because the config now keeps less.
    pub(super) fn retention_warnings(&self, request: &JobRequest, config: &Config) -> Vec<String> {
        let datasets: BTreeSet<&DatasetKey> = request.steps().iter().map(|step| &step.dataset).collect();
        let warning = |dataset| retention::warning(dataset, &self.live.catalog.generations(dataset), config);
        datasets.into_iter().filter_map(warning).collect()
    }

    /// Queues a job, which survives a crash once this returns. Tells whether it is new.
    pub(crate) fn submit(self: &Arc<Self>, request: JobRequest, submitter: &Submitter) -> Result<(Job, bool)> {
        let config = self.live.config();
        let mut queue = self.queue.lock();
        if let Some(earlier) =
            submitter.idempotency_key.map(|key| self.live.catalog.job_with_key(key)).transpose()?.flatten()
        {
            if !earlier.request.is_repeated_by(&request) {
                bail!(Conflict, "this Idempotency-Key was used for another request, which is job {}", earlier.id);
            }
            let earlier = self.job_in(&queue, earlier.id)?;
            if earlier.keeps_upload && !earlier.may_have_committed() {
                drop(queue);
                return Ok((self.resume(earlier.id)?, false));
            }
            return Ok((earlier, false));
        }
        queue.check_open()?;
        if queue.stopping {
            bail!(ShuttingDown, "the server is stopping; send this again when it is back");
        }
        if queue.waiting.len() >= config.settings.limits.queue_length {
            bail!(
                TooManyRequests,
                "{} jobs are waiting, which is limits.queue_length; try again later",
                queue.waiting.len()
            );
        }
        for step in request.steps().iter().filter(|step| step.upload.is_none()) {
            config.check_load(&step.dataset, &step.load)?;
        }
        let claims = self.claims(&request, &config)?;
        let busy = queue
            .running
            .values()
            .chain(&queue.waiting)
            .any(|task| task.with(|job| job.claims.iter().any(|claim| claims.contains(claim))));
        // Behind other jobs, what can be rolled back is only known when its turn comes.
        if let (JobRequest::Rollback { dataset, generation }, false) = (&request, busy) {
            rollback::target(&self.live.catalog.generations(dataset), dataset, generation.as_ref())?;
        }
        let mode =
            if request.steps().iter().any(|step| is_offline(step, &config)) { Mode::Offline } else { Mode::Online };
        let mut job = Job::new(request, claims, mode, submitter.name.to_owned());
        for (report, step) in job.loads.iter_mut().zip(job.request.steps()) {
            if step.load.kind == LoadType::Full
                && step.upload.is_none()
                && !config.definition(&step.dataset)?.scopes(&step.load)?.is_empty()
            {
                report.kind = LoadType::Sequential.name().to_owned();
            }
        }
        job.queue_place = queue.next_place();
        job.warnings = self.retention_warnings(&job.request, &config);
        job.id = self.live.catalog.next_job_id(&config)?;
        self.store_new_job(&job, submitter.idempotency_key, &config)?;
        tracing::info!(job = job.id.0, dataset = %job.loads[0].dataset, r#type = job.loads[0].kind, by = submitter.name, "job accepted");
        self.enqueue(&mut queue, job.clone());
        Ok((job, true))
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
            let _ = end_marks::set(&indexes, job.id, End::Refused);
        }
        stored
    }

    pub(crate) fn run_plan(self: &Arc<Self>, key: &str, submitter: &Submitter) -> Result<Job> {
        let config = self.live.config();
        let (key, plan) = config.plan(key)?;
        let steps = plan.steps.iter().map(|step| step.0.clone()).collect();
        let (job, _) = self.submit(JobRequest::Plan { plan: key.to_string(), micro: plan.micro, steps }, submitter)?;
        // The job runs whether or not this is stored, so its sender must not get an error.
        if let Err(error) = self.change_plan_state(key, |state| state.last_job = state.last_job.max(Some(job.id))) {
            tracing::warn!(plan = %key, %error, "the plan's latest job could not be noted");
        }
        Ok(job)
    }

    pub(super) fn submit_full_load(self: &Arc<Self>, dataset: &DatasetKey, by: &str) -> Result<Job> {
        let step = Step { dataset: dataset.clone(), load: LoadRequest::default(), upload: None };
        Ok(self.submit(JobRequest::Load(Box::new(step)), &Submitter::named(by))?.0)
    }

    /// Queues a full load of each dataset that has a source and no job yet, dimensions before their facts.
    pub(crate) fn submit_first_loads(self: &Arc<Self>) -> Result<Vec<Job>> {
        let (config, mut jobs) = (self.live.config(), Vec::new());
        if !self.takes_jobs() {
            return Ok(jobs);
        }
        let mut datasets: Vec<_> = config.datasets.iter().filter(|(_, definition)| definition.has_source()).collect();
        datasets.sort_by_key(|(_, definition)| definition.dimension.is_none());
        for (dataset, _) in datasets {
            let latest = self.live.catalog.jobs(&JobFilter {
                dataset: Some(dataset),
                limit: Some(1),
                ..JobFilter::default()
            })?;
            if latest.is_empty() && self.live.catalog.live(dataset).is_none() {
                jobs.push(self.submit_full_load(dataset, "first start")?);
            }
        }
        Ok(jobs)
    }

    /// Stops a job, or discards the generations or the upload that it holds. A running job that reaches its swap first still succeeds.
    pub(crate) fn cancel(self: &Arc<Self>, id: JobId) -> Result<Job> {
        let mut queue = self.queue.lock();
        if let Some(task) = queue.running.get(&id) {
            task.with(|job| job.cancelling = true);
            task.cancel.request();
            return Ok(task.job());
        }
        let mut job = self.job_in(&queue, id)?;
        queue.check_open()?;
        self.live.catalog.check_writable()?;
        if !matches!(job.state, JobState::Queued | JobState::Held) && !job.keeps_upload {
            bail!(Conflict, "job {id} has already ended ({}), so there is nothing to cancel", job.state.name());
        }
        // An unknown outcome stays on record, since it is why the job's folders are left alone.
        if job.may_have_committed() {
            job.keeps_upload = false;
        } else {
            job.end(JobState::Cancelled, Some(fault!(Cancelled, "the job was cancelled")));
        }
        self.store_late_end(&job)?;
        queue.unsaved.remove(&id);
        queue.waiting.retain(|task| task.id != id);
        announce(&job, &self.events);
        self.dispatch(&mut queue);
        drop(queue);
        self.tidy_after(&job);
        Ok(job)
    }

    /// Queues the swap of a held job.
    pub(crate) fn publish(self: &Arc<Self>, id: JobId) -> Result<Job> {
        self.requeue(id, |job| match job.state {
            JobState::Held => {
                job.publishing = true;
                Ok(())
            }
            state => bail!(Conflict, "job {id}'s state is `{}`, and only a held job can be published", state.name()),
        })
    }

    /// Queues a failed job again. It reads only the identifiers that it had not finished.
    pub(crate) fn resume(self: &Arc<Self>, id: JobId) -> Result<Job> {
        self.requeue(id, |job| {
            if !job.can_resume() {
                bail!(
                    Conflict,
                    "job {id}'s state is `{}`, and only one that failed while loading identifiers, or whose upload was kept, can be resumed",
                    job.state.name()
                );
            }
            job.claims = self.claims(&job.request, &self.live.config())?;
            Ok(())
        })
    }

    fn requeue(self: &Arc<Self>, id: JobId, prepare: impl FnOnce(&mut Job) -> Result<()>) -> Result<Job> {
        let mut queue = self.queue.lock();
        let mut job = self.job_in(&queue, id)?;
        queue.check_open()?;
        self.live.catalog.check_writable()?;
        if queue.unsaved.contains_key(&id) {
            self.store_late_end(&job)?;
            queue.unsaved.remove(&id);
        }
        let (ended_as, indexes) = (End::As(job.state), self.live.config().indexes());
        prepare(&mut job)?;
        job.keeps_upload = false;
        job.state = JobState::Queued;
        job.queue_place = queue.next_place();
        job.error = None;
        job.finished_at = None;
        job.interruptions = 0;
        end_marks::clear(&indexes, id)?;
        if let Err(error) = self.live.catalog.save_job(&job) {
            let _ = end_marks::set(&indexes, id, ended_as);
            return Err(error);
        }
        self.enqueue(&mut queue, job.clone());
        Ok(job)
    }

    /// Reads the config again. A broken one is refused, and the old one stays.
    pub(crate) fn reload_config(&self) -> Result<Arc<Config>> {
        let _one_at_a_time = self.reload_lock.lock();
        let old = self.live.config();
        let config = Arc::new(Config::read(&old.home)?);
        if old.settings.auth.is_some() && config.settings.auth.is_none() {
            bail!(
                InvalidConfig,
                "[auth] was removed, which would open the server to everyone; restart the server to do that"
            );
        }
        self.live.engines.configure(&config);
        self.live.change(|snapshot| snapshot.config = config.clone());
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        tracing::info!("config reloaded");
        Ok(config)
    }
}
