//! The record of who did what: one JSON object on each line. It holds no token, no query and no row.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use serde::Serialize;

use crate::config::Config;
use crate::model::{AtPath, Code, DatasetKey, Job, JobId, JobRequest, Result, Time};

#[derive(Default, Serialize)]
pub(crate) struct AuditEntry<'a> {
    /// Null for someone who is not known.
    pub who: Option<&'a str>,
    pub action: &'a str,
    pub dataset: Option<&'a DatasetKey>,
    /// `ok`, `refused` or `failed`; for a job, its state.
    pub outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobId>,
    /// The method and the path, without the query string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<&'a str>,
    /// The role that an admin asked to be treated as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_role: Option<&'a str>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: Time,
    #[serde(flatten)]
    entry: &'a AuditEntry<'a>,
}

impl AuditEntry<'_> {
    /// The file is opened anew for each entry, so it is rotated by renaming it.
    pub(crate) fn open_file(config: &Config) -> Result<Option<File>> {
        let Some(audit) = &config.settings.audit else { return Ok(None) };
        let path = config.home.join(&audit.file);
        File::options().create(true).append(true).mode(0o640).open(&path).at_path(&path).map(Some)
    }

    /// An entry that cannot be written goes to the log, and stops nothing.
    pub(crate) fn record(&self, config: &Config) {
        if config.settings.audit.is_none() {
            return;
        }
        let line = serde_json::to_string(&Line { time: Time::now(), entry: self }).expect("an entry always serializes");
        // One write to a file that is open for appending is never mixed with another.
        let append = |mut file: File| {
            file.write_all(format!("{line}\n").as_bytes()).map_err(|cause| fault!(StorageFailed, "{cause}"))
        };
        if let Err(error) = Self::open_file(config).and_then(|file| file.map_or(Ok(()), append)) {
            tracing::error!(entry = line, "the audit could not be written: {error}");
        }
    }

    /// One entry for each dataset that the job was asked to change, with its present state.
    pub(crate) fn record_job(job: &Job, config: &Config) {
        let action = match job.request {
            JobRequest::Load(_) | JobRequest::Plan { .. } => "load",
            JobRequest::Rollback { .. } => "rollback",
            JobRequest::EditLastRun { .. } => "last_run",
        };
        for dataset in job.request.datasets() {
            let entry = AuditEntry {
                who: Some(&job.submitted_by),
                action,
                dataset: Some(dataset),
                outcome: job.state.name(),
                error: job.error.as_ref().map(|error| error.code),
                job: Some(job.id),
                ..AuditEntry::default()
            };
            entry.record(config);
        }
    }
}
