//! What is served at one instant.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::engine::Generation;
use crate::model::{DatasetKey, Error, GenerationName, Result};

/// The config and every dataset at one instant. A request takes one and reads nothing else, which pins its generations.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub config: Arc<Config>,
    pub generations: BTreeMap<DatasetKey, Arc<Generation>>,
    /// Datasets whose offline load is running.
    pub offline: BTreeSet<DatasetKey>,
    /// Datasets whose live generation is damaged and could not be mended, and on a follower those that it lacks.
    pub damaged: BTreeMap<DatasetKey, Error>,
}

impl Snapshot {
    /// As it would be with these generations live.
    pub(crate) fn with(&self, incoming: &[Arc<Generation>]) -> Self {
        let mut next = self.clone();
        for generation in incoming {
            let dataset = &generation.name.dataset;
            next.offline.remove(dataset);
            next.damaged.remove(dataset);
            next.generations.insert(dataset.clone(), generation.clone());
        }
        next
    }

    pub(crate) fn empty(config: Arc<Config>) -> Self {
        Self { config, generations: BTreeMap::new(), offline: BTreeSet::new(), damaged: BTreeMap::new() }
    }

    /// Why the dataset's live generation cannot be read whole, if it cannot.
    pub(crate) fn damage(&self, dataset: &DatasetKey) -> Option<&Error> {
        self.damaged.get(dataset).or_else(|| self.generations.get(dataset)?.damage())
    }

    pub(super) fn serving(&self, dataset: &DatasetKey) -> Result<&Arc<Generation>> {
        if self.offline.contains(dataset) {
            bail!(
                DatasetOffline,
                "{dataset} is offline while its full load runs; to avoid this, turn on [online_full_load] and the dataset's `online`"
            );
        }
        if let Some(generation) = self.generations.get(dataset) {
            return Ok(generation);
        }
        match self.damaged.get(dataset) {
            Some(damage) => Err(damage.clone()),
            None => bail!(DatasetEmpty, "{dataset} has not been loaded yet"),
        }
    }

    pub(super) fn is_live(&self, name: &GenerationName) -> bool {
        self.generations.get(&name.dataset).is_some_and(|live| live.name == *name)
    }

    pub(super) fn cursor_lifetime(&self) -> Duration {
        self.config.settings.server.cursor_lifetime.0
    }
}
