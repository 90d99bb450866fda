//! `config/datasets/KEY.toml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::SourceDefinition;
use super::declaration::{Declaration, Declared};
use super::rules::{Journal, Rule};
use super::values::{Span, Zone};
use crate::model::{
    Attribute, AttributeType, Computed, DatasetKey, Form, Measure, OneOrMany, Result, Scalar, Schema, find_name, system,
};

/// The key of a dataset that names none, if its source has this column.
pub(crate) const USUAL_KEY: &str = "ECC_SPEC_ID";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, remote = "Self")]
pub(crate) struct Definition {
    pub title: Option<String>,
    pub description: Option<String>,
    /// The default of its queries.
    pub timezone: Zone,
    /// A month, from 1 to 12.
    pub fiscal_year_start: u8,
    pub key: Option<OneOrMany>,
    /// If false, it answers but takes no load.
    pub enabled: bool,
    pub online: Option<bool>,
    pub keep: usize,
    pub cache: bool,
    engine: Option<String>,
    /// Never empty once the file is read: `[source]` is then the only one, whether or not it was written.
    pub sources: Vec<Arc<SourceDefinition>>,
    /// These three are as written, and are moved into `sources`.
    source: Option<SourceDefinition>,
    journal: Option<Journal>,
    rules: Vec<Rule>,
    pub attributes: BTreeMap<String, Declaration>,
    pub checks: Checks,
    pub sequential: Option<Sequential>,
    pub languages: Option<LanguagesDefinition>,
    pub incremental: Incremental,
    pub deletes: Deletes,
    pub dimension: Option<Dimension>,
    pub lookups: Vec<LookupDefinition>,
    pub relations: Vec<RelationDefinition>,
    #[serde(deserialize_with = "long_forms")]
    pub computed: Vec<(String, Computed)>,
    #[serde(deserialize_with = "long_forms")]
    pub measures: Vec<(String, Measure)>,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            title: None,
            description: None,
            timezone: Zone::default(),
            fiscal_year_start: 1,
            key: None,
            enabled: true,
            online: None,
            keep: 2,
            cache: true,
            engine: None,
            sources: Vec::new(),
            source: None,
            attributes: BTreeMap::new(),
            checks: Checks::default(),
            sequential: None,
            languages: None,
            incremental: Incremental::default(),
            deletes: Deletes::default(),
            journal: None,
            rules: Vec::new(),
            dimension: None,
            lookups: Vec::new(),
            relations: Vec::new(),
            computed: Vec::new(),
            measures: Vec::new(),
        }
    }
}

impl<'de> Deserialize<'de> for Definition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut definition = Self::deserialize(deserializer)?;
        definition.gather_sources().map_err(serde::de::Error::custom)?;
        Ok(definition)
    }
}

