//! Limits how much of one kind of work is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::model::Result;

/// Counts work in flight, and refuses what is too much rather than letting it wait.
#[derive(Default)]
pub(super) struct Gate(Arc<AtomicUsize>);

pub(super) struct Pass(Arc<AtomicUsize>);

impl Gate {
    pub(super) fn enter(&self, limit: usize, what: &str) -> Result<Pass> {
        let before = self.0.fetch_add(1, Ordering::Relaxed);
        // It is made before the test, so that a refusal drops it and gives the place back.
        let pass = Pass(self.0.clone());
        if before >= limit {
            bail!(TooManyRequests, "the limit of {limit} {what} is reached; try again in a moment");
        }
        Ok(pass)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
