//! The rows of a derived column whose value is an error.
//!
//! A column is computed for a whole segment, but a row that a query does not read must not fail it: the row may be
//! deleted, hidden from the reader, or left out by the filter for that very reason.

use crate::engine::mask::Mask;
use crate::model::Result;
use crate::model::expression::Fault;
use crate::model::scan::Field;

#[derive(Clone, Default)]
pub(super) struct Failures(Vec<(Fault, Mask)>);

impl Failures {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of_row(&self, row: usize) -> Option<Fault> {
        self.0.iter().find(|(_, rows)| rows.contains(row)).map(|(fault, _)| *fault)
    }

    pub(super) fn insert(&mut self, row: usize, fault: Fault, rows: usize) {
        let position = self.0.iter().position(|(known, _)| *known == fault).unwrap_or_else(|| {
            self.0.push((fault, Mask::none(rows)));
            self.0.len() - 1
        });
        self.0[position].1.insert(row);
    }

    /// Adds those of a column of the same segment.
    pub(super) fn include(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Fails if one of the rows does.
    pub(super) fn check(&self, field: &Field, rows: &Mask) -> Result<()> {
        for (fault, failed) in &self.0 {
            let mut failed = failed.clone();
            failed.keep(rows);
            if !failed.is_empty() {
                return Err(field.error(*fault));
            }
        }
        Ok(())
    }

    pub(super) fn heap_bytes(&self, rows: usize) -> usize {
        self.0.len() * rows.div_ceil(8)
    }
}
