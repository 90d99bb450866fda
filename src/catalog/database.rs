//! The catalog's SQLite file: opening it, making it anew, and its transactions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OpenFlags};

use super::note_rows::{self, Notes};
use super::rows::as_damage;
use super::state::State;
use super::{copy, format_1, job_rows};
use crate::engine::sealed::FORMAT;
use crate::engine::{crash_point, folder};
use crate::model::{AtPath, Job, JobId, Result};

/// Step `n` gives a catalog of format `n` the tables of format `n + 1`. A released step never changes.
const TABLES: [&str; FORMAT as usize] = [
    "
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
    ",
    "
    DROP TABLE generations;
    CREATE TABLE published (name TEXT PRIMARY KEY, contents BLOB NOT NULL) STRICT;
    ALTER TABLE jobs ADD COLUMN keeps_upload INTEGER NOT NULL DEFAULT 0;
    ",
];

/// What brings the file up to a publication, in one transaction.
pub(super) struct Update {
    pub state: Arc<State>,
    pub jobs: Vec<Job>,
    pub notes: Notes,
    pub last_job: JobId,
}

impl Update {
    /// `written` is the state that the file holds.
    pub(super) fn write(&self, catalog: &Connection, written: Option<&State>) -> Result<()> {
        copy::write(catalog, &self.state, written)?;
        job_rows::use_ids(catalog, self.last_job)?;
        for job in &self.jobs {
            job_rows::save(catalog, job)?;
        }
        for (name, value) in &self.notes {
            note_rows::set(catalog, name, value)?;
        }
        Ok(())
    }
}

pub(super) struct Database {
    connection: Connection,
    pub path: PathBuf,
    /// The state that the file is known to hold.
    pub written: Option<Arc<State>>,
    /// What is committed, but could not be written yet. Every later write waits for it.
    unwritten: Option<Update>,
    /// Whether the file was closed to be replaced, and could not be opened again yet.
    is_closed: bool,
}

pub(super) fn log_path(path: &Path) -> PathBuf {
    path.with_extension("sqlite-wal")
}

impl Database {
    /// Changes nothing unless SQLite finds the file sound, and its format is one that this version knows.
    pub(super) fn open(path: &Path) -> Result<Self> {
        Self::open_as(path, path)
    }

    /// Opens `file`, which is the catalog at `path` or a copy of it. Errors name `path`.
    pub(super) fn open_as(file: &Path, path: &Path) -> Result<Self> {
        let mut connection = connect(file, path)?;
        let format = known_format(&connection).map_err(|error| error.at(path.display()))?;
        configure(&connection).at_path(path)?;
        if format == 1 {
            transact(&mut connection, migrate_from_format_1).map_err(|error| error.at(path.display()))?;
            crash_point("migrated");
        }
        Ok(Self { connection, path: path.to_owned(), written: None, unwritten: None, is_closed: false })
    }

    /// Makes a catalog that appears whole or not at all. Gives the place to which the one before was moved.
    ///
    /// `former` is that one, if it is open. It stays in use if the new one cannot be written.
    pub(super) fn create(
        path: &Path,
        former: Option<&mut Self>,
        fill: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Option<PathBuf>> {
        let indexes = path.parent().unwrap_or(path);
        folder::ensure(indexes)?;
        let partial = indexes.join(".partial-catalog.sqlite");
        for leftover in [partial.clone(), partial.with_extension("sqlite-journal")] {
            folder::ignoring_missing(std::fs::remove_file(&leftover)).at_path(&leftover)?;
        }
        let mut connection = Connection::open(&partial).at_path(&partial)?;
        let filled = transact(&mut connection, |catalog| {
            catalog.execute_batch(&TABLES.concat())?;
            catalog.pragma_update(None, "user_version", FORMAT)?;
            fill(catalog)
        });
        filled.map_err(|error| error.at(partial.display()))?;
        drop(connection);

        // SQLite deletes the log by its name when it closes, so that must happen before the name is used again.
        if let Some(former) = former {
            former.connection = Connection::open_in_memory()?;
            former.is_closed = true;
        }
        let aside = set_aside(path)?;
        std::fs::rename(&partial, path).at_path(path)?;
        folder::sync(indexes)?;
        Ok(aside)
    }

    /// Opens whichever file is in place after an attempt to replace it.
    pub(super) fn reopen(&mut self) -> Result<()> {
        if self.is_closed {
            self.connection = connect(&self.path, &self.path)?;
            configure(&self.connection).at_path(&self.path)?;
            self.written = None;
            self.is_closed = false;
        }
        Ok(())
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| error.at(self.path.display()))
    }

