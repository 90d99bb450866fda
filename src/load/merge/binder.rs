//! Binds facts to their dimensions' rows, and notes the keys that have not arrived there.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::placeholders::{NewKeys, Placeholders};
use super::versions::{Version, instants};
use crate::config::Definition;
use crate::engine::{Cached, Generation, RowId};
use crate::model::scan::Predicate;
use crate::model::{
    AttributeType, Batch, Charged, Column, DatasetKey, Key, KeyTable, Lookup, Name, Reservation, Result, Schema, system,
};

/// A dimension as a job sees it.
pub(in crate::load) struct Dimension {
    pub dataset: DatasetKey,
    pub definition: Arc<Definition>,
    /// `None` if it was never loaded.
    pub generation: Option<Arc<Generation>>,
    /// The highest surrogate key given out.
    pub last_key: i64,
}

/// Every version of every key in a dimension.
#[derive(Default)]
struct VersionTable {
    keys: KeyTable,
    /// By the key's number, oldest first.
    versions: Vec<Vec<Version>>,
}

impl VersionTable {
    /// It is cached with the generation.
    fn of(dimension: &Generation) -> Result<Cached<Self>> {
        const BYTES_PER_KEY: usize = 120;
        dimension.cache.get(&"versions".into(), || {
            let table = Self::read(dimension)?;
            let bytes = table.versions.len() * BYTES_PER_KEY;
            Ok((table, bytes))
        })
    }

    fn read(dimension: &Generation) -> Result<Self> {
        let schema = &dimension.schema;
        let surrogate_column = schema.surrogate_key.clone().unwrap_or_default();
        let mut wanted = schema.key.clone();
        wanted.extend([surrogate_column.clone(), system::VALID_FROM.into()]);
        let mut table = Self::default();
        for ids in dimension.select(&Predicate::ALWAYS)?.chunks() {
            let rows = dimension.read_columns(&ids, &wanted)?;
            let (starts, surrogate_keys) = (rows.numbers(system::VALID_FROM), rows.numbers(&surrogate_column));
            for (row, key) in Key::of_rows(&rows, &schema.key).into_iter().enumerate() {
                if let (Some(key), Some(start), Some(surrogate_key)) = (key, starts[row], surrogate_keys[row]) {
                    table.add(key, Version { start, surrogate_key });
                }
            }
        }
        Ok(table)
    }

    fn add(&mut self, key: Key, version: Version) {
        let (number, _) = self.keys.add(key);
        self.versions.resize(self.keys.len(), Vec::new());
        let versions = &mut self.versions[number];
        versions.insert(versions.partition_point(|known| *known < version), version);
    }

    fn get(&self, key: Key) -> Option<&[Version]> {
        self.keys.get(key).map(|number| &self.versions[number][..])
    }
}

/// The surrogate key of the version that a fact belongs to: the one valid at its date; with no date, the one that it
/// `had`, else the current one.
fn version_for(versions: &[Version], at: Option<i64>, had: Option<i64>) -> i64 {
    if let Some(at) = at {
        let started = versions.partition_point(|version| version.start <= at);
        return versions[started.saturating_sub(1)].surrogate_key;
    }
    match had {
        Some(had) if versions.iter().any(|version| version.surrogate_key == had) => had,
        _ => versions[versions.len() - 1].surrogate_key,
    }
}

/// One dimension, and the placeholders that it is to get.
struct Target {
    dimension: Dimension,
    stored: Cached<VersionTable>,
    added: VersionTable,
    new_keys: Vec<NewKeys>,
}

impl Target {
    fn key_names(&self) -> Vec<Name> {
        let Dimension { definition, generation, .. } = &self.dimension;
        if let Some(generation) = generation {
            return generation.schema.key.clone();
        }
        let mut names: Vec<Name> = definition.key_names().iter().map(|name| name.as_str().into()).collect();
        if definition.has_named_sources() {
            names.insert(0, system::SOURCE.into());
        }
        names
    }

    /// The facts' columns that the lookup is on, with the names and the types of the dimension's key.
    fn keys_of(&self, facts: &Batch, lookup: &Lookup) -> Result<Batch> {
        let Dimension { definition, generation, .. } = &self.dimension;
        let mut keys = Batch::new(facts.rows);
        let key_names = self.key_names();
        let first_source = match generation {
            Some(generation) => generation.schema.first_source.as_deref(),
            None => definition.first_source(),
        };
        if let Some(first_source) = first_source.filter(|_| lookup.on.len() < key_names.len()) {
            keys.set_source(first_source);
        }
        // From the end, since only one side may have `_source`.
        for (name, own) in key_names.into_iter().rev().zip(lookup.on.iter().rev()) {
            let Some(column) = facts.column(own) else { continue };
            let stored = generation.as_ref().and_then(|generation| generation.schema.exact(&name));
            let settled = stored.filter(|attribute| attribute.settled).map(|attribute| attribute.kind);
            let kind = match settled.or(definition.declared(&name).kind) {
                Some(kind) if !kind.is_like(column.kind) => kind,
                _ => column.kind,
            };
            let cast = column.cast(kind).map_err(|error| error.at(format_args!("column `{own}`")))?;
            keys.set(name, cast.into_owned());
        }
        keys.columns.reverse();
        Ok(keys)
    }

