//! The live generations, and answering queries from them.

mod access;
mod answering;
mod changes;
mod cursor;
mod export;
mod leases;
mod metrics;
mod names;
mod planner;
mod results;
mod tallies;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use access::Caller;
pub(crate) use answering::Prepared;
pub(crate) use changes::ChangeKind;
pub(crate) use metrics::Metrics;
use parking_lot::RwLock;

use self::leases::Leases;
use self::results::ResultCache;
use crate::catalog::{Catalog, GenerationRecord, Status};
use crate::config::Config;
use crate::engine::{Engines, Generation};
use crate::model::{DatasetKey, Error, GenerationName, Result};

/// The config and every dataset at one instant. A request takes one and reads nothing else, which pins its generations.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub config: Arc<Config>,
    pub generations: BTreeMap<DatasetKey, Arc<Generation>>,
    /// Datasets whose offline load is running.
    pub offline: BTreeSet<DatasetKey>,
    /// Datasets whose live generation is damaged and could not be mended.
    pub damaged: BTreeMap<DatasetKey, Error>,
}

impl Snapshot {
    /// Why the dataset's live generation cannot be read whole, if it cannot.
    pub(crate) fn damage(&self, dataset: &DatasetKey) -> Option<&Error> {
        self.damaged.get(dataset).or_else(|| self.generations.get(dataset)?.damage())
    }

    fn serving(&self, dataset: &DatasetKey) -> Result<&Arc<Generation>> {
        if self.offline.contains(dataset) {
            bail!(
                DatasetOffline,
                "{dataset} is offline while its full load runs; to avoid this, turn on [online_full_load] and the dataset's `online`"
            );
        }
        self.generations.get(dataset).ok_or_else(|| {
            self.damaged
                .get(dataset)
                .cloned()
                .unwrap_or_else(|| fault!(DatasetEmpty, "{dataset} has not been loaded yet"))
        })
    }
}

pub(crate) struct Live {
    snapshot: RwLock<Arc<Snapshot>>,
    pub catalog: Catalog,
    pub engines: Engines,
    pub metrics: Metrics,
    results: ResultCache,
    leases: Leases,
}

impl Live {
    pub(crate) fn new(config: Config, catalog: Catalog) -> Self {
        let engines = Engines::new(&config, catalog.owner.clone());
        let results = ResultCache::new(config.settings.server.result_cache_mb.saturating_mul(1 << 20));
        let (generations, offline, damaged) = Default::default();
        let snapshot = RwLock::new(Arc::new(Snapshot { config: Arc::new(config), generations, offline, damaged }));
        Self { snapshot, catalog, engines, metrics: Metrics::default(), results, leases: Leases::default() }
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.read().clone()
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.snapshot.read().config.clone()
    }

    /// Replaces the one pointer through which all datasets are read. Gives the snapshot that it replaced.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Snapshot)) -> Arc<Snapshot> {
        let mut current = self.snapshot.write();
        let mut next = Snapshot::clone(&current);
        change(&mut next);
        std::mem::replace(&mut current, Arc::new(next))
    }

    pub(crate) fn open(&self, record: &GenerationRecord) -> Result<Arc<Generation>> {
        self.engines.open(record.name.clone(), record.schema.clone()).map(Arc::new)
    }

    /// A generation by name: live, kept, held if the caller is an admin, or for a cursor one that was just removed.
    fn pinned(
        &self,
        snapshot: &Snapshot,
        name: &GenerationName,
        caller: &Caller,
        for_cursor: bool,
    ) -> Result<Arc<Generation>> {
        if snapshot.generations.get(&name.dataset).is_some_and(|live| live.name == *name) {
            return snapshot.serving(&name.dataset).cloned();
        }
        let gone = || fault!(GenerationGone, "generation {name} is gone; ask again without `generation` or `cursor`");
        let record = self.catalog.generation(name);
        let held = record.as_ref().is_some_and(|record| record.status == Status::Held);
        if held && !caller.is_admin() {
            bail!(Forbidden, "generation {name} is held, and only an admin may query it");
        }
        let lifetime = snapshot.config.settings.server.cursor_lifetime.0;
        let generation = match (self.leases.get(name, caller), &record) {
            (Some(generation), Some(_)) => generation,
            (Some(generation), None) if for_cursor => generation,
            // Cleanup may take the folder between the look at the catalog and the opening.
            (None, Some(record)) => self
                .open(record)
                .map_err(|error| if self.catalog.generation(name).is_none() { gone() } else { error })?,
            _ => return Err(gone()),
        };
        self.leases.renew(&generation, lifetime, for_cursor, held);
        Ok(generation)
    }

    /// Frees what `outgoing` had cached. Answers are keyed by generation, so this is not what keeps them fresh.
    pub(crate) fn invalidate(&self, outgoing: &Generation) {
        self.results.invalidate(&outgoing.name);
        let snapshot = self.snapshot();
        if let Some(successor) = snapshot.generations.get(&outgoing.name.dataset) {
            outgoing.cool(successor);
        }
        if outgoing.schema.is_dimension() {
            snapshot.generations.values().for_each(|facts| facts.forget_lookups(&outgoing.name));
        }
        self.tidy();
    }

    /// Lets go of expired cursors' generations, and of the memory that caches have released.
    pub(crate) fn tidy(&self) {
        self.leases.expire();
        self.results.settle();
        self.metrics.column_cache_bytes.set(self.engines.columns.settle() as i64);
    }
}
