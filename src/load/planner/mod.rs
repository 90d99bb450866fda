//! Decides what a load reads and what its last runs become. All of it is pure: nothing here does I/O.
//!
//! In the order of a load: `behaviour` says what its type means, `step` fixes the request, and `source` its part
//! for each source. For one source, `units` divides that part,
//! `journal` says how far a change table can be trusted, `reads` lists the `queries` in their order, and `last_runs`
//! takes what was read.

mod behaviour;
mod coverage;
#[cfg(test)]
mod examples;
mod journal;
mod last_runs;
mod queries;
mod reads;
mod source;
mod step;
mod units;

pub(super) use behaviour::{Effect, Since, Versions};
pub(super) use coverage::Coverage;
pub(super) use journal::{JournalOutcome, JournalPlan};
pub(super) use last_runs::{Finished, NewestChanges, Readings, last_runs_after};
pub(super) use queries::{Query, Text};
pub(super) use reads::{EarlierReading, OwnRead, Read, Spooling, plan_reads};
pub(super) use source::SourcePlan;
pub(super) use step::{Reset, StepPlan};
pub(super) use units::{Discovery, Division, Unit, divide, identifier_units};
