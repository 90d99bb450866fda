//! One segment as one query sees it.

use elsa::sync::FrozenVec;

use super::bounds::Bounds;
use super::encoded::EncodedColumn;
use super::masked_segment::MaskedSegment;
use crate::engine::cache::Cached;
use crate::model::scan::{Bucket, Derived, Field, LookupTable};
use crate::model::{AttributeType, Budget, Cell, ColumnBuilder, Result};

pub(super) struct SegmentView<'a> {
    pub masked: &'a MaskedSegment,
    pub budget: &'a Budget,
    /// Keeps the columns that the query has used, so that its cells can borrow from them.
    used: FrozenVec<Cached<EncodedColumn>>,
}

impl<'a> SegmentView<'a> {
    pub(super) fn new(masked: &'a MaskedSegment, budget: &'a Budget) -> Self {
        Self { masked, budget, used: FrozenVec::new() }
    }

    pub(super) fn rows(&self) -> usize {
        self.masked.segment.footer.rows
    }

    /// False for a stored column that is null in every row.
    pub(super) fn has(&self, field: &Field) -> bool {
        field.derived.is_some() || self.masked.segment.footer.columns.contains_key(&field.id)
    }

    /// `None` where only the column itself can tell.
    pub(super) fn stored_bounds(&self, field: &Field) -> Option<&Bounds> {
        if field.derived.is_some() {
            return None;
        }
        match self.masked.segment.footer.columns.get(&field.id) {
            Some(column) => column.bounds.as_ref(),
            None => Some(&Bounds::ALL_NULL),
        }
    }

    /// Keeps a column for as long as the view lives, whatever the cache evicts.
    pub(super) fn hold(&self, column: Cached<EncodedColumn>) -> &EncodedColumn {
        self.used.push_get(column)
    }

    /// Every step of a query fetches a column, so the budget is tested here.
    pub(super) fn column(&self, field: &Field) -> Result<&EncodedColumn> {
        self.budget.check()?;
        let segment = &self.masked.segment;
        let column = if let Some(derived) = &field.derived {
            segment.cache.get(&field.id, || {
                let encoded = self.derive(field, derived)?;
                let bytes = encoded.heap_bytes();
                Ok((encoded, bytes))
            })?
        } else if let Some(stored) = segment.column(&field.id, self.budget)? {
            stored
        } else {
            let name = format!("\0no {}", field.kind).into();
            segment.cache.get(&name, || Ok((EncodedColumn::nulls(field.kind, self.rows()), self.rows())))?
        };
        Ok(self.hold(column))
    }

    /// A derived field becomes a column like any other, so that it is as quick to filter, count and sort.
    fn derive(&self, field: &Field, derived: &Derived) -> Result<EncodedColumn> {
        let mut builder = ColumnBuilder::new(field.kind, field.multi);
        match derived {
            Derived::Fallback(first, second) => {
                self.push_fallbacks(&mut builder, self.column(first)?, self.column(second)?)
            }
            Derived::Lookup(keys, table) => self.push_lookups(&mut builder, self.column(keys)?, table),
            Derived::Bucket(source, bucket) => {
                self.push_buckets(&mut builder, self.column(source)?, source.kind, bucket)
            }
        }
        Ok(EncodedColumn::new(&builder.finish()))
    }

    fn push_fallbacks(&self, builder: &mut ColumnBuilder, first: &EncodedColumn, second: &EncodedColumn) {
        for row in 0..self.rows() {
            let column = if first.code(row) == 0 { second } else { first };
            builder.push_all(column.codes_of(row).map(|code| column.cell(code)));
        }
    }

    fn push_lookups(&self, builder: &mut ColumnBuilder, keys: &EncodedColumn, table: &LookupTable) {
        for row in 0..self.rows() {
            if let Some(key) = keys.cell(keys.code(row)).number()
                && let Some(dimension_row) = table.rows.get(&key)
            {
                builder.push_all(table.values.cells(*dimension_row as usize));
            } else {
                builder.push_all(std::iter::empty());
            }
        }
    }

    fn push_buckets(&self, builder: &mut ColumnBuilder, column: &EncodedColumn, kind: AttributeType, bucket: &Bucket) {
        let bucket_of = |code: u32| bucket.of(column.cell(code).number()?, kind);
        // With no more codes than rows, each code's bucket is computed once.
        let mut by_code = Vec::new();
        if column.highest as usize <= self.rows() {
            by_code.extend((0..=column.highest).map(bucket_of));
        }
        for row in 0..self.rows() {
            let buckets = column.codes_of(row).filter_map(|code| match by_code.get(code as usize) {
                Some(known) => *known,
                None => bucket_of(code),
            });
            builder.push_all(buckets.map(Cell::Number));
        }
    }
}
