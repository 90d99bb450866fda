//! Makes a config of a home's files, and sets aside the datasets, plans and dashboards whose files are not valid.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::DeserializeOwned;

use super::files::{BadFile, ConfigFiles, FileKind, FileName};
use super::{Config, Dashboard, Definition, Plan, Settings, toml_file};
use crate::model::{Code, DatasetKey, Error, Result};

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
        if !home.join("config").is_dir() {
            bail!(InvalidConfig, "{} has no config folder; run `liveset init` there, or pass --home", home.display());
        }
        Ok(Self::of(home, Arc::new(Settings::read(home)?), ConfigFiles::read(home)?))
    }

    pub(crate) fn of(home: &Path, settings: Arc<Settings>, files: ConfigFiles) -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        let mut config = Self {
            home: home.to_owned(),
            version: VERSIONS.fetch_add(1, Ordering::Relaxed),
            settings,
            texts: files.texts,
            is_published: files.is_published,
            datasets: BTreeMap::new(),
            plans: BTreeMap::new(),
            dashboards: BTreeMap::new(),
            hidden: BTreeMap::new(),
            bad_files: files.unreadable,
        };
        config.read_datasets();
        config.hidden = config.hidden_by_each_role();
        for (key, plan) in config.parse::<Plan>(FileKind::Plan) {
            if config.accepts(FileKind::Plan, &key, plan.validate(&config)) {
                config.plans.insert(key, plan);
            }
        }
        for (key, dashboard) in config.parse::<Dashboard>(FileKind::Dashboard) {
            let valid = dashboard.validate(|dataset| config.check_has_file(dataset));
            if config.accepts(FileKind::Dashboard, &key, valid) {
                config.dashboards.insert(key, dashboard);
            }
        }
        config
    }

    /// The file need not be valid.
    fn check_has_file(&self, dataset: &DatasetKey) -> Result<()> {
        if self.dataset_misconfiguration(dataset.as_str()).is_none() {
            self.definition(dataset)?;
        }
        Ok(())
    }

    fn read_datasets(&mut self) {
        self.datasets = self.parse::<Arc<Definition>>(FileKind::Dataset);
        // Dimensions come first, so that no facts are blamed for a fault in theirs.
        let mut definitions: Vec<_> = self.datasets.clone().into_iter().collect();
        definitions.sort_by_key(|(_, definition)| definition.dimension.is_none());
        for (key, definition) in definitions {
            if !self.accepts(FileKind::Dataset, &key, definition.validate(&key, self)) {
                self.datasets.remove(&key);
            }
        }
    }

    fn parse<T: DeserializeOwned>(&mut self, kind: FileKind) -> BTreeMap<DatasetKey, T> {
        let mut parsed = BTreeMap::new();
        for (name, text) in self.texts.iter().filter(|(name, _)| name.kind == kind) {
            match toml_file::parse(&name.usual_path(&self.home), text) {
                Ok(contents) => {
                    parsed.insert(name.key.clone(), contents);
                }
                Err(error) => self.bad_files.push(BadFile { name: Some(name.clone()), error }),
            }
        }
        parsed
    }

    /// Tells whether the file is `valid`, and notes it as bad if it is not. An error's path is within the file.
    fn accepts(&mut self, kind: FileKind, key: &DatasetKey, valid: Result<()>) -> bool {
        let Err(error) = valid else { return true };
        let name = FileName { kind, key: key.clone() };
        let error = self.with_line(&name, error).at(name.usual_path(&self.home).display()).coded(Code::InvalidConfig);
        self.bad_files.push(BadFile { name: Some(name), error });
        false
    }

    /// Turns an error's path within the file into a line.
    pub(crate) fn with_line(&self, name: &FileName, error: Error) -> Error {
        let line = self.texts.get(name).and_then(|text| toml_file::line_of(text, &error.path));
        Error { line, ..error.without_path() }
    }
}
