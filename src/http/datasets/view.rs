//! Describes a dataset as one caller may see it.

use std::sync::Arc;

use super::shapes::{Attribute, Dataset, Disk, ForAdmins, Generation, Languages, Loading, Lookup, Source, Toggles};
use crate::catalog::{GenerationRecord, Status};
use crate::config::{Definition, EMBEDDED};
use crate::engine;
use crate::engine::folder::bytes_in;
use crate::http::App;
use crate::live::{Caller, Live, Model, Snapshot, visible_schema};
use crate::load::outdated;
use crate::model::query::Query;
use crate::model::{self, Budget, Code, DatasetKey, Job, JobState, Location, Result, Schema};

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
        let budget = Budget::default();
        let prepared = self.live.prepare(self.snapshot, self.key.as_str(), Query::default(), self.caller, &budget)?;
        match prepared.count() {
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
        let config = &self.snapshot.config;
        let definition = self.definition.as_ref().ok();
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

pub(super) fn describe(app: &App, snapshot: &Arc<Snapshot>, key: &str, caller: &Caller) -> Result<Dataset> {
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
