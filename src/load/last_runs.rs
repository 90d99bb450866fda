//! Last runs as administrators read and edit them.

use super::Service;
use super::workspace::Workspace;
use crate::config::Definition;
use crate::model::{AttributeType, DatasetKey, Identifier, IdentifierRequest, LastRuns, Result, Schema, Time};

/// The type of each controller, where it is known.
pub(super) fn controller_kinds(definition: &Definition, schema: Option<&Schema>) -> Vec<Option<AttributeType>> {
    let live = |name: &String| schema?.find(name).filter(|attribute| attribute.settled).map(|attribute| attribute.kind);
    definition.controllers().iter().map(|name| definition.declared(name).kind.or_else(|| live(name))).collect()
}

impl Service {
    /// The live last runs, and the identifiers that `request` names, spelt as those are. None for a blank one.
    pub(crate) fn last_runs(
        &self,
        dataset: &DatasetKey,
        request: Option<&IdentifierRequest>,
    ) -> Result<(LastRuns, Vec<Identifier>)> {
        let (config, live) = (self.live.config(), self.live.catalog.live(dataset));
        let definition = config.definition(dataset)?;
        let scopes = request.map(|request| request.scopes(definition.controllers())).transpose()?.unwrap_or_default();
        if scopes.iter().any(|scope| !scope.is_exact()) {
            bail!(
                InvalidIdentifier,
                "a last run belongs to one identifier; give every controller: {}",
                definition.controllers().join(", ")
            );
        }
        let kinds = controller_kinds(definition, live.as_ref().map(|live| &live.schema));
        Ok((
            live.map(|live| live.last_runs).unwrap_or_default(),
            scopes.iter().map(|scope| scope.identifier.canonical(&kinds)).collect(),
        ))
    }
}

pub(super) fn edit(
    workspace: &mut Workspace,
    dataset: &DatasetKey,
    identifiers: &[Identifier],
    last_run: Option<Time>,
) -> Result<()> {
    let mut last_runs = workspace.record(dataset).map(|record| record.last_runs).unwrap_or_default();
    if identifiers.is_empty() {
        last_runs.edit(None, last_run);
    }
    identifiers.iter().for_each(|identifier| last_runs.edit(Some(identifier), last_run));
    workspace.set_last_runs(dataset, last_runs)
}
