//! What is live, and what every job did.
//!
//! A commit is a publication: a numbered file, in the staging folder once the home has backups. The catalog's SQLite
//! file follows it with a copy, and also holds the queue and the history of jobs. Readers use the state in memory.

mod commit;
mod copy;
mod database;
mod following;
mod format_1;
mod generations;
mod job_rows;
mod jobs;
mod mending;
mod note_rows;
mod notes;
mod notice;
mod opening;
mod places;
mod publications;
mod recovery;
mod rows;
mod settling;
mod state;
mod writing;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use following::{first_to_follow, is_followers_home};
pub(crate) use generations::{Commit, GenerationRecord, Retired, Status};
pub(crate) use jobs::JobFilter;
pub(crate) use opening::{Created, Salvaged, exists_in, newest_published, salvage_published};
use parking_lot::{Mutex, RwLock};
pub(crate) use recovery::PublicationStatus;
use rusqlite::Connection;
pub(crate) use state::State;

use self::database::Database;
use self::notice::Notice;
use crate::engine::folder::Owner;
use crate::model::{DatasetKey, Error, GenerationName, Result};

/// Its locks are taken in the order of its fields.
pub(crate) struct Catalog {
    /// Held for the whole of a commit.
    committing: Mutex<()>,
    database: Mutex<Database>,
    /// Also the lock under which a swap replaces the live pointer.
    state: RwLock<Arc<State>>,
    /// The commit whose outcome is unknown, after which this process commits nothing.
    unknown_outcome: Mutex<Option<Error>>,
    notice: Mutex<Notice>,
    /// Whether commits are refused. The mark in the home says the same to the next start.
    is_following: AtomicBool,
    /// Whether this process made it from a publication. The place that it names may then be another home's.
    is_rebuilt: bool,
    pub owner: Owner,
}

impl Catalog {
    fn new(mut database: Database, state: Arc<State>) -> Self {
        database.written = Some(state.clone());
        Self {
            owner: state.owner().clone(),
            committing: Mutex::default(),
            database: Mutex::new(database),
            state: RwLock::new(state),
            unknown_outcome: Mutex::default(),
            notice: Mutex::default(),
            is_following: AtomicBool::new(false),
            is_rebuilt: false,
        }
    }

    /// As of the latest commit.
    pub(crate) fn state(&self) -> Arc<State> {
        self.state.read().clone()
    }

    /// The live one, then the kept ones from the latest to have been live, then the held one.
    pub(crate) fn generations(&self, dataset: &DatasetKey) -> Vec<GenerationRecord> {
        self.state().generations_of(dataset).to_vec()
    }

    pub(crate) fn generation(&self, name: &GenerationName) -> Option<GenerationRecord> {
        self.state().generation(name).cloned()
    }

    pub(crate) fn live(&self, dataset: &DatasetKey) -> Option<GenerationRecord> {
        self.state().dataset(dataset)?.live().cloned()
    }

    /// Reads something that changes with a commit. Also gives the number of the publication that it goes with.
    pub(crate) fn with_number<T>(&self, read: impl FnOnce() -> T) -> (u64, T) {
        let state = self.state.read();
        (state.number(), read())
    }

    /// Does the work only if the generation is live, and lets no swap happen meanwhile.
    pub(crate) fn while_live(&self, name: &GenerationName, work: impl FnOnce()) {
        let state = self.state.read();
        if state.generation(name).is_some_and(|record| record.status == Status::Live) {
            work();
        }
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.database.lock().read(work)
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.database.lock().write(work)
    }
}
