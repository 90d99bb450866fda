//! Puts a changed config in force.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::Config;
use crate::live::{Live, ModelMistake, Snapshot, dashboard_mistakes, model_mistakes, model_warnings};
use crate::model::{DatasetKey, Recipe, Result};

pub(crate) struct ConfigStore {
    /// Its snapshot holds the config in force, so that a query sees one config with its generations.
    live: Arc<Live>,
    /// Held from reading the config until it is in force, so that an older reading never replaces a newer one.
    reloading: Mutex<()>,
}

impl ConfigStore {
    pub(super) fn new(live: Arc<Live>) -> Self {
        Self { live, reloading: Mutex::default() }
    }

    /// Reads the config again. A broken one is refused, and the old one stays.
    pub(crate) fn reload(&self) -> Result<Arc<Config>> {
        let _one_at_a_time = self.reloading.lock();
        let old = self.live.config();
        let config = Arc::new(Config::read(&old.home)?);
        if old.settings.auth.is_some() && config.settings.auth.is_none() {
            bail!(
                InvalidConfig,
                "[auth] was removed, which would open the server to everyone; restart the server to do that"
            );
        }
        self.refuse_new_model_mistakes(&config)?;
        self.live.engines.configure(&config);
        self.live.change(|snapshot| snapshot.config = config.clone());
        for warning in self.warnings() {
            tracing::warn!("{warning}");
        }
        tracing::info!("config reloaded");
        Ok(config)
    }

    /// All that is doubtful or mistaken in the config that is in force.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let snapshot = self.live.snapshot();
        let of_model = model_mistakes(&snapshot).iter().map(ToString::to_string).collect();
        let config = &snapshot.config;
        [config.warnings(), model_warnings(&snapshot), config.mistakes(), of_model, dashboard_mistakes(&snapshot)]
            .concat()
    }

    /// A mistake that the config in force has too does not hold up other changes. Nor does one in a dataset whose
    /// source changes with it, since the column that it misses may come with the next load.
    fn refuse_new_model_mistakes(&self, config: &Arc<Config>) -> Result<()> {
        let before = self.live.snapshot();
        let mut mistakes = model_mistakes(&Arc::new(Snapshot { config: config.clone(), ..Snapshot::clone(&before) }));
        mistakes.retain(|mistake| {
            mistake.datasets.iter().all(|dataset| recipes(config, dataset) == recipes(&before.config, dataset))
        });
        if mistakes.is_empty() {
            return Ok(());
        }
        let known = model_mistakes(&before);
        match ModelMistake::plainest(
            mistakes.iter().filter(|mistake| !known.iter().any(|known| known.is_same_part(mistake))),
        ) {
            Some(mistake) => bail!(InvalidConfig, "{mistake}"),
            None => Ok(()),
        }
    }
}

/// What shapes the dataset's rows.
fn recipes(config: &Config, dataset: &DatasetKey) -> Vec<Recipe> {
    let Some(definition) = config.datasets.get(dataset) else { return Vec::new() };
    definition.sources.iter().map(|source| config.recipe(definition, source)).collect()
}
