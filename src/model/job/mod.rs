//! A job: its stored record, the reports in that, and what clients see of it.

mod record;
mod report;
mod view;

pub(crate) use record::{Job, JobState, Mode};
pub(crate) use report::{IdentifierReport, LoadReport, QueryReport, Rejection, RowCounts, StepName, StepState};
pub(crate) use view::JobView;
