//! Opens a home, and finishes whatever a crash left undone.

use std::sync::Arc;

use super::Service;
use super::home::{self, HomeLock};
use super::store::GenerationStore;
use crate::catalog::{Catalog, GenerationRecord};
use crate::config::Config;
use crate::engine::Generation;
use crate::live::Live;
use crate::model::{Code, Result};

/// Every open segment holds a file.
fn raise_limit_on_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

impl Service {
    /// Opens the home. Queued jobs wait for [`Service::start`].
    pub(crate) fn open(config: Config, serving: bool) -> Result<Arc<Self>> {
        let lock = home::lock(&config.home)?;
        let catalog = Catalog::open(&config)?;
        catalog.mend(&[])?;
        Self::with_catalog(config, catalog, lock, serving)
    }

    pub(super) fn with_catalog(config: Config, catalog: Catalog, lock: HomeLock, serving: bool) -> Result<Arc<Self>> {
        raise_limit_on_open_files();
        let live = Arc::new(Live::new(config, catalog));
        let events = tokio::sync::broadcast::channel(1_024).0;
        let service = Arc::new(Self {
            store: GenerationStore::new(live.clone(), events.clone()),
            live,
            events,
            serving,
            queue: Default::default(),
            job_ended: Default::default(),
            reload_lock: Default::default(),
            lock,
        });
        match service.recover() {
            Err(error) if error.code == Code::StorageFailed => {
                tracing::error!("queries are answered, but no job runs yet: {error}");
                service.queue.lock().closed = Some(error);
                service.open_live_generations();
            }
            recovered => recovered?,
        }
        Ok(service)
    }

    /// No job runs until this has succeeded, so it can be tried again.
    fn recover(&self) -> Result<()> {
        self.live.catalog.catch_up(&self.live.config())?;
        self.store.follow_moved_backups()?;
        self.open_live_generations();
        self.store.remove_leftovers()?;
        self.recover_jobs()
    }

    /// Finishes a start that could not write, once it can.
    pub(super) fn finish_starting(self: &Arc<Self>) {
        if self.queue.lock().closed.is_none() {
            return;
        }
        let recovered = self.recover();
        let mut queue = self.queue.lock();
        queue.closed = recovered.err();
        if queue.closed.is_none() {
            tracing::info!("the home can be written again, and jobs run");
            self.dispatch(&mut queue);
        }
    }

    /// Serves each live generation that is not served yet, all in one snapshot.
    fn open_live_generations(&self) {
        let (state, snapshot) = (self.live.catalog.state(), self.live.snapshot());
        let mut opened = Vec::new();
        for (dataset, record) in state.datasets() {
            let Some(record) = record.live() else { continue };
            if snapshot.generations.get(dataset).is_none_or(|served| served.name != record.name) {
                opened.push((dataset, self.open_live(record)));
            }
        }
        self.live.change(|snapshot| {
            for (dataset, generation) in opened {
                snapshot.generations.remove(dataset);
                snapshot.damaged.remove(dataset);
                match generation {
                    Ok(generation) => drop(snapshot.generations.insert(dataset.clone(), generation)),
                    Err(error) => {
                        tracing::error!(%dataset, "{error}");
                        snapshot.damaged.insert(dataset.clone(), error);
                    }
                }
            }
        });
    }

    fn open_live(&self, record: &GenerationRecord) -> Result<Arc<Generation>> {
        let dataset = &record.name.dataset;
        let generation = match self.store.open_verified(record) {
            // Its queries fail only until the engine is back.
            Err(error) if error.code == Code::EngineUnavailable => {
                tracing::warn!(%dataset, "{error}");
                return self.live.open(record);
            }
            opened => opened?,
        };
        if let Err(error) = generation.announce(None) {
            tracing::warn!(%dataset, "{error}");
        }
        if self.serving {
            self.store.mend_live_backup(dataset);
        }
        Ok(generation)
    }
}
