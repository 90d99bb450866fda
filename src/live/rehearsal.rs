//! Asks recent questions of a job's generations before they go live.
//!
//! A computed or related column is made by the first query that needs it, and a swap makes those of the dataset and
//! of its neighbours useless. So the job makes them again while the old generations still answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Live;
use super::recent::Question;
use super::snapshot::Snapshot;
use crate::engine::Generation;
use crate::model::query::Query;
use crate::model::{Budget, DatasetKey, Result};

/// The most that a swap waits.
const MOST_TIME: Duration = Duration::from_secs(10);

impl Live {
    /// A question that fails is left for its asker to meet. `check` stops the rehearsal if the job is cancelled.
    pub(crate) fn rehearse(&self, incoming: &[Arc<Generation>], check: impl Fn() -> Result<()>) -> Result<()> {
        let is_changed = |dataset: &DatasetKey| incoming.iter().any(|generation| generation.name.dataset == *dataset);
        let questions = self.recent.due(is_changed);
        if questions.is_empty() {
            return Ok(());
        }
        let snapshot = Arc::new(Snapshot::with(&self.snapshot(), incoming));
        let budget = Budget::new(Some(Instant::now() + MOST_TIME), self.engines.columns.pool.clone());
        for Question { dataset, query, caller, .. } in questions {
            check()?;
            let prepared = self.prepare(&snapshot, dataset.as_str(), Query::clone(&query), &caller, &budget);
            let _ = prepared.and_then(|prepared| prepared.compute(&self.catalog.owner));
        }
        Ok(())
    }
}
