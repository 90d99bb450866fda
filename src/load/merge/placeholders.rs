//! The rows that a dimension gets for keys that facts have brought before it.

use std::sync::Arc;

use super::stamp::Stamp;
use super::versions::{Version, set_versions};
use crate::config::Definition;
use crate::engine::{Draft, Generation, RowSet};
use crate::model::{Attribute, AttributeType, Batch, ColumnBuilder, DatasetKey, Name, Origin, Result, Schema, system};

/// Keys whose surrogate keys follow each other.
pub(super) struct NewKeys {
    pub keys: Batch,
    pub first_surrogate_key: i64,
}

pub(in crate::load) struct Placeholders {
    pub dataset: DatasetKey,
    /// `None` for a dimension that was never loaded.
    pub generation: Option<Arc<Generation>>,
    /// The highest surrogate key given out, these included.
    pub last_key: i64,
    pub(super) definition: Arc<Definition>,
    pub(super) key_names: Vec<Name>,
    pub(super) batches: Vec<NewKeys>,
}

impl Placeholders {
    pub(in crate::load) fn count(&self) -> u64 {
        self.batches.iter().map(|batch| batch.keys.rows as u64).sum()
    }

    /// Adds them to `draft`, which is a fork of the dimension.
    pub(in crate::load) fn write(&self, mut draft: Draft, stamp: Stamp) -> Result<Generation> {
        let schema = self.schema()?;
        for NewKeys { keys, first_surrogate_key } in &self.batches {
            let mut rows = keys.clone();
            self.fill_in(&mut rows, &schema)?;
            let versions: Vec<Version> = (*first_surrogate_key..).take(keys.rows).map(Version::first).collect();
            set_versions(&mut rows, &schema, &versions);
            rows.fill(system::PLACEHOLDER, AttributeType::Boolean, 1);
            stamp.apply(&mut rows);
            draft.put(rows.conformed(&schema)?, &schema)?;
        }
        draft.finish(schema, &RowSet::default())
    }

    /// Gives the rows the values that the definition has for placeholders.
    fn fill_in(&self, rows: &mut Batch, schema: &Schema) -> Result<()> {
        let Some(dimension) = &self.definition.dimension else { return Ok(()) };
        for (name, value) in &dimension.placeholder {
            let attribute = schema.require(name)?;
            let Some(text) = value.text() else { continue };
            let Some(cell) = attribute.kind.read(&text) else {
                let (dataset, kind) = (&self.dataset, attribute.kind.with_article());
                bail!(InvalidConfig, "{dataset}'s placeholder for `{name}` is `{text}`, which is not {kind}");
            };
            if schema.key.contains(&attribute.name) {
                continue;
            }
            let mut column = ColumnBuilder::new(attribute.kind, false);
            for _ in 0..rows.rows {
                column.push(cell);
            }
            rows.set(attribute.name.clone(), column.finish());
        }
        Ok(())
    }

    /// The dimension's schema; for one that was never loaded, its key and its placeholder's attributes.
    fn schema(&self) -> Result<Schema> {
        let dataset = &self.dataset;
        let mut schema = self.generation.as_ref().map(|generation| generation.schema.clone()).unwrap_or_default();
        schema.key.clone_from(&self.key_names);
        for (name, column) in self.batches.iter().flat_map(|batch| &batch.keys.columns) {
            let fits = |known: &Attribute| known.settled && known.kind.scale() >= column.kind.scale();
            if !schema.exact(name).is_some_and(fits) {
                schema.set(Attribute::new(name.clone(), column.kind, Origin::Pushed));
            }
        }
        let Some(dimension) = &self.definition.dimension else { bail!(InvalidConfig, "{dataset} is not a dimension") };
        if self.generation.is_some() {
            return Ok(schema);
        }
        let unknown: Vec<&String> = dimension.placeholder.keys().filter(|name| schema.find(name).is_none()).collect();
        for name in unknown {
            // Unless it is declared, its type is left to the first real rows.
            let declared = self.definition.declared(name).kind;
            let attribute = Attribute::new(name.as_str(), declared.unwrap_or(AttributeType::String), Origin::Pushed);
            schema.set(Attribute { settled: declared.is_some(), ..attribute });
        }
        let surrogate_key = Name::from(dimension.surrogate_key(dataset));
        schema.set(Attribute::new(surrogate_key.clone(), AttributeType::Integer, Origin::Liveset));
        schema.surrogate_key = Some(surrogate_key);
        if let Some(first_source) = self.definition.first_source() {
            schema.add_source_name(first_source);
        }
        Ok(schema)
    }
}
