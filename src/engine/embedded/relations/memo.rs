//! Work that one query does once, for all its segments.

use std::sync::OnceLock;

use crate::engine::embedded::scanning::{Scanning, Tuning};
use crate::engine::embedded::segments::Segments;
use crate::model::{Budget, Result};

pub(super) struct Memo<T>(OnceLock<Result<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Memo<T> {
    /// The first thread that asks scans the other dataset, and the rest wait for it.
    pub(super) fn get(
        &self,
        segments: &Segments,
        budget: &Budget,
        scan: impl FnOnce(&Scanning) -> Result<T>,
    ) -> Result<&T> {
        let result = self.0.get_or_init(|| scan(&Scanning::within_another(segments, budget, Tuning::of_process())));
        result.as_ref().map_err(Clone::clone)
    }
}
