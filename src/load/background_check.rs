//! The slow pass that reads all that a home stores, to find damage while a sound copy still exists.

use std::time::{Duration, Instant};

use super::service::Service;
use crate::engine::SoundFiles;
use crate::model::DatasetKey;

/// After each part, the pass rests this many times as long as the part took.
const REST: u32 = 100;

pub(super) struct BackgroundCheck {
    /// Those that this pass has yet to read. The catalog and the publication come before them.
    remaining: Vec<DatasetKey>,
    last_part_ended: Instant,
    rest: Duration,
}

impl BackgroundCheck {
    pub(super) fn new() -> Self {
        Self { remaining: Vec::new(), last_part_ended: Instant::now(), rest: Duration::ZERO }
    }

    /// Does the next part of the pass, if it is due.
    pub(super) fn tick(&mut self, service: &Service) {
        let mut rest = self.rest;
        if self.remaining.is_empty() {
            rest = rest.max(service.live.config().settings.server.check_interval.0);
        }
        if self.last_part_ended.elapsed() < rest {
            return;
        }
        let started = Instant::now();
        if let Some(dataset) = self.remaining.pop() {
            service.store.mend_dataset(&dataset, SoundFiles::default());
        } else {
            if let Err(error) = service.mend_catalog().and(service.mend_publication()) {
                tracing::error!(%error, "the catalog or its publication could not be verified");
            }
            self.remaining = service.live.catalog.state().dataset_keys();
        }
        self.rest = started.elapsed() * REST;
        self.last_part_ended = Instant::now();
    }
}
