//! The names that exist for the caller. Everything that resolves or lists a name starts from these.

use super::context::Names;
use super::hops::Way;
use crate::config::Hidden;
use crate::model::{Attribute, Computed, DatasetKey, Measure, Result, Schema, find_name};

/// The schema without what is hidden, for whoever describes a dataset or lists its attributes.
pub(crate) fn visible_schema(dataset: &DatasetKey, schema: &Schema, hidden: &Hidden) -> Schema {
    let mut visible = schema.clone();
    visible.attributes.retain(|attribute| is_visible(dataset, schema, attribute, hidden));
    visible.key.retain(|part| !hidden.attribute(dataset, part));
    visible.lookups.retain(|lookup| !hidden.lookup(dataset, lookup));
    visible
}

/// The surrogate key of a hidden lookup would tell which rows share a hidden value.
fn is_visible(dataset: &DatasetKey, schema: &Schema, attribute: &Attribute, hidden: &Hidden) -> bool {
    let mut its_lookups = schema.lookups.iter().filter(|lookup| lookup.surrogate_key == attribute.name);
    !hidden.attribute(dataset, &attribute.name) && !its_lookups.any(|lookup| hidden.lookup(dataset, lookup))
}

impl<'a> Names<'a> {
    pub(in crate::live) fn hidden(&self) -> &'a Hidden {
        self.context.caller.hidden()
    }

    fn shows(&self, attribute: &Attribute) -> bool {
        is_visible(self.dataset(), &self.generation.schema, attribute, self.hidden())
    }

    /// Without the system's.
    pub(in crate::live) fn stored_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.generation.schema.attributes.iter().filter(|attribute| self.shows(attribute))
    }

    pub(in crate::live) fn find_stored(&self, name: &str) -> Option<&Attribute> {
        self.generation.schema.find(name).filter(|attribute| self.shows(attribute))
    }

    /// Those of the config.
    pub(in crate::live) fn computed_attributes(&self) -> Vec<&'a (String, Computed)> {
        let Some(definition) = self.definition() else { return Vec::new() };
        definition.computed.iter().filter(|(name, _)| !self.hidden().attribute(self.dataset(), name)).collect()
    }

    pub(in crate::live) fn measures(&self) -> Vec<&'a (String, Measure)> {
        let Some(definition) = self.definition() else { return Vec::new() };
        definition.measures.iter().filter(|(name, _)| !self.hidden().measure(self.dataset(), name)).collect()
    }

    pub(in crate::live) fn measure(&self, name: &str) -> Option<&'a (String, Measure)> {
        let measures = self.measures();
        find_name(name, measures.iter().map(|(name, _)| name.as_str())).map(|position| measures[position])
    }

    pub(super) fn shows_way(&self, way: &Way) -> bool {
        let hidden = self.hidden();
        match way {
            Way::Lookup(lookup) => !hidden.lookup(self.dataset(), lookup),
            Way::Relation(relation) => !hidden.role(self.dataset(), relation.role()),
            Way::Back(reverse) => !hidden.role(reverse.from, reverse.along.role()),
        }
    }

    /// Rows come in the order of their keys, which would tell of a hidden one. So such a grant gives nothing.
    pub(in crate::live) fn check_key_is_visible(&self) -> Result<()> {
        if self.generation.schema.key.iter().any(|part| self.hidden().attribute(self.dataset(), part)) {
            bail!(Forbidden, "a role hides part of the key of {}, which cannot be hidden", self.dataset());
        }
        Ok(())
    }
}
