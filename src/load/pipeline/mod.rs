//! One job: build, check, back up, swap, invalidate, clean up. Start at `run.rs`.
//!
//! `ARCHITECTURE.md` argues why a crash at each step is safe.

mod checks;
mod commits;
mod model_use;
mod retention;
mod rollback;
mod run;
mod steps;

pub(super) use checks::{refuse_orphans_of, surrogate_keys};
pub(super) use retention::warnings as retention_warnings;
pub(super) use rollback::{companions as rollback_companions, target as rollback_target};
pub(super) use run::{Outcome, Pipeline, takes_dataset_offline};
