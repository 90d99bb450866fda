//! The one way in which the committed state changes: publish, show, then let the SQLite file follow.

use std::sync::Arc;

use super::database::Update;
use super::generations::{Commit, DatasetRecord};
use super::note_rows::{self, Notes};
use super::places::{self, Standing};
use super::publications::Publications;
use super::state::{Header, Place, Position, State};
use super::{Catalog, format_1, job_rows};
use crate::config::Config;
use crate::engine::crash_point;
use crate::model::{Code, DatasetKey, Location, Result};

/// How a publication stands to what its place holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Succession {
    /// It follows the current one, and writes only the records that changed.
    Next,
    /// It follows the current one, whose files are damaged, and writes every record.
    Rewritten,
    /// It follows the highest that was seen there, and whoever published that commits nothing more.
    NewTerm { highest: Option<u64> },
}

impl Catalog {
    /// After a crash, the live pointers, the last runs and the jobs' states have all changed, or none has.
    ///
    /// The error `OutcomeUnknown` means that the commit may have happened. With any other, it has not.
    pub(crate) fn commit(&self, commit: &Commit, config: &Config) -> Result<()> {
        self.commit_and_show(commit, config, || {})
    }

    /// As [`Self::commit`], for one that changes what is served. `show` replaces the snapshot before anyone can read
    /// the outcome, so no one sees a succeeded job and the old data.
    pub(crate) fn commit_and_show(&self, commit: &Commit, config: &Config, show: impl FnOnce()) -> Result<()> {
        self.publish(commit, Succession::Next, config, show)
    }

    pub(super) fn publish(
        &self,
        commit: &Commit,
        succession: Succession,
        config: &Config,
        show: impl FnOnce(),
    ) -> Result<()> {
        let _one_at_a_time = self.committing.lock();
        self.check_writable()?;
        self.database.lock().write_unwritten()?;
        let current = self.state();
        let has_backups = commit.generations.iter().any(|record| record.backup.is_some());
        let place = if has_backups { Place::staging_of(config) } else { Place::after(&current, config) };
        let publications = Publications::at(&place, config);
        let standing = match succession {
            Succession::NewTerm { highest } => Standing { highest, is_current: false },
            Succession::Next | Succession::Rewritten => places::standing(&current, &place, config)?,
        };
        let position = Position {
            owner: self.owner.clone(),
            term: match succession {
                Succession::NewTerm { .. } => current.term() + 1,
                Succession::Next | Succession::Rewritten => current.term(),
            },
            number: current.number().max(standing.highest.unwrap_or(0)) + 1,
        };
        let header = self.header(commit, &current, position, place, config)?;
        let changed = commit.apply(|dataset| without_finished_removals(&current, dataset, config))?;
        let next = Arc::new(current.followed_by(header, changed, self.notice.lock().definitions(config)));

        let present = (standing.is_current && succession == Succession::Next).then_some(&*current);
        if let Err(error) = publications.publish(&next, standing.highest, present) {
            if error.code == Code::OutcomeUnknown {
                *self.unknown_outcome.lock() = Some(error.clone());
            }
            return Err(error);
        }
        crash_point("published");

        let mut database = self.database.lock();
        let mut shown = self.state.write();
        *shown = next.clone();
        show();
        drop(shown);
        let update =
            Update { jobs: commit.jobs.clone(), notes: Notes::new(), last_job: next.header.last_job, state: next };
        if let Err(error) = database.follow(update) {
            tracing::error!(%error, "the commit stands, and later ones wait until the catalog can store it");
        }
        crash_point("committed");
        Ok(())
    }

    fn header(
        &self,
        commit: &Commit,
        current: &State,
        position: Position,
        place: Place,
        config: &Config,
    ) -> Result<Header> {
        let mut last_job = self.read(job_rows::last_id)?;
        for record in &commit.generations {
            last_job = last_job.max(record.name.job);
        }
        let notes = note_rows::merged(&current.header.notes, self.read(note_rows::all_sound)?);
        let leader = self.notice.lock().own_address.clone().or_else(|| current.header.leader.clone());
        let roles = self.notice.lock().digest_of_roles(config);
        Ok(Header { position, place, last_job, notes, jobs: commit.jobs.clone(), definitions: None, leader, roles })
    }

    /// Whether followers would have other files than these, or know of other roles.
    pub(crate) fn lacks_definitions(&self, config: &Config) -> bool {
        let state = self.state();
        let mut notice = self.notice.lock();
        let is_known =
            state.definitions == notice.definitions(config) && state.header.roles == notice.digest_of_roles(config);
        state.is_in_staging() && !is_known
    }

    /// It goes out with the next publication.
    pub(crate) fn set_own_address(&self, url: String) {
        self.notice.lock().own_address = Some(url);
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_following() {
            bail!(NotLeader, "this node is a follower, and changes nothing");
        }
        match &*self.unknown_outcome.lock() {
            Some(cause) => bail!(StorageFailed, "Liveset has stopped writing: {cause}"),
            None => Ok(()),
        }
    }

    /// Refuses a staging folder that this home could not publish in, before a backup is written there.
    pub(crate) fn check_staging(&self, config: &Config) -> Result<()> {
        let _not_during_a_commit = self.committing.lock();
        self.check_writable()?;
        places::standing(&self.state(), &Place::staging_of(config), config).map(drop)
    }

    /// The files that the latest publication has replaced. Those in a former staging folder are never among them.
    pub(crate) fn superseded_files(&self, config: &Config) -> Result<Vec<Location>> {
        let state = self.state();
        let publications = Publications::at(&state.header.place, config);
        // The folder may hold something else by now, such as an earlier copy of itself.
        if !publications.bytes(state.number()).is_ok_and(|bytes| bytes == state.bytes) {
            return Ok(Vec::new());
        }
        let mut files = publications.superseded_by(&state)?;
        if state.is_in_staging() {
            files.extend(Publications::at(&Place::Indexes, config).files()?);
        }
        if let Ok(Some(summary)) = format_1::read_summary(config)
            && *summary.owner() == self.owner
            && let Some(path) = format_1::summary_path(config)
        {
            files.push(Location::Disk(path));
        }
        Ok(files)
    }
}

/// The dataset's record, less the retired folders that are gone by now.
fn without_finished_removals(state: &State, dataset: &DatasetKey, config: &Config) -> DatasetRecord {
    let mut record = state.dataset(dataset).cloned().unwrap_or_default();
    record.retired.retain(|retired| match retired.location(config) {
        Some(Location::Disk(folder)) => folder.try_exists().unwrap_or(true),
        Some(in_bucket) => in_bucket.holds_a_copy().unwrap_or(true),
        None => false,
    });
    record
}
