//! The schema of the generation being built, from the columns read so far.

use std::collections::BTreeSet;

use crate::config::{Config, SourceDefinition, USUAL_KEY};
use crate::load::planner::StepPlan;
use crate::model::{
    Attribute, AttributeType, Languages, Lookup, Name, Origin, PushOperation, Result, Schema, find_name, suggest,
    system,
};

/// How much is known of the columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// More columns may come.
    SoFar,
    All,
}

/// Whether a change of schema alone would not be worth a generation.
pub(in crate::load) fn is_same(before: &Schema, after: &Schema) -> bool {
    let essentials = |schema: &Schema| {
        let mut schema = schema.clone();
        for attribute in &mut schema.attributes {
            attribute.whole_digits = 0;
            attribute.source_type = None;
        }
        schema
    };
    essentials(before) == essentials(after)
}

/// The attribute that a name in the definition stands for, which may be spelt in another letter case.
fn name_in(schema: &Schema, name: &str) -> Name {
    schema.find(name).map_or_else(|| name.into(), |attribute| attribute.name.clone())
}

pub(in crate::load) fn names_in(schema: &Schema, names: &[String]) -> Vec<Name> {
    names.iter().map(|name| name_in(schema, name)).collect()
}

fn names_of(schema: &Schema) -> impl Iterator<Item = &str> + Clone {
    schema.attributes.iter().map(|attribute| &*attribute.name)
}

/// A source that has shown no columns yet passes.
pub(super) fn require_key(schema: &Schema, plan: &StepPlan, purpose: &str) -> Result<()> {
    if schema.key.is_empty() && schema.has_columns() {
        let dataset = &plan.dataset;
        bail!(
            MissingKey,
            "{purpose} needs a key, and {dataset} has none; set `key` in its definition and run a full load"
        );
    }
    Ok(())
}

/// All that a step's schema depends on, beside what is read.
#[derive(Clone, Copy)]
pub(super) struct SchemaRules<'a> {
    pub plan: &'a StepPlan,
    /// The one that is being read.
    pub source: &'a SourceDefinition,
    pub config: &'a Config,
    pub base: Option<&'a Schema>,
}

