//! Where a definition's lookups and relations lead, and by which attributes.

use std::collections::BTreeMap;

use super::dataset::{Definition, LookupDefinition, RelationDefinition};
use crate::model::{DatasetKey, Result, find_name, system};

/// A relation or a lookup, for code that follows both alike.
#[derive(Clone, Copy)]
pub(crate) enum Along<'a> {
    Relation(&'a RelationDefinition),
    Lookup(&'a LookupDefinition),
}

impl<'a> Along<'a> {
    /// Its name from the dataset that has it.
    pub(crate) fn role(self) -> &'a str {
        match self {
            Self::Relation(relation) => relation.role(),
            Self::Lookup(lookup) => lookup.role(),
        }
    }

    /// The dataset that it leads to.
    pub(super) fn target(self) -> &'a DatasetKey {
        match self {
            Self::Relation(relation) => &relation.dataset,
            Self::Lookup(lookup) => &lookup.dataset,
        }
    }

    /// Its name from that dataset, if the definition gives one.
    pub(super) fn written_reverse(self) -> Option<&'a str> {
        match self {
            Self::Relation(relation) => relation.reverse.as_deref(),
            Self::Lookup(lookup) => lookup.reverse.as_deref(),
        }
    }
}

impl Definition {
    pub(super) fn lookups_and_relations(&self) -> impl Iterator<Item = Along<'_>> {
        self.lookups.iter().map(Along::Lookup).chain(self.relations.iter().map(Along::Relation))
    }

    pub(crate) fn leads_to(&self, dataset: &DatasetKey) -> bool {
        self.lookups_and_relations().any(|along| along.target() == dataset)
    }

    /// The names by which its own lookups and relations are followed.
    pub(super) fn roles(&self) -> impl Iterator<Item = &str> {
        self.lookups_and_relations().map(Along::role)
    }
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
