//! The staging folder: a backup of each generation, and a summary of what is live.

use std::path::PathBuf;

use super::Service;
use crate::catalog::GenerationRecord;
use crate::config::Config;
use crate::engine::folder;
use crate::engine::sealed;
use crate::model::{Cancel, Code, Result};

/// Beside a backup's files: its schema and last runs.
pub(super) const RECORD: &str = "generation.json";

pub(super) fn summary_path(config: &Config) -> PathBuf {
    config.staging().join("live.json")
}

impl Service {
    /// Copies the generation into the staging folder, and notes the place in its record.
    pub(super) fn back_up(&self, record: &mut GenerationRecord, config: &Config, cancel: &Cancel) -> Result<()> {
        let place = config.settings.online_full_load.staging.join(record.name.to_string());
        let earlier = self
            .live
            .catalog
            .live(&record.name.dataset)?
            .and_then(|live| live.backup)
            .map(|path| config.home.join(path));
        let to = config.home.join(record.backup.insert(place));
        let earlier = earlier.filter(|earlier| *earlier != to);
        self.live
            .engines
            .back_up(&record.name, &to, earlier.as_deref(), (RECORD, sealed::to_bytes(record)), cancel)
            .map_err(|error| error.at("the backup failed"))
    }

    /// Makes a damaged or missing backup of a live generation again, from its verified index.
    pub(super) fn mend_backup(&self, record: &GenerationRecord) {
        let Some(backup) = record.backup.as_ref().map(|path| self.live.config().home.join(path)) else { return };
        let engines = &self.live.engines;
        let Some(damage) = engines.verify(&backup).err().filter(|error| error.code == Code::Damaged) else {
            return;
        };
        match engines.back_up(&record.name, &backup, None, (RECORD, sealed::to_bytes(record)), &Cancel::default()) {
            Ok(()) => tracing::warn!(generation = %record.name, %damage, "made a damaged backup again"),
            Err(error) => tracing::error!(generation = %record.name, %damage, %error, "a backup is damaged"),
        }
    }

    /// A backup is made before its swap, so only this file can say which backups were live.
    pub(super) fn write_summary(&self) -> Result<()> {
        let _one_at_a_time = self.summary_lock.lock();
        let (config, summary) = (self.live.config(), self.live.catalog.summary()?);
        let path = summary_path(&config);
        if summary.generations.is_empty() && !path.exists() {
            return Ok(());
        }
        let written =
            folder::ensure(&config.staging()).and_then(|()| folder::replace(&path, &sealed::to_bytes(&summary)));
        // A home with no backups does not need its staging folder.
        written.or_else(|error| {
            if summary.generations.iter().any(|record| record.backup.is_some()) { Err(error) } else { Ok(()) }
        })
    }
}
