//! Resolves the names in a query: own attributes, their translations, and dimensions' attributes.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::lookups::looked_up_field;
use crate::engine::Generation;
use crate::model::filter::Condition;
use crate::model::scan::{Field, Predicate};
use crate::model::{Attribute, Lookup, Name, Result, Schema, find_name, suggest};

pub(super) struct Names<'a> {
    pub generation: &'a Generation,
    pub dimensions: &'a [Arc<Generation>],
    pub language: Option<&'a str>,
    pub zone: TimeZone,
}

/// What a name stands for.
enum Target<'a> {
    Own(&'a Attribute),
    LookedUp { lookup: &'a Lookup, dimension: &'a Generation, attribute: &'a Attribute },
}

/// Where an attribute's values are stored.
pub(super) struct StoredColumns {
    /// The translation into the query's language, unless that is the default one.
    pub translation: Option<Field>,
    /// Is read where there is no translation.
    pub default: Field,
}

impl StoredColumns {
    pub(super) fn preferred_first(self) -> Vec<Field> {
        match self.translation {
            Some(translation) => vec![translation, self.default],
            None => vec![self.default],
        }
    }

    fn into_field(self) -> Field {
        match self.translation {
            Some(translation) => translation.or_else(self.default),
            None => self.default,
        }
    }
}

impl<'a> Names<'a> {
    /// In the default language and in UTC.
    pub(super) fn neutral(generation: &'a Generation, dimensions: &'a [Arc<Generation>]) -> Self {
        Self { generation, dimensions, language: None, zone: TimeZone::UTC }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.target(name).is_some()
    }

    /// Whether it is an own attribute that has only ever been null, and so has no type yet.
    pub(super) fn is_untyped(&self, name: &str) -> bool {
        self.generation.schema.find(name).is_some_and(|attribute| !attribute.settled)
    }

    pub(super) fn field(&self, name: &str) -> Result<Field> {
        match self.target(name) {
            Some(Target::Own(attribute)) => Ok(self.stored_columns(&self.generation.schema, attribute).into_field()),
            Some(Target::LookedUp { lookup, dimension, attribute }) => {
                let stored = self.stored_columns(&dimension.schema, attribute).preferred_first();
                let columns: Vec<Name> = stored.into_iter().map(|field| field.id).collect();
                looked_up_field(lookup, dimension, attribute, &columns)
            }
            None => {
                let hint = suggest(name, self.all().iter().map(String::as_str));
                bail!(UnknownAttribute, "{} has no attribute `{name}`{hint}", self.generation.name.dataset)
            }
        }
    }

    /// A field that rows can be sorted by, or counted `per`.
    pub(super) fn single_valued_field(&self, name: &str, usage: &str) -> Result<Field> {
        let field = self.field(name)?;
        if field.multi {
            bail!(InvalidQuery, "`{name}` has several values in a row, so it cannot be used in `{usage}`");
        }
        Ok(field)
    }

    pub(super) fn predicate(&self, condition: &Condition) -> Result<Predicate> {
        condition.resolve(&|name| self.field(name), &self.zone)
    }

    /// The columns of each attribute that a search reads.
    pub(super) fn searched(&self) -> Vec<StoredColumns> {
        let schema = &self.generation.schema;
        let searched = schema.attributes.iter().filter(|attribute| attribute.search);
        searched.map(|attribute| self.stored_columns(schema, attribute)).collect()
    }

    /// The dataset's own attributes, without the system's.
    pub(super) fn own(&self) -> Vec<String> {
        self.generation.schema.attributes.iter().map(|attribute| attribute.name.to_string()).collect()
    }

    /// The dataset's own attributes and its dimensions', without the system's.
    fn all(&self) -> Vec<String> {
        let mut names = self.own();
        for lookup in &self.generation.schema.lookups {
            let Some(dimension) = self.dimension(lookup) else { continue };
            for attribute in &dimension.schema.attributes {
                names.push(format!("{}.{}", lookup.role, attribute.name));
            }
        }
        names
    }

    fn target(&self, name: &str) -> Option<Target<'a>> {
        let schema = &self.generation.schema;
        if let Some(attribute) = schema.find(name) {
            return Some(Target::Own(attribute));
        }
        // A role and an attribute may both have dots in their names, so every dot is tried.
        for (dot, _) in name.match_indices('.') {
            let roles = schema.lookups.iter().map(|lookup| lookup.role.as_str());
            let Some(position) = find_name(&name[..dot], roles) else { continue };
            let lookup = &schema.lookups[position];
            if let Some(dimension) = self.dimension(lookup)
                && let Some(attribute) = dimension.schema.find(&name[dot + 1..])
            {
                return Some(Target::LookedUp { lookup, dimension, attribute });
            }
        }
        None
    }

    fn dimension(&self, lookup: &Lookup) -> Option<&'a Generation> {
        self.dimensions.iter().find(|dimension| dimension.name.dataset == lookup.dataset).map(Arc::as_ref)
    }

    fn stored_columns(&self, schema: &Schema, attribute: &Attribute) -> StoredColumns {
        let languages = match &schema.languages {
            Some(languages) if attribute.translated => languages,
            _ => return StoredColumns { translation: None, default: Field::of(attribute) },
        };
        let column_in =
            |language: &str| Field { id: Schema::translation(&attribute.name, language), ..Field::of(attribute) };
        let mut translation = None;
        if let Some(language) = self.language.map(str::to_uppercase)
            && language != languages.default
            && languages.all.contains(&language)
        {
            translation = Some(column_in(&language));
        }
        StoredColumns { translation, default: column_in(&languages.default) }
    }
}
