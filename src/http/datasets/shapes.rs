//! The description of a dataset, as the API gives it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::Status;
use crate::live::Model;
use crate::model::{DatasetKey, Error, GenerationName, JobId, Presentation, Time};

#[derive(Serialize, ToSchema)]
pub(super) struct Dataset {
    pub key: DatasetKey,
    /// Its key, unless the config gives it another.
    pub title: String,
    pub description: Option<String>,
    /// The default of its queries.
    pub timezone: String,
    pub fiscal_year_start: u8,
    /// `live`, `empty`, `offline`, `damaged` or `misconfigured`.
    pub state: &'static str,
    /// Why it is damaged or misconfigured, or why its folders cannot be listed.
    pub error: Option<Error>,
    /// Why its rows no longer follow its definition, if they do not.
    pub outdated: Option<String>,
    pub online: bool,
    pub generation: Option<GenerationName>,
    pub rows: u64,
    pub swapped_at: Option<Time>,
    pub loading: Option<Loading>,
    pub attributes: Vec<Attribute>,
    pub key_attributes: Vec<String>,
    pub languages: Option<Languages>,
    pub dimension: bool,
    pub soft_deletes: bool,
    pub lookups: Vec<Lookup>,
    #[serde(flatten)]
    pub model: Model,
    /// The live one first. Empty for a reader who does not see all of it.
    pub generations: Vec<Generation>,
    #[serde(flatten)]
    pub admin: Option<ForAdmins>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Loading {
    pub progress: Option<u8>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Attribute {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub multi: bool,
    pub search: bool,
    pub translated: bool,
    #[serde(flatten)]
    pub presentation: Presentation,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Languages {
    pub default: String,
    pub all: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Lookup {
    pub role: String,
    pub dataset: DatasetKey,
    pub attributes: Vec<Attribute>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Generation {
    pub name: GenerationName,
    pub job: JobId,
    #[schema(value_type = String)]
    pub status: Status,
    pub rows: u64,
    pub bytes: u64,
    pub swapped_at: Option<Time>,
    pub backed_up: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ForAdmins {
    pub has_source: bool,
    /// Empty for a dataset with `[source]`.
    pub sources: Vec<Source>,
    pub controllers: Vec<String>,
    /// Whether the caller may push rows.
    pub takes_pushes: bool,
    pub toggles: Toggles,
    pub disk: Disk,
    pub segments: usize,
    /// Where the live generation is kept: `embedded`, or a name under `[engines]`.
    pub engine: String,
    /// Why the live generation cannot be read, if it cannot.
    pub damage: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Source {
    pub name: String,
    /// Whether a load can read it. Otherwise it only takes pushed rows.
    pub readable: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Toggles {
    /// Whether the dataset takes loads.
    pub enabled: bool,
    pub global: bool,
    pub listed: bool,
    pub online: Option<bool>,
    pub cache: bool,
    pub keep: usize,
}

/// Bytes; a file that generations share is counted once.
#[derive(Serialize, ToSchema)]
pub(super) struct Disk {
    pub indexes: u64,
    pub backups: u64,
}