    /// The facts' surrogate keys. `had` has those that they had before, if they had any.
    fn bind(&mut self, facts: &Batch, had: Option<Vec<Option<i64>>>, lookup: &Lookup) -> Result<Column> {
        let keys = self.keys_of(facts, lookup)?;
        let dates = lookup.at.as_ref().map(|at| instants(facts, at, "at")).transpose()?;
        let first_surrogate_key = self.dimension.last_key + 1;
        let mut surrogate_keys = Vec::with_capacity(facts.rows);
        let mut unknown_rows = Vec::new();
        for (row, key) in Key::of_rows(&keys, &self.key_names()).into_iter().enumerate() {
            let Some(key) = key else {
                surrogate_keys.push(None);
                continue;
            };
            if let Some(versions) = self.stored.get(key).or_else(|| self.added.get(key)) {
                let date = dates.as_ref().and_then(|dates| dates[row]);
                surrogate_keys.push(Some(version_for(versions, date, had.as_ref().and_then(|had| had[row]))));
            } else {
                self.dimension.last_key += 1;
                self.added.add(key, Version::first(self.dimension.last_key));
                unknown_rows.push(row as u32);
                surrogate_keys.push(Some(self.dimension.last_key));
            }
        }
        if !unknown_rows.is_empty() {
            self.new_keys.push(NewKeys { keys: keys.take(&unknown_rows), first_surrogate_key });
        }
        Ok(Column::from_numbers(AttributeType::Integer, surrogate_keys))
    }
}

/// Facts that now belong to other rows of their dimensions.
pub(in crate::load) struct Moves {
    pub ids: Vec<RowId>,
    /// Their new surrogate keys.
    pub keys: Batch,
}

pub(in crate::load) struct Binder(BTreeMap<DatasetKey, Target>);

impl Binder {
    /// Lookups of any other dimension are left as they are.
    pub(in crate::load) fn new(dimensions: Vec<Dimension>) -> Result<Self> {
        let mut targets = BTreeMap::new();
        for dimension in dimensions {
            let stored = match &dimension.generation {
                Some(generation) => VersionTable::of(generation)?,
                None => Arc::new(Charged::new(VersionTable::default(), Reservation::default())),
            };
            let dataset = dimension.dataset.clone();
            targets.insert(dataset, Target { dimension, stored, added: VersionTable::default(), new_keys: Vec::new() });
        }
        Ok(Self(targets))
    }

    /// Adds each lookup's surrogate key to the facts. `old` holds the keys that they had.
    pub(super) fn bind(&mut self, facts: &mut Batch, old: Option<&Batch>, schema: &Schema) -> Result<()> {
        for lookup in &schema.lookups {
            let Some(target) = self.0.get_mut(&lookup.dataset) else { continue };
            let had = old.map(|old| old.numbers(&lookup.surrogate_key));
            let keys = target.bind(facts, had, lookup);
            let keys = keys.map_err(|error| error.at(format_args!("the lookup of {}", lookup.dataset)))?;
            facts.set(lookup.surrogate_key.clone(), keys);
        }
        Ok(())
    }

    /// Binds the stored facts `ids` again.
    pub(in crate::load) fn moves(&mut self, facts: &Generation, ids: &[RowId]) -> Result<Moves> {
        let schema = &facts.schema;
        let key_columns: Vec<Name> = schema.lookups.iter().map(|lookup| lookup.surrogate_key.clone()).collect();
        let mut wanted = key_columns.clone();
        for lookup in &schema.lookups {
            wanted.extend_from_slice(&lookup.on);
            if let Some(at) = &lookup.at {
                wanted.push(at.clone());
            }
        }
        let old = facts.read_columns(ids, &wanted)?;
        let mut new = old.clone();
        self.bind(&mut new, Some(&old), schema)?;
        new.columns.retain(|(name, _)| key_columns.contains(name));
        let is_key = |column: &str| key_columns.iter().any(|key| **key == *column);
        let (before, after) = (old.hashes(is_key), new.hashes(is_key));
        let rows: Vec<u32> =
            (0..ids.len() as u32).filter(|row| before[*row as usize] != after[*row as usize]).collect();
        Ok(Moves { ids: rows.iter().map(|row| ids[*row as usize]).collect(), keys: new.take(&rows) })
    }

    /// For each dimension that lacks some of the keys that were bound.
    pub(in crate::load) fn into_placeholders(self) -> Vec<Placeholders> {
        let mut all = Vec::new();
        for target in self.0.into_values().filter(|target| !target.new_keys.is_empty()) {
            let key_names = target.key_names();
            let Dimension { dataset, definition, generation, last_key } = target.dimension;
            all.push(Placeholders { dataset, generation, last_key, definition, key_names, batches: target.new_keys });
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_gets_the_version_of_its_date_or_keeps_its_own() {
        let versions = [(0, 11), (100, 12), (200, 13)].map(|(start, surrogate_key)| Version { start, surrogate_key });
        for (at, had, expected) in [
            (Some(99), None, 11),
            (Some(100), Some(11), 12),
            (Some(-5), None, 11),
            (None, Some(12), 12),
            (None, Some(7), 13),
        ] {
            assert_eq!(version_for(&versions, at, had), expected);
        }
    }
}
