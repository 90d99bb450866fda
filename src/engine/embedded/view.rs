//! One segment as one query sees it.

use std::sync::Arc;
use std::time::Instant;

use elsa::sync::FrozenVec;

use super::encoded::EncodedColumn;
use super::masked_segment::MaskedSegment;
use crate::model::scan::{Derived, Field};
use crate::model::{Cell, ColumnBuilder, Result, query_timeout};

pub(super) struct SegmentView<'a> {
    pub masked: &'a MaskedSegment,
    deadline: Option<Instant>,
    /// Keeps the columns that the query has used, so that its cells can borrow from them.
    used: FrozenVec<Arc<EncodedColumn>>,
}

pub(super) fn check_deadline(deadline: Option<Instant>) -> Result<()> {
    if deadline.is_some_and(|deadline| Instant::now() > deadline) {
        return Err(query_timeout());
    }
    Ok(())
}

impl<'a> SegmentView<'a> {
    pub(super) fn new(masked: &'a MaskedSegment, deadline: Option<Instant>) -> Self {
        Self { masked, deadline, used: FrozenVec::new() }
    }

    pub(super) fn rows(&self) -> usize {
        self.masked.segment.footer.rows
    }

    pub(super) fn has(&self, field: &Field) -> bool {
        field.derived.is_some() || self.masked.segment.footer.columns.contains_key(&field.id)
    }

    pub(super) fn keep(&self, column: Arc<EncodedColumn>) -> &EncodedColumn {
        self.used.push_get(column)
    }

    /// Every step of a query starts here, so this is where it learns that its time is up.
    pub(super) fn column(&self, field: &Field) -> Result<&EncodedColumn> {
        check_deadline(self.deadline)?;
        let segment = &self.masked.segment;
        Ok(self.keep(match &field.derived {
            None => {
                segment.column(&field.id)?.unwrap_or_else(|| Arc::new(EncodedColumn::nulls(field.kind, self.rows())))
            }
            Some(derived) => segment.cache.get(&field.id, || {
                let encoded = self.derive(field, derived)?;
                let bytes = encoded.heap_bytes();
                Ok((encoded, bytes))
            })?,
        }))
    }

    /// A derived field becomes a column like any other, so that it is as quick to filter, count and sort.
    fn derive(&self, field: &Field, derived: &Derived) -> Result<EncodedColumn> {
        let mut builder = ColumnBuilder::new(field.kind, field.multi);
        let rows = 0..self.rows();
        match derived {
            Derived::Fallback(first, second) => {
                let (first, second) = (self.column(first)?, self.column(second)?);
                for row in rows {
                    let column = if first.code(row) == 0 { second } else { first };
                    builder.push_all(column.codes_of(row).map(|code| column.cell(code)));
                }
            }
            Derived::Lookup(keys, table) => {
                let keys = self.column(keys)?;
                for row in rows {
                    let found = keys.cell(keys.code(row)).number().and_then(|key| table.rows.get(&key));
                    builder.push_all(found.into_iter().flat_map(|row| table.values.cells(*row as usize)));
                }
            }
            Derived::Bucket(source, bucket) => {
                let column = self.column(source)?;
                let of = |code| column.cell(code).number().and_then(|number| bucket.of(number, source.kind));
                let by_code: Vec<_> = if column.highest as usize <= rows.len() {
                    (0..=column.highest).map(of).collect()
                } else {
                    Vec::new()
                };
                for row in rows {
                    let buckets = column
                        .codes_of(row)
                        .filter_map(|code| by_code.get(code as usize).copied().unwrap_or_else(|| of(code)));
                    builder.push_all(buckets.map(Cell::Number));
                }
            }
        }
        Ok(EncodedColumn::new(&builder.finish()))
    }
}
