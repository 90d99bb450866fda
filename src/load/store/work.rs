//! `indexes/.jobs`: uploads that wait for their job, and the finished identifiers of jobs that may resume.
//!
//! An upload takes its job's id into its name before the job is acknowledged. So a file without one was never
//! acknowledged, whatever the catalog may have lost.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::engine::folder;
use crate::model::{AtPath, Job, JobId, Result, Upload};

/// Starts the name of an upload that has no job yet.
pub(crate) const RECEIVED_PREFIX: &str = "push-";
/// Format 1 gave no upload its job's id, so one of these may have been acknowledged.
const FORMAT_1_PREFIX: &str = "upload-";

pub(crate) struct WorkFolder(pub PathBuf);

/// What a name in the folder stands for.
pub(super) enum WorkFile {
    Received,
    Format1Upload,
    Upload(JobId),
    Spool(JobId),
}

impl WorkFile {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        if name.starts_with(RECEIVED_PREFIX) {
            return Some(Self::Received);
        }
        if name.starts_with(FORMAT_1_PREFIX) {
            return Some(Self::Format1Upload);
        }
        match name.split_once('.') {
            Some((job, _)) => Some(Self::Upload(JobId(job.parse().ok()?))),
            None => Some(Self::Spool(JobId(name.parse().ok()?))),
        }
    }
}

impl WorkFolder {
    pub(crate) fn of(config: &Config) -> Self {
        Self(config.indexes().join(".jobs"))
    }

    pub(in crate::load) fn spool(&self, job: JobId) -> PathBuf {
        self.0.join(job.to_string())
    }

    pub(super) fn received(&self, upload: &Upload) -> PathBuf {
        self.0.join(&upload.file)
    }

    pub(super) fn upload(&self, job: JobId, upload: &Upload) -> PathBuf {
        self.0.join(format!("{job}.{}", upload.file))
    }

    /// Names the job's upload for it, unless that is done. If a crash undoes this, the next start does it again.
    pub(in crate::load) fn assign_upload(&self, job: &Job) -> Result<()> {
        let Some(upload) = job.upload() else { return Ok(()) };
        let received = self.received(upload);
        folder::ignoring_missing(std::fs::rename(&received, self.upload(job.id, upload))).at_path(&received)
    }

    /// The job's upload, once it is known to hold what was sent.
    pub(in crate::load) fn verified_upload(&self, job: JobId, upload: &Upload) -> Result<PathBuf> {
        let path = self.upload(job, upload);
        let found = folder::checksum(&path).and_then(|found| match upload.checksum {
            Some(expected) if expected != found => bail!(Damaged, "{} does not match its checksum", path.display()),
            _ => Ok(()),
        });
        match found {
            Err(damage) if damage.code == crate::model::Code::Damaged => {
                bail!(SourceFailed, "the upload is damaged or lost ({damage}); send its rows again")
            }
            other => other.map(|()| path),
        }
    }
}
