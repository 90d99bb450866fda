//! What the routes show of a job.

use serde::Serialize;
use utoipa::ToSchema;

use super::record::{Hold, Job, JobState, Mode};
use super::report::{LoadReport, StepReport};
use crate::model::{Error, JobId, Time};

/// A job as clients see it.
#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub(crate) struct JobView<'a> {
    id: JobId,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<&'a str>,
    #[serde(flatten)]
    load: Option<&'a LoadReport>,
    /// A plan's loads, in place of one load's members.
    #[serde(skip_serializing_if = "Option::is_none")]
    loads: Option<&'a [LoadReport]>,
    /// Other datasets that changed with this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    also: Option<&'a [LoadReport]>,
    mode: Mode,
    state: JobState,
    progress: Option<u8>,
    steps: &'a [StepReport],
    resumable: bool,
    /// Whether its pushed rows wait for it to be resumed or cancelled.
    keeps_upload: bool,
    /// Null unless it is or was held.
    hold: Option<&'a Hold>,
    warnings: &'a [String],
    submitted_by: &'a str,
    submitted_at: Time,
    started_at: Option<Time>,
    finished_at: Option<Time>,
    error: Option<&'a Error>,
}

impl Job {
    pub(crate) fn view(&self) -> JobView<'_> {
        let plan = self.plan();
        JobView {
            id: self.id,
            plan,
            load: self.loads.first().filter(|_| plan.is_none()),
            loads: plan.map(|_| &self.loads[..]),
            also: self.loads.get(1..).filter(|others| plan.is_none() && !others.is_empty()),
            mode: self.mode,
            state: self.state,
            progress: self.progress,
            steps: &self.steps,
            resumable: self.can_resume(),
            keeps_upload: self.keeps_upload,
            hold: self.hold.as_ref(),
            warnings: &self.warnings,
            submitted_by: &self.submitted_by,
            submitted_at: self.submitted_at,
            started_at: self.started_at,
            finished_at: self.finished_at,
            error: self.error.as_ref(),
        }
    }
}
