//! Loads a watched file once it has changed and settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatch::Scheduler;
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

#[derive(Default)]
pub(in crate::load) struct Watches(BTreeMap<DatasetKey, Sighting>);

impl Watches {
    pub(in crate::load) fn tick(&mut self, live: &Live, scheduler: &Arc<Scheduler>) -> Result<()> {
        let config = live.config();
        for (dataset, definition) in
            config.datasets.iter().filter(|(_, definition)| definition.enabled && definition.source.watch)
        {
            // A file that is missing is most likely being replaced.
            let Some(files) =
                definition.source.file.as_ref().and_then(|pattern| Files::find(&config.home, pattern).ok())
            else {
                continue;
            };
            let fingerprint = files.fingerprint();
            let Some(sighting) = self.0.get_mut(dataset).filter(|sighting| sighting.fingerprint == fingerprint) else {
                self.0.insert(dataset.clone(), Sighting { fingerprint, since: Instant::now(), handled_at: None });
                continue;
            };
            let settled = sighting.since.elapsed() >= definition.source.settle.map_or(SETTLE, |settle| settle.0);
            let is_due = sighting.handled_at.is_none_or(|at| at.elapsed() >= RETRY);
            if !is_due || !settled || scheduler.active_jobs().iter().any(|job| job.claims.contains(dataset)) {
                continue;
            }
            if live.catalog.watched_files(dataset)? != Some(fingerprint) {
                if files.are_being_written() {
                    sighting.since = Instant::now();
                    continue;
                }
                scheduler.submit_full_load(dataset, "watch")?;
            }
            sighting.handled_at = Some(Instant::now());
        }
        Ok(())
    }
}
