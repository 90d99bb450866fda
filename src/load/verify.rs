//! Looks for trouble in a home: sources that cannot be read, and damaged files.
//!
//! [`verify`] changes nothing. A running server adds [`mend`].

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::config_checks::mistakes_against_schemas;
use super::service::Service;
use super::store::{self, WorkFolder};
use super::{executor, home};
use crate::catalog::{self, Catalog, JobFilter, PublicationStatus, State};
use crate::config::Config;
use crate::engine::folder::Owner;
use crate::engine::{Engines, SoundFiles};
use crate::live::{Snapshot, model_warnings};
use crate::model::{AtPath, Code, DatasetKey, JobState, Result};

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Finding {
    pub subject: String,
    pub ok: bool,
    pub message: String,
}

impl Finding {
    pub(crate) fn new(subject: impl Into<String>, result: Result<String>) -> Self {
        Self { subject: subject.into(), ok: result.is_ok(), message: result.unwrap_or_else(|error| error.message) }
    }

    pub(crate) fn warning(subject: impl Into<String>, warning: impl std::fmt::Display) -> Self {
        Self::new(subject, Ok(format!("warning: {warning}")))
    }

    fn of_mistake(message: String) -> Self {
        Self { subject: "config".to_owned(), ok: false, message }
    }

    /// For something that a running server verifies, and mends if it is damaged.
    fn of_mending(subject: &str, damage: Result<Option<String>>) -> Self {
        let result = match damage {
            Ok(None) => Ok("checksums match".to_owned()),
            Ok(Some(damage)) => Err(fault!(Damaged, "{damage}; the server has mended it")),
            Err(error) => Err(error),
        };
        Self::new(subject, result)
    }
}

#[derive(Default)]
pub(crate) struct Report {
    pub findings: Vec<Finding>,
    /// Those with a damaged index or backup.
    pub damaged: BTreeSet<DatasetKey>,
}

/// It can run beside a server, which then holds the catalog and is the one to verify it.
pub(crate) fn verify(config: &Arc<Config>) -> Report {
    let counts = format!("{} dataset(s), {} plan(s)", config.datasets.len(), config.plans.len());
    let mut report = Report::default();
    if config.bad_files.is_empty() {
        report.findings.push(Finding::new("config", Ok(counts)));
    }
    for bad in &config.bad_files {
        report.findings.push(Finding::new("config", Err(bad.error.clone())));
    }
    report.findings.extend(config.mistakes().into_iter().map(Finding::of_mistake));
    for warning in config.warnings() {
        report.findings.push(Finding::warning("config", warning));
    }
    for (key, definition) in &config.datasets {
        for source in definition.sources.iter().filter(|source| source.can_be_read()) {
            let subject = match &source.name {
                Some(name) => format!("source {name} of {key}"),
                None => format!("source of {key}"),
            };
            report.findings.push(Finding::new(subject, executor::probe(config, definition, source)));
        }
    }
    let from_catalog = verify_idle_catalog(config, &mut report.findings).unwrap_or_else(|error| {
        report.findings.push(Finding::new("catalog", Err(error)));
        None
    });
    match from_catalog {
        Some(state) => verify_generations(config, &state, &mut report),
        None => match catalog::newest_published(config) {
            Ok(Some(state)) => verify_generations(config, &state, &mut report),
            Ok(None) => {}
            Err(error) => report.findings.push(Finding::new("publication", Err(error))),
        },
    }
    report
}

