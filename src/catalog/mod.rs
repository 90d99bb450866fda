//! The catalog: one SQLite file that says what is live, and what every job did.

mod generations;
mod jobs;
mod notes;

use std::path::{Path, PathBuf};

pub(crate) use generations::{Commit, GenerationRecord, Status, Summary};
pub(crate) use jobs::JobFilter;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engine::folder::{self, Owner};
use crate::engine::sealed::FORMAT;
use crate::model::{AtPath, Result};

/// Step `n` brings a catalog from format `n` to `n + 1`. A released step never changes.
const MIGRATIONS: [&str; FORMAT as usize] = ["
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        state TEXT NOT NULL,
        submitted_at INTEGER NOT NULL,
        idempotency_key TEXT,
        record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE INDEX jobs_by_idempotency_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;
    CREATE TABLE job_datasets (
        dataset TEXT NOT NULL,
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        PRIMARY KEY (dataset, job)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX job_datasets_by_job ON job_datasets (job);
    CREATE TABLE generations (
        name TEXT PRIMARY KEY,
        dataset TEXT NOT NULL,
        status TEXT NOT NULL CHECK (status IN ('live', 'kept', 'held')),
        record TEXT NOT NULL
    ) STRICT;
    CREATE UNIQUE INDEX one_live_generation ON generations (dataset) WHERE status = 'live';
"];
const OWNER: &str = "owner";

pub(crate) struct Catalog {
    /// Also the lock under which a swap commits and replaces the live pointer.
    connection: Mutex<Connection>,
    path: PathBuf,
    pub owner: Owner,
}

impl Catalog {
    pub(crate) fn path_in(indexes: &Path) -> PathBuf {
        indexes.join("catalog.sqlite")
    }

    /// Makes a catalog that appears whole or not at all. It is empty, or holds what `summary` lists.
    pub(crate) fn create(path: &Path, summary: Option<&Summary>) -> Result<()> {
        let partial = path.with_file_name(".partial-catalog.sqlite");
        for leftover in [partial.clone(), path.with_file_name(".partial-catalog.sqlite-journal")] {
            folder::ignoring_missing(std::fs::remove_file(&leftover)).at_path(&leftover)?;
        }
        let random =
            || Owner(format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), path)));
        let mut connection = Connection::open(&partial).at_path(&partial)?;
        migrate(&mut connection, 0).at_path(&partial)?;
        let catalog = Self {
            connection: Mutex::new(connection),
            path: partial.clone(),
            owner: summary.map_or_else(random, |s| s.owner.clone()),
        };
        catalog.set_note(OWNER, &catalog.owner)?;
        summary.map_or(Ok(()), |summary| catalog.adopt(summary))?;
        drop(catalog);
        std::fs::rename(&partial, path).at_path(path)?;
        path.parent().map_or(Ok(()), folder::sync)
    }

    /// Changes nothing unless the catalog is sound and of a format that this version knows.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            fault!(
                Damaged,
                "the catalog {} is damaged ({cause}); nothing was removed. Run `liveset restore` to rebuild it from the backups",
                path.display()
            )
        };
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE).at_path(path)?;
        let format: u32 =
            connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(|cause| damaged(&cause))?;
        if format > FORMAT {
            bail!(
                Conflict,
                "{} has format {format}, and this Liveset reads up to format {FORMAT}; upgrade Liveset",
                path.display()
            );
        }
        let verdict: String =
            connection.pragma_query_value(None, "quick_check", |row| row.get(0)).map_err(|cause| damaged(&cause))?;
        if format == 0 || verdict != "ok" {
            return Err(damaged(if format == 0 { &"it is empty" } else { &verdict }));
        }
        // One process owns the home, so no shared memory is needed, and every commit is synced.
        let settings = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON";
        connection.execute_batch(settings).and_then(|()| migrate(&mut connection, format)).at_path(path)?;
        let mut catalog =
            Self { connection: Mutex::new(connection), path: path.to_owned(), owner: Owner(String::new()) };
        catalog.owner =
            catalog.note(OWNER).map_err(|cause| damaged(&cause))?.ok_or_else(|| damaged(&"it names no owner"))?;
        catalog.generations(None).map_err(|cause| damaged(&cause))?;
        Ok(catalog)
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection.lock()).at_path(&self.path)
    }

    /// One transaction, durable once this returns.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        transact(&mut self.connection.lock(), work).at_path(&self.path)
    }
}

fn transact<T>(
    connection: &mut Connection,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let transaction = connection.transaction()?;
    let result = work(&transaction)?;
    transaction.commit().map(|()| result)
}

fn migrate(connection: &mut Connection, from: u32) -> rusqlite::Result<()> {
    (from..FORMAT).try_for_each(|format| {
        transact(connection, |catalog| {
            catalog.execute_batch(MIGRATIONS[format as usize])?;
            catalog.pragma_update(None, "user_version", format + 1)
        })
    })
}

fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

/// The JSON in the first column of every row that a query gives.
fn records<T: DeserializeOwned>(
    connection: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<Vec<T>> {
    let parse = |row: &rusqlite::Row| {
        serde_json::from_str(&row.get::<_, String>(0)?)
            .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
    };
    connection.prepare_cached(sql)?.query_map(values, parse)?.collect()
}
