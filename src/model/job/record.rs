//! A job's record: what it was asked, how far it is and what it did.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::report::{LoadReport, StepName, StepReport, StepState};
use crate::model::{Code, DatasetKey, Error, GenerationName, JobId, JobRequest, LoadType, Time, Upload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobState {
    Queued,
    Running,
    Held,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Held => "held",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    Online,
    Offline,
}

/// Why a job was held, and what became of that.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Hold {
    pub reason: Error,
    /// Who published or discarded it. Null while it waits, or if a later job replaced it.
    pub decided_by: Option<String>,
    pub decided_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: JobId,
    pub request: JobRequest,
    /// The datasets that no other job may write while this one runs.
    pub claims: Vec<DatasetKey>,
    pub state: JobState,
    pub mode: Mode,
    /// Whether the job was held and is now to be swapped in as it was built.
    pub publishing: bool,
    pub hold: Option<Hold>,
    /// Whether someone has cancelled it while it ran, as opposed to the server stopping.
    #[serde(skip)]
    pub cancelling: bool,
    /// Its place in the queue, which it joins again when it is published or resumed.
    pub queue_place: i64,
    /// Whether it failed for a reason other than its rows, so that its upload waits to be resumed or discarded.
    #[serde(default)]
    pub keeps_upload: bool,
    /// What went wrong in each attempt of a plan that was then tried again.
    #[serde(default)]
    pub failed_attempts: Vec<String>,
    /// How often a crash has cut it short.
    pub interruptions: u8,
    pub steps: Vec<StepReport>,
    /// One for each step of the request, then the datasets that those steps touched.
    pub loads: Vec<LoadReport>,
    /// Percent of the build that is done, where that can be told.
    pub progress: Option<u8>,
    pub warnings: Vec<String>,
    pub submitted_by: String,
    pub submitted_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub error: Option<Error>,
}

impl Job {
    pub(crate) fn new(request: JobRequest, claims: Vec<DatasetKey>, mode: Mode, submitted_by: String) -> Self {
        let loads = match &request {
            JobRequest::Rollback { dataset, .. } => vec![LoadReport::new(dataset.clone(), "rollback")],
            JobRequest::EditLastRun { dataset, .. } => vec![LoadReport::new(dataset.clone(), "last_run")],
            request => request.steps().iter().map(LoadReport::of_step).collect(),
        };
        let mut job = Self {
            id: JobId(0),
            request,
            claims,
            state: JobState::Queued,
            mode,
            publishing: false,
            hold: None,
            cancelling: false,
            queue_place: 0,
            keeps_upload: false,
            failed_attempts: Vec::new(),
            interruptions: 0,
            steps: Vec::new(),
            loads,
            progress: None,
            warnings: Vec::new(),
            submitted_by,
            submitted_at: Time::now(),
            started_at: None,
            finished_at: None,
            error: None,
        };
        job.clear_reports();
        job
    }

    /// Forgets what an earlier attempt did.
    pub(crate) fn clear_reports(&mut self) {
        self.steps = StepName::ALL.map(|name| StepReport { name, state: StepState::Pending, ms: 0 }).into();
        self.warnings.clone_from(&self.failed_attempts);
        self.loads.truncate(self.request.steps().len().max(1));
        for load in &mut self.loads {
            *load = LoadReport::new(load.dataset.clone(), load.kind.clone());
        }
    }

    /// Whether it failed while it was loading identifiers, or still has its upload.
    pub(crate) fn can_resume(&self) -> bool {
        // A full load that names identifiers is reported as sequential too.
        let by_identifier =
            |load: &LoadReport| load.kind == LoadType::Sequential.name() || !load.identifiers.is_empty();
        self.keeps_upload || (self.state == JobState::Failed && self.loads.iter().any(by_identifier))
    }

    pub(crate) fn error_code(&self) -> Option<Code> {
        self.error.as_ref().map(|error| error.code)
    }

