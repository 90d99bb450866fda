//! Binds facts to their dimensions' rows, and makes placeholders for keys that have not arrived.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Stamp;
use super::history::{instants, set_versions};
use crate::config::Definition;
use crate::engine::{Generation, RowId};
use crate::load::workspace::Workspace;
use crate::model::scan::Predicate;
use crate::model::{
    Attribute, AttributeType, Batch, Column, ColumnBuilder, DatasetKey, Key, KeyTable, Lookup, Name, Origin, Result,
    Schema, Time, system,
};

/// Every version of every key in a dimension.
#[derive(Default)]
struct Versions {
    keys: KeyTable,
    /// By the key's number: `(start, surrogate key)`, oldest first.
    versions: Vec<Vec<(i64, i64)>>,
}

impl Versions {
    fn of(dimension: &Generation) -> Result<Arc<Self>> {
        dimension.shelf.get(&"versions".into(), || {
            let (schema, mut all) = (&dimension.schema, Self::default());
            let surrogate_key = schema.surrogate_key.clone().unwrap_or_default();
            let wanted: Vec<Name> =
                schema.key.iter().cloned().chain([surrogate_key.clone(), system::VALID_FROM.into()]).collect();
            for ids in dimension.select(&Predicate::ALWAYS)?.chunks() {
                let rows = dimension.read_columns(&ids, &wanted)?;
                let versions = rows.numbers(system::VALID_FROM).into_iter().zip(rows.numbers(&surrogate_key));
                for (key, (start, surrogate)) in Key::of_rows(&rows, &schema.key).into_iter().zip(versions) {
                    key.zip(start.zip(surrogate)).into_iter().for_each(|(key, version)| all.add(key, version));
                }
            }
            let bytes = all.versions.len() * 120;
            Ok((all, bytes))
        })
    }

    fn add(&mut self, key: Key, version: (i64, i64)) {
        let (number, _) = self.keys.add(key);
        self.versions.resize(self.keys.len(), Vec::new());
        let versions = &mut self.versions[number];
        versions.insert(versions.partition_point(|known| *known < version), version);
    }

    fn get(&self, key: Key) -> Option<&[(i64, i64)]> {
        self.keys.get(key).map(|number| &self.versions[number][..])
    }
}

/// The version that a fact belongs to: the one valid at its date; with no date, the one it has, else the current one.
fn version_for(versions: &[(i64, i64)], at: Option<i64>, had: Option<i64>) -> i64 {
    match at {
        Some(at) => versions[versions.partition_point(|(start, _)| *start <= at).saturating_sub(1)].1,
        None => had.filter(|had| versions.iter().any(|(_, key)| key == had)).unwrap_or(versions[versions.len() - 1].1),
    }
}

/// One dimension, and the placeholders that it is to get.
struct Target {
    definition: Arc<Definition>,
    generation: Option<Arc<Generation>>,
    known: Arc<Versions>,
    last_key: i64,
    added: Versions,
    /// The placeholders' keys, with the first surrogate key of each batch.
    placeholders: Vec<(Batch, i64)>,
}

pub(in crate::load) struct Binder(BTreeMap<DatasetKey, Target>);

