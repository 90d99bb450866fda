//! Starts plans when they are due. Runs that were missed, however many, make one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Service, Submitter};
use crate::config::Plan;
use crate::model::{DatasetKey, JobId, JobState, Result, Time};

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

impl Service {
    pub(crate) fn plan_state(&self, plan: &DatasetKey) -> Result<PlanState> {
        Ok(self.live.catalog.note(&note(plan))?.unwrap_or_default())
    }

    pub(crate) fn change_plan_state(&self, plan: &DatasetKey, change: impl FnOnce(&mut PlanState)) -> Result<()> {
        self.live.catalog.change_note(&note(plan), change)
    }

    fn reason_to_skip(&self, key: &DatasetKey, plan: &Plan) -> Result<Option<String>> {
        if let Some(earlier) = self.active_jobs().iter().find(|job| job.plan() == Some(key.as_str())) {
            return Ok(Some(format!("its previous run, job {}, has not ended", earlier.id)));
        }
        let held = self.live.catalog.jobs_in(JobState::Held)?;
        let mut loads = held.iter().flat_map(|job| job.loads.iter().map(|load| (job.id, &load.dataset)));
        let blocking = loads.find(|(_, dataset)| plan.steps.iter().any(|step| step.0.dataset == **dataset));
        Ok(blocking.map(|(id, dataset)| format!("job {id} of {dataset} is held; publish or cancel it")))
    }
}

/// When each plan is next due, under one version of the config.
#[derive(Default)]
pub(super) struct Schedules {
    config_version: u64,
    due: BTreeMap<DatasetKey, Option<Time>>,
    last_tick: Option<Time>,
}

impl Schedules {
    pub(super) fn tick(&mut self, service: &Arc<Service>, now: Time) -> Result<()> {
        let config = service.live.config();
        let clock_stepped_back = self.last_tick.is_some_and(|last_tick| now < last_tick);
        if clock_stepped_back || self.config_version != config.version {
            self.due.clear();
        }
        self.config_version = config.version;
        self.last_tick = Some(now);
        for (key, plan) in config.plans.iter().filter(|(_, plan)| plan.schedule.is_some()) {
            if !self.due.contains_key(key) {
                let mut from = now;
                service.change_plan_state(key, |state| {
                    // A time in the future was noted while the clock was ahead, and would silence the plan until then.
                    from = state.handled_until.map_or(now, |handled| handled.min(now));
                    state.handled_until = Some(from);
                })?;
                self.due.insert(key.clone(), plan.next_run(from));
            }
            let Some(due) = self.due[key].filter(|due| *due <= now) else { continue };
            self.due.insert(key.clone(), plan.next_run(now));
            let mut reason = None;
            if !service.plan_state(key)?.paused {
                // The key keeps a crash just after this, or a clock that steps back, from starting the same run twice.
                let submitter = Submitter { name: "schedule", idempotency_key: Some(&format!("schedule {key} {due}")) };
                reason = service
                    .reason_to_skip(key, plan)?
                    .or_else(|| Some(service.run_plan(key.as_str(), &submitter).err()?.message));
            }
            reason.iter().for_each(|reason| tracing::warn!(plan = %key, reason, "skipped a scheduled run"));
            let skipped = reason.map(|reason| Skipped { at: due, reason });
            service.change_plan_state(key, |state| (state.handled_until, state.skipped) = (Some(now), skipped))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::model::time::{DAY, SECOND};

    fn service_with_a_daily_plan(home: &std::path::Path) -> Arc<Service> {
        for (name, contents) in [
            ("config/datasets/d.toml", "source = {file = 'd.csv'}"),
            ("config/plans/p.toml", "schedule = '0 0 * * *'\nsteps = [{dataset = 'd'}]"),
        ] {
            std::fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            std::fs::write(home.join(name), contents).unwrap();
        }
        Service::open(Config::read(home).unwrap(), false).unwrap()
    }

    #[test]
    fn a_schedule_goes_on_after_the_clock_was_a_year_ahead() {
        for restarts in [false, true] {
            let home = tempfile::tempdir().unwrap();
            let service = service_with_a_daily_plan(home.path());
            let plan = service.live.config().plans.keys().next().unwrap().clone();
            let today = 20_000 * DAY + 60 * SECOND;
            let mut schedules = Schedules::default();
            schedules.tick(&service, Time(today)).unwrap();
            schedules.tick(&service, Time(today + 365 * DAY)).unwrap();
            if restarts {
                schedules = Schedules::default();
            }
            schedules.tick(&service, Time(today + 2 * SECOND)).unwrap();
            schedules.tick(&service, Time(today + DAY)).unwrap();
            assert_eq!(service.plan_state(&plan).unwrap().handled_until, Some(Time(today + DAY)));
        }
    }
}
