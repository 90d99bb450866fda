//! Puts a changed config in force.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::Config;
use crate::live::{Live, dashboard_mistakes};
use crate::model::Result;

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
        let of_dashboards = dashboard_mistakes(&snapshot.config, |dataset| snapshot.generations.get(dataset).cloned());
        [snapshot.config.warnings(), snapshot.config.mistakes(), of_dashboards].concat()
    }
}
