//! Follows what a role hides through the model, to all that would give it away.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::auth::Role;
use super::hidden::{Hidden, HiddenNames};
use super::{Config, Definition};
use crate::model::expression::Written;
use crate::model::{DatasetKey, system};

/// Works out one role's [`Hidden`] from the config alone, so that it holds whatever is loaded.
struct Hiding<'a> {
    config: &'a Config,
    hidden: Hidden,
}

/// One step from a dataset to another.
struct Way<'a> {
    name: &'a str,
    to: &'a DatasetKey,
    /// The dataset whose lookup or relation it is, and its role there.
    owner: (&'a DatasetKey, &'a str),
}

impl<'a> Hiding<'a> {
    fn ways(&self, dataset: &'a DatasetKey) -> Vec<Way<'a>> {
        let mut ways = Vec::new();
        if let Some(definition) = self.config.datasets.get(dataset) {
            for along in definition.lookups_and_relations() {
                ways.push(Way { name: along.role(), to: along.target(), owner: (dataset, along.role()) });
            }
        }
        for reverse in self.config.reverses(dataset) {
            ways.push(Way { name: reverse.name, to: reverse.from, owner: (reverse.from, reverse.along.role()) });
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
        if self
            .config
            .datasets
            .get(dataset)
            .is_some_and(|own| own.measures.iter().any(|(known, _)| known.to_lowercase() == name))
        {
            names.measures.insert(name.clone());
        }
        names.attributes.insert(name);
    }

    /// Whether the name, as an expression of the dataset has it, leads to or through anything hidden.
    fn reaches_hidden(&self, dataset: &'a DatasetKey, name: &str) -> bool {
        let name = name.to_lowercase();
        let is_hidden_along = |way: &Way<'a>| match name.strip_prefix(&way.name.to_lowercase()) {
            Some("") => self.hidden.role(way.owner.0, way.owner.1),
            Some(rest) if rest.starts_with('.') => {
                self.hidden.role(way.owner.0, way.owner.1) || self.reaches_hidden(way.to, &rest[1..])
            }
            _ => false,
        };
        self.hidden.attribute(dataset, &name) || self.ways(dataset).iter().any(is_hidden_along)
    }

    /// The names in the definition that read something which is hidden so far.
    fn dependants(&self, dataset: &'a DatasetKey, definition: &Definition) -> HiddenNames {
        let any_hidden = |names: Vec<&str>| names.into_iter().any(|name| self.reaches_hidden(dataset, name));
        let mut found = HiddenNames::default();
        for (name, declaration) in &definition.attributes {
            if any_hidden(declaration.0.currency_attribute.as_deref().into_iter().collect()) {
                found.attributes.insert(name.to_lowercase());
            }
        }
        for (name, computed) in &definition.computed {
            let Ok(Written { syntax, .. }) = Written::parse(&computed.expr) else { continue };
            if any_hidden(syntax.all_names().into_iter().chain(computed.currency_attribute.as_deref()).collect()) {
                found.attributes.insert(name.to_lowercase());
            }
        }
        for (name, measure) in &definition.measures {
            let Ok(Written { syntax, .. }) = Written::parse(&measure.expr) else { continue };
            let of_rows = syntax
                .metrics()
                .into_iter()
                .flat_map(|call| call.argument.iter().chain(&call.filter))
                .flat_map(|part| part.all_names());
            let read =
                of_rows.chain(measure.per.0.iter().map(String::as_str)).chain(measure.currency_attribute.as_deref());
            if any_hidden(read.collect()) || syntax.names().iter().any(|other| self.hidden.measure(dataset, other)) {
                found.measures.insert(name.to_lowercase());
            }
        }
        for relation in &definition.relations {
            let is_by_hidden_key = relation.on.values().any(|key| self.hidden.attribute(&relation.dataset, key));
            if is_by_hidden_key || any_hidden(relation.on.keys().map(String::as_str).collect()) {
                found.roles.insert(relation.role().to_lowercase());
            }
        }
        for lookup in &definition.lookups {
            if any_hidden(lookup.on.keys().chain(&lookup.at).map(String::as_str).collect()) {
                found.roles.insert(lookup.role().to_lowercase());
            }
        }
        if let Some(dimension) = &definition.dimension
            && any_hidden(dimension.history.0.iter().chain(&dimension.effective).map(String::as_str).collect())
        {
            found.attributes.extend([system::VALID_FROM, system::VALID_TO, system::CURRENT].map(str::to_owned));
        }
        found
    }

    fn of_role(config: &'a Config, role: &Role) -> Hidden {
        let mut hiding = Self { config, hidden: Hidden::default() };
        for dataset in config.dataset_keys() {
            for grant in [dataset.as_str(), super::EVERY_DATASET].iter().filter_map(|name| role.datasets.get(*name)) {
                grant.hide.0.iter().for_each(|name| hiding.hide(dataset, name));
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
        let roles = self.settings.auth.iter().flat_map(|auth| &auth.roles);
        let hidden = roles.map(|(name, role)| (name.clone(), Arc::new(Hiding::of_role(self, role))));
        hidden.filter(|(_, hidden)| !hidden.is_empty()).collect()
    }
}
