//! The names by which relations and lookups are followed backwards.

use super::Config;
use super::relations::Along;
use crate::model::DatasetKey;

/// A relation or a lookup, as the dataset that it leads to sees it.
pub(crate) struct Reverse<'a> {
    pub name: &'a str,
    /// The dataset that has it.
    pub from: &'a DatasetKey,
    pub along: Along<'a>,
    is_written: bool,
}

impl Config {
    /// Those that lead to the dataset and have a name. A default name that two would share is nobody's.
    pub(crate) fn reverses(&self, dataset: &DatasetKey) -> Vec<Reverse<'_>> {
        let all = self.all_reverses(dataset);
        let mut names: Vec<&str> = all.iter().map(|reverse| reverse.name).collect();
        if let Some(definition) = self.datasets.get(dataset) {
            names.extend(definition.roles());
        }
        let is_alone = |name: &str| names.iter().filter(|other| **other == name).count() == 1;
        all.into_iter().filter(|reverse| reverse.is_written || is_alone(reverse.name)).collect()
    }

    fn all_reverses(&self, dataset: &DatasetKey) -> Vec<Reverse<'_>> {
        let mut reverses = Vec::new();
        for (from, definition) in &self.datasets {
            for along in definition.lookups_and_relations().filter(|along| along.target() == dataset) {
                let written = along.written_reverse();
                let name = written.unwrap_or(from.as_str());
                reverses.push(Reverse { name, from, along, is_written: written.is_some() });
            }
        }
        reverses
    }

    /// The datasets that lookups and relations join to this one, in either direction and at any distance.
    pub(crate) fn connected_to<'a>(&'a self, dataset: &'a DatasetKey) -> Vec<&'a DatasetKey> {
        let mut found = vec![dataset];
        let mut next = 0;
        while let Some(&near) = found.get(next) {
            for (key, definition) in &self.datasets {
                let is_joined =
                    definition.leads_to(near) || self.datasets.get(near).is_some_and(|own| own.leads_to(key));
                if is_joined && !found.contains(&key) {
                    found.push(key);
                }
            }
            next += 1;
        }
        found
    }
}
