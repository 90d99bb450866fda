//! What is doubtful in a config that is valid.

use super::Config;
use crate::model::{Code, DatasetKey, Params, Time};

impl Config {
    /// Names in liveset.toml that match no dataset, and backups that would hold no rows.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let lists = [
            ("online_full_load.datasets", &self.settings.online_full_load.datasets),
            ("sequential_load.by_language", &self.settings.sequential_load.by_language),
        ];
        let mut warnings = Vec::new();
        for (setting, list) in lists {
            for key in list.named() {
                if let Err(error) = self.dataset(key)
                    && error.code == Code::UnknownDataset
                {
                    warnings.push(format!("{setting}: {error}"));
                }
            }
        }
        for key in self.datasets.keys() {
            if let Some(warning) = self.missing_repository(key) {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// Settings that are valid, but cannot do what they were written for.
    pub(crate) fn mistakes(&self) -> Vec<String> {
        let mut mistakes = Vec::new();
        for (key, definition) in &self.datasets {
            for source in &definition.sources {
                for mistake in unexpanded(&source.params) {
                    mistakes.push(format!("config/datasets/{key}.toml: {mistake}"));
                }
            }
        }
        for (key, plan) in &self.plans {
            for params in plan.steps.iter().filter_map(|step| step.0.load.params.as_ref()) {
                for mistake in unexpanded(params) {
                    mistakes.push(format!("config/plans/{key}.toml: {mistake}"));
                }
            }
            if let Some(schedule) = &plan.schedule
                && plan.next_run(Time::now()).is_none()
            {
                mistakes.push(format!("config/plans/{key}.toml: the schedule `{}` is never due", schedule.0.as_str()));
            }
        }
        mistakes
    }

    /// A warning, if the dataset has backups and its cluster has nowhere to put their rows.
    pub(crate) fn missing_repository(&self, key: &DatasetKey) -> Option<String> {
        let engine = self.datasets.get(key)?.engine()?;
        let has_repository = self.settings.engines.get(engine)?.snapshot_repository.is_some();
        if has_repository || !self.is_online(key) {
            return None;
        }
        Some(format!("engines.{engine} has no snapshot_repository, so the rows of {key} are not backed up"))
    }
}

/// A message for each parameter that holds a `${VAR}`.
fn unexpanded(params: &Params) -> impl Iterator<Item = String> {
    params.iter().filter_map(|(name, value)| {
        let text = value.text().filter(|text| text.split_once("${").is_some_and(|(_, rest)| rest.contains('}')))?;
        Some(format!(
            "the parameter `{name}` is sent as the text `{text}`, since only liveset.toml reads the environment"
        ))
    })
}
