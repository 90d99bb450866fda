//! Evaluates a predicate on a segment, a column at a time.

use std::ops::Bound;

use super::encoded::{Code, EncodedColumn, with_codes};
use super::view::SegmentView;
use crate::engine::mask::Mask;
use crate::model::scan::{Field, Predicate, Test};
use crate::model::{Cell, Result};

/// With more ranges than this, a table of codes is quicker than one pass for each.
const PASSES: usize = 3;
/// Masks that can be combined in the time of one pass over the codes.
const MASKS: usize = 8;

impl SegmentView<'_> {
    pub(super) fn select(&self, predicate: &Predicate) -> Result<Mask> {
        let mut mask = Mask::clone(&self.masked.alive);
        self.narrow(&mut mask, predicate)?;
        Ok(mask)
    }

    /// Keeps the rows of `mask` that pass.
    pub(super) fn narrow(&self, mask: &mut Mask, predicate: &Predicate) -> Result<()> {
        match predicate {
            _ if mask.is_empty() => {}
            Predicate::All(parts) => parts.iter().try_for_each(|part| self.narrow(mask, part))?,
            Predicate::Any(parts) => {
                let mut failing = mask.clone();
                parts.iter().try_for_each(|part| self.exclude(&mut failing, part))?;
                mask.remove(&failing);
            }
            Predicate::Not(inner) => self.exclude(mask, inner)?,
            Predicate::Test(field, _) if !self.has(field) => mask.clear(),
            Predicate::Test(field, test) => self.test(mask, field, test)?,
        }
        Ok(())
    }

    fn exclude(&self, mask: &mut Mask, predicate: &Predicate) -> Result<()> {
        let mut passing = mask.clone();
        self.narrow(&mut passing, predicate)?;
        mask.remove(&passing);
        Ok(())
    }

    fn test(&self, mask: &mut Mask, field: &Field, test: &Test) -> Result<()> {
        let single = |code| (code, code + 1);
        let column = || self.column(field);
        let between = |column: &EncodedColumn, low: Bound<Cell>, high: Bound<Cell>| {
            let first = column.partition(|cell| match low {
                Bound::Included(low) => cell < low,
                Bound::Excluded(low) => cell <= low,
                Bound::Unbounded => false,
            });
            let end = column.partition(|cell| match high {
                Bound::Included(high) => cell <= high,
                Bound::Excluded(high) => cell < high,
                Bound::Unbounded => true,
            });
            (first, end)
        };
        let ranges: Vec<(u32, u32)> = match test {
            Test::Word { word, prefix } => {
                self.masked.segment.search(&field.id, word, *prefix)?.into_iter().map(single).collect()
            }
            Test::Present => vec![(1, column()?.highest + 1)],
            Test::Numbers(ranges) => {
                let (column, bound) = (column()?, |number: &i64| Bound::Included(Cell::Number(*number)));
                ranges.iter().map(|(first, last)| between(column, bound(first), bound(last))).collect()
            }
            Test::Texts(ranges) => {
                fn bound(text: &Bound<String>) -> Bound<Cell<'_>> {
                    text.as_ref().map(|text| Cell::Text(text))
                }
                let column = column()?;
                ranges.iter().map(|(low, high)| between(column, bound(low), bound(high))).collect()
            }
            Test::Like(like) => {
                let (column, prefix) = (column()?, like.prefix());
                let text = |code| if let Cell::Text(text) = column.cell(code) { text } else { "" };
                let codes = column.partition(|cell| cell < Cell::Text(&prefix))..=column.highest;
                codes
                    .take_while(|code| text(*code).starts_with(&prefix))
                    .filter(|code| like.matches(text(*code)))
                    .map(single)
                    .collect()
            }
        };
        match joined(ranges) {
            ranges if ranges.is_empty() => mask.clear(),
            ranges => retain(mask, column()?, &ranges),
        }
        Ok(())
    }
}

/// Sorts half-open ranges, drops the empty ones and joins those that touch.
fn joined(mut ranges: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
    ranges.retain(|(first, end)| first < end);
    ranges.sort_unstable();
    ranges.dedup_by(|next, last| {
        let touches = next.0 <= last.1;
        last.1 = if touches { last.1.max(next.1) } else { last.1 };
        touches
    });
    ranges
}

fn retain(mask: &mut Mask, column: &EncodedColumn, ranges: &[(u32, u32)]) {
    let listed = |code: u32| {
        ranges.get(ranges.partition_point(|(_, end)| *end <= code)).is_some_and(|(first, _)| *first <= code)
    };
    let one = |mask: &mut Mask, (first, end): (u32, u32)| {
        let span = end - 1 - first;
        with_codes!(column, |codes| mask.retain_codes(codes, |code| code.within(first, span)));
    };
    match *ranges {
        _ if column.offsets.is_some() => mask.retain(|row| column.codes_of(row).any(listed)),
        [(1, end)] if end > column.highest && !column.has_nulls => {}
        _ if column.masks.get().is_some_and(|masks| retain_by_masks(mask, masks, listed)) => {}
        [range] => one(mask, range),
        _ if ranges.len() <= PASSES => {
            let all = mask.clone();
            mask.clear();
            for range in ranges {
                let mut passing = all.clone();
                one(&mut passing, *range);
                mask.add(&passing);
            }
        }
        _ if column.highest < 1 << 20 => {
            let mut table = vec![false; column.highest as usize + 1];
            ranges.iter().for_each(|(first, end)| table[*first as usize..*end as usize].fill(true));
            with_codes!(column, |codes| mask.retain_codes(codes, |code| table[code.wide() as usize]));
        }
        _ => mask.retain(|row| listed(column.slot(row))),
    }
}

/// Filters by the rows of each code, unless both the codes that pass and those that fail are many.
fn retain_by_masks(mask: &mut Mask, by_code: &[Mask], passes: impl Fn(u32) -> bool) -> bool {
    let (passing, failing): (Vec<_>, Vec<_>) = (0..).zip(by_code).partition(|(code, _)| passes(*code));
    match &passing[..] {
        [(_, only)] => mask.keep(only),
        _ if failing.len() <= MASKS => failing.iter().for_each(|(_, rows)| mask.remove(rows)),
        [(_, first), others @ ..] if passing.len() <= MASKS => {
            let mut rows = Mask::clone(first);
            others.iter().for_each(|(_, other)| rows.add(other));
            mask.keep(&rows);
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, all_fields, few_cases};
    use crate::model::scan::Predicate;

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn a_filter_selects_the_rows_that_pass_one_by_one(seed: u64, is_faceted: bool) {
            let mut random = Random(seed);
            let sample = random.sample(1, 400);
            let view = super::SegmentView::new(&sample.segments.segments[0], None);
            if is_faceted {
                // A facet leaves a mask for each code, which filters then use.
                let all = view.select(&Predicate::ALWAYS).unwrap().into();
                for field in all_fields() {
                    let column = view.column(&field).unwrap();
                    if !field.multi && column.highest < 256 {
                        column.count_codes(&all);
                    }
                }
            }
            for attempt in 0..150 {
                let predicate = random.predicate(attempt % 3);
                let ids: Vec<_> = view.select(&predicate).unwrap().rows().into_iter().map(i64::from).collect();
                let passing = naive::select(&sample.rows, &predicate);
                let expected: Vec<_> = passing.iter().filter_map(|row| sample.rows.cell("id", *row).number()).collect();
                prop_assert_eq!(ids, expected, "{:?}", predicate);
            }
        }
    }
}
