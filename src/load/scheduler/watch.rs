//! Loads a watched file once it has changed and settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatch::Scheduler;
use crate::config::SourceDefinition;
use crate::live::Live;
use crate::model::{DatasetKey, Result};
use crate::source::files::Files;

const SETTLE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(60);

struct Sighting {
    fingerprint: String,
    since: Instant,
    handled_at: Option<Instant>,
}

/// By the dataset, and the name of its source.
#[derive(Default)]
pub(in crate::load) struct Watches(BTreeMap<(DatasetKey, Option<String>), Sighting>);

impl Watches {
    pub(in crate::load) fn tick(&mut self, live: &Live, scheduler: &Arc<Scheduler>) {
        let config = live.config();
        for (dataset, definition) in config.datasets.iter().filter(|(_, definition)| definition.enabled) {
            for source in definition.sources.iter().filter(|source| source.watch) {
                // A file that is missing is most likely being replaced.
                if let Some(files) = source.file.as_ref().and_then(|pattern| Files::find(&config.home, pattern).ok())
                    && let Err(error) = self.look(dataset, source, &files, live, scheduler)
                {
                    tracing::warn!(%dataset, %error, "the load of a watched file could not be queued");
                    // It is tried again once it has been seen to settle anew.
                    self.0.remove(&(dataset.clone(), source.name.clone()));
                }
            }
        }
    }

    fn look(
        &mut self,
        dataset: &DatasetKey,
        source: &SourceDefinition,
        files: &Files,
        live: &Live,
        scheduler: &Arc<Scheduler>,
    ) -> Result<()> {
        let watched = (dataset.clone(), source.name.clone());
        let fingerprint = files.fingerprint();
        let Some(sighting) = self.0.get_mut(&watched).filter(|sighting| sighting.fingerprint == fingerprint) else {
            self.0.insert(watched, Sighting { fingerprint, since: Instant::now(), handled_at: None });
            return Ok(());
        };
        let settled = sighting.since.elapsed() >= source.settle.map_or(SETTLE, |settle| settle.0);
        let is_due = sighting.handled_at.is_none_or(|at| at.elapsed() >= RETRY);
        if !is_due || !settled || scheduler.active_jobs().iter().any(|job| job.claims.contains(dataset)) {
            return Ok(());
        }
        if live.catalog.watched_files(dataset, source.name.as_deref())? != Some(fingerprint) {
            if files.are_being_written() {
                sighting.since = Instant::now();
                return Ok(());
            }
            scheduler.submit_full_load(dataset, source.name.as_deref(), "watch")?;
        }
        sighting.handled_at = Some(Instant::now());
        Ok(())
    }
}
