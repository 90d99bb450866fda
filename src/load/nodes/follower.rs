//! Moves a follower from one whole publication to a later one.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{self, GenerationRecord, State, Status};
use crate::config::Config;
use crate::engine::{Generation, SoundFiles, crash_point};
use crate::live::{Live, Snapshot};
use crate::load::config_store::ConfigStore;
use crate::load::events::{Event, Events};
use crate::model::{Code, DatasetKey, Error, Location, Result};

/// Returns once a home with no catalog has something to follow.
pub(crate) fn await_first_publication(config: &Config) {
    let mut told = None;
    while !catalog::exists_in(config)
        && let Err(error) = catalog::first_to_follow(config)
    {
        if told != Some(error.code) {
            told = Some(error.code);
            tracing::warn!("waiting for a leader: {error}");
        }
        std::thread::sleep(config.settings.server.follow_interval.0);
    }
}

fn has_no_backup(dataset: &DatasetKey) -> Error {
    fault!(
        DatasetOffline,
        "{dataset} has no backup, so only the leader can answer for it. Turn on its online loads with `keep` above 0, \
         and load it"
    )
}

/// Whether another fetch might cure it.
fn is_curable(error: &Error) -> bool {
    error.code != Code::DatasetOffline
}

/// What becomes of a publication with a live generation whose backup is damaged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfDamaged {
    /// The node stays at the publication that it has.
    Stay,
    ServeTheRest,
}

pub(super) struct Follower<'a> {
    pub live: &'a Live,
    pub config: &'a ConfigStore,
    pub events: &'a Events,
}

