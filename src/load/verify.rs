//! Looks for trouble in a home without changing it: sources that cannot be read, and damaged files.

use std::path::Path;

use serde::Serialize;

use super::build;
use crate::catalog::{self, Catalog, State};
use crate::config::Config;
use crate::engine::Engines;
use crate::engine::folder::Owner;
use crate::model::{AtPath, Result};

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
    let listed = || {
        let mut folders = Vec::new();
        for record in catalog::newest_published(config)?.iter().flat_map(State::generations) {
            folders.push(indexes.join(record.name.to_string()));
            folders.extend(record.backup.as_ref().map(|backup| config.home.join(backup)));
        }
        Ok(folders)
    };
    let engines = Engines::new(config, Owner::default());
    match listed() {
        Ok(folders) => {
            for path in folders {
                let result = engines.verify(&path);
                if result.is_ok() || listed().is_ok_and(|still| still.contains(&path)) {
                    findings.push(Finding::new(shown(&path, &config.home), result.map(|()| "checksums match".into())));
                }
            }
        }
        Err(error) => findings.push(Finding::new("publication".into(), Err(error))),
    }
    // A running server holds the catalog, and checked it when it started.
    if indexes.exists()
        && let Ok(_lock) = super::home::lock(&config.home)
    {
        findings.push(Finding::new("catalog".into(), verify_catalog(config)));
    }
    findings
}

fn verify_catalog(config: &Config) -> Result<String> {
    let scratch = tempfile::tempdir().at_path(&std::env::temp_dir())?;
    let Some(catalog) = Catalog::open_copy(config, scratch.path())? else { return Ok("none yet".into()) };
    if let Some(damage) = catalog.damage()? {
        bail!(Damaged, "{damage}");
    }
    Ok([vec!["sound".to_owned()], super::store::unaccounted(config, &catalog)?].concat().join("; "))
}

fn shown(path: &Path, home: &Path) -> String {
    path.strip_prefix(home).unwrap_or(path).display().to_string()
}
