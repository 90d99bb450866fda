//! Finds the first rows in a sort order, comparing codes within a segment and values between segments.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use super::scanning::Scanning;
use super::selection::{SelectedSegment, Selection};
use super::sort_keys::{Side, SortKey, SortedRow, first_rows, rows_on_side, sort_keys};
use super::view::SegmentView;
use crate::engine::rows::RowId;
use crate::engine::sorting::{keep_first, keep_first_unsorted};
use crate::model::scan::Page;
use crate::model::{Budget, Cell, Reservation, Result};

/// The first `count` selected rows that sort after a cursor's, in order. The budget keeps their memory.
pub(super) fn find(
    scanning: &Scanning,
    selection: &Selection,
    page: &Page,
    after: Option<&SortedRow>,
    count: usize,
) -> Result<Vec<RowId>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut candidates: Vec<Candidate> =
        selection.segments.iter().map(|selected| Candidate::new(scanning, page, selected)).collect();
    // The most promising first, so that the others need not be read.
    let descending = page.sort.first().is_some_and(|(_, descending)| *descending);
    candidates.sort_by(|a, b| match (a.best, b.best) {
        (Some(a), Some(b)) => a.order(b, descending),
        _ => a.best.is_some().cmp(&b.best.is_some()),
    });

    let start = || TopRows::new(page, after, count, scanning.budget);
    let mut by_thread = scanning.tuning.workers.fold(candidates.len(), start, |top_rows, task| {
        let candidate = &candidates[task];
        if let (Some(best), Some(last_row)) = (candidate.best, &top_rows.last_row)
            && best.order(last_row.keys[0].cell(last_row.row), descending).is_gt()
        {
            return Ok(());
        }
        top_rows.add_segment(&scanning.view(candidate.selected.segment), candidate.selected)
    })?;
    let mut top_rows = by_thread.swap_remove(0);
    for other in by_thread {
        top_rows.merge(other)?;
    }
    top_rows.finish()
}

struct Candidate<'a> {
    selected: &'a SelectedSegment,
    /// No row of it sorts before this in the first key; `None` where its bounds do not tell.
    best: Option<Cell<'a>>,
}

impl<'a> Candidate<'a> {
    fn new(scanning: &Scanning<'a>, page: &Page, selected: &'a SelectedSegment) -> Self {
        let mut best = None;
        if page.relevance.is_none()
            && let Some((field, descending)) = page.sort.first()
            && let Some(bounds) = scanning.view(selected.segment).stored_bounds(field)
        {
            let (least, greatest) = bounds.cells();
            best = Some(if *descending { greatest } else { least });
        }
        Self { selected, best }
    }
}

/// The first `count` rows of the segments seen so far, and perhaps some more.
struct TopRows<'a> {
    page: &'a Page,
    after: Option<&'a SortedRow>,
    count: usize,
    budget: &'a Budget,
    ids: Vec<RowId>,
    memory: Reservation,
    /// Of the segments that have a row among the ids.
    keys_by_segment: HashMap<u32, Vec<SortKey>>,
    /// Once `count` rows are known to sort at or before it, only a row that does too can join them.
    last_row: Option<SortedRow>,
}

impl<'a> TopRows<'a> {
    fn new(page: &'a Page, after: Option<&'a SortedRow>, count: usize, budget: &'a Budget) -> Self {
        Self {
            page,
            after,
            count,
            budget,
            ids: Vec::new(),
            memory: Reservation::default(),
            keys_by_segment: HashMap::default(),
            last_row: None,
        }
    }

