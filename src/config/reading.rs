//! Reads a home's config folder, and sets aside the datasets, plans and dashboards whose files are not valid.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::DeserializeOwned;

use super::bad_file::{BadFile, Kind};
use super::file::{self, KeyedFile};
use super::{Config, Dashboard, Definition, Plan, Settings};
use crate::model::{Code, DatasetKey, Result};

impl Config {
    /// Refuses a config that has any bad file.
    pub(crate) fn read(home: &Path) -> Result<Self> {
        let config = Self::read_what_is_valid(home)?;
        match config.bad_files.first() {
            Some(bad) => Err(bad.error.clone()),
            None => Ok(config),
        }
    }

    /// For a start, at which one bad file must not stop the other datasets. `liveset.toml` must still be valid.
    pub(crate) fn read_what_is_valid(home: &Path) -> Result<Self> {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        if !home.join("config").is_dir() {
            bail!(InvalidConfig, "{} has no config folder; run `liveset init` there, or pass --home", home.display());
        }
        let mut config = Self {
            home: home.to_owned(),
            version: VERSIONS.fetch_add(1, Ordering::Relaxed),
            settings: Settings::read(home)?,
            datasets: BTreeMap::new(),
            plans: BTreeMap::new(),
            dashboards: BTreeMap::new(),
            bad_files: Vec::new(),
        };
        config.read_datasets()?;
        for (key, plan) in config.parse::<Plan>(Kind::Plan)? {
            if config.accepts(Kind::Plan, &key, plan.validate(&config)) {
                config.plans.insert(key, plan);
            }
        }
        for (key, dashboard) in config.parse::<Dashboard>(Kind::Dashboard)? {
            if config.accepts(Kind::Dashboard, &key, dashboard.validate(&config)) {
                config.dashboards.insert(key, dashboard);
            }
        }
        Ok(config)
    }

    fn read_datasets(&mut self) -> Result<()> {
        self.datasets = self.parse::<Arc<Definition>>(Kind::Dataset)?;
        // Dimensions come first, so that no facts are blamed for a fault in theirs.
        let mut definitions: Vec<_> = self.datasets.clone().into_iter().collect();
        definitions.sort_by_key(|(_, definition)| definition.dimension.is_none());
        for (key, definition) in definitions {
            if !self.accepts(Kind::Dataset, &key, definition.validate(&key, self)) {
                self.datasets.remove(&key);
            }
        }
        Ok(())
    }

    fn parse<T: DeserializeOwned>(&mut self, kind: Kind) -> Result<BTreeMap<DatasetKey, T>> {
        let mut parsed = BTreeMap::new();
        for KeyedFile { path, key } in file::list_folder(&kind.folder(&self.home))? {
            match (key, file::read(&path)) {
                (Ok(key), Ok(contents)) => drop(parsed.insert(key, contents)),
                (Ok(key), Err(error)) => self.bad_files.push(BadFile { kind, key: Some(key), error }),
                (Err(error), _) => self.bad_files.push(BadFile { kind, key: None, error }),
            }
        }
        Ok(parsed)
    }

    /// Tells whether the file is `valid`, and notes it as bad if it is not.
    fn accepts(&mut self, kind: Kind, key: &DatasetKey, valid: Result<()>) -> bool {
        let Err(error) = valid else { return true };
        let path = kind.folder(&self.home).join(format!("{key}.toml"));
        let error = error.at(path.display()).coded(Code::InvalidConfig);
        self.bad_files.push(BadFile { kind, key: Some(key.clone()), error });
        false
    }
}
