//! Which rows of the base go: those that a delete names, and those whose keys the source no longer has.

use std::sync::Arc;

use super::base_rows::BaseRows;
use crate::config::Definition;
use crate::engine::{Generation, Hold, RowSet, Stored};
use crate::model::filter::{Comparison, Limit};
use crate::model::scan::{Field, Predicate};
use crate::model::{Batch, Key, KeyTable, Name, Result, Scalar, Schema, system};

/// Rows that a delete can touch. A placeholder was never the source's.
fn removable(base: &Generation) -> Predicate {
    Predicate::All(vec![base.served(), Predicate::flag(system::PLACEHOLDER).not()])
}

/// Each set is of rows of the base.
pub(in crate::load) struct Deletes {
    definition: Arc<Definition>,
    base: BaseRows,
    /// Those that a query of keys has found.
    present: RowSet,
    /// Those that a delete has named. They go unless the load reads them again.
    marked: RowSet,
    /// Those that stay as they are, since the source has them but they could not be read.
    unreadable: RowSet,
    /// Those that updates and deletes may touch, unless that is all of them.
    within: Option<RowSet>,
}

impl Deletes {
    pub(super) fn new(definition: Arc<Definition>, base: BaseRows) -> Self {
        Self { definition, present: base.none(), marked: base.none(), unreadable: base.none(), within: None, base }
    }

    /// Keeps updates and deletes to the rows that match: those of the identifiers being loaded.
    pub(in crate::load) fn confine(&mut self, rows: &Predicate) -> Result<()> {
        if let Some(base) = &self.base.0 {
            self.within = Some(base.select(rows)?);
        }
        Ok(())
    }

    /// Whether an update or a delete may touch the row: it is the source's, not flagged, and within the load.
    fn may_touch(&self, row: &Stored) -> bool {
        !row.flagged && !row.placeholder && self.within.as_ref().is_none_or(|within| within.contains(row.id))
    }

    /// A deleted row is not there to update.
    pub(super) fn may_update(&self, row: &Stored) -> bool {
        self.may_touch(row) && !self.marked.contains(row.id)
    }

    /// Rows created since their source last archived.
    fn unarchived(&self, base: &Generation) -> Result<Predicate> {
        let mut conditions = Vec::new();
        for source in &self.definition.sources {
            if let Some(until) = source.archived_until.as_ref().and_then(Scalar::text) {
                let of_others = Predicate::from_source(source.name.as_deref()).not();
                conditions.push(Predicate::Any(vec![of_others, self.created_after(until, base)?]));
            }
        }
        Ok(Predicate::All(conditions))
    }

    fn created_after(&self, time: String, base: &Generation) -> Result<Predicate> {
        let created = self.definition.deletes.created.as_ref().and_then(|name| base.schema.find(name));
        // Before the column was ever loaded, no row can be shown to be newer.
        let Some(attribute) = created else { return Ok(Predicate::NEVER) };
        let test = Comparison::Within(vec![Limit::new("gt", time)]).test_now(attribute.kind, &jiff::tz::TimeZone::UTC);
        Ok(Predicate::Test(Field::of(attribute), test.map_err(|error| error.at("deletes.archived_until"))?))
    }

    /// Rows that go if the source no longer has them.
    fn can_vanish(&self, base: &Generation) -> Result<Predicate> {
        Ok(Predicate::All(vec![removable(base), self.unarchived(base)?]))
    }

    /// The rows of the base that can vanish, unless that is all that it serves.
    pub(super) fn at_risk(&self) -> Result<Option<Predicate>> {
        let some_stay = self.definition.dimension.is_some() || self.definition.archives();
        match &self.base.0 {
            Some(base) if some_stay => self.can_vanish(base).map(Some),
            _ => Ok(None),
        }
    }

    /// Marks the rows that match, and counts them.
    pub(in crate::load) fn mark_where(&mut self, predicate: Predicate) -> Result<u64> {
        let Some(base) = &self.base.0 else { return Ok(0) };
        let rows = base.select(&Predicate::All(vec![removable(base), predicate]))?;
        self.marked.add(&rows);
        Ok(rows.len())
    }

    /// Marks the rows that have these keys, and counts them.
    pub(in crate::load) fn mark_keys(&mut self, keys: &Batch, schema: &Schema) -> Result<u64> {
        let mut count = 0;
        for row in self.base.find(keys, schema, &mut Hold::default())?.into_iter().flatten() {
            if self.may_touch(&row) {
                self.marked.insert(row.id);
                count += 1;
            }
        }
        Ok(count)
    }

    /// Marks the rows within `scope` that a journal's entries name by the attributes `on`. The load then reads again
    /// those that the source still has.
    pub(in crate::load) fn mark_journaled(&mut self, entries: &[Batch], on: &[Name], scope: Predicate) -> Result<()> {
        let Some(base) = &self.base.0 else { return Ok(()) };
        if entries.iter().all(|batch| batch.rows == 0) {
            return Ok(());
        }
        let eligible = base.select(&Predicate::All(vec![self.can_vanish(base)?, scope]))?;
        if on == base.schema.key {
            for batch in entries {
                for row in base.find(on, batch)?.into_iter().flatten() {
                    if eligible.contains(row.id) {
                        self.marked.insert(row.id);
                    }
                }
            }
            return Ok(());
        }
        let mut named = KeyTable::default();
        for key in entries.iter().flat_map(|batch| Key::of_rows(batch, on)).flatten() {
            named.add(key);
        }
        for ids in eligible.chunks() {
            let keys = Key::of_rows(&base.read_columns(&ids, on)?, on);
            for (id, key) in ids.into_iter().zip(keys) {
                if key.is_some_and(|key| named.get(key).is_some()) {
                    self.marked.insert(id);
                }
            }
        }
        Ok(())
    }

    /// Notes that the source still has these keys.
    pub(in crate::load) fn note_present(&mut self, keys: &Batch, schema: &Schema) -> Result<()> {
        for row in self.base.find(keys, schema, &mut Hold::default())?.into_iter().flatten() {
            self.present.insert(row.id);
        }
        Ok(())
    }

    /// Keeps the rows whose new values were rejected.
    pub(in crate::load) fn note_unreadable(&mut self, rejected: &Batch, schema: &Schema) -> Result<()> {
        if rejected.rows == 0 || schema.key.is_empty() {
            return Ok(());
        }
        for row in self.base.find(rejected, schema, &mut Hold::default())?.into_iter().flatten() {
            self.unreadable.insert(row.id);
        }
        Ok(())
    }

    /// The rows that go, given those whose keys were all `compared` and those that were `read_again`.
    pub(super) fn gone(&self, base: &Generation, compared: &Predicate, read_again: &RowSet) -> Result<RowSet> {
        let looked_for = base.select(&Predicate::All(vec![compared.clone(), self.can_vanish(base)?]))?;
        let mut gone = looked_for.without(&self.present);
        gone.add(&self.marked);
        Ok(gone.without(read_again).without(&self.unreadable))
    }
}
