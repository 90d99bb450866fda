//! Reads what format 1 stored: a catalog with a table of generations and no checksums, and `staging/live.json`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use rusqlite::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::generations::{DatasetRecord, GenerationRecord, Status};
use super::job_rows;
use super::note_rows::{self, Notes};
use super::rows::{as_damage, bytes_in};
use super::state::{Header, Place, State};
use crate::config::Config;
use crate::engine::folder::Owner;
use crate::engine::sealed;
use crate::model::{DatasetKey, JobId, JobState, Result, Time};

const OWNER_NOTE: &str = "owner";

/// What `live.json` holds. It was written after each commit, and leaves out held generations.
#[derive(Deserialize)]
struct Summary {
    owner: Owner,
    last_job: JobId,
    generations: Vec<GenerationRecord>,
    notes: Notes,
}

impl Summary {
    /// As publication 0, which is yet to be published.
    fn into_state(mut self) -> State {
        self.generations.sort_by_key(|record| (record.status, Reverse((record.swapped_at, record.name.job))));
        let with_backups = self.generations.iter().filter(|record| record.backup.is_some());
        let latest_backup = with_backups.max_by_key(|record| record.name.job).and_then(|record| record.backup.as_ref());
        let place = match latest_backup.and_then(|backup| backup.parent()) {
            Some(staging) => Place::Staging(staging.to_owned()),
            None => Place::Indexes,
        };
        let mut records: BTreeMap<DatasetKey, DatasetRecord> = BTreeMap::new();
        for generation in self.generations {
            let record = records.entry(generation.name.dataset.clone()).or_default();
            if generation.status != Status::Held {
                record.succeeded_jobs.push(generation.name.job);
            }
            record.generations.push(generation);
        }
        self.notes.remove(OWNER_NOTE);
        let header = Header::unpublished(self.owner, place, self.last_job, self.notes);
        State::new(header, BTreeMap::new(), records)
    }
}

/// `None` if there is none.
pub(super) fn summary_path(config: &Config) -> Option<PathBuf> {
    Some(config.staging().on_disk()?.join("live.json")).filter(|path| path.exists())
}

pub(super) fn read_summary(config: &Config) -> Result<Option<State>> {
    summary_path(config).map(|path| Ok(sealed::read::<Summary>(&path)?.into_state())).transpose()
}

/// Whether `live.json` shows a job that the catalog does not know, or does not know to have succeeded.
pub(super) fn is_ahead(summary: &State, catalog: &Connection) -> Result<bool> {
    for generation in summary.generations() {
        let job = job_rows::get(catalog, generation.name.job)?;
        if job.is_some_and(|job| job.state.is_active() || job.state == JobState::Held) {
            return Ok(true);
        }
    }
    Ok(summary.header.last_job > job_rows::last_id(catalog)?)
}

/// The plain JSON in the first column of every row.
fn plain_records<T: DeserializeOwned>(catalog: &Connection, sql: &str) -> Result<Vec<T>> {
    let mut statement = catalog.prepare(sql).map_err(as_damage)?;
    let mut rows = statement.query([]).map_err(as_damage)?;
    let mut records = Vec::new();
    while let Some(row) = rows.next().map_err(as_damage)? {
        records.push(serde_json::from_slice(bytes_in(row, 0)?).map_err(|cause| fault!(Damaged, "{cause}"))?);
    }
    Ok(records)
}

fn plain_notes(catalog: &Connection) -> Result<Notes> {
    let pairs: Vec<(String, Json)> = plain_records(catalog, "SELECT json_array(name, json(value)) FROM notes")?;
    Ok(pairs.into_iter().collect())
}

pub(super) fn read_catalog(catalog: &Connection) -> Result<State> {
    let notes = plain_notes(catalog)?;
    let Some(owner) = notes.get(OWNER_NOTE).and_then(Json::as_str) else { bail!(Damaged, "it names no owner") };
    let summary = Summary {
        owner: Owner(owner.to_owned()),
        last_job: job_rows::last_id(catalog)?,
        generations: plain_records(catalog, "SELECT record FROM generations")?,
        notes,
    };
    Ok(summary.into_state())
}

/// Gives every note and job a checksum, and every job a number for its place in the queue.
pub(super) fn seal_rows(catalog: &Connection) -> Result<()> {
    catalog.execute("DELETE FROM notes WHERE name = ?", [OWNER_NOTE])?;
    for (name, value) in plain_notes(catalog)? {
        note_rows::set(catalog, &name, &value)?;
    }
    for mut job in plain_records::<Json>(catalog, "SELECT record FROM jobs")? {
        let queued_at = Time::deserialize(&job["queued_at"]).map_err(|cause| fault!(Damaged, "a job: {cause}"))?;
        job["queue_place"] = queued_at.0.into();
        catalog.execute("UPDATE jobs SET record = ? WHERE id = ?", (sealed::to_string(&job), job["id"].as_i64()))?;
    }
    Ok(())
}
