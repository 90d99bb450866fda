//! Loads a watched file once it has changed and settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Service;
use crate::model::{DatasetKey, Job, Result};
use crate::source::files::Files;

const SETTLE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(60);

/// Has the files loaded again if their job failed through no fault of theirs.
pub(super) fn forget_if_unread(service: &Service, job: &Job) -> Result<()> {
    if !job.had_passing_failure() {
        return Ok(());
    }
    job.request.steps().iter().try_for_each(|step| service.live.catalog.note_watched_files(&step.dataset, ""))
}

struct Sighting {
    fingerprint: String,
    since: Instant,
    handled_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Watches(BTreeMap<DatasetKey, Sighting>);

impl Watches {
    pub(super) fn tick(&mut self, service: &Arc<Service>) -> Result<()> {
        let config = service.live.config();
        for (dataset, definition) in config.datasets.iter().filter(|(_, definition)| definition.source.watch) {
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
            if !is_due || !settled || service.active_jobs().iter().any(|job| job.claims.contains(dataset)) {
                continue;
            }
            if service.live.catalog.watched_files(dataset)? != Some(fingerprint) {
                if files.are_being_written() {
                    sighting.since = Instant::now();
                    continue;
                }
                service.submit_full_load(dataset, "watch")?;
            }
            sighting.handled_at = Some(Instant::now());
        }
        Ok(())
    }
}
