//! What a job reports of its steps, and of each dataset that it changed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{DatasetKey, Error, GenerationName, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepName {
    Build,
    Check,
    Backup,
    Swap,
    Invalidate,
    Cleanup,
}

impl StepName {
    pub(crate) const ALL: [Self; 6] =
        [Self::Build, Self::Check, Self::Backup, Self::Swap, Self::Invalidate, Self::Cleanup];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Check => "check",
            Self::Backup => "backup",
            Self::Swap => "swap",
            Self::Invalidate => "invalidate",
            Self::Cleanup => "cleanup",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepState {
    Pending,
    Running,
    Succeeded,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct StepReport {
    pub name: StepName,
    pub state: StepState,
    pub ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct RowCounts {
    pub read: u64,
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub deleted: u64,
    pub rejected: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct IdentifierReport {
    /// Which of the dataset's `[[sources]]` it was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub identifier: String,
    pub state: StepState,
    pub rows: u64,
}

/// One query sent to a source, or one file read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct QueryReport {
    /// Which of the dataset's `[[sources]]` it read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub operation: String,
    /// Which of the definition's rules it is, from 1.
    pub rule: Option<usize>,
    /// The SQL text, without the values bound to it; or the file.
    pub sql: String,
    pub identifier: Option<String>,
    pub language: Option<String>,
    pub ms: u64,
    /// Rows that the source gave.
    pub rows: u64,
    /// Rows of the dataset that an update or a delete found.
    pub matched: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Rejection {
    /// The file or query.
    pub source: String,
    /// The line of a file, or the row of a query's result.
    pub line: u64,
    pub column: Option<String>,
    pub value: Option<String>,
    pub message: String,
}

/// What a job did to one dataset.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct LoadReport {
    pub dataset: DatasetKey,
    /// A type of load, an operation on pushed rows, `rollback`, `last_run`, `placeholders`, `rebind` or `name_source`.
    #[serde(rename = "type")]
    pub kind: String,
    pub generation: Option<GenerationName>,
    /// The generation that was live when the job ran.
    pub previous_generation: Option<GenerationName>,
    pub rows: RowCounts,
    /// Rows served before the job, and after it.
    pub rows_before: Option<u64>,
    pub rows_after: Option<u64>,
    pub identifiers: Vec<IdentifierReport>,
    pub queries: Vec<QueryReport>,
    pub rejected: Vec<Rejection>,
    /// Only on an optional step of a plan, which failed while the others went on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Error>,
}

impl LoadReport {
    pub(super) fn of_step(step: &Step) -> Self {
        match &step.upload {
            Some(upload) => Self::new(step.dataset.clone(), upload.operation.to_string()),
            None => Self::new(step.dataset.clone(), step.load.kind.name()),
        }
    }

    pub(crate) fn new(dataset: DatasetKey, kind: impl Into<String>) -> Self {
        Self {
            dataset,
            kind: kind.into(),
            generation: None,
            previous_generation: None,
            rows: RowCounts::default(),
            rows_before: None,
            rows_after: None,
            identifiers: Vec::new(),
            queries: Vec::new(),
            rejected: Vec::new(),
            failure: None,
        }
    }
}
