//! Finds the first rows in a sort order, comparing codes within a segment and values between segments.

use std::cmp::Ordering;
use std::sync::Arc;

use super::encoded::{Code, Codes, Domain, EncodedColumn, with_codes};
use super::view::SegmentView;
use crate::engine::mask::{Mask, Selected};
use crate::engine::rows::RowId;
use crate::engine::tally::keep_first;
use crate::model::scan::{Page, Relevance};
use crate::model::{AttributeType, Cell, Result};

/// A segment's sort columns, and whether each descends.
pub(super) type SortKeys<'a> = Vec<(&'a EncodedColumn, bool)>;

pub(super) fn sort_keys<'a>(view: &'a SegmentView, page: &Page, selected: &Selected) -> Result<SortKeys<'a>> {
    let scores = page
        .relevance
        .as_ref()
        .map(|relevance| Ok((view.keep(Arc::new(scores(view, relevance, selected.rows())?)), true)));
    scores
        .into_iter()
        .chain(page.sort.iter().map(|(field, descending)| Ok((view.column(field)?, *descending))))
        .collect()
}

/// Scores depend on the row alone, so the order is the same however the rows are spread over segments.
fn scores(view: &SegmentView, relevance: &Relevance, rows: &[u16]) -> Result<EncodedColumn> {
    let mut totals = vec![1u16; view.rows()];
    for (position, word) in relevance.words.iter().enumerate() {
        let mut best = vec![0u16; rows.len()];
        for field in &relevance.columns {
            let hits = view.masked.segment.search(&field.id, word, position + 1 == relevance.words.len())?;
            if hits.is_empty() {
                continue;
            }
            let column = view.column(field)?;
            let mut by_code = vec![0u16; column.highest as usize + 1];
            for code in hits {
                let length = if let Cell::Text(text) = column.cell(code) { text.len() } else { 0 };
                by_code[code as usize] = (Relevance::WHOLE_VALUE * word.len() / length.max(word.len())) as u16;
            }
            let pairs = best.iter_mut().zip(rows.iter().map(|row| usize::from(*row)));
            match column.offsets {
                None => with_codes!(column, |codes| pairs
                    .for_each(|(best, row)| *best = by_code[codes[row].wide() as usize].max(*best))),
                Some(_) => pairs.for_each(|(best, row)| {
                    *best = column.codes_of(row).map(|code| by_code[code as usize]).fold(*best, u16::max)
                }),
            }
        }
        rows.iter().zip(best).for_each(|(row, best)| totals[usize::from(*row)] += best);
    }
    let (highest, domain) =
        ((relevance.words.len() * Relevance::WHOLE_VALUE) as u32 + 1, Domain::Spaced { first: 0, step: 1 });
    Ok(EncodedColumn {
        kind: AttributeType::Integer,
        codes: Codes::Short(totals),
        highest,
        has_nulls: false,
        domain,
        offsets: None,
        masks: Default::default(),
    })
}

/// A code's place in the sort order, with null last.
#[inline]
fn rank(code: u32, descending: bool) -> u32 {
    if descending { !code } else { code.wrapping_sub(1) }
}

pub(super) fn cells<'a>(keys: &SortKeys<'a>, row: u16) -> Vec<Cell<'a>> {
    keys.iter().map(|(column, _)| column.cell(column.slot(row.into()))).collect()
}

/// The rows that sort on `side` of the row whose sort values are `bound`.
fn beyond(rows: &[u16], keys: &[(&EncodedColumn, bool)], bound: &[Cell], side: Ordering) -> Vec<u16> {
    let (Some(&(column, descending)), Some(&value)) = (keys.first(), bound.first()) else { return Vec::new() };
    // The ranks of the codes that equal the bound; an empty range where it falls between two.
    let (first, end) = (column.partition(|cell| cell < value), column.partition(|cell| cell <= value));
    let (low, high) = match (value, descending) {
        (Cell::Null, _) => (u64::from(u32::MAX), u64::MAX),
        (_, false) => (u64::from(first - 1), u64::from(end - 1)),
        (_, true) => (u64::from(!(end - 1)), u64::from(!(first - 1))),
    };
    let (mut passing, mut tied) = (Vec::new(), Vec::new());
    let reach = if side.is_lt() { 0..high } else { low..u64::MAX };
    with_codes!(column, |codes| {
        for (row, rank) in rows.iter().map(|row| (*row, u64::from(rank(codes[usize::from(*row)].wide(), descending)))) {
            if reach.contains(&rank) {
                if (low..high).contains(&rank) { tied.push(row) } else { passing.push(row) }
            }
        }
    });
    if !tied.is_empty() {
        passing.extend(beyond(&tied, &keys[1..], &bound[1..], side));
    }
    passing
}

