//! Retires the data of a dataset whose definition is gone.

use std::collections::BTreeSet;

use super::GenerationStore;
use crate::catalog::Commit;
use crate::model::{DatasetKey, GenerationName, Result};

impl GenerationStore {
    /// Deleting a definition removes nothing, so that it can be undone. This has a line for each dataset that is left.
    pub(crate) fn undefined_datasets(&self) -> Vec<String> {
        let (config, state) = (self.live.config(), self.live.catalog.state());
        let stored: BTreeSet<&DatasetKey> = state.generations().map(|record| &record.name.dataset).collect();
        let line = |key| format!("{key} is no longer defined, and its data is kept until `liveset drop {key}`");
        stored.difference(&config.dataset_keys()).map(line).collect()
    }

    pub(in crate::load) fn check_is_undefined(&self, dataset: &DatasetKey) -> Result<()> {
        if self.live.config().dataset_keys().contains(dataset) {
            bail!(
                Conflict,
                "{dataset} is still defined; delete config/datasets/{dataset}.toml and reload the config first"
            );
        }
        Ok(())
    }

    /// Gives the generations that were retired. The caller lets no job start meanwhile.
    pub(in crate::load) fn retire_dataset(&self, dataset: &DatasetKey) -> Result<Vec<GenerationName>> {
        let catalog = &self.live.catalog;
        let removed: Vec<GenerationName> = catalog.generations(dataset).into_iter().map(|record| record.name).collect();
        if removed.is_empty() {
            bail!(UnknownDataset, "there is no data of a dataset `{dataset}`");
        }
        for live in catalog.state().live_generations() {
            if live.schema.lookups.iter().any(|lookup| lookup.dataset == *dataset) {
                let facts = &live.name.dataset;
                bail!(OrphanedFacts, "{facts} refers to {dataset}; load it without that lookup, or drop it, first");
            }
        }
        let commit = Commit { removed, ..Commit::default() };
        catalog.commit_and_show(&commit, &self.live.config(), || {
            self.live.change(|snapshot| {
                snapshot.generations.remove(dataset);
                snapshot.damaged.remove(dataset);
            });
        })?;
        catalog.forget_jobs_of(dataset)?;
        Ok(commit.removed)
    }
}
