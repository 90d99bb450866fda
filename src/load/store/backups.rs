//! A backup of each generation, in the staging folder.

use super::GenerationStore;
use crate::catalog::GenerationRecord;
use crate::config::Config;
use crate::engine::sealed;
use crate::load::home::Process;
use crate::model::{Cancel, Result};

/// Beside a backup's files: its schema and last runs.
pub(in crate::load) const RECORD: &str = "generation.json";

impl GenerationStore {
    /// Copies the generation into the staging folder, and notes the place in its record.
    pub(in crate::load) fn back_up(
        &self,
        record: &mut GenerationRecord,
        config: &Config,
        cancel: &Cancel,
    ) -> Result<()> {
        self.live.catalog.check_staging(config)?;
        // A server did this when it started, and goes on doing it in the background.
        if self.process == Process::Command {
            self.mend_live_backup(&record.name.dataset);
        }
        let place = config.backup_place(&record.name);
        let to = config.locate(&place);
        record.backup = Some(place);
        let earlier = self.live.catalog.live(&record.name.dataset).and_then(|live| live.backup);
        let earlier = earlier.map(|path| config.locate(&path)).filter(|earlier| *earlier != to);
        self.live.engines.back_up(&record.name, &to, earlier.as_ref(), (RECORD, sealed::to_bytes(record)), cancel)
    }
}
