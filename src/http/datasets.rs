//! What a dataset is like now.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Json, Nothing, Params, Segment};
use super::{App, State, blocking, json};
use crate::catalog::{GenerationRecord, Status};
use crate::config::{Definition, EMBEDDED};
use crate::engine;
use crate::engine::folder::bytes_in;
use crate::live::{Caller, Live, Model, Snapshot, visible_schema};
use crate::load::outdated;
use crate::model::query::Query;
use crate::model::{
    self, Budget, Code, DatasetKey, Error, GenerationName, Job, JobId, JobState, Location, Presentation, Result,
    Schema, Time,
};

#[derive(Serialize, ToSchema)]
struct Dataset {
    key: DatasetKey,
    /// Its key, unless the config gives it another.
    title: String,
    description: Option<String>,
    /// The default of its queries.
    timezone: String,
    fiscal_year_start: u8,
    /// `live`, `empty`, `offline`, `damaged` or `misconfigured`.
    state: &'static str,
    /// Why it is damaged or misconfigured, or why its folders cannot be listed.
    error: Option<Error>,
    /// Why its rows no longer follow its definition, if they do not.
    outdated: Option<String>,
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
    #[serde(flatten)]
    model: Model,
    /// The live one first. Empty for a reader who does not see all of it.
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
    #[serde(flatten)]
    presentation: Presentation,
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
    /// Empty for a dataset with `[source]`.
    sources: Vec<Source>,
    controllers: Vec<String>,
    /// Whether the caller may push rows.
    takes_pushes: bool,
    toggles: Toggles,
    disk: Disk,
    segments: usize,
    /// Where the live generation is kept: `embedded`, or a name under `[engines]`.
    engine: String,
    /// Why the live generation cannot be read, if it cannot.
    damage: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Source {
    name: String,
    /// Whether a load can read it. Otherwise it only takes pushed rows.
    readable: bool,
}

#[derive(Serialize, ToSchema)]
struct Toggles {
    /// Whether the dataset takes loads.
    enabled: bool,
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
    /// Those that are granted, but with a row filter that cannot be applied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused: Vec<Refused>,
}

#[derive(Serialize, ToSchema)]
struct Refused {
    key: DatasetKey,
    error: Error,
}

fn attributes(schema: &Schema, definition: Option<&Definition>) -> Vec<Attribute> {
    let describe = |a: &model::Attribute| Attribute {
        name: a.name.to_string(),
        kind: a.kind.to_string(),
        multi: a.multi,
        search: definition.map_or(a.search, |definition| definition.searches(a)),
        translated: a.translated,
        presentation: definition.map(|definition| (&definition.declared(&a.name)).into()).unwrap_or_default(),
    };
    schema.attributes.iter().map(describe).collect()
}

fn sources(definition: &Definition) -> Vec<Source> {
    let mut sources = Vec::new();
    for source in &definition.sources {
        if let Some(name) = &source.name {
            sources.push(Source { name: name.clone(), readable: source.can_be_read() });
        }
    }
    sources
}

/// One dataset, as one caller may see it in one snapshot.
struct View<'a> {
    live: &'a Live,
    snapshot: &'a Arc<Snapshot>,
    caller: &'a Caller,
    key: DatasetKey,
    /// An error for a dataset whose file is not valid.
    definition: Result<&'a Definition>,
    /// In the catalog's order.
    records: Vec<GenerationRecord>,
    has_row_filter: bool,
}

impl<'a> View<'a> {
    fn new(live: &'a Live, snapshot: &'a Arc<Snapshot>, key: &str, caller: &'a Caller) -> Result<Self> {
        let has_row_filter = caller.row_filter(key)?.is_some();
        let definition = match snapshot.config.dataset_misconfiguration(key) {
            Some(error) => Err(error),
            None => Ok(&**snapshot.config.dataset(key)?.1),
        };
        let key: DatasetKey = key.parse()?;
        let mut records = live.catalog.generations(&key);
        records.retain(|record| caller.operates(key.as_str()) || record.status != Status::Held);
        Ok(Self { live, snapshot, caller, key, definition, records, has_row_filter })
    }

    fn served(&self) -> Option<&Arc<engine::Generation>> {
        self.snapshot.generations.get(&self.key)
    }

    /// `None` also if a swap has retired it since the snapshot.
    fn served_record(&self) -> Option<&GenerationRecord> {
        let served = self.served()?;
        self.records.iter().find(|record| record.name == served.name)
    }

