//! What does not exist for a role: the attributes that it hides, and all that is computed from them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{DatasetKey, Lookup, system};

/// Names are in lower case. Hiding one too many, where two differ only in case, is the safe mistake.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hidden(pub(super) BTreeMap<DatasetKey, HiddenNames>);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct HiddenNames {
    pub attributes: BTreeSet<String>,
    pub measures: BTreeSet<String>,
    /// The dataset's own lookups and relations that go by a hidden attribute, and so would show its values.
    pub roles: BTreeSet<String>,
}

impl Hidden {
    pub(crate) const NOTHING: Self = Self(BTreeMap::new());

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn touches(&self, dataset: &DatasetKey) -> bool {
        self.0.contains_key(dataset)
    }

    pub(crate) fn attribute(&self, dataset: &DatasetKey, name: &str) -> bool {
        self.0.get(dataset).is_some_and(|names| names.attributes.contains(&name.to_lowercase()))
    }

    pub(crate) fn measure(&self, dataset: &DatasetKey, name: &str) -> bool {
        self.0.get(dataset).is_some_and(|names| names.measures.contains(&name.to_lowercase()))
    }

    pub(crate) fn role(&self, dataset: &DatasetKey, role: &str) -> bool {
        self.0.get(dataset).is_some_and(|names| names.roles.contains(&role.to_lowercase()))
    }

    /// A generation keeps the lookups that it was built with, whatever the config has said since. One that the config
    /// no longer has is hidden whole if anything behind it was meant to be.
    pub(crate) fn lookup(&self, dataset: &DatasetKey, lookup: &Lookup) -> bool {
        let Some(names) = self.0.get(dataset) else { return false };
        let prefix = format!("{}.", lookup.role.to_lowercase());
        let is_exposed =
            |name: &String| name.strip_prefix(&prefix).is_some_and(|rest| !self.attribute(&lookup.dataset, rest));
        lookup.on.iter().chain(&lookup.at).any(|name| self.attribute(dataset, name))
            || names.attributes.iter().any(is_exposed)
    }

    /// Whether a dimension's versions would tell when a hidden attribute changed.
    pub(crate) fn history(&self, dataset: &DatasetKey) -> bool {
        self.attribute(dataset, system::VALID_FROM)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (dataset, others) in &other.0 {
            let names = self.names(dataset);
            names.attributes.extend(others.attributes.iter().cloned());
            names.measures.extend(others.measures.iter().cloned());
            names.roles.extend(others.roles.iter().cloned());
        }
    }

    pub(super) fn names(&mut self, dataset: &DatasetKey) -> &mut HiddenNames {
        self.0.entry(dataset.clone()).or_default()
    }
}
