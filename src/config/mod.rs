//! Turns the files under `config/` into validated definitions.

mod bad_file;
mod connection;
mod consistency;
mod dashboard;
mod dataset;
mod engine;
mod file;
mod loads;
mod plan;
mod proxy;
mod reading;
mod settings;
mod source;
mod trust;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use connection::{Connection, Driver};
pub(crate) use dashboard::Dashboard;
pub(crate) use dataset::{Definition, Journal, Operation, RuleTrigger};
pub(crate) use engine::{EMBEDDED, EngineSettings};
pub(crate) use plan::Plan;
pub(crate) use proxy::proxy_for;
pub(crate) use settings::{Auth, Settings};
pub(crate) use source::{FileFormat, SourceDefinition};
pub(crate) use trust::https_trust;

use self::bad_file::{BadFile, Kind};
use crate::model::{Code, DatasetKey, Error, GenerationName, Result, suggest};

/// The folder in a home that holds the catalog and the indexes.
pub(crate) const INDEXES: &str = "indexes";

/// One reading of a home's config. It never changes; a reload makes another.
pub(crate) struct Config {
    pub home: PathBuf,
    /// Differs between readings, so that cached answers do not outlive the config they were made under.
    pub version: u64,
    pub settings: Settings,
    pub datasets: BTreeMap<DatasetKey, Arc<Definition>>,
    pub plans: BTreeMap<DatasetKey, Plan>,
    pub dashboards: BTreeMap<DatasetKey, Dashboard>,
    /// Those that are left out above. Only the config of a start has any.
    pub bad_files: Vec<BadFile>,
}

impl Config {
    pub(crate) fn dataset(&self, key: &str) -> Result<(&DatasetKey, &Arc<Definition>)> {
        if let Some(found) = key.parse().ok().and_then(|key| self.datasets.get_key_value(&key)) {
            return Ok(found);
        }
        if let Some(error) = self.dataset_misconfiguration(key) {
            return Err(error);
        }
        bail!(
            UnknownDataset,
            "there is no dataset `{key}`{}",
            suggest(key, self.datasets.keys().map(DatasetKey::as_str))
        )
    }

    pub(crate) fn definition(&self, key: &DatasetKey) -> Result<&Arc<Definition>> {
        Ok(self.dataset(key.as_str())?.1)
    }

    pub(crate) fn plan(&self, key: &str) -> Result<(&DatasetKey, &Plan)> {
        if let Some(found) = key.parse().ok().and_then(|key| self.plans.get_key_value(&key)) {
            return Ok(found);
        }
        if let Some(error) = self.misconfiguration(Kind::Plan, key) {
            return Err(error);
        }
        bail!(UnknownPlan, "there is no plan `{key}`{}", suggest(key, self.plans.keys().map(DatasetKey::as_str)))
    }

    fn misconfiguration(&self, kind: Kind, key: &str) -> Option<Error> {
        let is_its = |bad: &&BadFile| bad.kind == kind && bad.key.as_ref().is_some_and(|own| own.as_str() == key);
        let cause = &self.bad_files.iter().find(is_its)?.error;
        Some(fault!(Misconfigured, "{key} is misconfigured: {cause}; mend the file, and run `liveset reload`"))
    }

    /// Why the dataset's file is not valid, if it has one that is not.
    pub(crate) fn dataset_misconfiguration(&self, key: &str) -> Option<Error> {
        self.misconfiguration(Kind::Dataset, key)
    }

    /// Of every dataset that has a file, valid or not.
    pub(crate) fn dataset_keys(&self) -> std::collections::BTreeSet<&DatasetKey> {
        let bad = self.bad_files.iter().filter(|bad| bad.kind == Kind::Dataset).filter_map(|bad| bad.key.as_ref());
        self.datasets.keys().chain(bad).collect()
    }

    pub(crate) fn indexes(&self) -> PathBuf {
        self.home.join(INDEXES)
    }

    pub(crate) fn staging(&self) -> PathBuf {
        self.home.join(&self.settings.online_full_load.staging)
    }

    /// Where a new backup of the generation goes: from the home, or absolute.
    pub(crate) fn backup_place(&self, name: &GenerationName) -> PathBuf {
        self.settings.online_full_load.staging.join(name.to_string())
    }

    /// Whether full loads of the dataset run while it answers, with backups and older generations.
    pub(crate) fn is_online(&self, key: &DatasetKey) -> bool {
        let toggles = &self.settings.online_full_load;
        let own = self.datasets.get(key).and_then(|definition| definition.online);
        toggles.enabled && own.unwrap_or_else(|| toggles.datasets.contains(key))
    }

    /// Older generations kept.
    pub(crate) fn keep(&self, key: &DatasetKey) -> usize {
        self.datasets.get(key).filter(|_| self.is_online(key)).map_or(0, |definition| definition.keep)
    }

    /// Names in liveset.toml that match no dataset, and backups that would hold no rows.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let lists = [
            ("online_full_load.datasets", &self.settings.online_full_load.datasets),
            ("sequential_load.by_language", &self.settings.sequential_load.by_language),
        ];
        let unknown = |(setting, list): (&str, &settings::DatasetList)| -> Vec<String> {
            let errors = list.named().filter_map(|key| self.dataset(key).err());
            errors
                .filter(|error| error.code == Code::UnknownDataset)
                .map(|error| format!("{setting}: {error}"))
                .collect()
        };
        let unprotected = self.datasets.keys().filter_map(|key| self.missing_repository(key));
        lists.into_iter().flat_map(unknown).chain(unprotected).collect()
    }

    /// Says so if the dataset's backups cannot hold its rows.
    pub(crate) fn missing_repository(&self, key: &DatasetKey) -> Option<String> {
        let engine = self.datasets.get(key)?.engine().filter(|_| self.is_online(key))?;
        self.settings
            .engines
            .get(engine)?
            .snapshot_repository
            .is_none()
            .then(|| format!("engines.{engine} has no snapshot_repository, so the rows of {key} are not backed up"))
    }
}
