//! What a dataset is like now.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::auth::Admin;
use super::extract::{Json, Nothing, Params, Segment};
use super::{App, State, blocking, json};
use crate::catalog::{GenerationRecord, Status};
use crate::engine::folder::bytes_in;
use crate::live::{Caller, Snapshot};
use crate::model::query::Query;
use crate::model::{Code, DatasetKey, Error, GenerationName, JobId, JobState, Result, Schema, Time};

#[derive(Serialize, ToSchema)]
struct Dataset {
    key: DatasetKey,
    /// `live`, `empty`, `offline`, `damaged` or `misconfigured`.
    state: &'static str,
    /// Why it is damaged or misconfigured, if it is.
    error: Option<Error>,
    online: bool,
    generation: Option<GenerationName>,
    rows: u64,
    swapped_at: Option<Time>,
    loading: Option<Loading>,
    attributes: Vec<Attribute>,
    key_attributes: Vec<String>,
    languages: Option<Languages>,
    dimension: bool,
    soft_deletes: bool,
    lookups: Vec<Lookup>,
    /// The live one first. Empty for a reader whose rows are filtered.
    generations: Vec<Generation>,
    #[serde(flatten)]
    admin: Option<ForAdmins>,
}

#[derive(Serialize, ToSchema)]
struct Loading {
    progress: Option<u8>,
}

#[derive(Serialize, ToSchema)]
struct Attribute {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    multi: bool,
    search: bool,
    translated: bool,
}