    /// One transaction, durable once this returns.
    pub(super) fn write<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.write_unwritten()?;
        transact(&mut self.connection, work).map_err(|error| error.at(self.path.display()))
    }

    /// If this fails, the update is kept and tried again before any other write.
    pub(super) fn follow(&mut self, update: Update) -> Result<()> {
        debug_assert!(self.unwritten.is_none(), "a commit waits for the catalog to have the one before");
        self.unwritten = Some(update);
        self.write_unwritten()
    }

    pub(super) fn unwritten(&self) -> Option<&Update> {
        self.unwritten.as_ref()
    }

    pub(super) fn write_unwritten(&mut self) -> Result<()> {
        let Some(update) = &self.unwritten else { return Ok(()) };
        let written = transact(&mut self.connection, |catalog| update.write(catalog, self.written.as_deref()));
        written.map_err(|error| error.at(self.path.display()))?;
        self.written = Some(update.state.clone());
        self.unwritten = None;
        Ok(())
    }
}

fn connect(file: &Path, path: &Path) -> Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE).at_path(path)
}

/// One process owns the home, so no shared memory is needed, and every commit is synced.
fn configure(catalog: &Connection) -> rusqlite::Result<()> {
    catalog.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
    )
}

fn known_format(catalog: &Connection) -> Result<u32> {
    let format: u32 = catalog.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(as_damage)?;
    if format > FORMAT {
        bail!(Conflict, "it has format {format}, and this Liveset reads up to format {FORMAT}; upgrade Liveset");
    }
    if format == 0 {
        bail!(Damaged, "it is empty");
    }
    check_integrity(catalog)?;
    Ok(format)
}

/// SQLite's own test of its pages, and of each table against its indexes.
pub(super) fn check_integrity(catalog: &Connection) -> Result<()> {
    let verdict: String = catalog.pragma_query_value(None, "integrity_check", |row| row.get(0)).map_err(as_damage)?;
    if verdict != "ok" {
        bail!(Damaged, "{verdict}");
    }
    Ok(())
}

fn migrate_from_format_1(catalog: &Connection) -> Result<()> {
    let state = format_1::read_catalog(catalog)?;
    catalog.execute_batch(TABLES[1])?;
    format_1::seal_rows(catalog)?;
    copy::write(catalog, &state, None)?;
    catalog.pragma_update(None, "user_version", 2)?;
    crash_point("migrating");
    Ok(())
}

/// Gives the catalog and its log other names. The catalog keeps its own as well, so that it is never missing.
fn set_aside(path: &Path) -> Result<Option<PathBuf>> {
    let log = log_path(path);
    let aside = |file: &Path, number: u32| file.with_added_extension(format!("damaged-{number}"));
    let mut number = 1;
    while aside(path, number).exists() || aside(&log, number).exists() {
        number += 1;
    }
    folder::ignoring_missing(std::fs::rename(&log, aside(&log, number))).at_path(&log)?;
    if !path.exists() {
        return Ok(None);
    }
    std::fs::hard_link(path, aside(path, number)).at_path(path)?;
    Ok(Some(aside(path, number)))
}

fn transact<T>(connection: &mut Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let transaction = connection.transaction()?;
    let result = work(&transaction)?;
    transaction.commit()?;
    Ok(result)
}
