//! Finds the first rows in a sort order, comparing codes within a segment and values between segments.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::codes::{Code, with_codes};
use super::encoded::EncodedColumn;
use super::scanning::Scanning;
use super::selection::{SelectedSegment, Selection};
use super::view::SegmentView;
use super::{filter, relevance};
use crate::engine::cache::Cached;
use crate::engine::mask::{Mask, Selected};
use crate::engine::rows::RowId;
use crate::engine::sorting::{keep_first, keep_first_unsorted};
use crate::model::scan::{Field, Page};
use crate::model::{Budget, Cell, Charged, Reservation, Result};

/// One of a segment's sort columns. It holds one value in a row.
#[derive(Clone)]
struct SortKey {
    column: Cached<EncodedColumn>,
    descending: bool,
}

impl SortKey {
    #[inline]
    fn cell(&self, row: u16) -> Cell<'_> {
        self.column.cell(self.column.slot(row.into()))
    }

    /// A code's place in the sort order, with null last.
    #[inline]
    fn rank(&self, code: u32) -> u32 {
        if self.descending { !code } else { code.wrapping_sub(1) }
    }

    /// The ranks of the codes that equal the value; an empty range in its place if no code does.
    fn ranks_of(&self, value: Cell) -> Range<u64> {
        if value == Cell::Null {
            return u64::from(u32::MAX)..u64::MAX;
        }
        let first = self.column.first_code_from(value, 1);
        let end = self.column.first_code_after(value, first);
        if self.descending {
            u64::from(!(end - 1))..u64::from(!(first - 1))
        } else {
            u64::from(first - 1)..u64::from(end - 1)
        }
    }

    /// A value that at least `count` of the rows sort at or before, found in a sample. `None` if the rows are few.
    fn sampled_cutoff(&self, selected: &Selected, count: usize) -> Option<Cell<'_>> {
        let sample_size = count.checked_mul(32)?;
        if sample_size >= selected.count / 2 {
            return None;
        }
        let mut sample = Vec::with_capacity(sample_size + 64);
        let sampled_rows = selected.mask.first(sample_size);
        with_codes!(self.column, |codes| sampled_rows.for_each_code(codes, |code| sample.push(code.wide())));
        let (_, cutoff, _) = sample.select_nth_unstable_by_key(count, |code| self.rank(*code));
        Some(self.column.cell(*cutoff))
    }

    /// Drops the rows that sort after `cutoff`, which is most of them, at the speed of a filter.
    fn keep_up_to(&self, mask: &mut Mask, cutoff: Cell) {
        // Nothing sorts after null.
        if cutoff == Cell::Null {
            return;
        }
        let codes = if self.descending {
            self.column.first_code_from(cutoff, 1)..self.column.highest + 1
        } else {
            1..self.column.first_code_after(cutoff, 1)
        };
        if codes.is_empty() {
            mask.clear();
        } else {
            filter::retain_range(mask, &self.column, &codes);
        }
    }
}

/// A page's sort columns in one segment. Each is read only when it is asked for.
fn sort_keys(view: &SegmentView, page: &Page, selected: &Selected) -> impl Iterator<Item = Result<SortKey>> {
    let by_relevance = page.relevance.iter().map(|relevance| {
        let scores = relevance::scores(view, relevance, &selected.rows())?;
        let memory = view.budget.reserve(scores.heap_bytes())?;
        Ok(SortKey { column: Arc::new(Charged::new(scores, memory)), descending: true })
    });
    let by_field =
        |(field, descending): &(Field, bool)| Ok(SortKey { column: view.column(field)?, descending: *descending });
    let (before, after) = page.sort.split_at(page.relevance.as_ref().map_or(0, |relevance| relevance.place));
    before.iter().map(by_field).chain(by_relevance).chain(after.iter().map(by_field))
}

/// A row, with the columns that hold its sort values.
pub(super) struct SortedRow {
    keys: Vec<SortKey>,
    row: u16,
}

impl SortedRow {
    /// The cursor's row, which a grant may have stopped matching since.
    pub(super) fn at_cursor(scanning: &Scanning, page: &Page, position: u64) -> Result<Self> {
        let segment = (position >> 16) as usize;
        let row = position as u16;
        if segment >= scanning.segments.len() || usize::from(row) >= scanning.view(segment).rows() {
            bail!(InvalidCursor, "the cursor does not belong to this query");
        }
        let view = scanning.view(segment);
        let mut only_row = Mask::none(view.rows());
        only_row.insert(row.into());
        Ok(Self { keys: sort_keys(&view, page, &Selected::from(only_row)).collect::<Result<_>>()?, row })
    }

    fn cells(&self) -> Vec<Cell<'_>> {
        self.keys.iter().map(|key| key.cell(self.row)).collect()
    }
}

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// The rows that sort strictly on `side` of the row whose sort values are `bound`.
fn rows_on_side(rows: &[u16], keys: &[SortKey], side: Side, bound: &[Cell]) -> Vec<u16> {
    let (Some(key), Some(&value)) = (keys.first(), bound.first()) else { return Vec::new() };
    let tied_ranks = key.ranks_of(value);
    let passing_or_tied_ranks = match side {
        Side::Before => 0..tied_ranks.end,
        Side::After => tied_ranks.start..u64::MAX,
    };
    let mut passing = Vec::new();
    let mut tied = Vec::new();
    with_codes!(key.column, |codes| {
        for &row in rows {
            let rank = u64::from(key.rank(codes[usize::from(row)].wide()));
            if !passing_or_tied_ranks.contains(&rank) {
                continue;
            }
            if tied_ranks.contains(&rank) {
                tied.push(row);
            } else {
                passing.push(row);
            }
        }
    });
    if !tied.is_empty() {
        passing.extend(rows_on_side(&tied, &keys[1..], side, &bound[1..]));
    }
    passing
}

/// The first `count` of the rows, in no particular order.
fn first_rows(mut rows: Vec<u16>, keys: &[SortKey], count: usize) -> Vec<u16> {
    if keys.is_empty() || rows.len() <= count {
        rows.truncate(count);
        return rows;
    }
    let key = &keys[0];
    let ranks: Vec<u32> =
        with_codes!(key.column, |codes| rows.iter().map(|row| key.rank(codes[usize::from(*row)].wide())).collect());
    let cutoff = *ranks.clone().select_nth_unstable(count).1;
    let rows_ranked = |order: Ordering| -> Vec<u16> {
        rows.iter().zip(&ranks).filter(|(_, rank)| (*rank).cmp(&cutoff) == order).map(|(row, _)| *row).collect()
    };
    let mut first = rows_ranked(Ordering::Less);
    if first.len() < count {
        let tied = rows_ranked(Ordering::Equal);
        first.extend(first_rows(tied, &keys[1..], count - first.len()));
    }
    first
}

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
        for key in &self.page.sort {
            view.check(&key.0, &selected.rows.mask)?;
        }
        let mut unread_keys = sort_keys(view, self.page, &selected.rows);
        let mut keys: Vec<SortKey> = unread_keys.next().transpose()?.into_iter().collect();
        let mut mask = selected.rows.mask.clone();
        if let Some(key) = keys.first() {
            if let Some(last_row) = &self.last_row {
                key.keep_up_to(&mut mask, last_row.keys[0].cell(last_row.row));
            } else if self.after.is_none()
                && let Some(cutoff) = key.sampled_cutoff(&selected.rows, self.count)
            {
                key.keep_up_to(&mut mask, cutoff);
            }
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
