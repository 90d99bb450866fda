//! The table of jobs.

use rusqlite::Connection;

use super::rows::records;
use crate::engine::sealed;
use crate::model::{Job, JobId, Result};

pub(super) fn save(catalog: &Connection, job: &Job) -> Result<()> {
    let upsert = "INSERT INTO jobs (id, state, submitted_at, record, keeps_upload) VALUES (?1, ?2, ?3, ?4, ?5)
                  ON CONFLICT (id) DO UPDATE SET state = ?2, record = ?4, keeps_upload = ?5";
    let values = (job.id.0, job.state.name(), job.submitted_at.0, sealed::to_string(job), job.keeps_upload);
    catalog.prepare_cached(upsert)?.execute(values)?;
    let mut link = catalog.prepare_cached("INSERT OR IGNORE INTO job_datasets VALUES (?, ?)")?;
    for load in &job.loads {
        link.execute((load.dataset.as_str(), job.id.0))?;
    }
    Ok(())
}

pub(super) fn add(catalog: &Connection, job: &Job, idempotency_key: Option<&str>) -> Result<()> {
    save(catalog, job)?;
    if let Some(key) = idempotency_key {
        catalog.execute("UPDATE jobs SET idempotency_key = ? WHERE id = ?", (key, job.id.0))?;
    }
    Ok(())
}

pub(super) fn get(catalog: &Connection, id: JobId) -> Result<Option<Job>> {
    Ok(records(catalog, "SELECT record FROM jobs WHERE id = ?", [id.0])?.pop())
}

/// Those that are queued, running or held.
pub(super) fn unended(catalog: &Connection) -> Result<Vec<Job>> {
    records(catalog, "SELECT record FROM jobs WHERE state IN ('queued', 'running', 'held')", [])
}

pub(super) fn failed(catalog: &Connection) -> Result<Vec<Job>> {
    records(catalog, "SELECT record FROM jobs WHERE state = 'failed'", [])
}

pub(super) fn last_id(catalog: &Connection) -> Result<JobId> {
    let mut select = catalog.prepare_cached(
        "SELECT max((SELECT coalesce(max(seq), 0) FROM sqlite_sequence), (SELECT coalesce(max(id), 0) FROM jobs))",
    )?;
    Ok(JobId(select.query_row([], |row| row.get(0))?))
}

/// No id up to `last` is given out afterwards.
pub(super) fn use_ids(catalog: &Connection, last: JobId) -> Result<()> {
    if last > last_id(catalog)? {
        catalog.execute("DELETE FROM sqlite_sequence", [])?;
        catalog.execute("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", [last.0])?;
    }
    Ok(())
}
