//! Looks for trouble in a home without changing it: sources that cannot be read, and damaged files.

use std::path::Path;

use serde::Serialize;

use super::build;
use crate::config::Config;
use crate::engine::Engines;
use crate::engine::folder::{self, Owner};
use crate::engine::sealed;
use crate::model::Result;

#[derive(Serialize)]
pub(crate) struct Finding {
    pub subject: String,
    pub ok: bool,
    pub message: String,
}

impl Finding {
    fn new(subject: String, result: Result<String>) -> Self {
        Self { subject, ok: result.is_ok(), message: result.unwrap_or_else(|error| error.message) }
    }
}

/// Needs no lock: generations never change, and one that cleanup removes meanwhile is passed over.
pub(crate) fn verify(config: &Config) -> Vec<Finding> {
    let mut findings = vec![Finding::new(
        "config".into(),
        Ok(format!("{} dataset(s), {} plan(s)", config.datasets.len(), config.plans.len())),
    )];
    findings.extend(
        config.warnings().into_iter().map(|warning| Finding::new("config".into(), Ok(format!("warning: {warning}")))),
    );
    for (key, definition) in config.datasets.iter().filter(|(_, definition)| definition.has_source()) {
        findings.push(Finding::new(format!("source of {key}"), build::probe(config, definition)));
    }
    let indexes = config.indexes();
    let summary = sealed::read::<crate::catalog::Summary>(&super::backups::summary_path(config));
    let mut folders = Vec::new();
    for parent in [indexes.clone(), config.staging()] {
        match folder::entries(&parent) {
            Ok(entries) => folders.extend(entries),
            Err(error) => findings.push(Finding::new(shown(&parent, &config.home), Err(error))),
        }
    }
    folders.retain(|path| super::home::generation_in(path).is_some() && path.join("manifest.json").exists());
    let listed = || {
        let records = sealed::read::<crate::catalog::Summary>(&super::backups::summary_path(config))
            .into_iter()
            .flat_map(|summary| summary.generations);
        let places = records.flat_map(|record| {
            [Some(indexes.join(record.name.to_string())), record.backup.map(|backup| config.home.join(backup))]
        });
        places.flatten().collect::<Vec<_>>()
    };
    folders.extend(listed());
    folders.sort();
    folders.dedup();
    let engines = Engines::new(config, Owner::default());
    for path in folders {
        let result = engines.verify(&path);
        if result.is_ok() || path.join("manifest.json").exists() || listed().contains(&path) {
            findings.push(Finding::new(shown(&path, &config.home), result.map(|()| "checksums match".into())));
        }
    }
    if let (Err(error), true) = (summary, super::backups::summary_path(config).exists()) {
        findings.push(Finding::new("live.json".into(), Err(error)));
    }
    // A running server holds the catalog, and checked it when it started.
    let catalog = crate::catalog::Catalog::path_in(&indexes);
    if (catalog.exists() || !listed().is_empty())
        && let Ok(_lock) = super::home::lock(&config.home)
    {
        findings.push(Finding::new("catalog".into(), crate::catalog::Catalog::open(&catalog).map(|_| "sound".into())));
    }
    findings
}

fn shown(path: &Path, home: &Path) -> String {
    path.strip_prefix(home).unwrap_or(path).display().to_string()
}
