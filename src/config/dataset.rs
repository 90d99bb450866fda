//! `config/datasets/KEY.toml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::SourceDefinition;
use super::rules::{Journal, Rule};
use super::values::{Span, Zone};
use crate::model::{
    Attribute, AttributeType, Computed, DatasetKey, Error, Form, Measure, OneOrMany, Result, Scalar, Schema, find_name,
    presented, system,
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

presented! {
    /// What `[attributes]` says of one attribute.
    #[derive(Clone, Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    Declared {
        #[serde(rename = "type")]
        pub kind: Option<AttributeType>,
        pub search: Option<bool>,
        pub split: Option<String>,
        pub date_format: Option<String>,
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

/// An entry of `[attributes]`, validated. It is written as a type's name or as a table.
#[derive(Deserialize)]
#[serde(try_from = "Form<Declared>")]
pub(crate) struct Declaration(pub Declared);

impl TryFrom<Form<Declared>> for Declaration {
    type Error = Error;

    fn try_from(form: Form<Declared>) -> Result<Self> {
        match form {
            Form::Short(kind) => Ok(Self(Declared { kind: Some(kind.parse()?), ..Declared::default() })),
            Form::Long(Declared { split: Some(split), .. }) if split.is_empty() => {
                bail!(InvalidConfig, "`split` must not be empty")
            }
            Form::Long(Declared { kind: Some(kind), search: Some(true), .. })
                if !kind.is_text() && kind != AttributeType::Integer =>
            {
                bail!(
                    InvalidConfig,
                    "only strings, text and integers can be searched, and this is {}",
                    kind.with_article()
                )
            }
            Form::Long(declared) => Ok(Self(declared)),
        }
    }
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
    role: Option<String>,
    /// The other dataset's key attribute for each of this one's.
    pub on: BTreeMap<String, String>,
    /// Its name from the other side.
    pub reverse: Option<String>,
}

impl RelationDefinition {
    pub(crate) fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(self.dataset.as_str())
    }

    /// This dataset's attribute for each part of the other's `key`. `None` for a `_source` that `on` leaves out.
    pub(crate) fn attributes<'a>(&self, key: impl Iterator<Item = &'a str> + Clone) -> Result<Vec<Option<&str>>> {
        let attributes: Vec<Option<&str>> = key.clone().map(|part| attribute_for(&self.on, part)).collect();
        let is_covered = key.clone().zip(&attributes).all(|(part, ours)| ours.is_some() || part == system::SOURCE);
        if attributes.is_empty() {
            bail!(InvalidConfig, "{} has no key, so no relation can lead to it; give it a `key`", self.dataset);
        }
        if !is_covered || attributes.iter().flatten().count() != self.on.len() {
            let key: Vec<&str> = key.filter(|part| *part != system::SOURCE).collect();
            bail!(
                InvalidConfig,
                "`on` must give an attribute for each part of {}'s key: {}",
                self.dataset,
                key.join(", ")
            );
        }
        Ok(attributes)
    }
}

/// Our attribute for one part of the other dataset's key.
fn attribute_for<'a>(on: &'a BTreeMap<String, String>, key_part: &str) -> Option<&'a str> {
    let position = find_name(key_part, on.values().map(String::as_str))?;
    on.keys().nth(position).map(String::as_str)
}

impl LookupDefinition {
    pub(crate) fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(self.dataset.as_str())
    }

    /// The attributes of the `facts`, in the order of the dimension's key. They leave out the dimension's `_source`
    /// if the facts have none to give, and its first source is then meant.
    pub(crate) fn attributes(&self, facts: &Definition, dimension: &Definition) -> Result<Vec<&str>> {
        let key = dimension.key_names();
        let mut attributes: Vec<&str> = key.iter().filter_map(|part| attribute_for(&self.on, part)).collect();
        let for_source = attribute_for(&self.on, system::SOURCE).filter(|_| dimension.has_named_sources());
        if attributes.len() != key.len() || attributes.len() + usize::from(for_source.is_some()) != self.on.len() {
            bail!(
                InvalidConfig,
                "the lookup's `on` must give an attribute for each part of {}'s key: {}",
                self.dataset,
                key.join(", ")
            );
        }
        if let Some(attribute) = for_source {
            attributes.insert(0, attribute);
        } else if facts.has_named_sources() && dimension.has_named_sources() {
            attributes.insert(0, system::SOURCE);
        }
        Ok(attributes)
    }

    /// The attribute that the lookup adds.
    pub(crate) fn surrogate_key(&self, dimension: &Definition) -> String {
        if let Some(role) = &self.role {
            return format!("{role}_sk");
        }
        match &dimension.dimension {
            Some(section) => section.surrogate_key(&self.dataset),
            None => String::new(),
        }
    }
}

impl Definition {
    /// Makes one list of `[source]` or `[[sources]]`, and gives each what the definition has for all.
    fn gather_sources(&mut self) -> Result<()> {
        let (journal, rules) = (self.journal.take(), std::mem::take(&mut self.rules));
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
