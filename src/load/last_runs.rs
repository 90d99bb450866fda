//! Last runs as administrators name and read them.

use crate::live::Live;
use crate::model::{DatasetKey, Identifier, IdentifierRequest, LastRuns, Result};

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
    let kinds = definition.controller_kinds(record.as_ref().map(|record| &record.schema));
    Ok(NamedLastRuns {
        last_runs: record.map(|record| record.last_runs).unwrap_or_default(),
        identifiers: scopes.iter().map(|scope| scope.identifier.canonical(&kinds)).collect(),
    })
}
