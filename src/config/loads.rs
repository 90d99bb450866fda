//! Whether a load makes sense for its dataset, decided before it is queued.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Config, Definition, SourceDefinition};
use crate::model::{
    DatasetKey, LoadRequest, LoadType, Params, Result, Scalar, Scope, Time, find_name, limits, suggest,
};

impl Definition {
    pub(crate) fn source_named(&self, name: &str) -> Result<&Arc<SourceDefinition>> {
        if !self.has_named_sources() {
            bail!(InvalidRequest, "there is no source `{name}`, since the dataset has no [[sources]]");
        }
        match find_name(name.trim(), self.source_names()) {
            Some(position) => Ok(&self.sources[position]),
            None => bail!(InvalidRequest, "there is no source `{name}`{}", suggest(name, self.source_names())),
        }
    }

    /// Those that a load names, in the definition's order; or else all that can be read.
    pub(crate) fn sources_to_read(&self, load: &LoadRequest) -> Result<Vec<Arc<SourceDefinition>>> {
        let mut named = Vec::new();
        for name in load.source_names() {
            let source = self.source_named(name)?;
            if !source.can_be_read() {
                bail!(InvalidRequest, "the source `{name}` has no `file` or `connection`; it only takes pushed rows");
            }
            named.push(&source.name);
        }
        let is_wanted = |source: &&Arc<SourceDefinition>| named.is_empty() || named.contains(&&source.name);
        Ok(self.sources.iter().filter(|source| source.can_be_read()).filter(is_wanted).cloned().collect())
    }

    /// The one that a push names. A push that names none was sent in the days of `[source]`, and is the first one's.
    pub(crate) fn source_of_push(&self, load: &LoadRequest) -> Result<&Arc<SourceDefinition>> {
        match load.source_names().first() {
            Some(name) => self.source_named(name),
            None => Ok(&self.sources[0]),
        }
    }

    /// What a load names, without repeats; none for the whole dataset.
    pub(crate) fn scopes(&self, load: &LoadRequest) -> Result<Vec<Scope>> {
        let mut distinct = Vec::new();
        let mut seen = HashSet::new();
        let mut names_whole_dataset = false;
        for request in load.identifiers.as_deref().unwrap_or_default() {
            let scopes = request.scopes(self.controllers())?;
            if scopes.is_empty() {
                names_whole_dataset = true;
            }
            for scope in scopes {
                if seen.insert(scope.clone()) {
                    distinct.push(scope);
                }
            }
        }
        if distinct.len() > limits::IDENTIFIERS {
            bail!(LimitExceeded, "a load may name up to {} identifiers", limits::IDENTIFIERS);
        }
        if names_whole_dataset && !distinct.is_empty() {
            bail!(
                InvalidIdentifier,
                "a blank identifier stands for the whole dataset, so it cannot be listed with others"
            );
        }
        Ok(distinct)
    }
}

impl Config {
    pub(crate) fn is_disabled(&self, key: &DatasetKey) -> bool {
        self.datasets.get(key).is_some_and(|definition| !definition.enabled)
    }

    pub(crate) fn check_enabled(&self, key: &DatasetKey) -> Result<()> {
        if self.is_disabled(key) {
            bail!(Conflict, "{key} takes no loads, since its definition has `enabled = false`");
        }
        Ok(())
    }

    pub(crate) fn check_push(&self, key: &DatasetKey, load: &LoadRequest) -> Result<()> {
        let definition = self.definition(key)?;
        if definition.has_named_sources() && load.source_names().len() != 1 {
            let names = definition.source_names().collect::<Vec<_>>().join(", ");
            bail!(InvalidRequest, "a push to {key} must name its source with `source`, which is one of: {names}");
        }
        definition.source_of_push(load).map(drop)
    }

    pub(crate) fn check_load(&self, key: &DatasetKey, load: &LoadRequest) -> Result<()> {
        let definition = self.definition(key)?;
        if !definition.has_source() {
            bail!(InvalidRequest, "{key} has no [source]; upload its rows with `liveset load {key} --file FILE`");
        }
        let sources = definition.sources_to_read(load)?;
        definition.scopes(load)?;
        check_type(key, definition, load)?;
        check_since(key, definition, load)?;
        if let Some(languages) = &load.languages {
            check_languages(key, definition, languages)?;
        }
        if let Some(params) = &load.params {
            check_params(key, &sources, params)?;
        }
        Ok(())
    }
}

/// The dataset must allow the type of load, and the type must take the options given.
fn check_type(key: &DatasetKey, definition: &Definition, load: &LoadRequest) -> Result<()> {
    let kind = load.kind.name();
    if load.kind == LoadType::Sequential && definition.controllers().is_empty() {
        bail!(InvalidRequest, "a sequential load needs `controller` under [sequential] in {key}'s definition");
    }
    let has_params = load.params.as_ref().is_some_and(|params| !params.is_empty());
    if !load.kind.replaces() && (load.reset || has_params || load.languages.is_some()) {
        bail!(InvalidRequest, "`reset`, `params` and `languages` are for full and sequential loads, not {kind} ones");
    }
    if load.detect.is_some() && !matches!(load.kind, LoadType::Incremental | LoadType::Deletes) {
        bail!(InvalidRequest, "`detect` is for incremental loads, not {kind} ones");
    }
    Ok(())
}

fn check_since(key: &DatasetKey, definition: &Definition, load: &LoadRequest) -> Result<()> {
    let Some(since) = load.since.as_ref().and_then(Scalar::text) else { return Ok(()) };
    Time::try_from(since).map_err(|error| error.at("since"))?;
    if load.kind != LoadType::Historical {
        bail!(InvalidRequest, "`since` is for historical loads, not {} ones", load.kind.name());
    }
    if definition.incremental.changed.0.is_empty() && definition.sources.iter().all(|source| source.rules.is_empty()) {
        bail!(InvalidRequest, "`since` needs `changed` under [incremental] in {key}'s definition");
    }
    Ok(())
}

fn check_languages(key: &DatasetKey, definition: &Definition, languages: &[String]) -> Result<()> {
    if definition.languages.is_none() {
        bail!(InvalidRequest, "{key} has no [languages] to choose from");
    }
    if languages.is_empty() {
        bail!(InvalidRequest, "`languages` must name at least one");
    }
    Ok(())
}

/// Each parameter must be declared by one of the sources, or occur in its SQL.
fn check_params(key: &DatasetKey, sources: &[Arc<SourceDefinition>], params: &Params) -> Result<()> {
    let mut all_sql = String::new();
    for source in sources {
        all_sql += &source.sql.as_deref().unwrap_or_default().to_lowercase();
        for rule in &source.rules {
            all_sql += &rule.sql.to_lowercase();
        }
    }
    let declared: BTreeSet<&str> = sources.iter().flat_map(|source| source.params.keys()).map(String::as_str).collect();
    let declared = declared.iter().copied();
    for name in params.keys() {
        let is_declared = find_name(name, declared.clone()).is_some();
        let is_in_sql = all_sql.contains(&format!(":{}", name.to_lowercase()));
        if !is_declared && !is_in_sql {
            bail!(InvalidRequest, "{key} has no parameter `{name}`{}", suggest(name, declared));
        }
    }
    Ok(())
}
