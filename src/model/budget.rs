//! When a query's work stops: at its time limit, or once nobody waits for its answer.

use std::time::Instant;

use super::{Cancel, Result, query_timeout};

/// A loop whose steps each take under a microsecond looks at the clock once in this many.
const STEPS_PER_CHECK: usize = 1_024;

/// The default never stops anything, which is what a load needs.
#[derive(Clone, Default)]
pub(crate) struct Budget {
    pub time: Option<Instant>,
    pub abandoned: Cancel,
}

impl Budget {
    pub(crate) fn check(&self) -> Result<()> {
        if self.abandoned.is_requested() {
            bail!(Cancelled, "the client has left");
        }
        if self.time.is_some_and(|time| Instant::now() > time) {
            return Err(query_timeout());
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_at_step(&self, step: usize) -> Result<()> {
        if step.is_multiple_of(STEPS_PER_CHECK) { self.check() } else { Ok(()) }
    }
}