impl Binder {
    pub(in crate::load) fn new<'a>(
        workspace: &Workspace,
        dimensions: impl Iterator<Item = &'a DatasetKey>,
    ) -> Result<Self> {
        let target = |dataset: &DatasetKey| {
            let generation = workspace.generation(dataset)?;
            if generation.as_ref().is_some_and(|generation| !generation.schema.is_dimension()) {
                bail!(Conflict, "{dataset} was last loaded before it became a dimension; load it again first");
            }
            let target = Target {
                definition: workspace.config.definition(dataset)?.clone(),
                known: generation.as_deref().map(Versions::of).transpose()?.unwrap_or_default(),
                generation,
                last_key: workspace.service.live.catalog.last_surrogate_key(dataset)?,
                added: Versions::default(),
                placeholders: Vec::new(),
            };
            Ok((dataset.clone(), target))
        };
        dimensions.map(target).collect::<Result<_>>().map(Self)
    }

    /// Adds each lookup's surrogate key to the facts. `old` holds the keys that they had.
    pub(super) fn bind(&mut self, facts: &mut Batch, old: Option<&Batch>, schema: &Schema) -> Result<()> {
        for lookup in &schema.lookups {
            if let Some(target) = self.0.get_mut(&lookup.dataset) {
                let keys = target.bind(facts, old.map(|old| old.numbers(&lookup.surrogate_key)), lookup);
                facts.set(
                    lookup.surrogate_key.clone(),
                    keys.map_err(|error| error.at(format_args!("the lookup of {}", lookup.dataset)))?,
                );
            }
        }
        Ok(())
    }

    /// Those of the facts `ids` that now belong to other rows of their dimensions, and their new surrogate keys.
    fn moves(&mut self, facts: &Generation, ids: &[RowId]) -> Result<(Vec<RowId>, Batch)> {
        let schema = &facts.schema;
        let keys: Vec<Name> = schema.lookups.iter().map(|lookup| lookup.surrogate_key.clone()).collect();
        let wanted: Vec<Name> =
            schema.lookups.iter().flat_map(|lookup| lookup.on.iter().chain(&lookup.at)).chain(&keys).cloned().collect();
        let old = facts.read_columns(ids, &wanted)?;
        let mut new = old.clone();
        self.bind(&mut new, Some(&old), schema)?;
        new.columns.retain(|(name, _)| keys.contains(name));
        let [before, after] = [&old, &new].map(|rows| rows.hashes(|column| keys.iter().any(|key| **key == *column)));
        let rows: Vec<u32> =
            (0..ids.len() as u32).filter(|row| before[*row as usize] != after[*row as usize]).collect();
        Ok((rows.iter().map(|row| ids[*row as usize]).collect(), new.take(&rows)))
    }

    /// Writes the placeholders into their dimensions, which then go live with the facts.
    pub(in crate::load) fn add_placeholders(self, workspace: &mut Workspace, stamp: Stamp) -> Result<()> {
        for (dataset, target) in self.0.into_iter().filter(|(_, target)| !target.placeholders.is_empty()) {
            workspace.service.live.catalog.use_surrogate_keys(&dataset, target.last_key)?;
            let schema = target.schema(&dataset)?;
            let mut draft = workspace.draft(&dataset, target.generation.clone())?;
            for (keys, first) in &target.placeholders {
                let mut rows = keys.clone();
                for (name, value) in target.definition.dimension.iter().flat_map(|dimension| &dimension.placeholder) {
                    let (attribute, Some(text)) = (schema.require(name)?, value.text()) else { continue };
                    let cell = attribute.kind.read(&text).ok_or_else(|| {
                        fault!(
                            InvalidConfig,
                            "{dataset}'s placeholder for `{name}` is `{text}`, which is not {}",
                            attribute.kind.with_article()
                        )
                    })?;
                    let mut column = ColumnBuilder::new(attribute.kind, false);
                    (0..keys.rows).for_each(|_| column.push(cell));
                    if !schema.key.contains(&attribute.name) {
                        rows.set(attribute.name.clone(), column.finish());
                    }
                }
                set_versions(&mut rows, &schema, (*first..).take(keys.rows), (0..keys.rows).map(|_| Time::MIN.0));
                rows.fill(system::PLACEHOLDER, AttributeType::Boolean, 1);
                stamp.apply(&mut rows);
                draft.put(rows.conformed(&schema)?, &schema)?;
            }
            workspace.adopt(draft.finish(schema, &Default::default())?)?;
            workspace
                .report_also(&dataset, "placeholders", |report| report.rows.inserted = target.added.keys.len() as u64);
        }
        Ok(())
    }
}

impl Target {
    fn key_names(&self) -> Vec<Name> {
        let defined = || self.definition.key_names().iter().map(|name| name.as_str().into()).collect();
        self.generation.as_ref().map_or_else(defined, |generation| generation.schema.key.clone())
    }

    fn bind(&mut self, facts: &Batch, had: Option<Vec<Option<i64>>>, lookup: &Lookup) -> Result<Column> {
        let (names, mut wanted) = (self.key_names(), Batch::new(facts.rows));
        for (name, own, column) in
            names.iter().zip(&lookup.on).filter_map(|(name, own)| Some((name, own, facts.column(own)?)))
        {
            let live = self
                .generation
                .as_ref()
                .and_then(|generation| generation.schema.exact(name))
                .filter(|attribute| attribute.settled);
            let kind = live
                .map(|attribute| attribute.kind)
                .or(self.definition.declared(name).kind)
                .filter(|kind| !kind.is_like(column.kind));
            let cast = column.cast(kind.unwrap_or(column.kind));
            wanted.set(name.clone(), cast.map_err(|error| error.at(format_args!("column `{own}`")))?.into_owned());
        }
        let dates = lookup.at.as_ref().map(|at| instants(facts, at, "at")).transpose()?;
        let (first, mut missing) = (self.last_key + 1, Vec::new());
        let surrogate = |(row, key): (usize, Option<Key>)| {
            let key = key?;
            let Some(versions) = self.known.get(key).or_else(|| self.added.get(key)) else {
                self.last_key += 1;
                self.added.add(key, (Time::MIN.0, self.last_key));
                missing.push(row as u32);
                return Some(self.last_key);
            };
            Some(version_for(
                versions,
                dates.as_ref().and_then(|dates| dates[row]),
                had.as_ref().and_then(|had| had[row]),
            ))
        };
        let column = Column::from_numbers(
            AttributeType::Integer,
            Key::of_rows(&wanted, &names).into_iter().enumerate().map(surrogate),
        );
        self.placeholders.extend((!missing.is_empty()).then(|| (wanted.take(&missing), first)));
        Ok(column)
    }

