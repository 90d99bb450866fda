//! `config/plans/KEY.toml`, and when a plan is due.

use croner::Cron;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::values::{Span, Zone};
use crate::model::{Error, Result, Step, Time, from_json, time};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Plan {
    pub schedule: Option<Schedule>,
    #[serde(default)]
    pub timezone: Zone,
    #[serde(default)]
    pub micro: bool,
    /// How often a run that fails is tried again.
    #[serde(default)]
    pub retries: u8,
    #[serde(default = "Plan::default_retry_after")]
    pub retry_after: Span,
    pub steps: Vec<PlanStep>,
}

/// A load's members, `dataset` and `optional`.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Json>")]
pub(crate) struct PlanStep(pub Step);

impl TryFrom<Map<String, Json>> for PlanStep {
    type Error = Error;

    fn try_from(mut members: Map<String, Json>) -> Result<Self> {
        let Some(Json::String(dataset)) = members.remove("dataset") else {
            bail!(InvalidConfig, "a step needs `dataset`");
        };
        let optional = match members.remove("optional") {
            None => false,
            Some(Json::Bool(optional)) => optional,
            Some(other) => bail!(InvalidConfig, "`optional` is true or false, not {other}"),
        };
        Ok(Self(Step { dataset: dataset.parse()?, load: from_json(members.into())?, upload: None, optional }))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Schedule(pub Cron);

impl TryFrom<String> for Schedule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        match text.parse::<Cron>() {
            Ok(cron) => Ok(Self(cron)),
            Err(cause) => bail!(InvalidConfig, "`{text}` is not a cron schedule, such as \"0 2 * * *\": {cause}"),
        }
    }
}

impl Plan {
    fn default_retry_after() -> Span {
        Span::seconds(60)
    }

    /// The first scheduled time after `after`. A fixed time of day runs once on the days that clocks change.
    pub(crate) fn next_run(&self, after: Time) -> Option<Time> {
        let whole_second = Time(after.0 - after.0.rem_euclid(time::SECOND));
        let start = whole_second.timestamp().to_zoned_datetime(self.timezone.0.clone());
        let Schedule(cron) = self.schedule.as_ref()?;
        cron.iter_after(start).map(|next| Time(next.timestamp().as_microsecond())).find(|next| *next > after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(schedule: &str, from: &str, count: usize) -> Vec<String> {
        let plan: Plan =
            toml::from_str(&format!("schedule = '{schedule}'\ntimezone = 'Europe/Paris'\nsteps = []")).unwrap();
        let first = plan.next_run(Time::try_from(from.to_owned()).unwrap());
        std::iter::successors(first, |last| plan.next_run(*last)).take(count).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_daily_run_is_neither_doubled_nor_lost_when_clocks_change() {
        assert_eq!(runs("30 2 * * *", "2024-10-26T12:00:00Z", 2), ["2024-10-27T00:30:00Z", "2024-10-28T01:30:00Z"]);
        assert_eq!(runs("30 2 * * *", "2024-10-27T01:10:00Z", 1), ["2024-10-28T01:30:00Z"]);
        assert_eq!(runs("30 2 * * *", "2024-03-30T12:00:00Z", 2), ["2024-03-31T01:00:00Z", "2024-04-01T00:30:00Z"]);
    }

    #[test]
    fn an_hourly_run_goes_on_through_the_repeated_hour() {
        let expected = ["2024-10-27T00:00:00Z", "2024-10-27T01:00:00Z", "2024-10-27T02:00:00Z"];
        assert_eq!(runs("0 * * * *", "2024-10-26T23:30:00Z", 3), expected);
    }
}
