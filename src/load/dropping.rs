//! Removes the data of a dataset whose definition is gone.

use std::collections::BTreeSet;

use super::Service;
use crate::catalog::Commit;
use crate::model::{DatasetKey, GenerationName, Result};

impl Service {
    /// Deleting a definition removes nothing, so that it can be undone. This says what is left.
    pub(crate) fn undefined_datasets(&self) -> Vec<String> {
        let (config, state) = (self.live.config(), self.live.catalog.state());
        let stored = state.generations().map(|record| &record.name.dataset);
        let defined = config.dataset_keys();
        let left: BTreeSet<_> = stored.filter(|key| !defined.contains(key)).collect();
        left.iter()
            .map(|key| format!("{key} is no longer defined, and its data is kept until `liveset drop {key}`"))
            .collect()
    }

    /// Gives the generations that were removed.
    pub(crate) fn drop_dataset(&self, dataset: &DatasetKey) -> Result<Vec<GenerationName>> {
        // While this is held, no job starts.
        let queue = self.queue.lock();
        let (snapshot, records) = (self.live.snapshot(), self.live.catalog.generations(dataset));
        queue.check_open()?;
        if snapshot.config.dataset_keys().contains(dataset) {
            bail!(
                Conflict,
                "{dataset} is still defined; delete config/datasets/{dataset}.toml and reload the config first"
            );
        }
        if records.is_empty() {
            bail!(UnknownDataset, "there is no data of a dataset `{dataset}`");
        }
        if let Some(task) =
            queue.running.values().chain(&queue.waiting).find(|task| task.with(|job| job.claims.contains(dataset)))
        {
            bail!(Conflict, "job {} may still write {dataset}; wait for it, or cancel it", task.id);
        }
        let state = self.live.catalog.state();
        let mut live = state.datasets().filter_map(|(_, record)| record.live());
        if let Some(facts) = live.find(|facts| facts.schema.lookups.iter().any(|lookup| lookup.dataset == *dataset)) {
            bail!(
                OrphanedFacts,
                "{} refers to {dataset}; load it without that lookup, or drop it, first",
                facts.name.dataset
            );
        }
        let commit = Commit { removed: records.into_iter().map(|record| record.name).collect(), ..Commit::default() };
        self.live.catalog.commit(&commit, &snapshot.config, || {
            self.live.change(|snapshot| {
                snapshot.generations.remove(dataset);
                snapshot.damaged.remove(dataset);
            });
        })?;
        self.live.catalog.forget_jobs_of(dataset)?;
        drop((queue, snapshot));
        self.store.remove_retired(std::slice::from_ref(dataset))?;
        Ok(commit.removed)
    }
}