    /// Those that the caller may see. `None` if they cannot be counted, since their engine is down.
    fn rows(&self) -> Result<Option<u64>> {
        let Some(generation) = self.served() else { return Ok(Some(0)) };
        if !self.has_row_filter {
            return self.served_record().map_or_else(|| generation.served_rows(), |record| Ok(record.rows)).map(Some);
        }
        if self.definition.is_err() || self.snapshot.offline.contains(&self.key) {
            return Ok(Some(0));
        }
        match self
            .live
            .prepare(self.snapshot, self.key.as_str(), Query::default(), self.caller, &Budget::default())?
            .count()
        {
            Err(error) if error.code == Code::EngineUnavailable => Ok(None),
            // The grant may follow a relation to a dataset that cannot be read.
            Err(error) if matches!(error.code, Code::Damaged | Code::DatasetOffline) => Ok(Some(0)),
            counted => counted.map(Some),
        }
    }

    fn state(&self, rows: Option<u64>) -> &'static str {
        if self.definition.is_err() {
            "misconfigured"
        } else if rows.is_none() || self.snapshot.offline.contains(&self.key) {
            "offline"
        } else if let Some(damage) = self.snapshot.damage(&self.key) {
            if damage.code == Code::DatasetOffline { "offline" } else { "damaged" }
        } else if self.served().is_some() {
            "live"
        } else {
            "empty"
        }
    }

    fn outdated(&self) -> Option<String> {
        let reason = outdated(self.served_record()?, self.definition.as_ref().ok()?, &self.snapshot.config)?;
        // The reason may name an attribute.
        Some(if self.caller.hidden().touches(&self.key) { "it has changed".to_owned() } else { reason })
    }

    fn visible_schema(&self, generation: &engine::Generation) -> Schema {
        visible_schema(&generation.name.dataset, &generation.schema, self.caller.hidden())
    }

    fn lookup(&self, lookup: &model::Lookup) -> Lookup {
        let dimension = self.snapshot.generations.get(&lookup.dataset);
        let definition = self.snapshot.config.datasets.get(&lookup.dataset).map(Arc::as_ref);
        let attributes =
            dimension.map_or(Vec::new(), |dimension| attributes(&self.visible_schema(dimension), definition));
        Lookup { role: lookup.role.clone(), dataset: lookup.dataset.clone(), attributes }
    }

    fn disk(&self) -> Result<Disk> {
        let indexes = self.records.iter().map(|record| self.live.engines.folder(&record.name));
        let backups = self.records.iter().filter_map(|record| record.backup(&self.snapshot.config));
        let backups = backups.map(|backup| match backup.location {
            Location::Disk(folder) => folder,
            // It holds the index's files, so the store need not be asked.
            Location::Bucket(_) => self.live.engines.folder(&backup.generation),
        });
        Ok(Disk { indexes: bytes_in(indexes)?, backups: bytes_in(backups)? })
    }

    fn for_admins(&self, disk: Disk) -> ForAdmins {
        let (config, definition) = (&self.snapshot.config, self.definition.as_ref().ok());
        let engine = match self.served() {
            Some(generation) => generation.engine(),
            None => definition.and_then(|definition| definition.engine()),
        };
        let controllers = definition.map_or(&[][..], |definition| definition.controllers());
        ForAdmins {
            has_source: definition.is_some_and(|definition| definition.has_source()),
            sources: definition.map_or(Vec::new(), |definition| sources(definition)),
            controllers: if controllers.iter().any(|name| self.caller.hidden().attribute(&self.key, name)) {
                Vec::new()
            } else {
                controllers.to_vec()
            },
            takes_pushes: self.caller.is_admin() || self.caller.sees_all_of(&self.key),
            toggles: Toggles {
                enabled: definition.is_some_and(|definition| definition.enabled),
                global: config.settings.online_full_load.enabled,
                listed: config.settings.online_full_load.datasets.contains(&self.key),
                online: definition.and_then(|definition| definition.online),
                cache: definition.is_some_and(|definition| definition.cache),
                keep: config.keep(&self.key),
            },
            disk,
            segments: self.served().map_or(0, |generation| generation.segment_count()),
            engine: engine.unwrap_or(EMBEDDED).to_owned(),
            damage: self.snapshot.damage(&self.key).map(|error| error.message.clone()),
        }
    }
}

