//! `indexes/.jobs`: uploads that wait for their job, and the finished identifiers of jobs that may resume.
//!
//! An upload takes its job's id into its name before the job is acknowledged. So a file without one was never
//! acknowledged, whatever the catalog may have lost.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::engine::folder;
use crate::model::{AtPath, Code, Job, JobId, Result, Upload};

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

    /// Names the job's upload for it. If a crash undoes this, the next start does it again.
    pub(in crate::load) fn assign_upload(&self, job: &Job) -> Result<()> {
        let Some(upload) = job.upload() else { return Ok(()) };
        let received = self.received(upload);
        std::fs::rename(&received, self.upload(job.id, upload)).at_path(&received)
    }

    pub(in crate::load) fn has_unassigned_upload(&self, job: &Job) -> bool {
        job.upload().is_some_and(|upload| self.received(upload).exists())
    }

    /// The job's upload, once it is known to hold what was sent.
    pub(in crate::load) fn verified_upload(&self, job: JobId, upload: &Upload) -> Result<PathBuf> {
        let path = self.upload(job, upload);
        if !path.try_exists().at_path(&path)? {
            bail!(SourceFailed, "the upload {} is lost; send its rows again", path.display());
        }
        // It is the only copy, so a read that fails is no reason to give it up.
        let checksum = folder::checksum(&path).map_err(|error| error.coded(Code::StorageFailed))?;
        if upload.checksum.is_some_and(|expected| expected != checksum) {
            bail!(SourceFailed, "the upload {} does not match its checksum; send its rows again", path.display());
        }
        Ok(path)
    }
}
