//! Keeps a job that was reported as ended or refused from running, when the catalog could not store that.
//!
//! The cause is most often a full disk, which still has room for a file with no contents. So the name says it all.
//! A write that reported an error may also have taken effect, which only the next start can see.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::catalog::Catalog;
use crate::engine::folder;
use crate::model::{AtPath, Job, JobId, JobState, Result};

const PREFIX: &str = ".ended-";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EndMark {
    As(JobState),
    /// Its sender got an error, and was never told its id.
    Refused,
}

/// The ends that need a mark. A success is in its publication.
const ENDS: [EndMark; 4] =
    [EndMark::As(JobState::Failed), EndMark::As(JobState::Cancelled), EndMark::As(JobState::Held), EndMark::Refused];

impl EndMark {
    fn name(self) -> &'static str {
        match self {
            Self::As(state) => state.name(),
            Self::Refused => "refused",
        }
    }
}

fn path(indexes: &Path, job: JobId, end: EndMark) -> PathBuf {
    indexes.join(format!("{PREFIX}{job}-{}", end.name()))
}

/// The job and the end that a file's name stands for.
fn read(file: &Path) -> Option<(JobId, EndMark)> {
    let (job, end) = file.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    Some((JobId(job.parse().ok()?), ENDS.into_iter().find(|known| known.name() == end)?))
}

pub(super) fn set(indexes: &Path, job: JobId, end: EndMark) -> Result<()> {
    if ENDS.contains(&end) {
        let path = path(indexes, job, end);
        File::create(&path).at_path(&path)?;
        // The mark outlives a kill even if this fails, though perhaps not a loss of power.
        let _ = folder::sync(indexes);
    }
    Ok(())
}

/// For a job that the catalog has rightly by now.
pub(super) fn clear(indexes: &Path, job: JobId) -> Result<()> {
    for end in ENDS {
        let path = path(indexes, job, end);
        if path.exists() {
            std::fs::remove_file(&path).at_path(&path)?;
            folder::sync(indexes)?;
        }
    }
    Ok(())
}

/// Gives the marked jobs that the catalog still has as queued or running, ended as their marks say.
/// Refused jobs are withdrawn, and their marks and all others are cleared.
pub(super) fn ended_jobs(indexes: &Path, catalog: &Catalog) -> Result<Vec<Job>> {
    let mut ended = Vec::new();
    for (id, end) in folder::entries(indexes)?.iter().filter_map(|file| read(file)) {
        match (catalog.job(id)?.filter(|job| job.state.is_active()), end) {
            (Some(mut job), EndMark::As(state)) => {
                let reason =
                    fault!(StorageFailed, "it ended while the catalog could not be written; the log has the cause");
                job.end(state, Some(reason));
                job.publishing = false;
                ended.push(job);
            }
            (Some(_), EndMark::Refused) => {
                catalog.withdraw_job(id)?;
                clear(indexes, id)?;
            }
            (None, _) => clear(indexes, id)?,
        }
    }
    Ok(ended)
}
