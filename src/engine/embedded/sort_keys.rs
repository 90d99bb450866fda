//! A page's sort order within one segment, where codes can be compared in place of values.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::codes::{Code, with_codes};
use super::encoded::EncodedColumn;
use super::scanning::Scanning;
use super::view::SegmentView;
use super::{filter, relevance};
use crate::engine::cache::Cached;
use crate::engine::mask::{Mask, Selected};
use crate::model::scan::{Field, Page};
use crate::model::{Cell, Charged, Result};

/// One of a segment's sort columns. It holds one value in a row.
#[derive(Clone)]
pub(super) struct SortKey {
    column: Cached<EncodedColumn>,
    pub descending: bool,
}

impl SortKey {
    #[inline]
    pub(super) fn cell(&self, row: u16) -> Cell<'_> {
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
    pub(super) fn sampled_cutoff(&self, selected: &Selected, count: usize) -> Option<Cell<'_>> {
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
    pub(super) fn keep_up_to(&self, mask: &mut Mask, cutoff: Cell) {
        // Nothing sorts after null.
        if cutoff == Cell::Null {
            return;
        }
        let codes = if self.descending {
            self.column.first_code_from(cutoff, 1)..self.column.highest + 1
        } else {
            1..self.column.first_code_after(cutoff, 1)
        };
        filter::retain_range(mask, &self.column, &codes);
    }
}

/// A page's sort columns in one segment. Each is read only when it is asked for.
pub(super) fn sort_keys(view: &SegmentView, page: &Page, selected: &Selected) -> impl Iterator<Item = Result<SortKey>> {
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
    pub keys: Vec<SortKey>,
    pub row: u16,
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

    pub(super) fn cells(&self) -> Vec<Cell<'_>> {
        self.keys.iter().map(|key| key.cell(self.row)).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Before,
    After,
}

/// The rows that sort strictly on `side` of the row whose sort values are `bound`.
pub(super) fn rows_on_side(rows: &[u16], keys: &[SortKey], side: Side, bound: &[Cell]) -> Vec<u16> {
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
pub(super) fn first_rows(mut rows: Vec<u16>, keys: &[SortKey], count: usize) -> Vec<u16> {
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
