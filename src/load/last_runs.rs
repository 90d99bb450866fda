//! Last runs as administrators name, read and edit them.

use std::sync::Arc;

use super::workspace::Workspace;
use crate::config::{Definition, SourceDefinition};
use crate::live::Live;
use crate::model::{DatasetKey, Identifier, IdentifierRequest, LastRuns, Result, Time};

pub(crate) struct NamedLastRuns {
    /// Of the sources asked for, each with its name if it has one. There is at least one.
    pub sources: Vec<(Option<String>, LastRuns)>,
    /// Those that the request names, spelt as the last runs spell them. None for a blank one.
    pub identifiers: Vec<Identifier>,
}

/// The source of this name, or else all that have last runs, which those that only take pushes do not.
fn chosen_sources<'a>(definition: &'a Definition, name: Option<&str>) -> Result<Vec<&'a Arc<SourceDefinition>>> {
    match name {
        Some(name) => Ok(vec![definition.source_named(name)?]),
        None => {
            Ok(definition.sources.iter().filter(|source| source.can_be_read() || !definition.has_source()).collect())
        }
    }
}

pub(crate) fn last_runs_of(
    live: &Live,
    dataset: &DatasetKey,
    source: Option<&str>,
    request: Option<&IdentifierRequest>,
) -> Result<NamedLastRuns> {
    let (config, record) = (live.config(), live.catalog.live(dataset));
    let definition = config.definition(dataset)?;
    let scopes = match request {
        Some(request) => request.scopes(definition.controllers())?,
        None => Vec::new(),
    };
    if scopes.iter().any(|scope| !scope.is_exact()) {
        let controllers = definition.controllers().join(", ");
        bail!(InvalidIdentifier, "a last run belongs to one identifier; give every controller: {controllers}");
    }
    let mut sources = Vec::new();
    for source in chosen_sources(definition, source)? {
        let last_runs = record.as_ref().map(|record| record.state_of(source, definition).last_runs);
        sources.push((source.name.clone(), last_runs.unwrap_or_default()));
    }
    let kinds = definition.controller_kinds(record.as_ref().map(|record| &record.schema));
    Ok(NamedLastRuns { sources, identifiers: scopes.iter().map(|scope| scope.identifier.canonical(&kinds)).collect() })
}

/// With no identifiers, it edits the last run of them all.
pub(super) fn edit_last_runs(
    workspace: &mut Workspace,
    dataset: &DatasetKey,
    source: Option<&str>,
    identifiers: &[Identifier],
    last_run: Option<Time>,
) -> Result<()> {
    let Some(record) = workspace.record(dataset) else {
        bail!(Conflict, "{dataset} has not been loaded yet, so it has no last runs");
    };
    let definition = workspace.config.definition(dataset)?;
    let mut states = record.sources.clone();
    for chosen in chosen_sources(definition, source)? {
        let mut state = record.state_of(chosen, definition);
        // With a last run, its first incremental load would leave out its older rows.
        if states.get(state.name.as_deref()).is_none() {
            match source {
                Some(name) => bail!(Conflict, "the source `{name}` has not been loaded yet, so it has no last runs"),
                None => continue,
            }
        }
        state.forget_identifiers_unless_of(definition.controllers());
        if identifiers.is_empty() {
            state.last_runs.edit(None, last_run);
        }
        for identifier in identifiers {
            state.last_runs.edit(Some(identifier), last_run);
        }
        states.set(state);
    }
    workspace.set_source_states(dataset, states)
}
