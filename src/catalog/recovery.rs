//! Brings a catalog up to the newest publication, and settles the jobs whose ends it missed.

use std::sync::Arc;

use super::commit::Succession;
use super::database::Update;
use super::generations::Commit;
use super::job_rows;
use super::jobs::UNPUBLISHED_IDS;
use super::places::{self, Published};
use super::publications::Publications;
use super::state::{Place, State};
use super::{Catalog, format_1, note_rows};
use crate::config::Config;
use crate::model::{Code, Job, JobId, JobState, Result};

/// What a catalog may have lost, beside the one commit that a crash can keep from it.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Nothing,
    /// Whatever happened after this publication.
    Since(u64),
    /// There was a later publication, which cannot be read.
    Unknown,
}

/// How the place where the next publication would go stands to the committed state.
pub(crate) enum PublicationStatus {
    Sound,
    /// The state has never been published there: the home is just migrated, or `staging` has changed.
    Due,
    Damaged(String),
}

/// The end of a job that the catalog has as unended, if the publication shows one or rules out running it again.
fn settled(mut job: Job, state: &State, loss: Loss) -> Option<Job> {
    let was_held = job.state == JobState::Held || job.publishing;
    let may_have_committed = match loss {
        Loss::Nothing => false,
        Loss::Since(number) => job.claims.iter().filter_map(|key| state.records.get(key)).any(|one| one.id.0 > number),
        Loss::Unknown => true,
    };
    if state.has_succeeded(&job) {
        job.warnings.push("the catalog lost this job's report, and a publication shows that it succeeded".into());
        job.end(JobState::Succeeded, None);
    } else if !state.held_by(&job).is_empty() {
        if was_held {
            return None;
        }
        return state.held_jobs().find(|held| held.id == job.id).cloned();
    } else if was_held {
        job.end(JobState::Cancelled, Some(fault!(Superseded, "what this job held is gone; load it again")));
    } else if may_have_committed {
        let reason = fault!(OutcomeUnknown, "the catalog lost this job's end, and later jobs may have run since");
        job.end(JobState::Failed, Some(reason));
    } else {
        return None;
    }
    job.publishing = false;
    Some(job)
}

impl Catalog {
    /// Rolls forward to the newest publication, and leaves one that is sound and durable, so that removals can follow.
    ///
    /// `StorageFailed` means that nothing may be written yet. Any other error needs a restore or an upgrade.
    pub(crate) fn catch_up(&self, config: &Config) -> Result<()> {
        let newer = self.newer_publication(config)?;
        self.adopt(newer, Loss::Nothing)?;
        self.mend_publication(config)?;
        // The process before may have died between naming its last publication and syncing the name.
        let state = self.state();
        if state.number() == 0 { Ok(()) } else { Publications::at(&state.header.place, config).sync() }
    }

    fn published(&self, config: &Config) -> Result<Published> {
        Published::find(config, Some(&self.state().header.place), Some(&self.owner))
    }

    /// One that this home published and the catalog lacks.
    pub(crate) fn newer_publication(&self, config: &Config) -> Result<Option<State>> {
        let (own, published) = (self.state(), self.published(config)?);
        if let Some(damaged) = published.damaged_beyond(own.number()) {
            bail!(
                Damaged,
                "publication {} is newer than the catalog, and damaged ({}); nothing was removed. \
                 Run `liveset restore` to go on without it",
                damaged.number,
                damaged.cause
            );
        }
        let newer = self.newer_of(published, config)?;
        if newer.as_ref().is_some_and(|newer| newer.header.position.term > own.header.position.term) {
            bail!(
                Conflict,
                "a restore has taken over {} since this catalog was written; nothing was removed. If no other \
                 Liveset uses that folder, run `liveset restore` to go on from its newer state",
                config.staging()
            );
        }
        Ok(newer)
    }

    fn newer_of(&self, published: Published, config: &Config) -> Result<Option<State>> {
        let own = self.state();
        if own.number() == 0
            && published.sound.is_none()
            && let Ok(Some(summary)) = format_1::read_summary(config)
            && *summary.owner() == self.owner
            && self.read(|catalog| format_1::is_ahead(&summary, catalog))?
        {
            return Ok(Some(summary));
        }
        Ok(published.sound.filter(|found| found.is_after(&own)))
    }

    /// Takes the `newer` state if there is one, and settles the unended jobs in the same transaction.
    fn adopt(&self, newer: Option<State>, mut loss: Loss) -> Result<()> {
        let _no_commit_meanwhile = self.committing.lock();
        let mut database = self.database.lock();
        database.write_unwritten()?;
        let (own, own_notes) = (self.state(), database.read(note_rows::all_sound)?);
        let mut last_job = database.read(job_rows::last_id)?;
        let (mut state, mut ended) = (own.clone(), Vec::new());
        if let Some(newer) = newer {
            if loss == Loss::Nothing && (!newer.follows(&own) || newer.header.last_job > last_job) {
                tracing::warn!(from = own.number(), to = newer.number(), "the catalog was behind, and has lost jobs");
                // Format 1 did not number its commits.
                loss = if newer.number() == 0 { Loss::Unknown } else { Loss::Since(own.number()) };
            }
            ended.clone_from(&newer.header.jobs);
            state = Arc::new(newer);
        }
        let mut unsettled = database.read(job_rows::unended)?;
        if loss != Loss::Nothing {
            // It may have been resumed since.
            unsettled.extend(database.read(job_rows::failed)?.into_iter().filter(|job| state.has_succeeded(job)));
        }
        for job in unsettled {
            if ended.iter().all(|known| known.id != job.id)
                && let Some(job) = settled(job, &state, loss)
            {
                ended.push(job);
            }
        }
        for job in state.held_jobs() {
            if database.read(|catalog| job_rows::get(catalog, job.id))?.is_none() {
                ended.push(job.clone());
            }
        }
        let mut notes = if loss == Loss::Nothing {
            note_rows::merged(&state.header.notes, own_notes.clone())
        } else {
            last_job = last_job.max(JobId(state.header.last_job.0 + UNPUBLISHED_IDS));
            note_rows::merged(&own_notes, state.header.notes.clone())
        };
        notes.retain(|name, value| own_notes.get(name) != Some(value));
        let has_ids = database.read(job_rows::last_id)? >= last_job.max(state.header.last_job);
        if Arc::ptr_eq(&own, &state) && ended.is_empty() && notes.is_empty() && has_ids {
            return Ok(());
        }
        *self.state.write() = state.clone();
        database.follow(Update { last_job: last_job.max(state.header.last_job), state, jobs: ended, notes })
    }

