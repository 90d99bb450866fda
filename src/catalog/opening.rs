//! Opens a home's catalog, or makes one: for a new home, or from a publication.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::database::{Database, Update, log_path};
use super::places::Published;
use super::publications::Publications;
use super::state::{Place, Position, State};
use super::{Catalog, copy, format_1};
use crate::config::Config;
use crate::engine::folder::{self, Owner};
use crate::model::{AtPath, Code, Error, JobId, Location, Result};

fn path_in(config: &Config) -> PathBuf {
    config.indexes().join("catalog.sqlite")
}

pub(crate) fn exists_in(config: &Config) -> bool {
    path_in(config).exists()
}

/// The newest state that a home has published, read without its catalog.
pub(crate) fn newest_published(config: &Config) -> Result<Option<State>> {
    match Published::find(config, None, None)?.into_newest()? {
        Some(state) => Ok(Some(state)),
        None => format_1::read_summary(config),
    }
}

/// What a restore with no catalog goes on from.
pub(crate) struct Salvaged {
    pub state: Option<State>,
    /// A line for each thing that damage has taken from it.
    pub losses: Vec<String>,
}

/// If the newest publication cannot be read at all, that is an error unless `owner` says whose home it was.
pub(crate) fn salvage_published(config: &Config, owner: Option<Owner>) -> Result<Salvaged> {
    let published = Published::find(config, None, None)?;
    let Some(damaged) = published.damaged_beyond(0) else {
        return Ok(Salvaged { state: newest_published(config)?, losses: Vec::new() });
    };
    if let Ok((state, lost_datasets)) = Publications::at(&damaged.place, config).salvage(damaged.number)
        && state.number() == damaged.number
    {
        let mut losses = Vec::new();
        for dataset in lost_datasets {
            losses.push(format!(
                "the record of {dataset} is damaged; run `liveset restore {dataset}-JOB` with its latest backup"
            ));
        }
        return Ok(Salvaged { state: Some(state), losses });
    }
    let Some(owner) = owner else {
        bail!(Damaged, "{}; run `liveset restore KEY-JOB` with each dataset's latest backup", damaged.cause);
    };
    let mut header = State::empty().header;
    header.position = Position { owner, term: 1, number: damaged.number };
    header.place = damaged.place.clone();
    header.last_job = config.staging().generations()?.iter().map(|name| name.job).fold(JobId(0), JobId::max);
    let loss = format!("only the named backup is restored, since the publication is damaged: {}", damaged.cause);
    Ok(Salvaged { state: Some(State::new(header, BTreeMap::new(), BTreeMap::new())), losses: vec![loss] })
}

/// A catalog that has just been made.
pub(crate) struct Created {
    pub catalog: Catalog,
    /// Where the damaged one that it replaces was moved to.
    pub former_kept_as: Option<PathBuf>,
}

/// A file that shows that the home had a catalog.
fn sign_of_data(config: &Config) -> Result<Option<Location>> {
    let is_an_index = |path: &PathBuf| folder::generation_in(path).is_some() && path.join("manifest.json").exists();
    if let Some(index) = folder::entries(&config.indexes())?.into_iter().find(is_an_index) {
        return Ok(Some(Location::Disk(index)));
    }
    for place in [Place::Indexes, Place::staging_of(config)] {
        let publications = Publications::at(&place, config);
        if let Some(number) = publications.highest()? {
            return Ok(Some(publications.path(number)));
        }
    }
    Ok(format_1::summary_path(config).map(Location::Disk))
}

fn with_cure(error: Error) -> Error {
    if error.code != Code::Damaged {
        return error;
    }
    fault!(Damaged, "the catalog is damaged ({error}); nothing was removed. Run `liveset restore` to rebuild it")
}

/// The state that the file holds. If that copy is damaged, the very publication that it was a copy of.
fn committed_state(database: &Database, config: &Config) -> Result<State> {
    let position = database.read(copy::position);
    let damage = match database.read(copy::read) {
        Ok(state) if position.as_ref().is_ok_and(|position| *position != state.header.position) => {
            bail!(Damaged, "{} holds parts of two publications", database.path.display())
        }
        Ok(state) => return Ok(state),
        Err(damage) => damage,
    };
    match (position, Published::find(config, None, None)?.sound) {
        (Ok(position), Some(published)) if published.header.position == position => Ok(published),
        _ => Err(damage),
    }
}

impl Catalog {
    /// Opens the catalog as it was left, which [`Self::catch_up`] then compares with the publications.
    pub(crate) fn open(config: &Config) -> Result<Self> {
        if let Some(catalog) = Self::open_existing(config)? {
            return Ok(catalog);
        }
        Self::check_is_new(config)?;
        Ok(Self::create(State::empty(), JobId(0), config)?.catalog)
    }

    pub(crate) fn open_existing(config: &Config) -> Result<Option<Self>> {
        let path = path_in(config);
        if path.exists() { Self::open_at(&path, config).map(Some) } else { Ok(None) }
    }

    fn check_is_new(config: &Config) -> Result<()> {
        let Some(sign) = sign_of_data(config)? else { return Ok(()) };
        bail!(
            Damaged,
            "the catalog {} is missing, but {} shows that data was loaded; nothing was removed. \
             If another node leads there, run `liveset serve --follow`. If none does, run `liveset restore` to rebuild \
             it, or move the indexes and staging folders away to start anew",
            path_in(config).display(),
            sign
        )
    }

    fn open_at(file: &Path, config: &Config) -> Result<Self> {
        let database = Database::open_as(file, &path_in(config)).map_err(with_cure)?;
        let state = committed_state(&database, config).map_err(with_cure)?;
        Ok(Self::new(database, Arc::new(state)))
    }

    /// Opens a copy that is made in `scratch`, since SQLite writes even to read. `None` for a new home.
    pub(crate) fn open_copy(config: &Config, scratch: &Path) -> Result<Option<Self>> {
        let (original, copy) = (path_in(config), scratch.join("catalog.sqlite"));
        if !original.exists() {
            return Self::check_is_new(config).map(|()| None);
        }
        std::fs::copy(&original, &copy).at_path(&original)?;
        folder::ignoring_missing(std::fs::copy(log_path(&original), log_path(&copy)).map(drop)).at_path(&original)?;
        Self::open_at(&copy, config).map(Some)
    }

    /// Replaces a damaged or missing catalog with one that holds `published`, or nothing. Its jobs are lost, and
    /// every id that they can have had is skipped.
    pub(crate) fn rebuild(published: Option<State>, config: &Config) -> Result<Created> {
        match published {
            Some(state) => {
                let last_job = state.highest_possible_job();
                Self::create(state, last_job, config)
            }
            None => Self::create(State::empty(), JobId(0), config),
        }
    }

    fn create(state: State, last_job: JobId, config: &Config) -> Result<Created> {
        let path = path_in(config);
        let update = Update { jobs: Vec::new(), notes: state.header.notes.clone(), last_job, state: Arc::new(state) };
        let former_kept_as = Database::create(&path, None, |catalog| update.write(catalog, None))?;
        let catalog = Self { is_rebuilt: true, ..Self::new(Database::open(&path)?, update.state) };
        Ok(Created { catalog, former_kept_as })
    }
}