impl Follower<'_> {
    /// Whether it has every dataset that a follower can have.
    pub(super) fn has_every_dataset(&self) -> bool {
        !self.live.snapshot().damaged.values().any(is_curable)
    }

    /// Serves the catalog's publication from the node's own disk, without a word to the store.
    pub(super) fn serve_from_disk(&self) -> Result<()> {
        self.swap(self.live.catalog.state(), BTreeMap::new())
    }

    /// Takes the newest publication, or fetches again what is missing or damaged of the one that it has.
    pub(super) fn look(&self) -> Result<()> {
        if let Some(later) = self.live.catalog.later_publication(&self.live.config())? {
            return self.advance(Arc::new(later), IfDamaged::Stay);
        }
        let (snapshot, state) = (self.live.snapshot(), self.live.catalog.state());
        if state.datasets().any(|(dataset, _)| snapshot.damage(dataset).is_some_and(is_curable)) {
            self.advance(state, IfDamaged::ServeTheRest)?;
        }
        match self.live.snapshot().damaged.values().find(|error| is_curable(error)) {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Kept generations are fetched too, so that a cursor from another node works here.
    pub(super) fn advance(&self, state: Arc<State>, if_damaged: IfDamaged) -> Result<()> {
        let (snapshot, former) = (self.live.snapshot(), self.live.catalog.state());
        let mut records: Vec<&GenerationRecord> = state.generations().collect();
        records.sort_by_key(|record| record.status);
        self.discard_damaged(&snapshot, &former)?;
        let mut unfetched = BTreeMap::new();
        for record in records.into_iter().filter(|record| !self.live.engines.folder(&record.name).is_dir()) {
            let Some(backup) = state.backup_as_seen_by(&snapshot.config, record) else { continue };
            let Err(error) = self.live.engines.fetch(&backup) else { continue };
            let error = error.at(format_args!("{} could not be fetched", record.name));
            match (error.code, record.status, if_damaged) {
                (Code::Damaged, Status::Live, IfDamaged::ServeTheRest) => {
                    unfetched.insert(record.name.dataset.clone(), error);
                }
                // The leader has most likely just retired it.
                (Code::Damaged, Status::Kept, _) => tracing::debug!("{error}"),
                _ => return Err(error),
            }
        }
        crash_point("fetched");
        self.swap(state.clone(), unfetched)?;
        self.discard_unused(&state, &former)
    }

    /// So that no later generation links a damaged file.
    fn discard_damaged(&self, snapshot: &Snapshot, state: &State) -> Result<()> {
        let (engines, mut sound) = (&self.live.engines, SoundFiles::default());
        for record in state.generations().filter(|record| record.backup.is_some()) {
            let index = record.index(&snapshot.config);
            if snapshot.damage(&record.name.dataset).is_some_and(is_curable)
                && engines.verify(&index, &mut sound).is_err_and(|error| error.code == Code::Damaged)
            {
                engines.discard(&record.name)?;
            }
        }
        Ok(())
    }

    /// A folder from when this node led may be the only copy, and then stays.
    fn discard_unused(&self, state: &State, former: &State) -> Result<()> {
        let engines = &self.live.engines;
        for name in Location::Disk(self.live.config().indexes()).generations()? {
            let was_published = former.generation(&name).is_some_and(|record| record.backup.is_some());
            let was_retired = former.retired_of(&name.dataset).iter().any(|retired| retired.generation == name);
            let is_spare = was_published || engines.was_fetched(&name) || was_retired;
            if is_spare && state.generation(&name).is_none() {
                engines.discard(&name)?;
            }
        }
        engines.discard_downloads()
    }

    fn open(&self, record: &GenerationRecord, served: Option<&Arc<Generation>>) -> Result<Arc<Generation>> {
        if record.backup.is_none() {
            return Err(has_no_backup(&record.name.dataset));
        }
        if let Some(served) = served.filter(|served| served.name == record.name && served.damage().is_none()) {
            return Ok(served.clone());
        }
        let opened = self.live.engines.open_after(served.map(Arc::as_ref), record.name.clone(), record.schema.clone());
        let generation =
            opened.map_err(|error| error.at(format_args!("this node has yet to fetch {}", record.name)))?;
        if let Some(served) = served {
            // The queries that meet the same damage report it.
            let _ = generation.warm(served);
        }
        Ok(Arc::new(generation))
    }

    /// Puts the publication's generations and files in force, all in one snapshot.
    fn swap(&self, state: Arc<State>, mut damaged: BTreeMap<DatasetKey, Error>) -> Result<()> {
        let before = self.live.snapshot();
        let mut generations = BTreeMap::new();
        for record in state.live_generations() {
            let dataset = &record.name.dataset;
            match self.open(record, before.generations.get(dataset)) {
                Ok(generation) => {
                    generations.insert(dataset.clone(), generation);
                }
                Err(error) => {
                    damaged.entry(dataset.clone()).or_insert(error);
                }
            }
        }
        let incoming = not_among(&generations, &before.generations);
        let outgoing = not_among(&before.generations, &generations);
        let mut changed_conditions: Vec<DatasetKey> =
            outgoing.iter().map(|generation| generation.name.dataset.clone()).collect();
        changed_conditions.retain(|dataset| !generations.contains_key(dataset));
        changed_conditions.extend(damaged.keys().filter(|dataset| !before.damaged.contains_key(*dataset)).cloned());
        self.live.rehearse(&incoming, || Ok(()))?;

        self.config.follow(state.definitions()?, |config| {
            let next = Snapshot { generations, damaged, ..Snapshot::empty(config) };
            self.live.catalog.follow(state, || drop(self.live.change(|snapshot| *snapshot = next)))
        })?;
        for generation in incoming {
            tracing::info!(generation = %generation.name, "swapped");
            self.events.send(Event::Swap { generation: generation.name.clone() });
        }
        for dataset in changed_conditions {
            self.events.send(Event::Condition { dataset });
        }
        for generation in outgoing {
            self.live.invalidate(&generation);
        }
        Ok(())
    }
}

type Generations = BTreeMap<DatasetKey, Arc<Generation>>;

fn not_among(these: &Generations, others: &Generations) -> Vec<Arc<Generation>> {
    let is_among = |dataset, one| others.get(dataset).is_some_and(|other| Arc::ptr_eq(one, other));
    these.iter().filter(|(dataset, one)| !is_among(*dataset, one)).map(|(_, one)| one.clone()).collect()
}