#[derive(Serialize, ToSchema)]
struct Languages {
    default: String,
    all: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Lookup {
    role: String,
    dataset: DatasetKey,
    attributes: Vec<Attribute>,
}

#[derive(Serialize, ToSchema)]
struct Generation {
    name: GenerationName,
    job: JobId,
    #[schema(value_type = String)]
    status: Status,
    rows: u64,
    bytes: u64,
    swapped_at: Option<Time>,
    backed_up: bool,
}

#[derive(Serialize, ToSchema)]
struct ForAdmins {
    has_source: bool,
    controllers: Vec<String>,
    toggles: Toggles,
    disk: Disk,
    segments: usize,
    /// Where the live generation is kept: `embedded`, or a name under `[engines]`.
    engine: String,
    /// Why the live generation cannot be read, if it cannot.
    damage: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Toggles {
    global: bool,
    listed: bool,
    online: Option<bool>,
    cache: bool,
    keep: usize,
}

/// Bytes; a file that generations share is counted once.
#[derive(Serialize, ToSchema)]
struct Disk {
    indexes: u64,
    backups: u64,
}

#[derive(Serialize, ToSchema)]
struct Datasets {
    datasets: Vec<Dataset>,
}

fn attributes(schema: &Schema) -> Vec<Attribute> {
    let describe = |a: &crate::model::Attribute| Attribute {
        name: a.name.to_string(),
        kind: a.kind.to_string(),
        multi: a.multi,
        search: a.search,
        translated: a.translated,
    };
    schema.attributes.iter().map(describe).collect()
}

fn describe(app: &App, snapshot: &Arc<Snapshot>, key: &str, caller: &Caller) -> Result<Dataset> {
    let (live, config) = (&app.service.live, &snapshot.config);
    let filtered = caller.row_filter(key)?.is_some();
    let misconfiguration = config.dataset_misconfiguration(key);
    let (key, definition) = match misconfiguration {
        Some(_) => (&key.parse()?, None),
        None => config.dataset(key).map(|(key, definition)| (key, Some(definition)))?,
    };
    let (generation, mut records) = (snapshot.generations.get(key), live.catalog.generations(key));
    records.retain(|record| caller.is_admin() || record.status != Status::Held);
    let schema = generation.map(|generation| generation.schema.clone()).unwrap_or_default();
    let mut offline = snapshot.offline.contains(key);
    let rows = match generation {
        Some(_) if filtered && !offline && definition.is_some() => {
            match live.prepare(snapshot, key.as_str(), Query::default(), caller)?.count() {
                Err(error) if error.code == Code::EngineUnavailable => {
                    offline = true;
                    0
                }
                Err(error) if error.code == Code::Damaged => 0,
                counted => counted?,
            }
        }
        Some(generation) if !filtered => match records.iter().find(|record| record.name == generation.name) {
            Some(record) => record.rows,
            None => generation.served_rows()?,
        },
        _ => 0,
    };
    let lookup = |lookup: &crate::model::Lookup| {
        let attributes = snapshot
            .generations
            .get(&lookup.dataset)
            .map(|dimension| attributes(&dimension.schema))
            .unwrap_or_default();
        Lookup { role: lookup.role.clone(), dataset: lookup.dataset.clone(), attributes }
    };
    let listed = |record: &GenerationRecord| {
        let GenerationRecord { name, status, rows, bytes, swapped_at, backup, .. } = record;
        Generation {
            name: name.clone(),
            job: name.job,
            status: *status,
            rows: *rows,
            bytes: *bytes,
            swapped_at: *swapped_at,
            backed_up: backup.is_some(),
        }
    };
    let mut disk = None;
    if caller.is_admin() {
        let indexes = records.iter().map(|record| live.engines.folder(&record.name));
        let backups = records.iter().filter_map(|record| Some(config.home.join(record.backup.as_ref()?)));
        disk = Some(Disk { indexes: bytes_in(indexes)?, backups: bytes_in(backups)? });
    }
    let (toggles, jobs) = (&config.settings.online_full_load, app.service.scheduler.active_jobs());
    let mut loading = jobs.iter().filter(|job| job.loads.iter().any(|load| load.dataset == *key));
    Ok(Dataset {
        key: key.clone(),
        state: if misconfiguration.is_some() {
            "misconfigured"
        } else if offline {
            "offline"
        } else if snapshot.damage(key).is_some() {
            "damaged"
        } else if generation.is_some() {
            "live"
        } else {
            "empty"
        },
        error: misconfiguration.or_else(|| snapshot.damage(key).cloned()),
        online: config.is_online(key),
        generation: generation.map(|generation| generation.name.clone()),
        rows,
        swapped_at: records
            .iter()
            .find(|record| generation.is_some_and(|live| live.name == record.name))
            .and_then(|record| record.swapped_at),
        loading: loading
            .next()
            .map(|job| Loading { progress: job.progress.filter(|_| job.state == JobState::Running) }),
        attributes: attributes(&schema),
        key_attributes: schema.key.iter().map(ToString::to_string).collect(),
        languages: schema
            .languages
            .clone()
            .map(|languages| Languages { default: languages.default, all: languages.all }),
        dimension: schema.is_dimension(),
        soft_deletes: definition.is_some_and(|definition| definition.soft_deletes()),
        lookups: schema.lookups.iter().map(lookup).collect(),
        generations: records.iter().filter(|_| !filtered).map(listed).collect(),
        admin: disk.map(|disk| ForAdmins {
            has_source: definition.is_some_and(|definition| definition.has_source()),
            controllers: definition.map_or(Vec::new(), |definition| definition.controllers().to_vec()),
            toggles: Toggles {
                global: toggles.enabled,
                listed: toggles.datasets.contains(key),
                online: definition.and_then(|definition| definition.online),
                cache: definition.is_some_and(|definition| definition.cache),
                keep: config.keep(key),
            },
            disk,
            segments: generation.map_or(0, |generation| generation.segment_count()),
            engine: generation
                .map_or(definition.and_then(|definition| definition.engine()), |live| live.engine())
                .unwrap_or(crate::config::EMBEDDED)
                .to_owned(),
            damage: snapshot.damage(key).map(|error| error.message.clone()),
        }),
    })
}

/// List the datasets that the caller may read.
#[utoipa::path(get, path = "/datasets", operation_id = "datasets", responses((status = 200, body = Datasets)))]
pub(super) async fn list(app: State, caller: Caller) -> Result<Response> {
    let snapshot = app.service.live.snapshot();
    let datasets = blocking(|| describe_readable(&app, &snapshot, &caller))?;
    Ok(json(&Datasets { datasets }))
}

fn describe_readable(app: &App, snapshot: &Arc<Snapshot>, caller: &Caller) -> Result<Vec<Dataset>> {
    let mut datasets = Vec::new();
    for key in snapshot.config.dataset_keys() {
        match describe(app, snapshot, key.as_str(), caller) {
            Ok(dataset) => datasets.push(dataset),
            // There is no grant, or one that no longer fits the dataset. The dataset's own routes say which.
            Err(error) if error.code == Code::Forbidden => {}
            Err(error) => return Err(error),
        }
    }
    Ok(datasets)
}

/// Describe a dataset.
#[utoipa::path(get, path = "/datasets/{key}", operation_id = "dataset", params(("key" = String, Path)), responses((status = 200, body = Dataset)))]
pub(super) async fn show(app: State, caller: Caller, Segment(key): Segment) -> Result<Response> {
    Ok(json(&blocking(|| describe(&app, &app.service.live.snapshot(), &key, &caller))?))
}

#[derive(Serialize, ToSchema)]
struct Dropped {
    removed: Vec<GenerationName>,
}

/// Remove the generations and backups of a dataset that is no longer defined.
#[utoipa::path(delete, path = "/datasets/{key}", operation_id = "drop_dataset", params(("key" = String, Path)), responses((status = 200, body = Dropped)))]
pub(super) async fn remove(
    app: State,
    _: Admin,
    Segment(key): Segment,
    _: Params<Nothing>,
    _: Json<Nothing>,
) -> Result<Response> {
    let key = key.parse().map_err(|_| fault!(UnknownDataset, "there is no data of a dataset `{key}`"))?;
    Ok(json(&Dropped { removed: blocking(|| app.service.drop_dataset(&key))? }))
}
