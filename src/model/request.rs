//! What a job is asked to do.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    DatasetKey, Error, GenerationName, Identifier, IdentifierRequest, LogLevel, Params, Result, Time, suggest,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", rename_all = "snake_case")]
pub(crate) enum LoadType {
    #[default]
    Full,
    Sequential,
    Incremental,
    Historical,
    Deletes,
}

impl LoadType {
    pub(crate) const ALL: [Self; 5] =
        [Self::Full, Self::Sequential, Self::Incremental, Self::Historical, Self::Deletes];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Sequential => "sequential",
            Self::Incremental => "incremental",
            Self::Historical => "historical",
            Self::Deletes => "deletes",
        }
    }

    /// Whether the rows read replace all that they cover.
    pub(crate) fn replaces(self) -> bool {
        match self {
            Self::Full | Self::Sequential => true,
            Self::Incremental | Self::Historical | Self::Deletes => false,
        }
    }
}

impl TryFrom<String> for LoadType {
    type Error = Error;

    /// Takes ECC's `FULL_LOAD` and `INCREMENTAL_LOAD` too.
    fn try_from(text: String) -> Result<Self> {
        let lowercase = text.trim().to_lowercase();
        let name = lowercase.strip_suffix("_load").unwrap_or(&lowercase);
        for kind in Self::ALL {
            if kind.name() == name {
                return Ok(kind);
            }
        }
        let suggestion = suggest(&text, Self::ALL.into_iter().map(Self::name));
        bail!(InvalidRequest, "`{text}` is not a type of load{suggestion}")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadRequest {
    #[serde(rename = "type")]
    pub kind: LoadType,
    pub identifiers: Option<Vec<IdentifierRequest>>,
    /// Which of the dataset's `[[sources]]` to read; absent: all that can be read.
    pub sources: Option<Vec<String>>,
    /// Start from nothing, dropping history too.
    pub reset: bool,
    pub languages: Option<Vec<String>>,
    #[schema(value_type = Option<Object>)]
    pub params: Option<Params>,
    /// For a historical load: read what changed at or after this.
    #[schema(value_type = Option<String>)]
    pub since: Option<super::Scalar>,
    /// For an incremental load: whether to compare keys, whatever the definition says.
    pub detect: Option<bool>,
    /// Build, and stop before the swap.
    pub hold: bool,
    /// Swap despite failed checks.
    pub force: bool,
    /// For this load's lines in the log, in place of the server's level.
    pub log_level: Option<LogLevel>,
}

impl LoadRequest {
    pub(crate) fn source_names(&self) -> &[String] {
        self.sources.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PushOperation {
    Upsert,
    Update,
    Delete,
    Replace,
}

impl fmt::Display for PushOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Upsert => "upsert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Replace => "replace",
        })
    }
}

/// Pushed rows, which wait on disk for their job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub operation: PushOperation,
    /// Its name among the uploads; the extension gives the format.
    pub file: String,
    /// XXH3, 64 bits. Format 1 had none.
    pub checksum: Option<u64>,
}

/// One dataset's part of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub dataset: DatasetKey,
    pub load: LoadRequest,
    pub upload: Option<Upload>,
    /// Whether the rest of its plan goes on if it fails.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobRequest {
    Load(Box<Step>),
    Plan {
        plan: String,
        micro: bool,
        steps: Vec<Step>,
        /// The datasets whose steps were left out, since they were disabled when the job was accepted.
        #[serde(default)]
        skipped: Vec<DatasetKey>,
        #[serde(default)]
        retries: u8,
        #[serde(default)]
        retry_after: Duration,
    },
    Rollback {
        dataset: DatasetKey,
        generation: Option<GenerationName>,
    },
    EditLastRun {
        dataset: DatasetKey,
        /// `None` is every source.
        source: Option<String>,
        identifiers: Vec<Identifier>,
        last_run: Option<Time>,
    },
}

impl JobRequest {
    pub(crate) fn steps(&self) -> &[Step] {
        match self {
            Self::Load(step) => std::slice::from_ref(step),
            Self::Plan { steps, .. } => steps,
            Self::Rollback { .. } | Self::EditLastRun { .. } => &[],
        }
    }

    /// Those that it names. Their dimensions or facts may change too.
    pub(crate) fn datasets(&self) -> Vec<&DatasetKey> {
        match self {
            Self::Rollback { dataset, .. } | Self::EditLastRun { dataset, .. } => vec![dataset],
            Self::Load(_) | Self::Plan { .. } => self.steps().iter().map(|step| &step.dataset).collect(),
        }
    }

    /// One for each dataset that a plan left out.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Self::Plan { skipped, .. } = self else { return Vec::new() };
        skipped.iter().map(|dataset| format!("{dataset} was skipped, since it has `enabled = false`")).collect()
    }

    /// Whether `other` asks for the same. Uploaded rows and a plan's steps are not compared.
    pub(crate) fn is_repeated_by(&self, other: &Self) -> bool {
        self.compared_parts() == other.compared_parts()
    }

    fn compared_parts(&self) -> serde_json::Value {
        match self {
            Self::Load(step) => {
                let operation = step.upload.as_ref().map(|upload| upload.operation);
                serde_json::json!([step.dataset, step.load, operation])
            }
            Self::Plan { plan, .. } => serde_json::json!(plan),
            Self::Rollback { .. } | Self::EditLastRun { .. } => serde_json::json!(self),
        }
    }

    /// That of a single load. In a plan, each step has its own.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        if let Self::Load(step) = self { step.load.log_level } else { None }
    }

    /// The micro plan whose last runs this job keeps.
    pub(crate) fn micro(&self) -> Option<&str> {
        if let Self::Plan { plan, micro: true, .. } = self { Some(plan) } else { None }
    }
}
