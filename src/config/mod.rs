//! Turns the files under `config/` into validated definitions.

mod auth;
mod claims;
mod connection;
mod consistency;
mod dashboard;
mod dataset;
mod declaration;
mod engine;
mod files;
mod hidden;
mod hiding;
mod loads;
mod memory;
mod model_digest;
mod model_rules;
mod plan;
mod proxy;
mod reach;
mod reading;
mod recipe;
mod relations;
mod reverses;
mod rewriting;
mod rules;
mod settings;
mod source;
mod tls;
mod toml_file;
mod trust;
mod values;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;

pub(crate) use auth::{Ability, Auth, EVERY_DATASET, Oidc};
pub(crate) use claims::Claims;
pub(crate) use connection::{Connection, Driver};
pub(crate) use dashboard::Dashboard;
pub(crate) use dataset::{Definition, RelationDefinition, USUAL_KEY};
pub(crate) use engine::{EMBEDDED, EngineSettings};
pub(crate) use files::{ConfigFiles, FileKind, FileName};
pub(crate) use hidden::Hidden;
pub(crate) use memory::MemoryShares;
pub(crate) use plan::Plan;
pub(crate) use proxy::proxy_for;
pub(crate) use relations::Along;
pub(crate) use reverses::Reverse;
pub(crate) use rewriting::{Members, rewrite};
pub(crate) use rules::{Journal, Operation, RuleTrigger};
pub(crate) use settings::Settings;
pub(crate) use source::{FileFormat, SourceDefinition, is_gzipped, unzipped_name};
pub(crate) use toml_file::{parse as parse_toml, read_text};
pub(crate) use trust::https_trust;
pub(crate) use values::WebAddress;

use self::files::BadFile;
use crate::model::{DatasetKey, Error, GenerationName, Location, Result, suggest};

/// The folder in a home that holds the catalog and the indexes.
pub(crate) const INDEXES: &str = "indexes";

/// One reading of a home's config. It never changes; a reload makes another.
pub(crate) struct Config {
    pub home: PathBuf,
    /// Differs between readings, so that cached answers do not outlive the config they were made under.
    pub version: u64,
    pub settings: Arc<Settings>,
    /// What the three maps below were read from.
    pub texts: BTreeMap<FileName, String>,
    /// Whether those are a leader's. A follower reads no source, so it needs none of their connections.
    pub is_published: bool,
    pub datasets: BTreeMap<DatasetKey, Arc<Definition>>,
    pub plans: BTreeMap<DatasetKey, Plan>,
    pub dashboards: BTreeMap<DatasetKey, Dashboard>,
    /// By the name of each role that hides anything.
    pub hidden: BTreeMap<String, Arc<Hidden>>,
    /// The files that are not valid, and so are missing from the maps above. Only the config of a start has any.
    pub bad_files: Vec<BadFile>,
}

impl Config {
    pub(crate) fn dataset(&self, key: &str) -> Result<(&DatasetKey, &Arc<Definition>)> {
        if let Ok(key) = key.parse()
            && let Some(found) = self.datasets.get_key_value(&key)
        {
            return Ok(found);
        }
        if let Some(error) = self.dataset_misconfiguration(key) {
            return Err(error);
        }
        let suggestion = suggest(key, self.datasets.keys().map(DatasetKey::as_str));
        bail!(UnknownDataset, "there is no dataset `{key}`{suggestion}")
    }

    pub(crate) fn definition(&self, key: &DatasetKey) -> Result<&Arc<Definition>> {
        let (_, definition) = self.dataset(key.as_str())?;
        Ok(definition)
    }

    pub(crate) fn plan(&self, key: &str) -> Result<(&DatasetKey, &Plan)> {
        if let Ok(key) = key.parse()
            && let Some(found) = self.plans.get_key_value(&key)
        {
            return Ok(found);
        }
        if let Some(error) = self.misconfiguration(FileKind::Plan, key) {
            return Err(error);
        }
        let suggestion = suggest(key, self.plans.keys().map(DatasetKey::as_str));
        bail!(UnknownPlan, "there is no plan `{key}`{suggestion}")
    }

    fn misconfiguration(&self, kind: FileKind, key: &str) -> Option<Error> {
        let is_its =
            |bad: &&BadFile| bad.name.as_ref().is_some_and(|name| name.kind == kind && name.key.as_str() == key);
        let cause = &self.bad_files.iter().find(is_its)?.error;
        Some(fault!(Misconfigured, "{key} is misconfigured, so mend its file and run `liveset reload`: {cause}"))
    }

    /// Why the dataset's file is not valid, if it has one that is not.
    pub(crate) fn dataset_misconfiguration(&self, key: &str) -> Option<Error> {
        self.misconfiguration(FileKind::Dataset, key)
    }

    /// The key of every dataset that has a file, valid or not.
    pub(crate) fn dataset_keys(&self) -> BTreeSet<&DatasetKey> {
        let mut keys: BTreeSet<&DatasetKey> = self.datasets.keys().collect();
        for bad in &self.bad_files {
            if let Some(FileName { kind: FileKind::Dataset, key }) = &bad.name {
                keys.insert(key);
            }
        }
        keys
    }

    /// The zone of the source's timestamps that carry none.
    pub(crate) fn zone_of(&self, source: &SourceDefinition) -> TimeZone {
        let connection = source.connection.as_ref().and_then(|name| self.settings.connections.get(name));
        let zone = source.timezone.as_ref().or(connection.map(|connection| &connection.timezone));
        zone.cloned().unwrap_or_default().0
    }

    pub(crate) fn indexes(&self) -> PathBuf {
        self.home.join(INDEXES)
    }

    pub(crate) fn staging(&self) -> Location {
        self.locate(&self.settings.online_full_load.staging)
    }

    /// Of a path as the config or a generation's record has it.
    pub(crate) fn locate(&self, written: &Path) -> Location {
        Location::of(&self.home, written)
    }

    /// Where a new backup of the generation goes, as its record will have it.
    pub(crate) fn backup_place(&self, name: &GenerationName) -> PathBuf {
        self.settings.online_full_load.staging.join(name.to_string())
    }

    /// Whether full loads of the dataset run while it answers, with backups and older generations.
    pub(crate) fn is_online(&self, key: &DatasetKey) -> bool {
        let settings = &self.settings.online_full_load;
        if !settings.enabled {
            return false;
        }
        match self.datasets.get(key).and_then(|definition| definition.online) {
            Some(online) => online,
            None => settings.datasets.contains(key),
        }
    }

    /// How many older generations of the dataset are kept.
    pub(crate) fn keep(&self, key: &DatasetKey) -> usize {
        match self.datasets.get(key) {
            Some(definition) if self.is_online(key) => definition.keep,
            _ => 0,
        }
    }
}
