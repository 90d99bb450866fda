//! Runs plans, on request and when they are due. Runs that were missed, however many, make one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dispatch::Scheduler;
use super::requests::Submitter;
use crate::config::Plan;
use crate::live::Live;
use crate::model::{DatasetKey, Job, JobId, JobRequest, JobState, Result, Time};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Skipped {
    at: Time,
    reason: String,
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
    live: Arc<Live>,
    scheduler: Arc<Scheduler>,
}

impl Plans {
    pub(in crate::load) fn new(live: Arc<Live>, scheduler: Arc<Scheduler>) -> Self {
        Self { live, scheduler }
    }

    pub(crate) fn state(&self, plan: &DatasetKey) -> Result<PlanState> {
        Ok(self.live.catalog.note(&note(plan))?.unwrap_or_default())
    }

    fn change_state(&self, plan: &DatasetKey, change: impl FnOnce(&mut PlanState)) -> Result<()> {
        self.live.catalog.change_note(&note(plan), change)
    }

    pub(crate) fn set_paused(&self, plan: &DatasetKey, paused: bool) -> Result<()> {
        self.change_state(plan, |state| state.paused = paused)?;
        // A paused home may commit nothing else, and a follower that is promoted would then run the plan.
        if let Err(error) = self.live.catalog.publish_notes(&self.live.config()) {
            tracing::warn!(%error, %plan, "followers will learn of this with the next commit");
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
    fn run_scheduled(&self, key: &DatasetKey, plan: &Plan, due: Time) -> Result<Option<String>> {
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
    fn handled_until(&self, key: &DatasetKey, now: Time) -> Result<Time> {
        let mut until = now;
        self.change_state(key, |state| {
            // A time in the future was noted while the clock was ahead, and would silence the plan until then.
            until = state.handled_until.map_or(now, |handled| handled.min(now));
            state.handled_until = Some(until);
        })?;
        Ok(until)
    }
}

/// When each plan is next due, under one version of the config.
#[derive(Default)]
pub(in crate::load) struct Schedules {
    config_version: u64,
    due: BTreeMap<DatasetKey, Option<Time>>,
    last_tick: Option<Time>,
}

impl Schedules {
    pub(in crate::load) fn tick(&mut self, plans: &Plans, now: Time) -> Result<()> {
        let config = plans.live.config();
        let clock_stepped_back = self.last_tick.is_some_and(|last_tick| now < last_tick);
        if clock_stepped_back || self.config_version != config.version {
            self.due.clear();
        }
        self.config_version = config.version;
        self.last_tick = Some(now);
        for (key, plan) in config.plans.iter().filter(|(_, plan)| plan.schedule.is_some()) {
            if !self.due.contains_key(key) {
                self.due.insert(key.clone(), plan.next_run(plans.handled_until(key, now)?));
            }
            let Some(due) = self.due[key].filter(|due| *due <= now) else { continue };
            self.due.insert(key.clone(), plan.next_run(now));
            let skipped = plans.run_scheduled(key, plan, due)?.map(|reason| Skipped { at: due, reason });
            if let Some(Skipped { reason, .. }) = &skipped {
                tracing::warn!(plan = %key, reason, "skipped a scheduled run");
            }
            plans.change_state(key, |state| {
                state.handled_until = Some(now);
                state.skipped = skipped;
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::load::{Process, Service};
    use crate::model::time::{DAY, SECOND};

    fn service_with_a_daily_plan(home: &std::path::Path) -> Arc<Service> {
        for (name, contents) in [
            ("config/datasets/d.toml", "source = {file = 'd.csv'}"),
            ("config/plans/p.toml", "schedule = '0 0 * * *'\nsteps = [{dataset = 'd'}]"),
        ] {
            std::fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            std::fs::write(home.join(name), contents).unwrap();
        }
        Service::open(Config::read(home).unwrap(), Process::Command).unwrap()
    }

    #[test]
    fn a_schedule_goes_on_after_the_clock_was_a_year_ahead() {
        for restarts in [false, true] {
            let home = tempfile::tempdir().unwrap();
            let service = service_with_a_daily_plan(home.path());
            let plan = service.live.config().plans.keys().next().unwrap().clone();
            let today = 20_000 * DAY + 60 * SECOND;
            let mut schedules = Schedules::default();
            schedules.tick(&service.plans, Time(today)).unwrap();
            schedules.tick(&service.plans, Time(today + 365 * DAY)).unwrap();
            if restarts {
                schedules = Schedules::default();
            }
            schedules.tick(&service.plans, Time(today + 2 * SECOND)).unwrap();
            schedules.tick(&service.plans, Time(today + DAY)).unwrap();
            assert_eq!(service.plans.state(&plan).unwrap().handled_until, Some(Time(today + DAY)));
        }
    }
}