    fn add_segment(&mut self, view: &SegmentView, selected: &SelectedSegment) -> Result<()> {
        for (field, _) in &self.page.sort {
            view.check(field, &selected.rows.mask)?;
        }
        let mut unread_keys = sort_keys(view, self.page, &selected.rows);
        let mut keys = Vec::new();
        let mut mask = selected.rows.mask.clone();
        // The first key may rule out every row, and then the others are not read.
        if let Some(key) = unread_keys.next().transpose()? {
            if let Some(last_row) = &self.last_row {
                key.keep_up_to(&mut mask, last_row.keys[0].cell(last_row.row));
            } else if self.after.is_none()
                && let Some(cutoff) = key.sampled_cutoff(&selected.rows, self.count)
            {
                key.keep_up_to(&mut mask, cutoff);
            }
            keys.push(key);
        }
        if mask.is_empty() {
            return Ok(());
        }
        for key in unread_keys {
            keys.push(key?);
        }
        let mut rows = mask.rows();
        if let Some(last_row) = &self.last_row {
            rows = rows_on_side(&rows, &keys, Side::Before, &last_row.cells());
        }
        if let Some(after) = self.after {
            rows = rows_on_side(&rows, &keys, Side::After, &after.cells());
        }
        let rows = first_rows(rows, &keys, self.count);
        if rows.is_empty() {
            return Ok(());
        }

        let segment = selected.segment as u32;
        self.keys_by_segment.insert(segment, keys);
        self.add_ids(rows.iter().map(|row| RowId { chunk: segment, row: *row }))?;
        // Each cut takes time for all the ids, so it waits until there is a share of them to drop.
        if self.ids.len() > self.count.saturating_add(self.count / 4) {
            self.cut()?;
        }
        Ok(())
    }

    fn add_ids(&mut self, ids: impl ExactSizeIterator<Item = RowId>) -> Result<()> {
        self.budget.grow(&mut self.memory, (self.ids.len() + ids.len()) * size_of::<RowId>())?;
        self.ids.extend(ids);
        Ok(())
    }

    /// Keeps just the first rows, of which there are more than `count`.
    fn cut(&mut self) -> Result<()> {
        keep_first_unsorted(&mut self.ids, self.count, self.budget, order_by(&self.keys_by_segment))?;
        let segments: HashSet<u32> = self.ids.iter().map(|id| id.chunk).collect();
        self.keys_by_segment.retain(|segment, _| segments.contains(segment));
        let last = self.ids[self.count - 1];
        let keys = self.keys_by_segment[&last.chunk].clone();
        self.last_row = (!keys.is_empty()).then_some(SortedRow { keys, row: last.row });
        Ok(())
    }

    /// `other` has seen other segments.
    fn merge(&mut self, other: Self) -> Result<()> {
        self.keys_by_segment.extend(other.keys_by_segment);
        self.add_ids(other.ids.into_iter())
    }

    fn finish(mut self) -> Result<Vec<RowId>> {
        keep_first(&mut self.ids, self.count, self.budget, order_by(&self.keys_by_segment))?;
        self.budget.keep(self.memory);
        Ok(self.ids)
    }
}

fn order_by(keys_by_segment: &HashMap<u32, Vec<SortKey>>) -> impl Fn(&RowId, &RowId) -> Ordering {
    |a, b| {
        for (a_key, b_key) in keys_by_segment[&a.chunk].iter().zip(&keys_by_segment[&b.chunk]) {
            let order = a_key.cell(a.row).order(b_key.cell(b.row), a_key.descending);
            if order.is_ne() {
                return order;
            }
        }
        a.cmp(b)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, few_cases};

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn pages_follow_a_full_sort(seed: u64, segments in 1..7usize) {
            let mut random = Random(seed);
            let sample = random.sample(segments, 500);
            for _ in 0..12 {
                let page = random.page();
                let mut scan = random.scan(Vec::new(), page);
                let mut rows_before = 0;
                for _ in 0..3 {
                    let found = random.answer(&sample, &scan);
                    naive::assert_answers(&sample.rows, &scan, rows_before, &found);
                    if found.last.is_none() {
                        break;
                    }
                    rows_before += scan.page.offset + scan.page.limit;
                    scan.page.after = found.last;
                    scan.page.offset = 0;
                }
            }
        }
    }
}
