//! What a config must pass to take the place of the one in force, and what is mistaken in one.

use std::sync::Arc;

use crate::config::{Config, Definition, FileKind, FileName};
use crate::live::{
    AuditEntry, ModelMistake, Snapshot, dashboard_mistakes, model_mistakes, new_model_mistakes, role_mistakes,
};
use crate::model::{Code, DatasetKey, Error, Recipe, Result};

/// The mistakes in the model, the dashboards and the roles, which only the loaded schemas can show.
pub(super) fn mistakes_against_schemas(snapshot: &Arc<Snapshot>) -> Vec<String> {
    let mut mistakes: Vec<String> = model_mistakes(snapshot).iter().map(ToString::to_string).collect();
    mistakes.extend(dashboard_mistakes(snapshot));
    mistakes.extend(role_mistakes(snapshot));
    mistakes
}

/// A mistake that the config in force has too does not hold up other changes. Nor does one in a dataset whose
/// source changes with it, since the column that it misses may come with the next load.
pub(super) fn check_successor(before: &Arc<Snapshot>, config: &Arc<Config>, edited: Option<&FileName>) -> Result<()> {
    if before.config.settings.auth.is_some() && config.settings.auth.is_none() {
        bail!(
            InvalidConfig,
            "[auth] was removed, which would open the server to everyone; restart the server to do that"
        );
    }
    if before.config.settings.server.tls.is_some() != config.settings.server.tls.is_some() {
        bail!(InvalidConfig, "server.tls was added or removed; restart the server to do that");
    }
    AuditEntry::open_file(config).map_err(|error| error.at("audit.file").coded(Code::InvalidConfig))?;
    let mut mistakes = new_model_mistakes(before, Snapshot { config: config.clone(), ..Snapshot::clone(before) });
    mistakes.retain(|mistake| {
        mistake.datasets.iter().all(|dataset| recipes(config, dataset) == recipes(&before.config, dataset))
    });
    let Some(mistake) = ModelMistake::plainest(mistakes.iter()) else { return Ok(()) };
    let error = fault!(InvalidConfig, "{mistake}");
    match (edited, mistake.part.split_once('.')) {
        (Some(name), Some((section, entry))) if name.kind == FileKind::Dataset && name.key == mistake.dataset => {
            Err(config.with_line(name, error.under(entry).under(section)))
        }
        _ => Err(error),
    }
}

/// Another file that is bad already does not hold up the edit, or two such files could never be mended.
pub(super) fn refuse_bad_files(config: &Config, old: &Config, edited: &FileName) -> Result<()> {
    if let Some(bad) = config.bad_files.iter().find(|bad| bad.name.as_ref() == Some(edited)) {
        return Err(bad.error.clone());
    }
    match first_newly_bad_file(config, old) {
        // Its line is not one of the edited file.
        Some(error) => Err(Error { line: None, ..error.clone() }),
        None => Ok(()),
    }
}

/// What is wrong with the first file that is bad in `config` and was not in `old`.
pub(super) fn first_newly_bad_file<'a>(config: &'a Config, old: &Config) -> Option<&'a Error> {
    let bad = config.bad_files.iter().find(|bad| old.bad_files.iter().all(|known| known.name != bad.name))?;
    Some(&bad.error)
}

/// What shapes the dataset's rows.
fn recipes(config: &Config, dataset: &DatasetKey) -> Vec<Recipe> {
    let Some(definition) = config.datasets.get(dataset) else { return Vec::new() };
    definition.sources.iter().map(|source| config.recipe(definition, source)).collect()
}

/// Whoever can name a file or write SQL can read all that the server can, which is more than managing datasets.
pub(super) fn refuse_new_sources(
    config: &Config,
    old: &Config,
    key: &DatasetKey,
    old_text: Option<&str>,
) -> Result<()> {
    let Some(definition) = config.datasets.get(key) else { return Ok(()) };
    let on_disk = old_text.and_then(Definition::sources_in);
    let before = on_disk.as_ref().or(old.datasets.get(key).map(|in_force| &**in_force));
    if !definition.reads_the_same_as(before) {
        bail!(
            Forbidden,
            "this changes a file, a connection, a table or SQL that {key} reads; \
             edit the file on the server, or set `edit_sources = true` under [server]"
        );
    }
    Ok(())
}