/// Reads a table of expressions, each a string or its long form.
fn long_forms<'de, D, T>(deserializer: D) -> Result<Vec<(String, T)>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + From<Form<T>>,
{
    let forms = BTreeMap::<String, Form<T>>::deserialize(deserializer)?;
    Ok(forms.into_iter().map(|(name, form)| (name, form.into())).collect())
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Checks {
    pub max_shrink: f64,
    pub min_rows: u64,
    pub max_rejected: u64,
}

impl Default for Checks {
    fn default() -> Self {
        Self { max_shrink: 0.5, min_rows: 0, max_rejected: 0 }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sequential {
    pub controller: OneOrMany,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LanguagesDefinition {
    pub attribute: String,
    pub translated: OneOrMany,
    pub default: String,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Incremental {
    pub changed: OneOrMany,
    pub overlap: Span,
}

impl Default for Incremental {
    fn default() -> Self {
        Self { changed: OneOrMany::default(), overlap: Span::seconds(300) }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DeleteMode {
    #[default]
    Hard,
    Soft,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Deletes {
    pub mode: DeleteMode,
    pub detect: bool,
    pub created: Option<String>,
    /// For each source that has none of its own.
    archived_until: Option<Scalar>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dimension {
    surrogate_key: Option<String>,
    #[serde(default)]
    pub history: OneOrMany,
    pub effective: Option<String>,
    #[serde(default)]
    pub placeholder: BTreeMap<String, Scalar>,
}

impl Dimension {
    pub(crate) fn surrogate_key(&self, dataset: &DatasetKey) -> String {
        self.surrogate_key.clone().unwrap_or_else(|| format!("{dataset}_sk"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LookupDefinition {
    pub dataset: DatasetKey,
    #[serde(rename = "as")]
    pub role: Option<String>,
    /// The dimension's key attribute for each of this dataset's.
    pub on: BTreeMap<String, String>,
    pub at: Option<String>,
    /// Its name from the dimension.
    pub reverse: Option<String>,
}

/// Many of this dataset's rows to one of another's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RelationDefinition {
    pub dataset: DatasetKey,
    #[serde(rename = "as")]
    pub(super) role: Option<String>,
    /// The other dataset's key attribute for each of this one's.
    pub on: BTreeMap<String, String>,
    /// Its name from the other side.
    pub reverse: Option<String>,
}

impl Definition {
    /// Makes one list of `[source]` or `[[sources]]`, and gives each what the definition has for all.
    fn gather_sources(&mut self) -> Result<()> {
        let journal = self.journal.take();
        let rules = std::mem::take(&mut self.rules);
        let archived_until = self.deletes.archived_until.take();
        if self.sources.is_empty() {
            let source = self.source.take().unwrap_or_default();
            if source.is_named()
                || source.journal.is_some()
                || !source.rules.is_empty()
                || source.archived_until.is_some()
            {
                bail!(
                    InvalidConfig,
                    "only [[sources]] take `name`, `journal`, `rules` and `archived_until`; beside [source], write \
                     [journal], [[rules]] and `deletes.archived_until`"
                );
            }
            self.sources.push(Arc::new(SourceDefinition { journal, rules, archived_until, ..source }));
            return Ok(());
        }
        if self.source.is_some() {
            bail!(InvalidConfig, "there are both [source] and [[sources]]; make [source] the first of [[sources]]");
        }
        if !self.sources.iter().all(|source| source.is_named()) {
            bail!(InvalidConfig, "each of [[sources]] needs a `name`");
        }
        let has_database = self.sources.iter().any(|source| source.connection.is_some());
        if !has_database && (journal.is_some() || !rules.is_empty()) {
            bail!(InvalidConfig, "[[rules]] and [journal] need a source with a `connection`");
        }
        for source in self.sources.iter_mut().map(Arc::make_mut) {
            if source.connection.is_some() && source.journal.is_none() {
                source.journal.clone_from(&journal);
            }
            if source.connection.is_some() && source.rules.is_empty() {
                source.rules.clone_from(&rules);
            }
            if source.archived_until.is_none() {
                source.archived_until.clone_from(&archived_until);
            }
        }
        // It is part of the key whether or not that says so.
        if let Some(key) = &mut self.key {
            key.0.retain(|part| part != system::SOURCE);
        }
        Ok(())
    }

    /// Whether a load can read any of its sources.
    pub(crate) fn has_source(&self) -> bool {
        self.sources.iter().any(|source| source.can_be_read())
    }

    /// The name of the first of `[[sources]]`, if it has those.
    pub(crate) fn first_source(&self) -> Option<&str> {
        self.sources[0].name.as_deref()
    }

    pub(crate) fn has_named_sources(&self) -> bool {
        self.first_source().is_some()
    }

    pub(crate) fn source_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.sources.iter().filter_map(|source| source.name.as_deref())
    }

    pub(crate) fn archives(&self) -> bool {
        self.sources.iter().any(|source| source.archived_until.is_some())
    }

    /// Without `_source`.
    pub(crate) fn key_names(&self) -> &[String] {
        self.key.as_ref().map_or(&[], |key| &key.0)
    }

    pub(crate) fn controllers(&self) -> &[String] {
        self.sequential.as_ref().map_or(&[], |sequential| &sequential.controller.0)
    }

    /// The type of each controller, where it is known.
    pub(crate) fn controller_kinds(&self, schema: Option<&Schema>) -> Vec<Option<AttributeType>> {
        let stored =
            |name: &String| schema?.find(name).filter(|attribute| attribute.settled).map(|attribute| attribute.kind);
        self.controllers().iter().map(|name| self.declared(name).kind.or_else(|| stored(name))).collect()
    }

    pub(crate) fn soft_deletes(&self) -> bool {
        self.deletes.mode == DeleteMode::Soft
    }

    pub(crate) fn declared(&self, name: &str) -> Declared {
        if let Some(position) = find_name(name, self.attributes.keys().map(String::as_str))
            && let Some(Declaration(declared)) = self.attributes.values().nth(position)
        {
            return declared.clone();
        }
        Declared::default()
    }

    /// Whether a search reads the attribute. An integer needs no index, so for one the definition alone decides.
    pub(crate) fn searches(&self, attribute: &Attribute) -> bool {
        attribute.search
            || (attribute.kind == AttributeType::Integer && self.declared(&attribute.name).search == Some(true))
    }

    /// Attributes that the definition relies on, each with the setting that names it.
    pub(crate) fn required(&self) -> Vec<(&'static str, &String)> {
        let mut required = Vec::new();
        for name in self.key_names() {
            required.push(("key", name));
        }
        for name in self.controllers() {
            required.push(("sequential.controller", name));
        }
        for name in &self.incremental.changed.0 {
            required.push(("incremental.changed", name));
        }
        if let Some(name) = &self.deletes.created {
            required.push(("deletes.created", name));
        }
        if let Some(languages) = &self.languages {
            for name in &languages.translated.0 {
                required.push(("languages.translated", name));
            }
        }
        if let Some(dimension) = &self.dimension {
            for name in &dimension.history.0 {
                required.push(("dimension.history", name));
            }
            if let Some(name) = &dimension.effective {
                required.push(("dimension.effective", name));
            }
        }
        for lookup in &self.lookups {
            for name in lookup.on.keys() {
                required.push(("lookups", name));
            }
            if let Some(name) = &lookup.at {
                required.push(("lookups", name));
            }
        }
        if self.has_named_sources() {
            required.retain(|(_, name)| *name != system::SOURCE);
        }
        required
    }

    /// Whether it holds rows that the source cannot give back.
    pub(crate) fn has_history(&self) -> bool {
        self.soft_deletes() || self.dimension.is_some() || self.archives()
    }

    /// `None` is the embedded engine.
    pub(crate) fn engine(&self) -> Option<&str> {
        self.engine.as_deref().filter(|name| *name != super::EMBEDDED)
    }
}
