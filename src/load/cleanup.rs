//! Removes what the catalog no longer lists. It is only ever tidying: the next job or start finishes it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Service;
use super::home::generation_in;
use crate::catalog::{Commit, GenerationRecord, Status};
use crate::engine::crash_point;
use crate::engine::folder;
use crate::model::{AtPath, DatasetKey, GenerationName, Job, JobId, JobState, Result};

/// Of one dataset's generations, live first and then the latest, those that `keep` does not cover.
fn surplus(generations: &[GenerationRecord], keep: usize) -> Vec<GenerationName> {
    // Many small loads must not push out the way back from a bad full load.
    let before_full = generations.first().and_then(|live| live.before_full_load.as_ref()).filter(|_| keep > 0);
    let older = generations.iter().filter(|record| record.status == Status::Kept).skip(keep);
    older.map(|record| record.name.clone()).filter(|name| Some(name) != before_full).collect()
}

impl Service {
    /// Uploads that wait for their job, and the finished identifiers of jobs that may resume.
    pub(crate) fn work_folder(&self) -> PathBuf {
        self.live.indexes().join(".jobs")
    }

    pub(super) fn spool_folder(&self, job: JobId) -> PathBuf {
        self.work_folder().join(job.to_string())
    }

    /// Applies `keep`, then removes the datasets' unlisted folders. The caller holds their claims.
    pub(super) fn clean_up(&self, datasets: &[DatasetKey], job_ran: bool) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        let (mut commit, mut backups) = (Commit::default(), Vec::new());
        for dataset in datasets.iter().filter(|dataset| config.datasets.contains_key(dataset)) {
            let (generations, keep) = (catalog.generations(Some(dataset))?, config.keep(dataset));
            // While the live generation is damaged, an older one may be all that is left.
            let removed = if self.live.snapshot().damaged.contains_key(dataset) {
                Vec::new()
            } else {
                surplus(&generations, keep)
            };
            for mut record in generations {
                if removed.contains(&record.name) {
                    backups.extend(record.backup);
                } else if keep == 0 && record.status == Status::Live && record.backup.is_some() {
                    backups.extend(record.backup.take());
                    commit.generations.push(record);
                }
            }
            commit.removed.extend(removed);
        }
        if !commit.removed.is_empty() || !commit.generations.is_empty() {
            catalog.commit(&commit, || {})?;
        }
        if job_ran {
            crash_point("removing");
        }
        // The summary must stop naming a backup before the backup goes. Unless it is written, backups stay.
        let summarised = self.write_summary();
        self.remove_unlisted(|name| datasets.contains(&name.dataset), summarised.is_ok())?;
        summarised?;
        backups
            .iter()
            .map(|backup| config.home.join(backup))
            .filter(|backup| catalog.owner.owns(backup))
            .try_for_each(|backup| self.live.engines.remove(&backup))
    }

    /// Removes this home's own folders that are `chosen` and that no generation in the catalog accounts for.
    pub(super) fn remove_unlisted(&self, chosen: impl Fn(&GenerationName) -> bool, backups_too: bool) -> Result<()> {
        let (catalog, indexes) = (&self.live.catalog, self.live.indexes());
        let staging = backups_too.then(|| self.live.config().staging());
        for (parent, is_backup) in [(indexes, false)].into_iter().chain(staging.map(|staging| (staging, true))) {
            for path in folder::entries(&parent)? {
                let Some(name) = generation_in(&path).filter(&chosen) else { continue };
                let listed = catalog.generation(&name)?.is_some_and(|record| !is_backup || record.backup.is_some());
                // A crash between making a folder and marking it leaves it empty.
                let ours = catalog.owner.owns(&path)
                    || (!is_backup && folder::entries(&path)?.is_empty() && catalog.job(name.job)?.is_some());
                if !listed && ours {
                    self.live.engines.remove(&path)?;
                }
            }
        }
        Ok(())
    }

    /// Removes an ended job's uploads, and the finished identifiers that it has made useless.
    pub(super) fn remove_work(&self, job: &Job) -> Result<()> {
        for upload in job.request.steps().iter().filter_map(|step| step.upload.as_ref()) {
            let path = self.work_folder().join(&upload.file);
            folder::ignoring_missing(std::fs::remove_file(&path)).at_path(&path)?;
        }
        // They were read against what was live then, and only a dataset's latest failure keeps them.
        let outdates = job.can_resume()
            || job.loads.iter().any(|load| load.generation.is_some() && job.state == JobState::Succeeded);
        for (id, path) in self.spools()? {
            let shares_dataset =
                |other: Job| other.loads.iter().any(|load| job.loads.iter().any(|own| own.dataset == load.dataset));
            let useless = if id == job.id {
                !job.can_resume()
            } else {
                outdates
                    && self.live.catalog.job(id)?.is_none_or(|other| !other.state.is_active() && shares_dataset(other))
            };
            if useless {
                folder::ignoring_missing(std::fs::remove_dir_all(&path)).at_path(&path)?;
            }
        }
        Ok(())
    }

    fn spools(&self) -> Result<Vec<(JobId, PathBuf)>> {
        let spool = |path: PathBuf| Some((JobId(path.file_name()?.to_str()?.parse().ok()?), path));
        Ok(folder::entries(&self.work_folder())?.into_iter().filter_map(spool).collect())
    }

    /// Nothing runs yet, so everything unlisted is a leftover.
    pub(super) fn clean_up_after_start(&self) {
        let clean = || {
            let (catalog, config) = (&self.live.catalog, self.live.config());
            [self.live.indexes(), config.staging()]
                .iter()
                .try_for_each(|parent| catalog.owner.remove_partial(parent))?;
            let queued = catalog.jobs_in(JobState::Queued)?;
            let uploads = queued.iter().flat_map(|job| job.request.steps()).filter_map(|step| step.upload.as_ref());
            let awaited: BTreeSet<PathBuf> = uploads.map(|upload| self.work_folder().join(&upload.file)).collect();
            for path in
                folder::entries(&self.work_folder())?.iter().filter(|path| path.is_file() && !awaited.contains(*path))
            {
                std::fs::remove_file(path).at_path(path)?;
            }
            for (id, path) in self.spools()? {
                if catalog.job(id)?.is_none_or(|job| !job.state.is_active() && !job.can_resume()) {
                    std::fs::remove_dir_all(&path).at_path(&path)?;
                }
            }
            self.clean_up(&config.datasets.keys().cloned().collect::<Vec<_>>(), false)?;
            self.remove_unlisted(|_| true, true)
        };
        clean().unwrap_or_else(|error| tracing::warn!(%error, "some leftovers could not be removed"));
    }
}
