//! One segment as one query sees it.

use super::bounds::Bounds;
use super::computed::Computing;
use super::encoded::EncodedColumn;
use super::masked_segment::MaskedSegment;
use crate::engine::cache::Cached;
use crate::engine::mask::Mask;
use crate::model::scan::{Bucket, Derived, Field, LookupTable, Predicate, Related, Test};
use crate::model::{Budget, Cell, Column, ColumnBuilder, Result, Value};

/// About what a row takes while a derived column is built.
const BUILDING_BYTES_PER_ROW: usize = 48;

pub(super) struct SegmentView<'a> {
    pub masked: &'a MaskedSegment,
    pub budget: &'a Budget,
}

impl<'a> SegmentView<'a> {
    pub(super) fn new(masked: &'a MaskedSegment, budget: &'a Budget) -> Self {
        Self { masked, budget }
    }

    pub(super) fn rows(&self) -> usize {
        self.masked.segment.footer.rows
    }

    /// False for a stored column that is null in every row.
    pub(super) fn has(&self, field: &Field) -> bool {
        field.derived.is_some() || self.masked.segment.footer.columns.contains_key(&field.id)
    }

    /// `None` where only the column itself can tell.
    pub(super) fn stored_bounds(&self, field: &Field) -> Option<&'a Bounds> {
        if field.derived.is_some() {
            return None;
        }
        match self.masked.segment.footer.columns.get(&field.id) {
            Some(column) => column.bounds.as_ref(),
            None => Some(&Bounds::ALL_NULL),
        }
    }

    /// About what the column takes in memory.
    pub(super) fn likely_bytes(&self, field: &Field) -> usize {
        match self.masked.segment.footer.columns.get(&field.id) {
            Some(column) => column.decoded_bytes,
            None => self.rows() * size_of::<u64>(),
        }
    }

    pub(super) fn bounds(&self, field: &Field) -> Result<Bounds> {
        match self.stored_bounds(field) {
            Some(bounds) => Ok(bounds.clone()),
            None => Ok(Bounds::of(&*self.column(field)?)),
        }
    }

    /// Every step of a query fetches a column, so the budget is tested here.
    pub(super) fn column(&self, field: &Field) -> Result<Cached<EncodedColumn>> {
        self.budget.check()?;
        let segment = &self.masked.segment;
        if let Some(derived) = &field.derived {
            return segment.cache.get(&field.id, || {
                let encoded = self.derive(field, derived)?;
                let bytes = encoded.heap_bytes();
                Ok((encoded, bytes))
            });
        }
        if let Some(stored) = segment.column(&field.id, self.budget)? {
            return Ok(stored);
        }
        let name = format!("\0no {}", field.kind).into();
        segment.cache.get(&name, || Ok((EncodedColumn::nulls(field.kind, self.rows()), self.rows())))
    }

    /// A derived field becomes a column like any other, so that it is as quick to filter, count and sort.
    fn derive(&self, field: &Field, derived: &Derived) -> Result<EncodedColumn> {
        let _building = self.budget.reserve(self.rows() * BUILDING_BYTES_PER_ROW)?;
        match derived {
            Derived::Fallback(first, second) => {
                Ok(self.fallbacks(field, &*self.column(first)?, &*self.column(second)?))
            }
            Derived::Lookup(keys, table) => Ok(self.lookups(field, &*self.column(keys)?, table)),
            Derived::Bucket(source, bucket) => Ok(self.buckets(field, &*self.column(source)?, bucket)),
            Derived::Computed(computation) => {
                let inputs = computation.inputs.iter().map(|input| self.column(input)).collect::<Result<Vec<_>>>()?;
                Computing { field, computation, inputs: &inputs, rows: self.rows(), budget: self.budget }.column()
            }
            Derived::Related(related) => column_of(related).make(self),
        }
    }

    fn fallbacks(&self, field: &Field, first: &EncodedColumn, second: &EncodedColumn) -> EncodedColumn {
        let mut builder = ColumnBuilder::new(field.cell_kind(), field.multi);
        for row in 0..self.rows() {
            let column = if first.code(row) == 0 { second } else { first };
            builder.push_all(column.codes_of(row).map(|code| column.cell(code)));
        }
        EncodedColumn::new(&builder.finish()).failing_as(first).failing_as(second)
    }

    fn lookups(&self, field: &Field, keys: &EncodedColumn, table: &LookupTable) -> EncodedColumn {
        let mut builder = ColumnBuilder::new(field.kind, field.multi);
        for row in 0..self.rows() {
            match table.row_of(keys.cell(keys.code(row))) {
                Some(table_row) => builder.push_all(table.values.cells(table_row)),
                None => builder.push_all(std::iter::empty()),
            }
        }
        EncodedColumn::new(&builder.finish()).failing_as(keys)
    }

    fn buckets(&self, field: &Field, source: &EncodedColumn, bucket: &Bucket) -> EncodedColumn {
        let bucket_of = |code: u32| bucket.of(source.cell(code).number()?, source.kind);
        // With no more codes than rows, each code's bucket is computed once.
        if source.offsets.is_none() && source.highest as usize <= self.rows() {
            let by_code = Column::from_numbers(field.kind, (0..=source.highest).map(bucket_of));
            return source.mapped(&by_code).failing_as(source);
        }
        let mut builder = ColumnBuilder::new(field.kind, field.multi);
        for row in 0..self.rows() {
            builder.push_all(source.codes_of(row).filter_map(bucket_of).map(Cell::Number));
        }
        EncodedColumn::new(&builder.finish()).failing_as(source)
    }

    /// Fails if the field's value is an error in one of the rows.
    pub(super) fn check(&self, field: &Field, rows: &Mask) -> Result<()> {
        if field.can_fail { self.column(field)?.failures.check(field, rows) } else { Ok(()) }
    }
}

/// Makes a segment's column from the rows of another dataset.
pub(super) trait RelatedColumn: Send + Sync {
    fn make(&self, view: &SegmentView) -> Result<EncodedColumn>;

    /// The values of a few rows, if they can be had for less than the whole column.
    fn read(&self, _view: &SegmentView, _rows: &[u16]) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }

    /// A predicate that means the same as the test on this column, and tests each row of the other dataset once.
    fn test_on_related_rows(&self, _test: &Test) -> Option<Predicate> {
        None
    }
}

/// Tests a segment's rows by the rows of another dataset.
pub(super) trait RelatedTest: Send + Sync {
    fn narrow(&self, view: &SegmentView, mask: &mut Mask) -> Result<()>;
}

pub(super) fn column_of(related: &Related) -> &dyn RelatedColumn {
    related.how.downcast_ref::<Box<dyn RelatedColumn>>().expect("only `relations/` makes related fields").as_ref()
}

pub(super) fn test_of(related: &Related) -> &dyn RelatedTest {
    related.how.downcast_ref::<Box<dyn RelatedTest>>().expect("only `relations/` makes related tests").as_ref()
}
