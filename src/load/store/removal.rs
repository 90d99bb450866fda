//! The one place that removes what a home stores, and only on evidence: a commit has retired it, or it is of a job
//! that is known not to have committed. It is only ever tidying, which the next job or start finishes.

use std::path::Path;

use super::GenerationStore;
use super::inventory::{self, Account, Kind};
use super::work::{WorkFile, WorkFolder};
use crate::engine::folder;
use crate::model::{AtPath, DatasetKey, GenerationName, Job, JobState, Location, Result};

fn remove_work_file(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    folder::ignoring_missing(removed).at_path(path)
}

fn share_a_dataset(one: &Job, other: &Job) -> bool {
    one.loads.iter().any(|load| other.loads.iter().any(|theirs| theirs.dataset == load.dataset))
}

impl GenerationStore {
    /// Whatever the evidence, a folder that a generation has is never removed.
    fn remove_folder(&self, location: &Location, name: &GenerationName) -> Result<()> {
        let _no_mending_meanwhile = self.changing_folders.lock();
        let (config, engines, state) = (self.live.config(), &self.live.engines, self.live.catalog.state());
        let kind = if location.on_disk() == Some(&engines.folder(name)) { Kind::Index } else { Kind::Backup };
        if inventory::is_in_use(&state, name, kind) {
            return Ok(());
        }
        match location {
            Location::Disk(folder) => engines.remove(folder),
            Location::Bucket(place) => {
                let generations = state.generations_of(&name.dataset);
                let in_use: Vec<_> = generations.iter().filter_map(|record| record.backup(&config)).collect();
                engines.remove_from_bucket(place, &in_use)
            }
        }
    }

    /// Removes what commits have retired of these datasets, and the publications before the latest.
    pub(in crate::load) fn remove_retired(&self, datasets: &[DatasetKey]) -> Result<()> {
        let (config, state) = (self.live.config(), self.live.catalog.state());
        let mut outcome = Ok(());
        for dataset in datasets {
            for retired in state.retired_of(dataset) {
                if let Some(location) = retired.location(&config) {
                    outcome = outcome.and(self.remove_folder(&location, &retired.generation));
                }
            }
        }
        for file in self.live.catalog.superseded_files(&config)? {
            outcome = outcome.and(file.remove_file());
        }
        outcome
    }

    /// For after a commit that has retired no folder.
    pub(in crate::load) fn remove_superseded_publications(&self) -> Result<()> {
        self.remove_retired(&[])
    }

    /// Removes the indexes and backups of a job that has stopped without committing them.
    pub(in crate::load) fn remove_uncommitted(&self, job: &Job) -> Result<()> {
        assert!(!job.may_have_committed(), "job {} may have committed", job.id);
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        for name in job.generation_names() {
            let index = Location::Disk(self.live.engines.folder(&name));
            if index.holds_a_copy()? && inventory::is_own(catalog, &index, Kind::Index)? {
                self.remove_folder(&index, &name)?;
            }
        }
        for name in job.generation_names() {
            // In a staging folder that a copy of this home has published in, the name may be the copy's.
            let backup = config.staging().join(&name);
            if backup.holds_a_copy_of(&catalog.owner)? && catalog.check_staging(&config).is_ok() {
                self.remove_folder(&backup, &name)?;
            }
        }
        Ok(())
    }

    /// Removes the upload of a job whose end is stored, and the finished identifiers that it has made useless.
    pub(in crate::load) fn remove_work(&self, job: &Job) -> Result<()> {
        let work = WorkFolder::of(&self.live.config());
        if let Some(upload) = job.upload().filter(|_| !job.keeps_upload) {
            remove_work_file(&work.upload(job.id, upload))?;
        }
        // They were read against what was live then, and only a dataset's latest failure keeps them.
        let has_swapped = job.state == JobState::Succeeded && job.loads.iter().any(|load| load.generation.is_some());
        let outdates_others = has_swapped || (job.can_resume() && !job.keeps_upload);
        for path in folder::entries(&work.0)? {
            let Some(WorkFile::Spool(id)) = WorkFile::of(&path) else { continue };
            let is_useless = if id == job.id {
                !job.can_resume()
            } else if outdates_others {
                self.live.catalog.job(id)?.is_none_or(|other| !other.state.is_active() && share_a_dataset(job, &other))
            } else {
                false
            };
            if is_useless {
                remove_work_file(&path)?;
            }
        }
        Ok(())
    }

    /// For a start, once the catalog has caught up and before any job runs. What nothing accounts for is logged,
    /// and no later job takes its name.
    pub(in crate::load) fn remove_leftovers(&self) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        let items = inventory::take(&config, catalog)?;
        let mut outcome = Ok(());
        for item in &items {
            let removed = match (item.account, &item.generation) {
                (Account::InUse, _) => Ok(()),
                (Account::Unknown, _) => {
                    tracing::warn!("{}", item.describe_unknown());
                    Ok(())
                }
                (Account::Retired | Account::Uncommitted, Some(name)) => self.remove_folder(&item.location, name),
                (Account::Retired | Account::Uncommitted, None) => {
                    item.location.on_disk().map_or(Ok(()), remove_work_file)
                }
            };
            outcome = outcome.and(removed);
        }
        outcome = outcome.and(catalog.owner.remove_partial(&config.indexes()));
        if let Some(staging) = config.staging().on_disk() {
            outcome = outcome.and(catalog.owner.remove_partial(staging));
        }
        let datasets = catalog.state().dataset_keys();
        if let Err(error) = outcome.and(self.remove_retired(&datasets)) {
            tracing::warn!(%error, "some leftovers could not be removed");
        }
        match items.iter().filter(|item| item.account == Account::Unknown).filter_map(|item| item.job).max() {
            Some(highest) => catalog.use_job_ids(highest),
            None => Ok(()),
        }
    }
}
