//! An open home, and the order in which a start finishes whatever a crash left undone.

use std::sync::Arc;

use parking_lot::Mutex;

use super::config_store::ConfigStore;
use super::events::Events;
use super::home::{self, HomeLock, Process};
use super::nodes::Node;
use super::outdated::record_missing_recipes;
use super::pipeline::Pipeline;
use super::scheduler::{Plans, Scheduler};
use super::store::GenerationStore;
use crate::catalog::{Catalog, is_followers_home};
use crate::config::Config;
use crate::live::Live;
use crate::model::{Code, DatasetKey, GenerationName, Result};

pub(crate) struct Service {
    pub live: Arc<Live>,
    pub store: Arc<GenerationStore>,
    pub scheduler: Arc<Scheduler>,
    pub plans: Plans,
    pub config: Arc<ConfigStore>,
    pub node: Node,
    pub events: Events,
    /// Held for as long as the process lives.
    pub lock: HomeLock,
    /// Held to finish a start, which a duty and a promotion may both try.
    starting: Mutex<()>,
}

/// Every open segment holds a file.
fn raise_limit_on_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

impl Service {
    /// Opens the home. Queued jobs wait for [`Scheduler::start`].
    pub(crate) fn open(config: Config, process: Process) -> Result<Arc<Self>> {
        let lock = home::lock(&config.home)?;
        let catalog = match (is_followers_home(&config), process) {
            (false, _) => Catalog::open(&config)?,
            (true, Process::Command) => Catalog::open_to_follow(&config)?,
            (true, Process::Server) => {
                bail!(NotLeader, "this home is a follower's; serve it with --follow, or run `liveset promote` first")
            }
        };
        catalog.mend(&[])?;
        Self::with_catalog(config, catalog, lock, process)
    }

    /// Opens the home as a follower's, whatever it was before.
    pub(crate) fn follow(config: Config) -> Result<Arc<Self>> {
        let lock = home::lock(&config.home)?;
        let catalog = Catalog::open_to_follow(&config)?;
        catalog.mend(&[])?;
        Self::with_catalog(config, catalog, lock, Process::Server)
    }

    pub(super) fn with_catalog(
        config: Config,
        catalog: Catalog,
        lock: HomeLock,
        process: Process,
    ) -> Result<Arc<Self>> {
        raise_limit_on_open_files();
        let live = Arc::new(Live::new(config, catalog));
        let events = Events::new();
        let store = Arc::new(GenerationStore::new(live.clone(), events.clone(), process));
        let pipeline = Pipeline { live: live.clone(), store: store.clone(), events: events.clone(), process };
        let scheduler = Arc::new(Scheduler::new(pipeline));
        let plans = Plans::new(live.clone(), scheduler.clone());
        let config = Arc::new(ConfigStore::new(live.clone(), store.clone(), events.clone()));
        let node = Node::new(live.clone(), config.clone(), events.clone());
        let service = Self { live, store, scheduler, plans, config, node, events, lock, starting: Mutex::default() };
        if let Err(not_leader) = service.node.check_leads() {
            service.scheduler.close(not_leader);
            service.node.start_following()?;
            return Ok(Arc::new(service));
        }
        match service.recover() {
            Err(error) if error.code == Code::StorageFailed => {
                tracing::error!("queries are answered, but no job runs yet: {error}");
                service.scheduler.close(error);
                service.store.open_live_generations();
            }
            recovered => recovered?,
        }
        Ok(Arc::new(service))
    }

    /// No job runs until this has succeeded, so it can be tried again.
    fn recover(&self) -> Result<()> {
        self.live.catalog.catch_up(&self.live.config())?;
        self.store.point_at_moved_backups()?;
        record_missing_recipes(&self.live.catalog, &self.live.config())?;
        self.config.publish()?;
        self.store.open_live_generations();
        self.store.remove_leftovers()?;
        self.scheduler.recover_jobs()
    }

    /// Finishes a start that could not write, once it can.
    pub(super) fn finish_starting(&self) {
        let _one_at_a_time = self.starting.lock();
        // The config is asked, and not the role: a promotion puts the home's own config in force last.
        if self.scheduler.check_open().is_ok() || self.live.config().is_published {
            return;
        }
        match self.recover() {
            Ok(()) => {
                tracing::info!("the home can be written again, and jobs run");
                self.scheduler.open();
            }
            Err(error) => self.scheduler.close(error),
        }
    }

    pub(super) fn can_load(&self) -> bool {
        self.node.check_leads().is_ok() && self.scheduler.check_open().is_ok()
    }

    /// Makes a follower the leader. Gives a line for each thing to know.
    pub(crate) fn promote(&self) -> Result<Vec<String>> {
        let report = self.node.promote()?;
        self.finish_starting();
        self.scheduler.check_open()?;
        self.scheduler.submit_first_loads()?;
        Ok(report)
    }

    /// Removes the data of a dataset that is no longer defined. Gives the generations that were removed.
    pub(crate) fn drop_dataset(&self, dataset: &DatasetKey) -> Result<Vec<GenerationName>> {
        self.store.check_is_undefined(dataset)?;
        let removed = self.scheduler.while_unclaimed(dataset, || self.store.retire_dataset(dataset))?;
        self.store.remove_retired(std::slice::from_ref(dataset))?;
        Ok(removed)
    }

    /// After `staging` has changed. A job that is at the dataset makes it fail, so it is for trying again.
    pub(super) fn bring_backups_into_staging(&self) -> Result<()> {
        while let Some(record) = self.store.backed_up_elsewhere() {
            let dataset = record.name.dataset.clone();
            // Nothing is copied while a job would keep it from being committed.
            self.scheduler.while_unclaimed(&dataset, || Ok(()))?;
            self.store.back_up_anew(record, |commit| self.scheduler.while_unclaimed(&dataset, commit))?;
        }
        Ok(())
    }

    /// Gives what was wrong, if anything was.
    pub(super) fn mend_catalog(&self) -> Result<Option<String>> {
        self.live.catalog.mend(&self.scheduler.active_jobs())
    }

    /// Gives what was wrong, if anything was. A start that has not finished does this itself, once it can.
    pub(super) fn mend_publication(&self) -> Result<Option<String>> {
        self.scheduler.check_open()?;
        let damage = self.live.catalog.mend_publication(&self.live.config())?;
        if damage.is_some() {
            self.store.remove_superseded_publications()?;
        }
        Ok(damage)
    }
}
