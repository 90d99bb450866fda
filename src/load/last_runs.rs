//! Last runs as administrators name and read them.

use crate::config::Definition;
use crate::live::Live;
use crate::model::{AttributeType, DatasetKey, Identifier, IdentifierRequest, LastRuns, Result, Schema};

/// The type of each controller, where it is known.
pub(super) fn controller_kinds(definition: &Definition, schema: Option<&Schema>) -> Vec<Option<AttributeType>> {
    let stored =
        |name: &String| schema?.find(name).filter(|attribute| attribute.settled).map(|attribute| attribute.kind);
    definition.controllers().iter().map(|name| definition.declared(name).kind.or_else(|| stored(name))).collect()
}

pub(crate) struct NamedLastRuns {
    pub last_runs: LastRuns,
    /// Those that the request names, spelt as the last runs spell them. None for a blank one.
    pub identifiers: Vec<Identifier>,
}

pub(crate) fn last_runs_of(
    live: &Live,
    dataset: &DatasetKey,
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
    let kinds = controller_kinds(definition, record.as_ref().map(|record| &record.schema));
    Ok(NamedLastRuns {
        last_runs: record.map(|record| record.last_runs).unwrap_or_default(),
        identifiers: scopes.iter().map(|scope| scope.identifier.canonical(&kinds)).collect(),
    })
}