    /// Whether it failed through no fault of what it read, so that the same job may succeed later.
    pub(crate) fn had_passing_failure(&self) -> bool {
        use Code::*;
        let passing = matches!(
            self.error_code(),
            Some(StorageFailed | EngineUnavailable | Interrupted | Damaged | OutcomeUnknown)
        );
        self.state == JobState::Failed && passing
    }

    pub(crate) fn may_have_committed(&self) -> bool {
        self.state == JobState::Succeeded || self.error_code() == Some(Code::OutcomeUnknown)
    }

    pub(crate) fn upload(&self) -> Option<&Upload> {
        self.request.steps().first()?.upload.as_ref()
    }

    /// Of every generation that it may build.
    pub(crate) fn generation_names(&self) -> Vec<GenerationName> {
        self.claims.iter().map(|dataset| GenerationName { dataset: dataset.clone(), job: self.id }).collect()
    }

    pub(crate) fn plan(&self) -> Option<&str> {
        if let JobRequest::Plan { plan, .. } = &self.request { Some(plan) } else { None }
    }

    /// Puts a plan that has just failed back in the queue, if it has a retry left. Gives how long it is to wait.
    pub(crate) fn queue_for_retry(&mut self) -> Option<Duration> {
        let JobRequest::Plan { retries, retry_after, .. } = self.request else { return None };
        let attempt = self.failed_attempts.len() + 1;
        if self.state != JobState::Failed || attempt > usize::from(retries) {
            return None;
        }
        let error = self.error.take()?;
        let attempts = usize::from(retries) + 1;
        let wait = jiff::SignedDuration::try_from(retry_after).unwrap_or(jiff::SignedDuration::MAX);
        self.failed_attempts
            .push(format!("attempt {attempt} of {attempts} failed, and the next was due {wait:#} later: {error}"));
        self.clear_reports();
        self.state = JobState::Queued;
        self.finished_at = None;
        Some(retry_after)
    }

    /// Notes who has decided on a job that is held.
    pub(crate) fn note_decision(&mut self, by: &str) {
        self.note_hold();
        if let Some(hold) = &mut self.hold {
            hold.decided_by = Some(by.to_owned());
            hold.decided_at = Some(Time::now());
        }
    }

    /// Keeps the first reason for which it was held, since its error is cleared or replaced when it ends.
    fn note_hold(&mut self) {
        if let (JobState::Held, None, Some(reason)) = (self.state, &self.hold, &self.error) {
            if reason.code != Code::Held {
                self.steps[StepName::Check as usize].state = StepState::Failed;
            }
            self.hold = Some(Hold { reason: reason.clone(), decided_by: None, decided_at: None });
        }
    }

    /// Leaves the running state. Whatever was under way has failed, and the rest will not run.
    pub(crate) fn end(&mut self, state: JobState, error: Option<Error>) {
        // The first call is for a job that was held until now, and the second for one that is held from now on.
        self.note_hold();
        for step in &mut self.steps {
            step.state = state_at_end(step.state, state);
        }
        for load in &mut self.loads {
            for identifier in &mut load.identifiers {
                identifier.state = state_at_end(identifier.state, state);
            }
        }
        self.finished_at = (state != JobState::Held).then(Time::now);
        self.state = state;
        self.error = error;
        self.progress = None;
        self.note_hold();
        self.keeps_upload = self.upload().is_some() && self.failed_through_no_fault_of_its_rows();
    }

    fn failed_through_no_fault_of_its_rows(&self) -> bool {
        let is_about_the_server = matches!(
            self.error_code(),
            Some(Code::Misconfigured | Code::InvalidConfig | Code::UnknownDataset | Code::Conflict | Code::Internal)
        );
        self.had_passing_failure() || (self.state == JobState::Failed && is_about_the_server)
    }
}

/// What becomes of a step or an identifier when its job ends in this state.
fn state_at_end(step: StepState, job: JobState) -> StepState {
    match (step, job) {
        (StepState::Running, JobState::Succeeded) => StepState::Succeeded,
        (StepState::Running, _) => StepState::Failed,
        (StepState::Pending, JobState::Held) => StepState::Pending,
        (StepState::Pending, _) => StepState::Skipped,
        (ended, _) => ended,
    }
}