fn listed(record: &GenerationRecord) -> Generation {
    Generation {
        name: record.name.clone(),
        job: record.name.job,
        status: record.status,
        rows: record.rows,
        bytes: record.bytes,
        swapped_at: record.swapped_at,
        backed_up: record.backup.is_some(),
    }
}

fn describe(app: &App, snapshot: &Arc<Snapshot>, key: &str, caller: &Caller) -> Result<Dataset> {
    let view = View::new(&app.service.live, snapshot, key, caller)?;
    let rows = view.rows()?;
    let schema = view.served().map(|generation| view.visible_schema(generation)).unwrap_or_default();
    let jobs = app.service.scheduler.active_jobs();
    let is_under_way = |job: &&Job| job.state == JobState::Running || job.failed_attempts.is_empty();
    let next_job = jobs.iter().filter(is_under_way).find(|job| job.loads.iter().any(|load| load.dataset == view.key));
    let mut error = view.definition.as_ref().err().or(snapshot.damage(&view.key)).cloned();
    let mut admin = None;
    if caller.operates(key) {
        // A folder that cannot be listed is reported, and does not take the whole list of datasets with it.
        let disk = view.disk().unwrap_or_else(|unlisted| {
            error.get_or_insert(unlisted);
            Disk { indexes: 0, backups: 0 }
        });
        admin = Some(view.for_admins(disk));
    }
    let definition = view.definition.as_ref().ok().copied();
    Ok(Dataset {
        key: view.key.clone(),
        title: definition.and_then(|definition| definition.title.clone()).unwrap_or_else(|| view.key.to_string()),
        description: definition.and_then(|definition| definition.description.clone()),
        timezone: definition.and_then(|definition| definition.timezone.0.iana_name()).unwrap_or("UTC").to_owned(),
        fiscal_year_start: definition.map_or(1, |definition| definition.fiscal_year_start),
        model: definition.map(|definition| Model::of(snapshot, &view.key, definition, caller)).unwrap_or_default(),
        state: view.state(rows),
        error,
        outdated: view.outdated(),
        online: snapshot.config.is_online(&view.key),
        generation: view.served().map(|generation| generation.name.clone()),
        rows: rows.unwrap_or(0),
        swapped_at: view.served_record().and_then(|record| record.swapped_at),
        loading: next_job.map(|job| Loading { progress: job.progress.filter(|_| job.state == JobState::Running) }),
        attributes: attributes(&schema, definition),
        key_attributes: schema.key.iter().map(ToString::to_string).collect(),
        dimension: schema.is_dimension(),
        soft_deletes: view.definition.as_ref().is_ok_and(|definition| definition.soft_deletes()),
        lookups: schema.lookups.iter().map(|lookup| view.lookup(lookup)).collect(),
        languages: schema.languages.map(|languages| Languages { default: languages.default, all: languages.all }),
        generations: if caller.sees_all_of(&view.key) || caller.operates(key) {
            view.records.iter().map(listed).collect()
        } else {
            Vec::new()
        },
        admin,
    })
}

/// List the datasets that the caller may read.
#[utoipa::path(get, path = "/datasets", operation_id = "datasets", responses((status = 200, body = Datasets)))]
pub(super) async fn list(app: State, caller: Caller) -> Result<Response> {
    let snapshot = app.service.live.snapshot();
    Ok(json(&blocking(|| describe_readable(&app, &snapshot, &caller))?))
}

fn describe_readable(app: &App, snapshot: &Arc<Snapshot>, caller: &Caller) -> Result<Datasets> {
    let mut list = Datasets { datasets: Vec::new(), refused: Vec::new() };
    for key in snapshot.config.dataset_keys().into_iter().filter(|key| caller.reads(key)) {
        match describe(app, snapshot, key.as_str(), caller) {
            Ok(dataset) => list.datasets.push(dataset),
            Err(error) if error.code == Code::Forbidden => list.refused.push(Refused { key: key.clone(), error }),
            Err(error) => return Err(error),
        }
    }
    Ok(list)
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
    Segment(key): Segment,
    _: Params<Nothing>,
    _: Json<Nothing>,
) -> Result<Response> {
    let key = key.parse().map_err(|_| fault!(UnknownDataset, "there is no data of a dataset `{key}`"))?;
    Ok(json(&Dropped { removed: blocking(|| app.service.drop_dataset(&key))? }))
}
