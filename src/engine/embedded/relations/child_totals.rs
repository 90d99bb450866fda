//! A metric over each parent's children, as a column of the parents.

use std::sync::Arc;

use super::link::Link;
use super::memo::Memo;
use crate::engine::cache::Cached;
use crate::engine::embedded::encoded::EncodedColumn;
use crate::engine::embedded::output::Output;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::segments::Segments;
use crate::engine::embedded::selection::Selection;
use crate::engine::embedded::tally;
use crate::engine::embedded::view::{RelatedColumn, SegmentView};
use crate::engine::rows::RowId;
use crate::model::expression::Vector;
use crate::model::scan::{Field, Tally, Total};
use crate::model::{Name, Result};

pub(super) struct ChildTotals {
    link: Link,
    children: Arc<Segments>,
    total: Total,
    /// The type of the totals.
    shape: Field,
    columns: Memo<Cached<Vec<EncodedColumn>>>,
}

impl ChildTotals {
    pub(super) fn new(link: Link, children: Arc<Segments>, total: Total, shape: Field) -> Self {
        Self { link, children, total, shape, columns: Memo::default() }
    }

    /// One for each of the parents' segments. One tally makes them all.
    fn compute(&self, children: &Scanning) -> Result<Vec<EncodedColumn>> {
        let selection = Selection::new(children, &self.total.rows)?;
        let metrics = vec![self.total.metric.clone()];
        let tally = Tally { by: vec![self.link.field.clone()], metrics, limit: usize::MAX, ..Tally::default() };
        let rows: Vec<usize> = self.link.parents.segments.iter().map(|parent| parent.segment.footer.rows).collect();
        let mut columns = tally::by_row(children, &selection, &tally, &rows, |values| {
            let mut output = Output::new(&self.shape, children.budget);
            output.push(0, &Vector::of_values(self.shape.kind, values.iter()))?;
            Ok(output.finish().into_column())
        })?;
        self.mark_failures(children, &selection, &mut columns)?;
        Ok(columns)
    }

    /// A child whose value is an error makes its own parent's total one.
    fn mark_failures(&self, children: &Scanning, selection: &Selection, totals: &mut [EncodedColumn]) -> Result<()> {
        let field = self.total.metric.field.as_ref().filter(|field| field.can_fail);
        for selected in &selection.segments {
            let view = children.view(selected.segment);
            view.check(&self.link.field, &selected.rows.mask)?;
            let Some(field) = field else { continue };
            let values = view.column(field)?;
            if values.failures.is_empty() {
                continue;
            }
            let link = view.column(&self.link.field)?;
            for row in selected.rows.rows().iter().map(|row| usize::from(*row)) {
                if let (Some(fault), Some(parent)) = (values.failures.of_row(row), link.cell(link.slot(row)).number()) {
                    let parent = RowId::from_number(parent as u64);
                    let column = &mut totals[parent.chunk as usize];
                    let rows = column.slot_count();
                    column.failures.insert(parent.row.into(), fault, rows);
                }
            }
        }
        Ok(())
    }
}

impl RelatedColumn for ChildTotals {
    fn make(&self, view: &SegmentView) -> Result<EncodedColumn> {
        let columns = self.columns.get(&self.children, view.budget, |children| {
            let name: Name = format!("{} all", self.shape.id).into();
            self.link.parents.cache.get(&name, || {
                let columns = self.compute(children)?;
                let bytes = columns.iter().map(EncodedColumn::heap_bytes).sum();
                Ok((columns, bytes))
            })
        })?;
        Ok(columns[self.link.parent_position(view)?].clone())
    }
}
