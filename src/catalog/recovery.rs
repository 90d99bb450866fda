//! Brings a catalog up to the newest publication, and settles the jobs whose ends it missed.

use std::sync::Arc;

use super::commit::Succession;
use super::database::{Database, Update};
use super::following::is_followers_home;
use super::generations::Commit;
use super::places::{self, DamagedPublication, Published};
use super::publications::{Newest, Publications};
use super::settling::{Loss, settled};
use super::state::{Place, State};
use super::{Catalog, format_1, job_rows, note_rows};
use crate::config::Config;
use crate::model::{Code, Job, Result};

/// How the place where the next publication would go stands to the committed state.
pub(crate) enum PublicationStatus {
    Sound,
    /// The state has never been published there: the home is just migrated, or `staging` has changed.
    Due,
    Damaged(String),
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
        let state = self.state();
        Published::find(config, Some(&state.header.place).filter(|_| !self.is_rebuilt), Some(&self.owner))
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
        if newer.as_ref().is_some_and(|newer| newer.term() > own.term()) {
            bail!(
                Conflict,
                "a restore or a promotion has taken over {} since this catalog was written; nothing was removed. \
                 Run `liveset serve --follow` to follow that node. If no other Liveset uses that folder, run \
                 `liveset restore` to go on from its newer state",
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
        let own = self.state();
        let own_notes = database.read(note_rows::all_sound)?;
        let own_last_job = database.read(job_rows::last_id)?;

        let mut state = own.clone();
        let mut ended = Vec::new();
        if let Some(newer) = newer {
            if loss == Loss::Nothing && (!newer.follows(&own) || newer.header.last_job > own_last_job) {
                tracing::warn!(from = own.number(), to = newer.number(), "the catalog was behind, and has lost jobs");
                // Format 1 did not number its commits.
                loss = if newer.number() == 0 { Loss::Unknown } else { Loss::Since(own.number()) };
            }
            ended.clone_from(&newer.header.jobs);
            state = Arc::new(newer);
        }
        let jobs = jobs_to_store(&database, &state, loss, ended)?;

        let last_job = match loss {
            Loss::Nothing => own_last_job.max(state.header.last_job),
            Loss::Since(_) | Loss::Unknown => own_last_job.max(state.highest_possible_job()),
        };
        let notes = match loss {
            // Notes are stored before they are published, so the catalog's are the newer.
            Loss::Nothing => note_rows::merged(&state.header.notes, own_notes.clone()),
            Loss::Since(_) | Loss::Unknown => note_rows::merged(&own_notes, state.header.notes.clone()),
        };
        let notes = note_rows::changed_from(&own_notes, notes);

        if Arc::ptr_eq(&own, &state) && jobs.is_empty() && notes.is_empty() && last_job == own_last_job {
            return Ok(());
        }
        *self.state.write() = state.clone();
        database.follow(Update { state, jobs, notes, last_job })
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
        let mut loss = Loss::Nothing;
        let mut lost = None;
        if let Some(DamagedPublication { number, cause, .. }) = published.damaged_beyond(self.state().number()) {
            loss = Loss::Unknown;
            lost = Some(format!("publication {number} is damaged, and its changes are lost: {cause}"));
        }
        self.adopt(self.newer_of(published, config)?, loss)?;

        let own = self.state();
        let place = Place::after(&own, config);
        let newest = Publications::at(&place, config).newest()?;
        let highest = newest.as_ref().map(|newest| newest.number);
        // Another home's place is refused, and so is one in which a leader has just committed again.
        if let Some(Newest { state: Ok(theirs), .. }) = newest
            && (*theirs.owner() != self.owner || theirs.is_after(&own))
        {
            places::standing(&own, &place, config)?;
        }
        if is_followers_home(config) {
            self.use_job_ids(own.highest_possible_job())?;
        }
        self.publish(commit, Succession::NewTerm { highest }, config, || {})?;
        self.lead(config)?;
        Ok(lost)
    }
}

/// The jobs that a publication has `ended`, and all others that the catalog must change or add to agree with `state`.
fn jobs_to_store(database: &Database, state: &State, loss: Loss, ended: Vec<Job>) -> Result<Vec<Job>> {
    let mut unsettled = database.read(job_rows::unended)?;
    if loss != Loss::Nothing {
        // A failed job may have been resumed since.
        unsettled.extend(database.read(job_rows::failed)?.into_iter().filter(|job| state.has_succeeded(job)));
    }
    let mut jobs = ended;
    for job in unsettled {
        if jobs.iter().all(|known| known.id != job.id)
            && let Some(job) = settled(job, state, loss)
        {
            jobs.push(job);
        }
    }
    for job in state.held_jobs() {
        if database.read(|catalog| job_rows::get(catalog, job.id))?.is_none() {
            jobs.push(job.clone());
        }
    }
    Ok(jobs)
}
