//! Starts each plan when it is due. Runs that were missed, however many, make one run.

use std::collections::BTreeMap;

use super::plans::{Plans, Skipped};
use crate::model::{DatasetKey, Result, Time};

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
    use std::sync::Arc;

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
