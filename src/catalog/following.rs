//! A catalog that copies another node's publications, and how it begins a term of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::database::Update;
use super::generations::Commit;
use super::publications::Publications;
use super::settling::{Loss, settled};
use super::state::{Header, Place, Position, State};
use super::{Catalog, job_rows, note_rows};
use crate::config::Config;
use crate::engine::folder;
use crate::model::{AtPath, Code, Result};

/// A busy leader may take the next number first, again and again.
const TERM_ATTEMPTS: usize = 100;

/// Without it, a follower's catalog would pass for its leader's, and two nodes would commit in one term.
fn mark_in(config: &Config) -> PathBuf {
    config.indexes().join(".follower")
}

pub(crate) fn is_followers_home(config: &Config) -> bool {
    mark_in(config).exists()
}

fn in_staging(config: &Config) -> Publications {
    Publications::at(&Place::staging_of(config), config)
}

/// The newest in the staging folder, for a home with nothing of its own to go by.
pub(crate) fn first_to_follow(config: &Config) -> Result<State> {
    match in_staging(config).newest()? {
        Some(newest) => newest.state,
        None => bail!(
            StorageFailed,
            "{} has no publication yet. A leader writes its first there with the first online load",
            config.staging()
        ),
    }
}

impl Catalog {
    /// Makes the home a follower's until [`Self::lead`]. Its own catalog is kept if it has a sound one.
    pub(crate) fn open_to_follow(config: &Config) -> Result<Self> {
        let own = match Self::open_existing(config) {
            Err(error) if error.code == Code::Damaged => None,
            opened => opened?.filter(|catalog| !catalog.state().records.is_empty()),
        };
        if own.as_ref().is_some_and(|own| !own.state().is_in_staging()) {
            bail!(
                Conflict,
                "this home has data that was never in a staging folder; give the follower a home of its own"
            );
        }
        let first = if own.is_none() { Some(first_to_follow(config)?) } else { None };
        folder::replace(&mark_in(config), b"")?;
        let catalog = match own {
            Some(own) => own,
            None => Self::rebuild(first, config)?.catalog,
        };
        catalog.is_following.store(true, Ordering::SeqCst);
        Ok(catalog)
    }

    pub(crate) fn is_following(&self) -> bool {
        self.is_following.load(Ordering::SeqCst)
    }

    /// From here on the home may commit, also after a restart. It must have begun a term.
    pub(crate) fn lead(&self, config: &Config) -> Result<()> {
        let mark = mark_in(config);
        folder::ignoring_missing(std::fs::remove_file(&mark)).at_path(&mark)?;
        folder::sync(&config.indexes())?;
        self.is_following.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Publication `number` or a later one, which must be of this home.
    fn read_own(&self, number: u64, config: &Config) -> Result<State> {
        let state = in_staging(config).newest_from(number, Some(&self.state()))?.state?;
        if *state.owner() != self.owner {
            bail!(Conflict, "{} holds another home's publications; follow it from an empty home", config.staging());
        }
        Ok(state)
    }

    /// `None` if this catalog has the newest, which takes one request to find out.
    pub(crate) fn later_publication(&self, config: &Config) -> Result<Option<State>> {
        let own = self.state();
        let is_behind = || {
            fault!(
                StorageFailed,
                "{} is behind publication {}, and may be unmounted. If it is lost, `liveset restore` on one node fills it again",
                config.staging(),
                own.number()
            )
        };
        match in_staging(config).highest()? {
            Some(highest) if highest == own.number() => Ok(None),
            Some(highest) if highest > own.number() => {
                let newest = self.read_own(highest, config)?;
                if newest.is_after(&own) { Ok(Some(newest)) } else { Err(is_behind()) }
            }
            _ => Err(is_behind()),
        }
    }

    /// The publication of a node that has taken this one's place.
    pub(crate) fn successor(&self, config: &Config) -> Result<Option<State>> {
        let own = self.state();
        if !own.is_in_staging() {
            return Ok(None);
        }
        Ok(self.later_publication(config)?.filter(|later| later.term() > own.term()))
    }

    /// Stores the state before anyone reads it, so that no restart goes back. `show` runs as the state changes.
    pub(crate) fn follow(&self, state: Arc<State>, show: impl FnOnce()) -> Result<()> {
        let mut database = self.database.lock();
        database.write_unwritten()?;
        let mut jobs = Vec::new();
        // They are from when this home led. Run after a later promotion, they would undo newer loads.
        if state.term() > self.state().term() {
            let unended = database.read(job_rows::unended)?;
            jobs.extend(unended.into_iter().filter_map(|job| settled(job, &state, Loss::Unknown)));
        }
        let own_notes = database.read(note_rows::all_sound)?;
        let notes = note_rows::changed_from(&own_notes, note_rows::merged(&own_notes, state.header.notes.clone()));
        database.follow(Update { last_job: state.header.last_job, state: state.clone(), jobs, notes })?;
        let mut shown = self.state.write();
        *shown = state;
        show();
        Ok(())
    }

    /// Publishes the newest state in a new term, changed by what `amend` makes of it. The former leader commits
    /// nothing after that. The catalog itself is left as it is, to follow the result.
    ///
    /// A staging folder that is behind is refused. If it is only unmounted here, the leader would never see the term.
    pub(crate) fn begin_term(&self, config: &Config, mut amend: impl FnMut(&State) -> Commit) -> Result<State> {
        for _ in 0..TERM_ATTEMPTS {
            match self.try_to_begin_term(config, &mut amend) {
                Err(error) if error.code == Code::OutcomeUnknown => {}
                begun => return begun,
            }
        }
        bail!(Conflict, "the leader took every next publication first; stop it or its loads, and promote again")
    }

    fn try_to_begin_term(&self, config: &Config, amend: impl FnOnce(&State) -> Commit) -> Result<State> {
        let later = self.later_publication(config)?;
        let own = self.state();
        let base = later.as_ref().unwrap_or(&own);
        let Position { owner, term, number } = base.header.position.clone();
        let position = Position { owner, term: term + 1, number: number + 1 };
        let header = Header {
            position,
            place: Place::staging_of(config),
            last_job: base.highest_possible_job(),
            jobs: Vec::new(),
            leader: self.notice.lock().own_address.clone(),
            ..base.header.clone()
        };
        let changed = amend(base).apply(|dataset| base.dataset(dataset).cloned().unwrap_or_default())?;
        let next = base.followed_by(header, changed, base.definitions.clone());
        in_staging(config).publish(&next, Some(number), Some(base))?;
        Ok(next)
    }
}
