//! Turns a plan into a job, and keeps what is known of its runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dispatch::Scheduler;
use super::requests::Submitter;
use crate::catalog::Commit;
use crate::config::Plan;
use crate::live::Live;
use crate::model::{DatasetKey, Job, JobId, JobRequest, JobState, Result, Time};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Skipped {
    pub(super) at: Time,
    pub(super) reason: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PlanState {
    pub paused: bool,
    /// Scheduled times up to this one have been dealt with.
    pub handled_until: Option<Time>,
    /// Why the latest scheduled run did not start, if it did not.
    pub skipped: Option<Skipped>,
    pub last_job: Option<JobId>,
}

fn note(plan: &DatasetKey) -> String {
    format!("plan/{plan}")
}

pub(crate) struct Plans {
    pub(super) live: Arc<Live>,
    scheduler: Arc<Scheduler>,
}

impl Plans {
    pub(in crate::load) fn new(live: Arc<Live>, scheduler: Arc<Scheduler>) -> Self {
        Self { live, scheduler }
    }

    pub(crate) fn state(&self, plan: &DatasetKey) -> Result<PlanState> {
        Ok(self.live.catalog.note(&note(plan))?.unwrap_or_default())
    }

    pub(super) fn change_state(&self, plan: &DatasetKey, change: impl FnOnce(&mut PlanState)) -> Result<()> {
        self.live.catalog.change_note(&note(plan), change)
    }

    pub(crate) fn set_paused(&self, plan: &DatasetKey, paused: bool) -> Result<()> {
        self.change_state(plan, |state| state.paused = paused)?;
        if let Err(error) = self.publish_pauses() {
            tracing::warn!(%error, %plan, "followers will learn of this once it can be published");
        }
        Ok(())
    }

    /// Tells followers which plans are paused, unless they know. A paused home may commit nothing else, and a follower
    /// that is promoted would then run the plans.
    pub(in crate::load) fn publish_pauses(&self) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        if !catalog.state().is_in_staging() {
            return Ok(());
        }
        for plan in config.plans.keys() {
            let published: PlanState = catalog.published_note(&note(plan)).unwrap_or_default();
            if published.paused != self.state(plan)?.paused {
                return catalog.commit(&Commit::default(), &config);
            }
        }
        Ok(())
    }

    pub(crate) fn run(&self, key: &str, submitter: &Submitter) -> Result<Job> {
        let config = self.live.config();
        let (key, plan) = config.plan(key)?;
        let mut steps = Vec::new();
        let mut skipped = Vec::new();
        for step in plan.steps.iter().map(|step| &step.0) {
            if !config.is_disabled(&step.dataset) {
                steps.push(step.clone());
            } else if !skipped.contains(&step.dataset) {
                skipped.push(step.dataset.clone());
            }
        }
        if steps.is_empty() {
            bail!(Conflict, "the plan {key} has nothing to load, since each of its datasets has `enabled = false`");
        }
        let request = JobRequest::Plan {
            plan: key.to_string(),
            micro: plan.micro,
            steps,
            skipped,
            retries: plan.retries,
            retry_after: plan.retry_after.0,
        };
        let job = self.scheduler.submit(request, submitter)?.job;
        // The job runs whether or not this is stored, so its sender must not get an error.
        if let Err(error) = self.change_state(key, |state| state.last_job = state.last_job.max(Some(job.id))) {
            tracing::warn!(plan = %key, %error, "the plan's latest job could not be noted");
        }
        Ok(job)
    }

    /// Starts the run that was `due`, unless the plan is paused. Gives the reason if it had to be skipped.
    pub(super) fn run_scheduled(&self, key: &DatasetKey, plan: &Plan, due: Time) -> Result<Option<String>> {
        if self.state(key)?.paused {
            return Ok(None);
        }
        if let Some(earlier) = self.scheduler.active_jobs().iter().find(|job| job.plan() == Some(key.as_str())) {
            return Ok(Some(format!("its previous run, job {}, has not ended", earlier.id)));
        }
        let config = self.live.config();
        let would_load = |dataset: &DatasetKey| {
            !config.is_disabled(dataset) && plan.steps.iter().any(|step| step.0.dataset == *dataset)
        };
        for held in self.live.catalog.jobs_in(JobState::Held)? {
            if let Some(load) = held.loads.iter().find(|load| would_load(&load.dataset)) {
                return Ok(Some(format!("job {} of {} is held; publish or cancel it", held.id, load.dataset)));
            }
        }
        // The key keeps a crash just after this, or a clock that steps back, from starting the same run twice.
        let submitter = Submitter { name: "schedule", idempotency_key: Some(&format!("schedule {key} {due}")) };
        Ok(self.run(key.as_str(), &submitter).err().map(|refusal| refusal.message))
    }

    /// The time up to which the plan's runs have been dealt with. A new plan starts from `now`.
    pub(super) fn handled_until(&self, key: &DatasetKey, now: Time) -> Result<Time> {
        let mut until = now;
        self.change_state(key, |state| {
            // A time in the future was noted while the clock was ahead, and would silence the plan until then.
            until = state.handled_until.map_or(now, |handled| handled.min(now));
            state.handled_until = Some(until);
        })?;
        Ok(until)
    }
}
