//! The live generations, and answering queries from them.
//!
//! A query is prepared (`prepared.rs`) and planned (`plan/`), which resolves its names and its caller's grants
//! (`names/`). The engine scans, and the tallies become tables (`tables/`). The `Answer` then goes to an encoder, such
//! as `json.rs`. `answering.rs` puts the result cache in front of these steps.

mod access;
mod answer;
mod answering;
mod audit;
mod changes;
mod cursor;
mod dashboards;
mod description;
mod export;
mod exposition;
mod json;
mod leases;
mod measure_conditions;
mod metrics;
mod model_check;
mod names;
mod pinning;
mod plan;
mod prepared;
mod recent;
mod rehearsal;
mod results;
mod role_check;
mod row_pages;
mod snapshot;
mod tables;

use std::sync::Arc;

pub(crate) use access::Caller;
pub(crate) use answer::{Answer, Column, Table};
pub(crate) use answering::CacheLookup;
pub(crate) use audit::AuditEntry;
pub(crate) use changes::ChangeKind;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use cursor::{decrypt as decrypt_cursor, encrypt as encrypt_cursor};
pub(crate) use dashboards::{dashboard_mistakes, mistakes_of_dashboard, names_what_is_hidden, visible_dashboard};
pub(crate) use description::Model;
pub(crate) use json::{AnswerJson, Columns, CompleteAnswer};
pub(crate) use metrics::Metrics;
pub(crate) use model_check::{ModelMistake, model_mistakes, model_warnings, new_model_mistakes};
pub(crate) use names::visible_schema;
use parking_lot::RwLock;
pub(crate) use prepared::Prepared;
pub(crate) use role_check::role_mistakes;
pub(crate) use snapshot::Snapshot;

use self::leases::Leases;
use self::recent::RecentQuestions;
use self::results::ResultCache;
use crate::catalog::{Catalog, GenerationRecord};
use crate::config::{Config, MemoryShares};
use crate::engine::{Engines, Generation};
use crate::model::Result;

pub(crate) struct Live {
    snapshot: RwLock<Arc<Snapshot>>,
    pub catalog: Catalog,
    pub engines: Engines,
    pub metrics: Metrics,
    results: ResultCache,
    leases: Leases,
    recent: RecentQuestions,
}

impl Live {
    pub(crate) fn new(config: Config, catalog: Catalog) -> Self {
        let engines = Engines::new(&config, catalog.owner.clone());
        let results = ResultCache::new(MemoryShares::of(&config.settings.server).result_cache as u64);
        let snapshot = RwLock::new(Arc::new(Snapshot::empty(Arc::new(config))));
        Self {
            snapshot,
            catalog,
            engines,
            metrics: Metrics::default(),
            results,
            leases: Leases::default(),
            recent: RecentQuestions::default(),
        }
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.read().clone()
    }

    /// With the number of the publication that it shows.
    pub(crate) fn numbered_snapshot(&self) -> (u64, Arc<Snapshot>) {
        self.catalog.with_number(|| self.snapshot())
    }

    /// Gives the number of the publication that is served.
    pub(crate) fn check_has_publication(&self, least: u64) -> Result<u64> {
        let own = self.catalog.state().number();
        if own < least {
            bail!(
                Behind,
                "this node is at publication {own}, and the request needs {least}; try again, or on another node"
            );
        }
        Ok(own)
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

    /// Frees what `outgoing` had cached. Answers are keyed by generation, so this is not what keeps them fresh.
    pub(crate) fn invalidate(&self, outgoing: &Generation) {
        self.results.invalidate(&outgoing.name);
        let snapshot = self.snapshot();
        if let Some(successor) = snapshot.generations.get(&outgoing.name.dataset) {
            outgoing.cool(successor);
        }
        for generation in snapshot.generations.values() {
            generation.forget_what_read(&outgoing.name);
        }
        self.tidy();
    }

    /// Lets go of expired cursors' generations, and of the memory that caches have released.
    pub(crate) fn tidy(&self) {
        self.leases.expire();
        self.results.settle();
        self.metrics.column_cache_bytes.set(self.engines.columns.bytes() as i64);
        self.metrics.memory_pool_used_bytes.set(self.engines.columns.pool.used() as i64);
    }
}