    /// The dimension's schema; for one that was never loaded, its key and its placeholder's attributes.
    fn schema(&self, dataset: &DatasetKey) -> Result<Schema> {
        let mut schema = self.generation.as_ref().map(|generation| generation.schema.clone()).unwrap_or_default();
        schema.key = self.key_names();
        for (name, column) in self.placeholders.iter().flat_map(|(keys, _)| &keys.columns) {
            let fits = |known: &&Attribute| known.settled && known.kind.scale() >= column.kind.scale();
            if schema.exact(name).filter(fits).is_none() {
                schema.set(Attribute::new(name.clone(), column.kind, Origin::Pushed));
            }
        }
        let Some(dimension) = &self.definition.dimension else { bail!(InvalidConfig, "{dataset} is not a dimension") };
        if self.generation.is_none() {
            for name in dimension.placeholder.keys().filter(|name| schema.find(name).is_none()).collect::<Vec<_>>() {
                // Its type is left to the first real rows.
                let kind = self.definition.declared(name).kind;
                schema.set(Attribute {
                    settled: kind.is_some(),
                    ..Attribute::new(name.as_str(), kind.unwrap_or(AttributeType::String), Origin::Pushed)
                });
            }
            let surrogate_key = Name::from(dimension.surrogate_key(dataset));
            schema.set(Attribute::new(surrogate_key.clone(), AttributeType::Integer, Origin::Liveset));
            schema.surrogate_key = Some(surrogate_key);
        }
        Ok(schema)
    }
}

/// Binds all of a dataset's facts again to those of its dimensions that are `chosen`, and rewrites the facts
/// that move. Gives their number.
pub(in crate::load) fn rebind(
    workspace: &mut Workspace,
    dataset: &DatasetKey,
    chosen: impl Fn(&Lookup) -> bool,
    stamp: Stamp,
) -> Result<u64> {
    let Some(facts) = workspace.generation(dataset)?.filter(|facts| facts.schema.lookups.iter().any(&chosen)) else {
        return Ok(0);
    };
    let (schema, lookups) = (&facts.schema, facts.schema.lookups.iter().filter(|lookup| chosen(lookup)));
    let mut binder = Binder::new(workspace, lookups.clone().map(|lookup| &lookup.dataset))?;
    let (mut draft, mut moved) = (workspace.draft(dataset, Some(facts.clone()))?, facts.no_rows());
    for ids in facts.select(&Predicate::ALWAYS)?.chunks() {
        workspace.task.cancel.check()?;
        let (ids, keys) = binder.moves(&facts, &ids)?;
        let mut rewritten = facts.read(&ids, |_| true)?;
        keys.columns.into_iter().for_each(|(name, column)| rewritten.set(name, column));
        stamp.apply(&mut rewritten);
        draft.put(rewritten, schema)?;
        ids.into_iter().for_each(|id| moved.insert(id));
    }
    if moved.len() > 0 {
        workspace.adopt(draft.finish(schema.clone(), &moved)?)?;
        binder.add_placeholders(workspace, stamp)?;
    }
    Ok(moved.len())
}

/// One of the `chosen` datasets in which publishing what the workspace holds would leave a fact on a version that
/// is not the one of its date.
pub(in crate::load) fn first_misbound(
    workspace: &Workspace,
    chosen: impl Fn(&DatasetKey) -> bool,
) -> Result<Option<DatasetKey>> {
    let is_pending = |dataset: &DatasetKey| workspace.pending.contains_key(dataset);
    let may_move = |facts: &DatasetKey, lookup: &Lookup| {
        chosen(facts) && lookup.at.is_some() && is_pending(&lookup.dataset) != is_pending(facts)
    };
    for dataset in workspace.facts_with(may_move) {
        let Some(facts) = workspace.generation(&dataset)? else { continue };
        let dated = facts.schema.lookups.iter().filter(|lookup| may_move(&dataset, lookup));
        let mut binder = Binder::new(workspace, dated.map(|lookup| &lookup.dataset))?;
        for ids in facts.select(&Predicate::ALWAYS)?.chunks() {
            if !binder.moves(&facts, &ids)?.0.is_empty() {
                return Ok(Some(dataset));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_gets_the_version_of_its_date_or_keeps_its_own() {
        let versions = [(0, 11), (100, 12), (200, 13)];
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
