//! Follows what a role hides through the model, to all that would give it away.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::auth::{EVERY_DATASET, Role};
use super::hidden::{Hidden, HiddenNames};
use super::{Config, Definition};
use crate::model::expression::Written;
use crate::model::{Computed, DatasetKey, Measure, system};

/// Works out one role's [`Hidden`] from the config alone, so that it holds whatever is loaded.
struct Hiding<'a> {
    config: &'a Config,
    hidden: Hidden,
}

/// One step from a dataset to another.
struct Way<'a> {
    name: &'a str,
    to: &'a DatasetKey,
    /// The dataset whose lookup or relation it is.
    owner: &'a DatasetKey,
    /// Its name in that dataset.
    role: &'a str,
}

impl<'a> Hiding<'a> {
    fn ways(&self, dataset: &'a DatasetKey) -> Vec<Way<'a>> {
        let mut ways = Vec::new();
        if let Some(definition) = self.config.datasets.get(dataset) {
            for along in definition.lookups_and_relations() {
                ways.push(Way { name: along.role(), to: along.target(), owner: dataset, role: along.role() });
            }
        }
        for reverse in self.config.reverses(dataset) {
            ways.push(Way { name: reverse.name, to: reverse.from, owner: reverse.from, role: reverse.along.role() });
        }
        ways
    }

    /// `suppliers.phone` hides `phone` in suppliers, so that no other way to it shows it.
    fn hide(&mut self, dataset: &'a DatasetKey, name: &str) {
        let name = name.to_lowercase();
        for way in self.ways(dataset) {
            if let Some(rest) = name.strip_prefix(&format!("{}.", way.name.to_lowercase())) {
                self.hide(way.to, rest);
            }
        }
        let names = self.hidden.names(dataset);
        if let Some(definition) = self.config.datasets.get(dataset)
            && definition.measures.iter().any(|(measure, _)| measure.to_lowercase() == name)
        {
            names.measures.insert(name.clone());
        }
        names.attributes.insert(name);
    }

    /// Whether the name, as an expression of the dataset has it, leads to or through anything hidden.
    fn reaches_hidden(&self, dataset: &'a DatasetKey, name: &str) -> bool {
        let name = name.to_lowercase();
        let is_hidden_along = |way: &Way<'a>| match name.strip_prefix(&way.name.to_lowercase()) {
            Some("") => self.hidden.role(way.owner, way.role),
            Some(rest) if rest.starts_with('.') => {
                self.hidden.role(way.owner, way.role) || self.reaches_hidden(way.to, &rest[1..])
            }
            _ => false,
        };
        self.hidden.attribute(dataset, &name) || self.ways(dataset).iter().any(is_hidden_along)
    }

    fn currency_is_hidden(&self, dataset: &'a DatasetKey, currency_attribute: Option<&str>) -> bool {
        currency_attribute.is_some_and(|name| self.reaches_hidden(dataset, name))
    }

    fn computed_reads_hidden(&self, dataset: &'a DatasetKey, computed: &Computed) -> bool {
        let Ok(Written { syntax, .. }) = Written::parse(&computed.expr) else { return false };
        syntax.all_names().iter().any(|name| self.reaches_hidden(dataset, name))
            || self.currency_is_hidden(dataset, computed.currency_attribute.as_deref())
    }

    /// The names inside its metrics are attributes, and those outside are other measures.
    fn measure_reads_hidden(&self, dataset: &'a DatasetKey, measure: &Measure) -> bool {
        let Ok(Written { syntax, .. }) = Written::parse(&measure.expr) else { return false };
        syntax.names_in_metrics().iter().any(|name| self.reaches_hidden(dataset, name))
            || measure.per.0.iter().any(|name| self.reaches_hidden(dataset, name))
            || self.currency_is_hidden(dataset, measure.currency_attribute.as_deref())
            || syntax.names().iter().any(|other| self.hidden.measure(dataset, other))
    }

    /// The names in the definition that read something which is hidden so far.
    fn dependants(&self, dataset: &'a DatasetKey, definition: &Definition) -> HiddenNames {
        let is_hidden = |name: &String| self.reaches_hidden(dataset, name);
        let mut found = HiddenNames::default();
        for (name, declaration) in &definition.attributes {
            if self.currency_is_hidden(dataset, declaration.0.currency_attribute.as_deref()) {
                found.attributes.insert(name.to_lowercase());
            }
        }
        for (name, computed) in &definition.computed {
            if self.computed_reads_hidden(dataset, computed) {
                found.attributes.insert(name.to_lowercase());
            }
        }
        for (name, measure) in &definition.measures {
            if self.measure_reads_hidden(dataset, measure) {
                found.measures.insert(name.to_lowercase());
            }
        }
        for relation in &definition.relations {
            let is_by_hidden_key = relation.on.values().any(|key| self.hidden.attribute(&relation.dataset, key));
            if is_by_hidden_key || relation.on.keys().any(is_hidden) {
                found.roles.insert(relation.role().to_lowercase());
            }
        }
        for lookup in &definition.lookups {
            if lookup.on.keys().any(is_hidden) || lookup.at.as_ref().is_some_and(is_hidden) {
                found.roles.insert(lookup.role().to_lowercase());
            }
        }
        if let Some(dimension) = &definition.dimension
            && (dimension.history.0.iter().any(is_hidden) || dimension.effective.as_ref().is_some_and(is_hidden))
        {
            found.attributes.extend([system::VALID_FROM, system::VALID_TO, system::CURRENT].map(str::to_owned));
        }
        found
    }

    fn of_role(config: &'a Config, role: &Role) -> Hidden {
        let mut hiding = Self { config, hidden: Hidden::default() };
        for dataset in config.dataset_keys() {
            // Unlike its filter, what `*` hides also holds for a dataset that the role names.
            for entry in [dataset.as_str(), EVERY_DATASET] {
                let Some(grant) = role.datasets.get(entry) else { continue };
                for name in &grant.hide.0 {
                    hiding.hide(dataset, name);
                }
            }
        }
        let mut before = Hidden::default();
        while before != hiding.hidden {
            before = hiding.hidden.clone();
            for (dataset, definition) in &config.datasets {
                let found = hiding.dependants(dataset, definition);
                if found != HiddenNames::default() {
                    hiding.hidden.add(&Hidden(BTreeMap::from([(dataset.clone(), found)])));
                }
            }
        }
        hiding.hidden
    }
}

impl Config {
    /// Only for the roles that hide anything.
    pub(super) fn hidden_by_each_role(&self) -> BTreeMap<String, Arc<Hidden>> {
        let mut by_role = BTreeMap::new();
        let Some(auth) = &self.settings.auth else { return by_role };
        for (name, role) in &auth.roles {
            let hidden = Hiding::of_role(self, role);
            if !hidden.is_empty() {
                by_role.insert(name.clone(), Arc::new(hidden));
            }
        }
        by_role
    }
}