/// Gives the state that a start would go on from. `None` if there is no catalog yet, or a process holds it.
fn verify_idle_catalog(config: &Config, findings: &mut Vec<Finding>) -> Result<Option<Arc<State>>> {
    let _lock = match config.indexes().exists().then(|| home::lock(&config.home)) {
        Some(Err(error)) if error.code == Code::HomeInUse => return Ok(None),
        lock => lock,
    };
    let scratch = tempfile::tempdir().at_path(&std::env::temp_dir())?;
    let Some(catalog) = Catalog::open_copy(config, scratch.path())? else { return Ok(None) };
    if let Some(damage) = catalog.damage()? {
        findings.push(Finding::new("catalog", Err(fault!(Damaged, "{damage}; the next start mends it"))));
        return Ok(Some(catalog.state()));
    }
    if let Some(newer) = catalog.newer_publication(config)? {
        let behind = fault!(Damaged, "it is behind the latest publication; the next start rolls it forward");
        let was_crash = newer.follows(&catalog.state());
        findings.push(if was_crash {
            Finding::warning("catalog", behind)
        } else {
            Finding::new("catalog", Err(behind))
        });
        return Ok(Some(Arc::new(newer)));
    }
    findings.push(Finding::new("catalog", Ok("checksums match".into())));
    let publication = catalog.publication_status(config).and_then(|status| match status {
        PublicationStatus::Sound => Ok("checksums match".to_owned()),
        PublicationStatus::Due => Ok("the next start writes it".to_owned()),
        PublicationStatus::Damaged(damage) => bail!(Damaged, "{damage}; the next start mends it"),
    });
    findings.push(Finding::new("publication", publication));
    findings.extend(verify_other_files(config, &catalog)?);
    Ok(Some(catalog.state()))
}

fn verify_generations(config: &Arc<Config>, state: &State, report: &mut Report) {
    let (engines, mut sound) = (Engines::new(config, Owner::default()), SoundFiles::reading_objects());
    for record in state.generations() {
        for copy in record.copies(config) {
            let result = store::verify(&engines, &copy, &mut sound);
            if let Err(error) = &result {
                // A job that runs beside this may have retired it.
                let newest = catalog::newest_published(config).ok().flatten();
                if newest.is_some_and(|newest| newest.is_after(state) && newest.generation(&record.name).is_none()) {
                    continue;
                }
                if error.code == Code::Damaged {
                    report.damaged.insert(record.name.dataset.clone());
                }
            }
            let in_home = copy.location.on_disk().and_then(|folder| folder.strip_prefix(&config.home).ok());
            let shown = in_home.map_or(copy.location.to_string(), |folder| folder.display().to_string());
            report.findings.push(Finding::new(shown, result.map(|()| "checksums match".into())));
        }
    }
    let mut snapshot = Snapshot::empty(config.clone());
    for record in state.live_generations() {
        if let Ok(generation) = engines.open(record.name.clone(), record.schema.clone()) {
            snapshot.generations.insert(record.name.dataset.clone(), Arc::new(generation));
        }
    }
    let snapshot = Arc::new(snapshot);
    report.findings.extend(model_warnings(&snapshot).into_iter().map(|warning| Finding::warning("config", warning)));
    report.findings.extend(mistakes_against_schemas(&snapshot).into_iter().map(Finding::of_mistake));
}

/// The uploads that wait, and whatever nothing accounts for.
fn verify_other_files(config: &Config, catalog: &Catalog) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for job in catalog.jobs(&JobFilter::default())? {
        let waits = job.keeps_upload || job.state == JobState::Queued;
        let Some(upload) = job.upload().filter(|upload| waits && upload.checksum.is_some()) else { continue };
        let subject = format!("upload of job {}", job.id);
        match WorkFolder::of(config).verified_upload(job.id, upload) {
            Ok(_) if job.keeps_upload => findings
                .push(Finding::warning(subject, "its job failed, and it is kept until that is resumed or cancelled")),
            Ok(_) => {}
            // Its job may have run meanwhile.
            Err(_) if catalog.job(job.id)?.is_none_or(|now| now.state != job.state) => {}
            Err(error) => findings.push(Finding::new(subject, Err(error))),
        }
    }
    for line in store::unaccounted(config, catalog)? {
        findings.push(Finding::warning("files", line));
    }
    Ok(findings)
}

/// A running server's part of a check. It mends the `damaged` datasets, and verifies what only it can read.
pub(crate) fn mend(service: &Service, damaged: &[DatasetKey]) -> Result<Vec<Finding>> {
    let mut findings = vec![
        Finding::of_mending("catalog", service.mend_catalog()),
        Finding::of_mending("publication", service.mend_publication()),
    ];
    for dataset in damaged {
        let failures = service.store.mend_dataset(dataset, SoundFiles::reading_objects());
        if failures.is_empty() {
            findings.push(Finding::new(dataset.as_str(), Ok("the server has mended it".into())));
        }
        for failure in failures {
            findings.push(Finding::new(dataset.as_str(), Err(failure)));
        }
    }
    findings.extend(verify_other_files(&service.live.config(), &service.live.catalog)?);
    Ok(findings)
}
