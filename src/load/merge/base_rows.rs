//! The rows of the base, which a first load does not have.

use std::sync::Arc;

use crate::engine::{Generation, Hold, RowSet, Stored};
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate};
use crate::model::{AttributeType, Batch, Result, Schema, Value, system};

#[derive(Clone)]
pub(super) struct BaseRows(pub Option<Arc<Generation>>);

impl BaseRows {
    pub(super) fn none(&self) -> RowSet {
        self.0.as_ref().map(|base| base.no_rows()).unwrap_or_default()
    }

    /// For each of `rows`, the stored row with its key.
    pub(super) fn find(&self, rows: &Batch, schema: &Schema, held: &mut Hold) -> Result<Vec<Option<Stored>>> {
        match &self.0 {
            Some(base) => base.find_holding(&schema.key, rows, held),
            None => Ok(vec![None; rows.rows]),
        }
    }

    /// The `stored` rows in the `wanted` columns, with nulls where there is none.
    pub(super) fn read(
        &self,
        stored: &[Option<Stored>],
        schema: &Schema,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Batch> {
        let ids: Vec<_> = stored.iter().flatten().map(|row| row.id).collect();
        let Some(base) = self.0.as_ref().filter(|_| !ids.is_empty()) else { return Ok(Batch::new(stored.len())) };
        let found = base.read(&ids, wanted)?.conformed(schema)?;
        if ids.len() == stored.len() {
            return Ok(found);
        }
        // A pick from a batch that is not there gives nulls.
        const NO_ROW: (u32, u32) = (1, 0);
        let mut picks = Vec::with_capacity(stored.len());
        let mut next = 0;
        for row in stored {
            if row.is_some() {
                picks.push((0, next));
                next += 1;
            } else {
                picks.push(NO_ROW);
            }
        }
        Batch::gather(&[&found], &picks)
    }

    /// In a dataset with no key, the position after the last row's.
    pub(super) fn next_position(&self) -> Result<i64> {
        let Some(base) = self.0.as_ref().filter(|base| base.schema.key.is_empty()) else { return Ok(0) };
        let field = Some(Field::stored(system::POSITION, AttributeType::Integer));
        let highest = Metric { function: Function::Max, field, ..Metric::COUNT };
        match &base.tally(Predicate::ALWAYS, Vec::new(), vec![highest])?[0][0] {
            Value::Number(last) => Ok(last.units as i64 + 1),
            _ => Ok(0),
        }
    }
}