    pub(crate) fn publication_status(&self, config: &Config) -> Result<PublicationStatus> {
        let _not_during_a_commit = self.committing.lock();
        self.check_writable()?;
        let state = self.state();
        if state.number() == 0 && state.records.is_empty() {
            return Ok(PublicationStatus::Sound);
        }
        let place = Place::after(&state, config);
        let standing = places::standing(&state, &place, config)?;
        if state.number() == 0 || place != state.header.place {
            return Ok(PublicationStatus::Due);
        }
        let publications = Publications::at(&place, config);
        match publications.newest()?.map(|newest| newest.state) {
            Some(Ok(_)) if standing.is_current => Ok(PublicationStatus::Sound),
            Some(Err(error)) if error.code != Code::Damaged => Err(error),
            Some(Err(damage)) => Ok(PublicationStatus::Damaged(damage.message)),
            _ => Ok(PublicationStatus::Damaged(format!("{} is missing", publications.path(state.number())))),
        }
    }

    /// Publishes the state again unless its publication is sound. Gives the damage, if that was the reason.
    pub(crate) fn mend_publication(&self, config: &Config) -> Result<Option<String>> {
        let damage = match self.publication_status(config)? {
            PublicationStatus::Sound => return Ok(None),
            PublicationStatus::Due => None,
            PublicationStatus::Damaged(damage) => Some(damage),
        };
        self.publish(&Commit::default(), Succession::Rewritten, config, || {})?;
        if let Some(damage) = &damage {
            tracing::warn!(damage, "made a damaged publication again");
        }
        Ok(damage)
    }

    /// Goes on from the newer of the catalog and the publications, in a new term. Gives a line for what is lost.
    pub(crate) fn take_over(&self, commit: &Commit, config: &Config) -> Result<Option<String>> {
        let published = self.published(config)?;
        let (mut loss, mut lost) = (Loss::Nothing, None);
        if let Some(damaged) = published.damaged_beyond(self.state().number()) {
            loss = Loss::Unknown;
            lost =
                Some(format!("publication {} is damaged, and its changes are lost: {}", damaged.number, damaged.cause));
        }
        self.adopt(self.newer_of(published, config)?, loss)?;
        let place = Place::after(&self.state(), config);
        if let Some(newest) = Publications::at(&place, config).newest()?
            && newest.state.is_ok_and(|theirs| *theirs.owner() != self.owner)
        {
            places::standing(&self.state(), &place, config)?;
        }
        self.publish(commit, Succession::NewTerm, config, || {})?;
        Ok(lost)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::catalog::generations::DatasetRecord;
    use crate::catalog::{GenerationRecord, Status};
    use crate::model::{JobRequest, Mode};

    #[test]
    fn a_job_runs_again_only_if_it_cannot_have_committed() {
        use JobState::*;
        let mut header = State::empty().header;
        header.position.number = 9;
        let job_in = |id, dataset: &str, state| {
            let request = JobRequest::Rollback { dataset: dataset.parse().unwrap(), generation: None };
            let job = Job::new(request, vec![dataset.parse().unwrap()], Mode::Online, String::new());
            Job { id: JobId(id), state, ..job }
        };
        let record = DatasetRecord {
            held_job: Some(job_in(2, "d", Held)),
            generations: vec![GenerationRecord::example("d-2", Status::Held)],
            succeeded_jobs: vec![JobId(1)],
            ..DatasetRecord::default()
        };
        let state = State::new(header, BTreeMap::new(), BTreeMap::from([("d".parse().unwrap(), record)]));
        for (id, dataset, stored, loss, expected) in [
            (1, "d", Running, Loss::Nothing, Some(Succeeded)),
            (1, "d", Held, Loss::Since(3), Some(Succeeded)),
            (2, "d", Held, Loss::Unknown, None),
            (2, "d", Queued, Loss::Since(3), Some(Held)),
            (3, "d", Held, Loss::Since(3), Some(Cancelled)),
            (3, "d", Running, Loss::Nothing, None),
            (3, "d", Running, Loss::Since(3), Some(Failed)),
            (3, "d", Queued, Loss::Since(9), None),
            (3, "other", Queued, Loss::Since(3), None),
            (3, "other", Queued, Loss::Unknown, Some(Failed)),
        ] {
            let job = job_in(id, dataset, stored);
            assert_eq!(settled(job, &state, loss).map(|job| job.state), expected, "{id} {dataset} {stored:?}");
        }
    }
}
