//! A field of the parents as a column of the children.

use parking_lot::Mutex;

use super::link::Link;
use super::memo::Memo;
use super::parent_codes::ParentCodes;
use super::parent_rows::ParentRows;
use crate::engine::cache::Cached;
use crate::engine::embedded::codes::{Code, with_codes};
use crate::engine::embedded::encoded::{Domain, EncodedColumn};
use crate::engine::embedded::row_values;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::view::{RelatedColumn, SegmentView};
use crate::engine::rows::RowId;
use crate::model::scan::{Field, Identity, Predicate, Test};
use crate::model::{ColumnBuilder, Meter, Result, Value};

const NO_PARENT: u32 = u32::MAX;

fn row_of(parent: u32) -> Option<RowId> {
    (parent != NO_PARENT).then(|| RowId::from_number(parent.into()))
}

pub(super) struct ParentValues {
    link: Link,
    field: Field,
    visible: Predicate,
    visible_rows: Memo<ParentRows>,
    codes: Memo<Cached<Option<ParentCodes>>>,
    /// By the text of the test, so that all segments share one scan of the parents.
    tests: Mutex<Vec<(String, Predicate)>>,
}

impl ParentValues {
    pub(super) fn new(link: Link, field: Field, visible: Predicate) -> Self {
        Self { link, field, visible, visible_rows: Memo::default(), codes: Memo::default(), tests: Mutex::default() }
    }

    /// The number of each row's parent, or [`NO_PARENT`] where it has none that the reader may see.
    fn parents_of(
        &self,
        view: &SegmentView,
        link: &EncodedColumn,
        rows: impl Iterator<Item = usize>,
    ) -> Result<Vec<u32>> {
        // A link is spaced by one, unless it is all null.
        let first = if let Domain::Spaced { first, .. } = link.domain { first as u32 } else { 0 };
        let number_of = |code: u32| if code == 0 { NO_PARENT } else { first + code - 1 };
        let mut parents: Vec<u32> = with_codes!(link, |codes| rows.map(|row| number_of(codes[row].wide())).collect());
        if !self.visible.is_always() {
            let passing = |parents: &Scanning| ParentRows::passing(parents, &self.visible);
            let visible = self.visible_rows.get(&self.link.parents, view.budget, passing)?;
            for parent in parents.iter_mut().filter(|parent| !visible.contains((**parent).into())) {
                *parent = NO_PARENT;
            }
        }
        Ok(parents)
    }

    fn codes(&self, view: &SegmentView) -> Result<Option<&ParentCodes>> {
        let cached = self.codes.get(&self.link.parents, view.budget, |parents| {
            let name = Identity::new("codes by row").field(&self.field).finish();
            self.link.parents.cache.get(&name, || ParentCodes::new(parents, &self.field))
        })?;
        Ok(Option::as_ref(cached))
    }

    fn parent_view<'a>(&'a self, segment: usize, view: &SegmentView<'a>) -> SegmentView<'a> {
        SegmentView::new(&self.link.parents.segments[segment], view.budget)
    }

    /// By the parents' segment: the field's column, where one of the parents lies there.
    fn columns_for(&self, view: &SegmentView, parents: &[Option<RowId>]) -> Result<ParentColumns> {
        let mut columns = vec![None; self.link.parents.segments.len()];
        for parent in parents.iter().flatten() {
            let column = &mut columns[parent.chunk as usize];
            if column.is_none() {
                *column = Some(self.parent_view(parent.chunk as usize, view).column(&self.field)?);
            }
        }
        Ok(ParentColumns(columns))
    }

    /// For a field that has no [`ParentCodes`].
    fn copied(&self, view: &SegmentView, parents: &[Option<RowId>], columns: &ParentColumns) -> Result<EncodedColumn> {
        let mut builder = ColumnBuilder::new(self.field.cell_kind(), self.field.multi);
        let mut meter = Meter::new(view.budget);
        for parent in parents {
            let Some(parent) = parent else {
                builder.push_all(std::iter::empty());
                continue;
            };
            let column = columns.of(*parent);
            let cells = || column.codes_of(parent.row.into()).map(|code| column.cell(code));
            meter.add(cells().map(|cell| 2 * size_of::<i64>() + cell.text().map_or(0, str::len)).sum())?;
            builder.push_all(cells());
        }
        Ok(EncodedColumn::new(&builder.finish()))
    }
}

struct ParentColumns(Vec<Option<Cached<EncodedColumn>>>);

impl ParentColumns {
    #[inline]
    fn of(&self, parent: RowId) -> &EncodedColumn {
        self.0[parent.chunk as usize].as_ref().expect("the column of each parent was fetched")
    }

    fn have_failures(&self) -> bool {
        self.0.iter().flatten().any(|column| !column.failures.is_empty())
    }
}

impl RelatedColumn for ParentValues {
    fn make(&self, view: &SegmentView) -> Result<EncodedColumn> {
        let link = view.column(&self.link.field)?;
        let parents = self.parents_of(view, &link, 0..view.rows())?;
        if let Some(codes) = self.codes(view)? {
            return Ok(codes.column(self.field.cell_kind(), &parents).failing_as(&link));
        }
        let parents: Vec<Option<RowId>> = parents.into_iter().map(row_of).collect();
        let columns = self.columns_for(view, &parents)?;
        let mut column = self.copied(view, &parents, &columns)?;
        if columns.have_failures() {
            for (row, parent) in parents.iter().enumerate() {
                if let Some(fault) = parent.and_then(|parent| columns.of(parent).failures.of_row(parent.row.into())) {
                    column.failures.insert(row, fault, view.rows());
                }
            }
        }
        Ok(column.failing_as(&link))
    }

    fn read(&self, view: &SegmentView, rows: &[u16]) -> Result<Option<Vec<Value>>> {
        let link = view.column(&self.link.field)?;
        if !link.failures.is_empty() {
            return Ok(None);
        }
        let parents = self.parents_of(view, &link, rows.iter().map(|row| usize::from(*row)))?;
        let mut found: Vec<(RowId, usize)> =
            parents.iter().enumerate().filter_map(|(position, parent)| Some((row_of(*parent)?, position))).collect();
        found.sort_unstable_by_key(|(parent, _)| parent.chunk);
        let mut values = vec![Value::Null; rows.len()];
        let mut meter = Meter::new(view.budget);
        for in_segment in found.chunk_by(|a, b| a.0.chunk == b.0.chunk) {
            let parent_view = self.parent_view(in_segment[0].0.chunk as usize, view);
            let parent_rows: Vec<u16> = in_segment.iter().map(|(parent, _)| parent.row).collect();
            for (value, (_, position)) in row_values::of_rows(&parent_view, &self.field, &parent_rows)?.zip(in_segment)
            {
                let value = value?;
                meter.add(value.heap_bytes())?;
                values[*position] = value;
            }
        }
        Ok(Some(values))
    }

    fn test_on_related_rows(&self, test: &Test) -> Option<Predicate> {
        // A range of codes is found at once in any dictionary. These tests read every text.
        if !matches!(test, Test::Like(_) | Test::Word(_)) {
            return None;
        }
        let text = format!("{test:?}");
        let mut tests = self.tests.lock();
        if let Some((_, known)) = tests.iter().find(|(known, _)| *known == text) {
            return Some(known.clone());
        }
        let passes = Predicate::Test(self.field.clone(), test.clone());
        let predicate = self.link.has_parent(Predicate::All(vec![self.visible.clone(), passes]));
        tests.push((text, predicate.clone()));
        Some(predicate)
    }
}
