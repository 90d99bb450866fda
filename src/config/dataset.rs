//! `config/datasets/KEY.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::SourceDefinition;
use super::rules::{Journal, Rule};
use super::values::Span;
use crate::model::{AttributeType, DatasetKey, Error, Form, OneOrMany, Result, Scalar, Schema, find_name};

/// The key of a dataset that names none, if its source has this column.
pub(crate) const USUAL_KEY: &str = "ECC_SPEC_ID";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Definition {
    pub key: Option<OneOrMany>,
    /// If false, it answers but takes no load.
    pub enabled: bool,
    pub online: Option<bool>,
    pub keep: usize,
    pub cache: bool,
    engine: Option<String>,
    pub source: SourceDefinition,
    pub attributes: BTreeMap<String, Declaration>,
    pub checks: Checks,
    pub sequential: Option<Sequential>,
    pub languages: Option<LanguagesDefinition>,
    pub incremental: Incremental,
    pub deletes: Deletes,
    pub journal: Option<Journal>,
    pub rules: Vec<Rule>,
    pub dimension: Option<Dimension>,
    pub lookups: Vec<LookupDefinition>,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            key: None,
            enabled: true,
            online: None,
            keep: 2,
            cache: true,
            engine: None,
            source: SourceDefinition::default(),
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
        }
    }
}

/// What `[attributes]` says of one attribute.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Declared {
    #[serde(rename = "type")]
    pub kind: Option<AttributeType>,
    pub search: Option<bool>,
    pub split: Option<String>,
    pub date_format: Option<String>,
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
            Form::Long(Declared { kind: Some(kind), search: Some(true), .. }) if !kind.is_text() => {
                bail!(InvalidConfig, "only strings and text can be searched, and this is {}", kind.with_article())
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
    pub archived_until: Option<Scalar>,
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
}

impl LookupDefinition {
    pub(crate) fn role(&self) -> &str {
        self.role.as_deref().unwrap_or(self.dataset.as_str())
    }

    /// This dataset's attributes, in the order of the dimension's key.
    pub(crate) fn attributes(&self, dimension: &Definition) -> Result<Vec<&str>> {
        let key = dimension.key_names();
        let attributes: Vec<&str> = key.iter().filter_map(|part| self.attribute_for(part)).collect();
        if attributes.len() != key.len() || attributes.len() != self.on.len() {
            bail!(
                InvalidConfig,
                "the lookup's `on` must give an attribute for each part of {}'s key: {}",
                self.dataset,
                key.join(", ")
            );
        }
        Ok(attributes)
    }

    /// This dataset's attribute for one part of the dimension's key.
    fn attribute_for(&self, key_part: &str) -> Option<&str> {
        let position = find_name(key_part, self.on.values().map(String::as_str))?;
        self.on.keys().nth(position).map(String::as_str)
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
    pub(crate) fn has_source(&self) -> bool {
        self.source.file.is_some() || self.source.connection.is_some()
    }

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
        required
    }

    /// Whether it holds rows that the source cannot give back.
    pub(crate) fn has_history(&self) -> bool {
        self.soft_deletes() || self.dimension.is_some() || self.deletes.archived_until.is_some()
    }

    /// `None` is the embedded engine.
    pub(crate) fn engine(&self) -> Option<&str> {
        self.engine.as_deref().filter(|name| *name != super::EMBEDDED)
    }
}
