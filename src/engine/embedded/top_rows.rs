//! Finds the first rows in a sort order, comparing codes within a segment and values between segments.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::encoded::{Code, EncodedColumn, with_codes};
use super::view::SegmentView;
use super::{filter, relevance};
use crate::engine::mask::{Mask, Selected};
use crate::engine::rows::RowId;
use crate::engine::tally::keep_first;
use crate::model::scan::Page;
use crate::model::{Cell, Charged, Result};

/// One of a segment's sort columns. It holds one value in a row.
#[derive(Clone, Copy)]
pub(super) struct SortKey<'a> {
    column: &'a EncodedColumn,
    descending: bool,
}

impl<'a> SortKey<'a> {
    #[inline]
    fn cell(self, row: u16) -> Cell<'a> {
        self.column.cell(self.column.slot(row.into()))
    }

    /// A code's place in the sort order, with null last.
    #[inline]
    fn rank(self, code: u32) -> u32 {
        if self.descending { !code } else { code.wrapping_sub(1) }
    }

    /// The ranks of the codes that equal the value; an empty range in its place if no code does.
    fn ranks_of(self, value: Cell) -> Range<u64> {
        if value == Cell::Null {
            return u64::from(u32::MAX)..u64::MAX;
        }
        let first = self.column.partition(|cell| cell < value);
        let end = self.column.partition(|cell| cell <= value);
        if self.descending {
            u64::from(!(end - 1))..u64::from(!(first - 1))
        } else {
            u64::from(first - 1)..u64::from(end - 1)
        }
    }

    /// A value that at least `count` of the rows sort at or before, found in a sample. `None` if the rows are few.
    fn sampled_cutoff(self, selected: &Selected, count: usize) -> Option<Cell<'a>> {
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
    fn keep_up_to(self, mask: &mut Mask, cutoff: Cell) {
        // Nothing sorts after null.
        if cutoff == Cell::Null {
            return;
        }
        let codes = if self.descending {
            self.column.partition(|cell| cell < cutoff)..self.column.highest + 1
        } else {
            1..self.column.partition(|cell| cell <= cutoff)
        };
        if codes.is_empty() {
            mask.clear();
        } else {
            filter::retain_range(mask, self.column, &codes);
        }
    }
}

pub(super) fn sort_keys<'a>(view: &'a SegmentView, page: &Page, selected: &Selected) -> Result<Vec<SortKey<'a>>> {
    let mut keys = Vec::new();
    if let Some(relevance) = &page.relevance {
        let scores = relevance::scores(view, relevance, selected.rows())?;
        let memory = view.budget.reserve(scores.heap_bytes())?;
        keys.push(SortKey { column: view.hold(Arc::new(Charged::new(scores, memory))), descending: true });
    }
    for (field, descending) in &page.sort {
        keys.push(SortKey { column: view.column(field)?, descending: *descending });
    }
    Ok(keys)
}

/// A row's sort values.
pub(super) fn cells<'a>(keys: &[SortKey<'a>], row: u16) -> Vec<Cell<'a>> {
    keys.iter().map(|key| key.cell(row)).collect()
}

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// The rows that sort strictly on `side` of the row whose sort values are `bound`.
fn rows_on_side(rows: &[u16], keys: &[SortKey], side: Side, bound: &[Cell]) -> Vec<u16> {
    let (Some(&key), Some(&value)) = (keys.first(), bound.first()) else { return Vec::new() };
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
    let key = keys[0];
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

/// The first `count` rows of the segments seen so far.
pub(super) struct TopRows<'a> {
    count: usize,
    /// Empty for a segment that was not added.
    keys_by_segment: Vec<Vec<SortKey<'a>>>,
    ids: Vec<RowId>,
    /// Once there are `count` rows, the sort values of the last. Only a row that sorts before it can join them.
    last_row: Option<Vec<Cell<'a>>>,
}

impl<'a> TopRows<'a> {
    pub(super) fn new(count: usize, segments: usize) -> Self {
        Self { count, keys_by_segment: vec![Vec::new(); segments], ids: Vec::new(), last_row: None }
    }

    /// `after` holds the sort values of a cursor's row.
    pub(super) fn add_segment(
        &mut self,
        segment: usize,
        keys: Vec<SortKey<'a>>,
        selected: &Selected,
        after: Option<&[Cell]>,
    ) {
        let mut mask = selected.mask.clone();
        if let Some(key) = keys.first() {
            if let Some(last_row) = &self.last_row {
                key.keep_up_to(&mut mask, last_row[0]);
            } else if after.is_none()
                && let Some(cutoff) = key.sampled_cutoff(selected, self.count)
            {
                key.keep_up_to(&mut mask, cutoff);
            }
        }
        let mut rows = mask.rows();
        if let Some(last_row) = &self.last_row {
            rows = rows_on_side(&rows, &keys, Side::Before, last_row);
        }
        if let Some(after) = after {
            rows = rows_on_side(&rows, &keys, Side::After, after);
        }
        let rows = first_rows(rows, &keys, self.count);
        self.keys_by_segment[segment] = keys;
        self.ids.extend(rows.iter().map(|row| RowId { chunk: segment as u32, row: *row }));
        if !rows.is_empty() && self.ids.len() >= self.count {
            self.sort_and_truncate();
            self.last_row = self.ids.last().map(|last| cells(&self.keys_by_segment[last.chunk as usize], last.row));
        }
    }

    /// `other` has seen other segments.
    pub(super) fn merge(&mut self, other: Self) {
        self.ids.extend(other.ids);
        for (ours, theirs) in self.keys_by_segment.iter_mut().zip(other.keys_by_segment) {
            if !theirs.is_empty() {
                *ours = theirs;
            }
        }
    }

    fn sort_and_truncate(&mut self) {
        let keys = &self.keys_by_segment;
        keep_first(&mut self.ids, self.count, |a, b| {
            for (a_key, b_key) in keys[a.chunk as usize].iter().zip(&keys[b.chunk as usize]) {
                let order = a_key.cell(a.row).order(b_key.cell(b.row), a_key.descending);
                if order.is_ne() {
                    return order;
                }
            }
            a.cmp(b)
        });
    }

    pub(super) fn finish(mut self) -> Vec<RowId> {
        self.sort_and_truncate();
        self.ids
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
        fn pages_follow_a_full_sort(seed: u64, segments in 1..4usize) {
            let mut random = Random(seed);
            let sample = random.sample(segments, 500);
            for _ in 0..12 {
                let page = random.page();
                let mut scan = random.scan(Vec::new(), page);
                let mut rows_before = 0;
                for _ in 0..3 {
                    let found = sample.segments.scan(&scan).unwrap();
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