impl SchemaRules<'_> {
    /// `attributes` pairs each with whether the source has shown it.
    pub(super) fn compose(
        self,
        attributes: Vec<(Attribute, bool)>,
        languages: &BTreeSet<String>,
        extent: Extent,
    ) -> Result<Schema> {
        let mut schema = Schema { attributes: self.attributes(attributes), ..Schema::default() };
        schema.key = self.key(&schema);
        schema.lookups = self.lookups(&schema)?;
        self.check_required(&schema, extent)?;
        self.add_surrogate_keys(&mut schema)?;
        schema.languages = self.languages(languages);
        if let Some(first_source) = self.first_source() {
            schema.add_source_name(first_source);
        }
        Ok(schema)
    }

    /// The base's, unless this load removes the rows of that source since it is no longer defined.
    fn first_source(&self) -> Option<&str> {
        let definition = &self.plan.definition;
        match self.base.and_then(|base| base.first_source.as_deref()) {
            Some(stored) if !self.plan.starts_empty || definition.source_names().any(|name| name == stored) => {
                Some(stored)
            }
            _ => definition.first_source(),
        }
    }

    fn attributes(self, known: Vec<(Attribute, bool)>) -> Vec<Attribute> {
        let definition = &self.plan.definition;
        let translated = definition.languages.as_ref().map_or(&[][..], |languages| &languages.translated.0);
        let mut attributes = Vec::new();
        for (mut attribute, is_shown) in known {
            let languages = definition.languages.as_ref();
            let names_the_language = languages.is_some_and(|one| one.attribute.eq_ignore_ascii_case(&attribute.name));
            let names_the_source = self.source.is_named() && &*attribute.name == system::SOURCE;
            if names_the_language || names_the_source {
                continue;
            }
            let is_new = self.base.is_none_or(|base| base.exact(&attribute.name).is_none());
            match self.plan.push {
                Some(operation) if is_new && (self.source.can_be_read() || operation != PushOperation::Replace) => {
                    attribute.origin = Origin::Pushed
                }
                None if is_shown => attribute.origin = Origin::Source,
                _ => {}
            }
            attribute.translated = find_name(&attribute.name, translated.iter().map(String::as_str)).is_some();
            attributes.push(attribute);
        }
        attributes
    }

    fn key(self, schema: &Schema) -> Vec<Name> {
        if let Some(key) = &self.plan.definition.key {
            return names_in(schema, &key.0);
        }
        let keeps_rows_without_key = self.base.is_some_and(|base| base.key.is_empty()) && !self.plan.starts_empty;
        match schema.find(USUAL_KEY) {
            Some(usual) if !keeps_rows_without_key => vec![usual.name.clone()],
            _ => Vec::new(),
        }
    }

    fn lookups(self, schema: &Schema) -> Result<Vec<Lookup>> {
        let mut lookups = Vec::new();
        for lookup in &self.plan.definition.lookups {
            let dimension = self.config.definition(&lookup.dataset)?;
            lookups.push(Lookup {
                dataset: lookup.dataset.clone(),
                role: lookup.role().to_owned(),
                surrogate_key: lookup.surrogate_key(dimension).into(),
                on: lookup
                    .attributes(&self.plan.definition, dimension)?
                    .into_iter()
                    .map(|name| name_in(schema, name))
                    .collect(),
                at: lookup.at.as_deref().map(|name| name_in(schema, name)),
            });
        }
        Ok(lookups)
    }

    /// The key is needed from the first row on, and the other columns that the definition names by the end.
    fn check_required(self, schema: &Schema, extent: Extent) -> Result<()> {
        // A source with no rows may show no columns either.
        if schema.attributes.is_empty() {
            return Ok(());
        }
        for (setting, name) in self.plan.definition.required() {
            if extent == Extent::SoFar && setting != "key" {
                continue;
            }
            let Some(attribute) = schema.find(name) else {
                let (dataset, hint) = (&self.plan.dataset, suggest(name, names_of(schema)));
                bail!(
                    SchemaChanged,
                    "`{setting}` names the column `{name}`, which the source of {dataset} does not have{hint}"
                );
            };
            if ["key", "sequential.controller"].contains(&setting) && (attribute.multi || attribute.translated) {
                bail!(SchemaChanged, "`{setting}` names `{name}`, which has several values in a row");
            }
        }
        Ok(())
    }

    fn add_surrogate_keys(self, schema: &mut Schema) -> Result<()> {
        let mut names = Vec::new();
        if let Some(dimension) = &self.plan.definition.dimension {
            let own = Name::from(dimension.surrogate_key(&self.plan.dataset));
            schema.surrogate_key = Some(own.clone());
            names.push(own);
        }
        names.extend(schema.lookups.iter().map(|lookup| lookup.surrogate_key.clone()));
        for name in names {
            // Exported rows can be sent back as they are.
            if self.plan.push.is_some() {
                schema.attributes.retain(|sent| sent.name != name || sent.origin == Origin::Liveset);
            }
            if schema.exact(&name).is_some() {
                bail!(
                    SchemaChanged,
                    "the source has a column `{name}`, the name of a surrogate key; rename one of them"
                );
            }
            schema.attributes.push(Attribute::new(name, AttributeType::Integer, Origin::Liveset));
        }
        Ok(())
    }

    /// Those that were `read`, those of the base, and the default.
    fn languages(self, read: &BTreeSet<String>) -> Option<Languages> {
        let default = self.plan.definition.languages.as_ref()?.default.to_uppercase();
        let mut all = read.clone();
        all.insert(default.clone());
        if let Some(earlier) = self.base.and_then(|base| base.languages.as_ref()) {
            all.extend(earlier.all.iter().cloned());
        }
        Some(Languages { all: all.into_iter().collect(), default })
    }

    /// About the finished schema.
    pub(super) fn warnings(self, schema: &Schema, extent: Extent) -> Vec<String> {
        let mut warnings = Vec::new();
        for declared in self.plan.definition.attributes.keys() {
            if extent == Extent::All && schema.has_columns() && schema.find(declared).is_none() {
                let hint = suggest(declared, names_of(schema));
                warnings.push(format!("[attributes] declares `{declared}`, which the source does not have{hint}"));
            }
        }
        let Some(base) = self.base else { return warnings };
        if self.plan.push.is_some() && !self.plan.replaces() {
            for new in names_of(schema).filter(|name| base.exact(name).is_none()) {
                warnings.push(format!("the rows sent have added the attribute `{new}`"));
            }
        }
        for old in &base.attributes {
            let Some(new) = schema.exact(&old.name) else { continue };
            if !self.plan.starts_empty && new.kind.is_exact_number() && new.kind.scale() < old.kind.scale() {
                let (name, from, to) = (&old.name, old.kind, new.kind);
                warnings.push(format!("`{name}` went from {from} to {to}, so the values already loaded were rounded"));
            }
        }
        warnings
    }
}