/// The first `count` of the rows, in no particular order.
fn first(mut rows: Vec<u16>, keys: &[(&EncodedColumn, bool)], count: usize) -> Vec<u16> {
    let Some(&(column, descending)) = keys.first().filter(|_| rows.len() > count) else {
        rows.truncate(count);
        return rows;
    };
    let ranks: Vec<u32> =
        with_codes!(column, |codes| rows.iter().map(|row| rank(codes[usize::from(*row)].wide(), descending)).collect());
    let cut = *ranks.clone().select_nth_unstable(count).1;
    let at = |order: Ordering| {
        rows.iter().zip(&ranks).filter(move |(_, rank)| (*rank).cmp(&cut) == order).map(|(row, _)| *row)
    };
    let mut best: Vec<u16> = at(Ordering::Less).collect();
    if best.len() < count {
        best.extend(first(at(Ordering::Equal).collect(), &keys[1..], count - best.len()));
    }
    best
}

/// A value that at least `count` of the rows sort at or before, found in a part of them.
fn sampled_reach<'a>(
    selected: &Selected,
    column: &'a EncodedColumn,
    descending: bool,
    count: usize,
) -> Option<Cell<'a>> {
    let size = count.checked_mul(32).filter(|size| *size < selected.count / 2)?;
    let mut codes = Vec::with_capacity(size + 64);
    with_codes!(column, |all| selected.mask.first(size).for_each_code(all, |code| codes.push(code.wide())));
    Some(column.cell(*codes.select_nth_unstable_by_key(count, |code| rank(*code, descending)).1))
}

/// Drops the rows that sort after `reach`, which is most of them, at the speed of a filter.
fn keep_up_to(mask: &mut Mask, column: &EncodedColumn, descending: bool, reach: Cell) {
    let (first, end) = if descending {
        (column.partition(|cell| cell < reach), column.highest + 1)
    } else {
        (1, column.partition(|cell| cell <= reach))
    };
    match reach {
        Cell::Null => {}
        _ if first >= end => mask.clear(),
        _ => with_codes!(column, |codes| mask.retain_codes(codes, |code| code.within(first, end - 1 - first))),
    }
}

/// The best rows of the segments seen so far.
pub(super) struct TopRows<'a> {
    count: usize,
    /// By segment; empty for one that gave no row.
    keys: Vec<SortKeys<'a>>,
    ids: Vec<RowId>,
    /// The sort values of the last row that could still lead.
    bound: Option<Vec<Cell<'a>>>,
}

impl<'a> TopRows<'a> {
    pub(super) fn new(count: usize, segments: usize) -> Self {
        Self { count, keys: vec![Vec::new(); segments], ids: Vec::new(), bound: None }
    }

    pub(super) fn add_segment(&mut self, part: usize, keys: SortKeys<'a>, selected: &Selected, after: Option<&[Cell]>) {
        let mut mask = selected.mask.clone();
        if let Some((column, descending)) = keys.first() {
            let reach = match &self.bound {
                Some(bound) => Some(bound[0]),
                None if after.is_none() => sampled_reach(selected, column, *descending, self.count),
                None => None,
            };
            reach.into_iter().for_each(|reach| keep_up_to(&mut mask, column, *descending, reach));
        }
        let mut rows = mask.rows();
        if let Some(bound) = &self.bound {
            rows = beyond(&rows, &keys, bound, Ordering::Less);
        }
        if let Some(after) = after {
            rows = beyond(&rows, &keys, after, Ordering::Greater);
        }
        let best = first(rows, &keys, self.count);
        self.keys[part] = keys;
        self.ids.extend(best.iter().map(|row| RowId { chunk: part as u32, row: *row }));
        if !best.is_empty() && self.ids.len() >= self.count {
            self.sort();
            self.bound = self.ids.last().map(|last| cells(&self.keys[last.chunk as usize], last.row));
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.ids.extend(other.ids);
        self.keys
            .iter_mut()
            .zip(other.keys)
            .filter(|(_, theirs)| !theirs.is_empty())
            .for_each(|(ours, theirs)| *ours = theirs);
    }

    fn sort(&mut self) {
        let keys = &self.keys;
        keep_first(&mut self.ids, self.count, |a, b| {
            let compare = |(&(left, descending), &(right, _)): (&(&EncodedColumn, bool), &(&EncodedColumn, bool))| {
                left.cell(left.slot(a.row.into())).order(right.cell(right.slot(b.row.into())), descending)
            };
            keys[a.chunk as usize]
                .iter()
                .zip(&keys[b.chunk as usize])
                .map(compare)
                .find(|order| order.is_ne())
                .unwrap_or(a.cmp(b))
        });
    }

    pub(super) fn finish(mut self) -> Vec<RowId> {
        self.sort();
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
