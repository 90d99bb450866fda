//! Opens the live generations at a start.

use std::sync::Arc;

use super::GenerationStore;
use crate::catalog::GenerationRecord;
use crate::engine::{Generation, most_bytes_verified_first};
use crate::load::home::Process;
use crate::model::{Code, Result};

impl GenerationStore {
    /// Serves each live generation that is not served yet, all in one snapshot.
    pub(in crate::load) fn open_live_generations(&self) {
        let (state, snapshot) = (self.live.catalog.state(), self.live.snapshot());
        let mut opened = Vec::new();
        for record in state.live_generations() {
            let dataset = &record.name.dataset;
            if snapshot.generations.get(dataset).is_none_or(|served| served.name != record.name) {
                opened.push((dataset, self.open_live(record)));
            }
        }
        self.live.change(|snapshot| {
            for (dataset, generation) in opened {
                snapshot.generations.remove(dataset);
                snapshot.damaged.remove(dataset);
                match generation {
                    Ok(generation) => {
                        snapshot.generations.insert(dataset.clone(), generation);
                    }
                    Err(error) => {
                        tracing::error!(%dataset, "{error}");
                        snapshot.damaged.insert(dataset.clone(), error);
                    }
                }
            }
        });
    }

    /// A server does not make its readers wait while it reads all of a large generation. Each part's checksum is tested
    /// when a query reads it, and the whole is verified in the background.
    fn open_unverified(&self, record: &GenerationRecord) -> Option<Arc<Generation>> {
        if self.process != Process::Server || record.bytes <= most_bytes_verified_first() {
            return None;
        }
        self.live.open(record).ok().filter(|generation| generation.engine().is_none())
    }

    fn open_live(&self, record: &GenerationRecord) -> Result<Arc<Generation>> {
        let dataset = &record.name.dataset;
        if let Some(generation) = self.open_unverified(record) {
            self.suspect(std::slice::from_ref(dataset));
            return Ok(generation);
        }
        let generation = match self.open_verified(record) {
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
        if self.process == Process::Server {
            self.mend_live_backup(dataset);
        }
        Ok(generation)
    }
}
