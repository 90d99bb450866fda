//! Says of each folder and upload in a home what accounts for it. It changes nothing.

use std::path::{Path, PathBuf};

use super::work::{WorkFile, WorkFolder};
use crate::catalog::{Catalog, State};
use crate::config::Config;
use crate::engine::folder;
use crate::model::{GenerationName, Job, JobId, JobState, Location, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Account {
    /// A generation or a job needs it.
    InUse,
    /// A commit has retired it, or its job has ended and needs it no more.
    Retired,
    /// It is of a job that has not committed, or of no job at all. It is in use only while that job runs.
    Uncommitted,
    /// That the catalog does not list it proves nothing, since the catalog may have lost a commit.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Index,
    Backup,
    /// An upload, or the finished identifiers of a job.
    Work,
}

pub(super) struct Item {
    pub location: Location,
    /// `None` for work.
    pub generation: Option<GenerationName>,
    pub kind: Kind,
    pub account: Account,
    /// The job that made it, if that was one of this home's.
    pub job: Option<JobId>,
}

/// Whether a generation of the committed state has this index or backup.
pub(super) fn is_in_use(state: &State, name: &GenerationName, kind: Kind) -> bool {
    state.generation(name).is_some_and(|record| kind == Kind::Index || record.backup.is_some())
}

/// Whether the folder carries this home's mark. A crash between making an index's folder and marking it leaves it empty.
pub(super) fn is_own(catalog: &Catalog, location: &Location, kind: Kind) -> Result<bool> {
    Ok(location.holds_a_copy_of(&catalog.owner)? || (kind == Kind::Index && location.names()?.is_empty()))
}

fn generation_item(
    config: &Config,
    catalog: &Catalog,
    location: Location,
    name: GenerationName,
    kind: Kind,
) -> Result<Item> {
    // The job is read first: if it commits meanwhile, the state then names its folders.
    let (job, state) = (catalog.job(name.job)?, catalog.state());
    let retired = state.retired_of(&name.dataset);
    let (account, is_own) = if is_in_use(&state, &name, kind) {
        (Account::InUse, true)
    } else if retired.iter().any(|retired| config.locate(&retired.folder) == location) {
        (Account::Retired, true)
    } else {
        let is_own = is_own(catalog, &location, kind)?;
        let is_uncommitted = is_own && job.is_some_and(|job| !job.may_have_committed() && !state.has_succeeded(&job));
        (if is_uncommitted { Account::Uncommitted } else { Account::Unknown }, is_own)
    };
    Ok(Item { location, kind, account, job: is_own.then_some(name.job), generation: Some(name) })
}

/// Whether it is the upload of a stored job, and has yet to take that job's id.
fn is_awaited(work: &WorkFolder, catalog: &Catalog, path: &Path) -> Result<bool> {
    let jobs = [catalog.jobs_in(JobState::Queued)?, catalog.jobs_in(JobState::Running)?].concat();
    Ok(jobs.iter().filter_map(Job::upload).any(|upload| work.received(upload) == path))
}

fn work_item(work: &WorkFolder, catalog: &Catalog, path: PathBuf) -> Result<Item> {
    let (account, job) = match WorkFile::of(&path) {
        Some(WorkFile::Received | WorkFile::Format1Upload) if is_awaited(work, catalog, &path)? => {
            (Account::InUse, None)
        }
        Some(WorkFile::Received) => (Account::Uncommitted, None),
        Some(WorkFile::Upload(id)) => {
            let has_succeeded = || catalog.state().datasets().any(|(_, record)| record.succeeded_jobs.contains(&id));
            let account = match catalog.job(id)? {
                Some(job) if job.state.is_active() || job.keeps_upload => Account::InUse,
                Some(_) => Account::Retired,
                None if has_succeeded() => Account::Retired,
                None => Account::Unknown,
            };
            (account, Some(id))
        }
        // It only spares the source some queries.
        Some(WorkFile::Spool(id)) => {
            let is_needed = catalog.job(id)?.is_some_and(|job| job.state.is_active() || job.can_resume());
            (if is_needed { Account::InUse } else { Account::Retired }, Some(id))
        }
        Some(WorkFile::Format1Upload) | None => (Account::Unknown, None),
    };
    Ok(Item { location: Location::Disk(path), generation: None, kind: Kind::Work, account, job })
}

/// Every folder that is named as a generation is, and everything in the work folder.
pub(super) fn take(config: &Config, catalog: &Catalog) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for (parent, kind) in [(Location::Disk(config.indexes()), Kind::Index), (config.staging(), Kind::Backup)] {
        let names = match parent.generations() {
            // A home with no backups does not need its staging folder.
            Err(_) if kind == Kind::Backup && catalog.state().generations().all(|one| one.backup.is_none()) => continue,
            listed => listed?,
        };
        for name in names {
            items.push(generation_item(config, catalog, parent.join(&name), name, kind)?);
        }
    }
    let work = WorkFolder::of(config);
    for path in folder::entries(&work.0)? {
        items.push(work_item(&work, catalog, path)?);
    }
    Ok(items)
}

/// A line for each thing that nothing accounts for.
pub(in crate::load) fn unaccounted(config: &Config, catalog: &Catalog) -> Result<Vec<String>> {
    let mut items = take(config, catalog)?;
    // A job that runs beside this may have finished with it since it was listed.
    items.retain(|item| item.account == Account::Unknown && item.location.on_disk().is_none_or(Path::exists));
    let mut lines: Vec<String> = items.iter().map(Item::describe_unknown).collect();
    lines.sort();
    Ok(lines)
}

impl Item {
    pub(super) fn describe_unknown(&self) -> String {
        let way_back = match self.kind {
            Kind::Backup => "`liveset restore` with its path makes it live",
            Kind::Index | Kind::Work => "it may hold rows that the catalog has lost",
        };
        format!(
            "nothing accounts for {}, so it is left alone; {way_back}. Delete it if it is not needed",
            self.location
        )
    }
}
