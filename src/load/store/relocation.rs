//! Brings the backups into the staging folder after `staging` has changed.
//!
//! A start only changes the records, and copies nothing. The backups that are still elsewhere after that are made
//! again one at a time, in the background.

use super::GenerationStore;
use crate::catalog::{Commit, GenerationRecord, Retired};
use crate::model::{Cancel, Result};

impl GenerationStore {
    /// Points each generation at its backup in the staging folder: one that was moved with the folder, or one that is
    /// to be made again since it is gone. One that is only in the former folder stays in use for now.
    pub(in crate::load) fn point_at_moved_backups(&self) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        let mut commit = Commit::default();
        for record in catalog.state().generations() {
            let place = config.backup_place(&record.name);
            let Some(former) = record.backup.as_ref().filter(|former| **former != place) else { continue };
            let is_to_be_made_again =
                || self.live.engines.folder(&record.name).is_dir() && config.locate(former).holds_a_copy() == Ok(false);
            if config.locate(&place).holds_a_copy_of(&catalog.owner)? || is_to_be_made_again() {
                commit.generations.push(GenerationRecord { backup: Some(place), ..record.clone() });
            }
        }
        if commit.generations.is_empty() { Ok(()) } else { catalog.commit(&commit, &config) }
    }

    /// A generation whose backup is only in a former staging folder, where no follower looks. Live ones come first.
    pub(in crate::load) fn backed_up_elsewhere(&self) -> Option<GenerationRecord> {
        let (config, state) = (self.live.config(), self.live.catalog.state());
        let is_elsewhere = |record: &&GenerationRecord| {
            record.backup(&config).is_some_and(|backup| backup.location != config.staging().join(&record.name))
        };
        state.generations().filter(is_elsewhere).min_by_key(|record| record.status).cloned()
    }

    /// Gives the generation a backup in the staging folder, and leaves the former one alone. `commit_between_jobs` runs
    /// its argument while no job may change the dataset.
    pub(in crate::load) fn back_up_anew(
        &self,
        mut record: GenerationRecord,
        commit_between_jobs: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        let there = config.staging().join(&record.name);
        // One on a disk appears only when it is whole.
        if !there.on_disk().is_some_and(|folder| catalog.owner.owns(folder)) {
            self.back_up(&mut record, &config, &Cancel::default())?;
        }
        commit_between_jobs(&|| {
            let (generation, folder) = (record.name.clone(), config.backup_place(&record.name));
            let mut commit = Commit::default();
            match catalog.generation(&generation) {
                Some(now) => commit.generations.push(GenerationRecord { backup: Some(folder), ..now }),
                None => commit.retired.push(Retired { generation, folder }),
            }
            catalog.commit(&commit, &config)
        })?;
        self.remove_retired(std::slice::from_ref(&record.name.dataset))
    }
}
