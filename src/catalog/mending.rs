//! Finds damage in the catalog's SQLite file, and makes the file again from what is sound.

use rusqlite::Connection;

use super::database::{self, Database, Update};
use super::rows::{as_damage, bytes_in};
use super::{Catalog, copy, job_rows, note_rows};
use crate::engine::sealed;
use crate::model::{Code, Job, Result};

/// A job as its row holds it.
struct StoredJob {
    job: Job,
    idempotency_key: Option<String>,
}

fn verify(catalog: &Connection) -> Result<()> {
    // Pages are read from the file again, and not from SQLite's cache.
    catalog.execute_batch("PRAGMA shrink_memory").map_err(as_damage)?;
    database::check_integrity(catalog)?;
    copy::position(catalog)?;
    copy::read(catalog)?;
    // These name every column, so that damage to the tables' definitions is found too.
    for sql in [
        "SELECT 'job ' || id, record, state, submitted_at, idempotency_key, keeps_upload FROM jobs",
        "SELECT 'the note ' || name, value FROM notes",
    ] {
        let mut statement = catalog.prepare(sql).map_err(as_damage)?;
        let mut rows = statement.query([]).map_err(as_damage)?;
        while let Some(row) = rows.next().map_err(as_damage)? {
            sealed::verified(bytes_in(row, 1)?, String::from_utf8_lossy(bytes_in(row, 0)?))?;
        }
    }
    catalog.prepare("SELECT dataset, job FROM job_datasets").map_err(as_damage)?;
    Ok(())
}

/// Adds the jobs that match their checksums, up to the first page that cannot be read.
fn salvage_jobs(catalog: &Connection, salvaged: &mut Vec<StoredJob>) -> Result<()> {
    let mut statement = catalog.prepare("SELECT record, idempotency_key, id FROM jobs")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        match bytes_in(row, 0).and_then(|bytes| sealed::from_bytes(bytes, "its record")) {
            Ok(job) => salvaged.push(StoredJob { job, idempotency_key: row.get(1).unwrap_or_default() }),
            Err(damage) => tracing::error!(job = row.get::<_, i64>(2).ok(), %damage, "a job's record is lost"),
        }
    }
    Ok(())
}

impl Catalog {
    /// What is wrong with the SQLite file, if anything is.
    pub(crate) fn damage(&self) -> Result<Option<String>> {
        let mut database = self.database.lock();
        if !database.path.exists() {
            return Ok(Some(format!("{} is missing", database.path.display())));
        }
        database.reopen()?;
        match database.read(verify) {
            Err(damage) if damage.code == Code::Damaged => Ok(Some(damage.message)),
            other => other.map(|()| None),
        }
    }

    /// If the file is damaged, sets it aside and makes another. Gives what was wrong. A job whose record is damaged
    /// is lost, unless it is held, or among the `active_jobs`.
    pub(crate) fn mend(&self, active_jobs: &[Job]) -> Result<Option<String>> {
        let Some(damage) = self.damage()? else { return Ok(None) };
        let _no_commit_meanwhile = self.committing.lock();
        let mut database = self.database.lock();
        let state = self.state();
        let mut salvaged = Vec::new();
        if let Err(error) = database.read(|catalog| salvage_jobs(catalog, &mut salvaged)) {
            tracing::error!(%error, "some jobs' records are lost");
        }
        let mut unsaved: Vec<Job> = active_jobs.to_vec();
        unsaved.extend(state.held_jobs().filter(|held| active_jobs.iter().all(|job| job.id != held.id)).cloned());
        unsaved.retain(|job| salvaged.iter().all(|stored| stored.job.id != job.id));
        if let Some(update) = database.unwritten() {
            unsaved.extend_from_slice(&update.jobs);
        }
        let highest_possible = state.highest_possible_job();
        let update = Update {
            notes: note_rows::merged(&state.header.notes, database.read(note_rows::all_sound).unwrap_or_default()),
            last_job: database.read(job_rows::last_id).unwrap_or(highest_possible).max(state.header.last_job),
            jobs: unsaved,
            state,
        };
        let path = database.path.clone();
        let created = Database::create(&path, Some(&mut database), |catalog| {
            for StoredJob { job, idempotency_key } in &salvaged {
                job_rows::add(catalog, job, idempotency_key.as_deref())?;
            }
            update.write(catalog, None)
        });
        database.reopen()?;
        let kept_as = created?.map(|aside| aside.display().to_string());
        tracing::warn!(damage, kept_as, "made the damaged catalog again");
        Ok(Some(damage))
    }
}
